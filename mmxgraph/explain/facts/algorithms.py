"""The methods that select facts by a search, by attention, or at random as controls."""

from collections.abc import Callable, Iterable

from mmxgraph.core.errors import UnsupportedOperationError
from mmxgraph.explain.attention import inspect_entity
from mmxgraph.explain.facts.context import FactSearchContext
from mmxgraph.explain.facts.objectives import SubsetObjective
from mmxgraph.explain.facts.prefilters import find_joining_facts, find_sibling_facts, select_by_text_similarity
from mmxgraph.explain.facts.subset_search import create_beam_strategy, create_kelpie_strategy, get_best_subset
from mmxgraph.explain.post_training.post_trainer import TripleKeys


def select_by_beam_search(objective: SubsetObjective) -> TripleKeys:
    context = objective.context
    if not context.config.beam_width:
        return _select_by_influence(objective)
    search = objective.create_search(objective.screen_facts() + select_by_text_similarity(context))
    strategy = create_beam_strategy(context.config.beam_width, use_swaps=context.config.use_swaps)
    return search.run(context.settings.facts, strategy)


def select_by_kelpie_search(
    objective: SubsetObjective, *, prefilter: Callable[[FactSearchContext], list[int]], max_size: int | None = None
) -> TripleKeys:
    context = objective.context
    search = objective.create_kelpie_search(prefilter(context))
    return search.run(max_size or context.settings.facts, create_kelpie_strategy(context.create_rng()))


def select_by_attention(objective: SubsetObjective) -> TripleKeys:
    post_trainer = objective.context.post_trainer
    if not post_trainer.scorer.uses_edges:
        raise UnsupportedOperationError("The method attention needs a model with graph attention, such as xai-cnn.")
    edges = []
    for entity in objective.entities:
        view = post_trainer.entity_views.get_view("structure", entity)
        edges += inspect_entity(view, objective.context.settings.facts).attended_edges
    edges.sort(key=lambda edge: -edge.weight)
    return tuple(dict.fromkeys(post_trainer.get_removal_key(edge.triple) for edge in edges))


def sample_head_facts(objective: SubsetObjective) -> TripleKeys:
    context = objective.context
    return _shuffle_keys(context, context.post_trainer.get_removal_keys(context.ranking.triple.head).tolist())


def sample_sibling_facts(objective: SubsetObjective) -> TripleKeys:
    keys, _ = find_sibling_facts(objective.context)
    return _shuffle_keys(objective.context, keys.tolist())


def sample_joining_facts(objective: SubsetObjective) -> TripleKeys:
    """Return the facts between the head and the tail, then those of the endpoint with the lower degree."""
    context = objective.context
    joining_keys = _shuffle_keys(context, find_joining_facts(context))
    endpoint_keys = min(map(context.post_trainer.get_removal_keys, objective.entities), key=len)
    return tuple(dict.fromkeys(joining_keys + _shuffle_keys(context, endpoint_keys.tolist())))


def _select_by_influence(objective: SubsetObjective) -> TripleKeys:
    """Select the most influential facts of both endpoints or of one, whichever has the larger measured effect.

    The effect of removing most facts of one endpoint exceeds the sum of their influences.
    """
    context = objective.context
    candidates = objective.screen_facts()
    facts = {key: context.post_trainer.decode_triple(key) for key in candidates}
    groups = [
        [key for key, fact in facts.items() if entity in (fact.head, fact.tail)] for entity in context.ranking.endpoints
    ]
    subsets = {tuple(sorted(keys[: context.settings.facts])) for keys in (candidates, *groups) if keys}
    if len(subsets) < 2:
        return max(subsets, default=())
    return get_best_subset(objective.create_search(candidates).evaluate_subsets(sorted(subsets)))


def _shuffle_keys(context: FactSearchContext, keys: Iterable[int]) -> TripleKeys:
    distinct_keys = sorted(set(keys))
    return tuple(context.create_rng().sample(distinct_keys, len(distinct_keys)))
