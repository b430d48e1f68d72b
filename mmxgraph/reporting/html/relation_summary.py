"""Aggregates of the evidence in many explanations, per model and predicted relation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from mmxgraph.core.graph.triples import MODALITIES, Modality
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.reporting.html.charts import abbreviate_rule
from mmxgraph.reporting.html.graph_context import GraphContext
from mmxgraph.reporting.messages import compute_rule_confidence

MAX_LISTED_ITEMS = 4


@dataclass(frozen=True)
class RelationSummary:
    """Every count is a number of predictions, and every list has the most frequent items."""

    example: ExplanationRecord  # supplies the names of the model and the relation
    prediction_count: int
    decisive_count: int
    mean_shares: dict[Modality, float]  # empty if no explanation has the level modalities
    evidence_relations: list[tuple[str, str, int]]  # id, name and count
    rules: list[tuple[str, float, int]]  # abbreviated rule, confidence and count
    hubs: list[tuple[str, int, int]]  # name, degree and count
    leak_count: int
    leak_relations: list[str]  # ids of the relations of the reverse facts
    cited_leak_count: int  # the reverse fact is among the evidence


def summarize_relations(
    explanations: Sequence[ExplanationRecord], graph_context: GraphContext
) -> list[RelationSummary]:
    """Return the summaries by descending prediction count.

    Why-not explanations are omitted, since their evidence is against the prediction. Of several explanations of one
    prediction, only the one with the most levels counts.
    """
    groups: dict[tuple[str, str], dict[tuple[str, str, str], ExplanationRecord]] = defaultdict(dict)
    for explanation in sorted(explanations, key=lambda explanation: -len(explanation.settings.levels)):
        if explanation.mode != "why-not":
            group = groups[explanation.model_id, explanation.relation]
            group.setdefault((explanation.head, explanation.tail, explanation.side), explanation)
    sorted_groups = sorted(groups.values(), key=len, reverse=True)
    return [_summarize_group(list(group.values()), graph_context) for group in sorted_groups]


def _summarize_group(group: list[ExplanationRecord], graph_context: GraphContext) -> RelationSummary:
    shares = [explanation.modalities for explanation in group if explanation.modalities]
    entity_names = {id_: name for explanation in group for id_, name in explanation.names.items()}
    relation_names = {id_: name for explanation in group for id_, name in explanation.relation_names.items()}
    rule_details = {
        path.rule: (abbreviate_rule(explanation, path), compute_rule_confidence(path))
        for explanation in group
        for path in explanation.paths
    }
    relation_counts = _count_most_common([fact.relation for fact in explanation.facts] for explanation in group)
    rule_counts = _count_most_common([path.rule for path in explanation.paths] for explanation in group)
    hub_counts = _count_most_common(map(graph_context.get_hubs, group))
    leaking = [explanation for explanation in group if graph_context.get_leaks(explanation)]
    leak_counts = _count_most_common(
        [link.relation for link in leaks] for leaks in map(graph_context.get_leaks, leaking)
    )
    return RelationSummary(
        example=group[0],
        prediction_count=len(group),
        decisive_count=sum(1 for explanation in group if explanation.decisive),
        mean_shares={modality: fmean(share[modality] for share in shares) for modality in MODALITIES if shares},
        evidence_relations=[(id_, relation_names[id_], count) for id_, count in relation_counts],
        rules=[(*rule_details[rule], count) for rule, count in rule_counts],
        hubs=[(entity_names[hub], graph_context.hub_degrees[hub], count) for hub, count in hub_counts],
        leak_count=len(leaking),
        leak_relations=[id_ for id_, _ in leak_counts],
        cited_leak_count=len(list(filter(_has_reverse_fact, leaking))),
    )


def _count_most_common(item_lists: Iterable[list[str]]) -> list[tuple[str, int]]:
    """Return the items that occur in the most lists, each with its number of lists."""
    return Counter(item for items in item_lists for item in dict.fromkeys(items)).most_common(MAX_LISTED_ITEMS)


def _has_reverse_fact(explanation: ExplanationRecord) -> bool:
    return any(fact.head == explanation.tail and fact.tail == explanation.head for fact in explanation.facts)
