"""The table of explanation methods."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from mmxgraph.core.types.settings import Method
from mmxgraph.explain.facts import algorithms, baselines
from mmxgraph.explain.facts.objectives import SubsetObjective
from mmxgraph.explain.facts.prefilters import select_by_path_length, select_by_text_similarity
from mmxgraph.explain.post_training.post_trainer import TripleKeys
from mmxgraph.explain.text.phrases import PhraseSearch, search_head_words, search_phrases


class MethodSpec(NamedTuple):
    select_facts: Callable[[SubsetObjective], TripleKeys]  # may return more facts than requested, best first
    search_phrases: PhraseSearch = search_phrases
    missing_text_note: str | None = None  # for a method that needs the graph's texts to select facts


METHOD_SPECS: dict[Method, MethodSpec] = {
    "default": MethodSpec(algorithms.select_by_beam_search),
    "mmexplainer": MethodSpec(
        partial(algorithms.select_by_kelpie_search, prefilter=select_by_text_similarity),
        search_phrases=search_head_words,
        missing_text_note="MMExplainer chooses facts by their entities' texts, and this graph has none.",
    ),
    "kelpie": MethodSpec(partial(algorithms.select_by_kelpie_search, prefilter=select_by_path_length)),
    "k1": MethodSpec(partial(algorithms.select_by_kelpie_search, prefilter=select_by_path_length, max_size=1)),
    "dp": MethodSpec(baselines.select_by_data_poisoning),
    "criage": MethodSpec(baselines.select_by_criage),
    "attention": MethodSpec(algorithms.select_by_attention),
    "random": MethodSpec(algorithms.sample_head_facts),
    "siblings": MethodSpec(algorithms.sample_sibling_facts),
    "joining": MethodSpec(algorithms.sample_joining_facts),
}


def run_fact_method(objective: SubsetObjective) -> TripleKeys:
    """Select at most `settings.facts` facts by `settings.method`."""
    settings = objective.context.settings
    if not settings.facts:
        return ()
    return METHOD_SPECS[settings.method].select_facts(objective)[: settings.facts]
