"""View data for the templates: chart coordinates in percent, graph elements, and the attributes of list rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mmxgraph.core.types.evidence import Competitor, Link, PathEvidence
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.core.utils.formatting import format_caption
from mmxgraph.reporting.html.graph_context import GraphContext, list_endpoints
from mmxgraph.reporting.html.thumbnails import ThumbnailCache


class RankingRow(NamedTuple):
    entity: str
    rank: float
    score: float
    x: float
    x_without_facts: float
    is_prediction: bool


class RankCurve(NamedTuple):
    points: list[tuple[float, float, float]]  # x, y from the top, and rank
    baseline_y: float  # where the margin over the best competitor is 0


def build_ranking_rows(explanation: ExplanationRecord) -> list[RankingRow]:
    """Return the predicted entity and its strongest competitors by descending score."""
    target = explanation.tail if explanation.side == "tail" else explanation.head
    entries = [Competitor(target, explanation.score, explanation.score_without), *explanation.rivals]
    entries.sort(key=lambda entry: -entry.score)
    scores = [score for entry in entries for score in (entry.score, entry.score_without)]
    x_by_score = dict(zip(scores, _scale_to_percent(scores), strict=True))
    return [
        RankingRow(
            entity=entry.entity,
            rank=explanation.rank if entry.entity == target else position,
            score=entry.score,
            x=x_by_score[entry.score],
            x_without_facts=x_by_score[entry.score_without],
            is_prediction=entry.entity == target,
        )
        for position, entry in enumerate(entries, 1)
    ]


def build_rank_curve(explanation: ExplanationRecord) -> RankCurve:
    """Plot the margin over the best competitor against the number of removed facts."""
    baseline_y, *ys = _scale_to_percent([0, *(-margin for margin in explanation.lead_curve)])
    xs = _scale_to_percent(range(len(ys)))
    return RankCurve(list(zip(xs, ys, explanation.rank_curve, strict=True)), baseline_y)


def get_edge_id(explanation: ExplanationRecord, link: Link) -> str:
    """Return the id that connects a table row to its graph edge. It consists of indices, never of user text."""
    entities = list(explanation.names)
    relations = list(explanation.relation_names)
    return f"{entities.index(link.head)}-{relations.index(link.relation)}-{entities.index(link.tail)}"


def abbreviate_rule(explanation: ExplanationRecord, path: PathEvidence) -> str:
    """Replace each relation name in the rule with its caption."""
    rule = path.rule
    # Longest first, since one name can contain another.
    for relation, name in sorted(explanation.relation_names.items(), key=lambda item: -len(item[1])):
        rule = rule.replace(f"{name}(", f"{format_caption(relation, name)}(")
    return rule


def build_search_text(explanation: ExplanationRecord) -> str:
    """Join the ids, names, phrases and review note that the list's search box matches."""
    links = explanation.prediction_and_facts
    terms = [explanation.id, explanation.head, explanation.tail]
    terms += (explanation.names[entity] for entity in list_endpoints(links))
    terms += dict.fromkeys(explanation.relation_names[link.relation] for link in links)
    terms += (phrase.text for phrase in explanation.phrases)
    if explanation.review:
        terms.append(explanation.review.note)
    return " ".join(terms)


def build_tags(explanation: ExplanationRecord, graph_context: GraphContext) -> list[str]:
    """Return the tags that the list shows and filters by."""
    conditions = {
        "decisive": explanation.decisive,
        "leak": graph_context.get_leaks(explanation),
        "hub": graph_context.get_hubs(explanation),
        "regions": explanation.regions,
        "verified": explanation.verification,
        "why-not": explanation.mode == "why-not",
    }
    tags = [tag for tag, condition in conditions.items() if condition]
    return [*tags, explanation.review.status] if explanation.review else tags


def build_graph_elements(
    explanation: ExplanationRecord, thumbnails: ThumbnailCache, graph_context: GraphContext
) -> dict[str, Any]:
    """Return the nodes and edges for graph.js. The first edge is the prediction."""
    why_not = explanation.why_not
    links_by_type: dict[str, Sequence[Link]] = {
        "fact": explanation.facts,
        "favoring": why_not.favouring if why_not else [],
        "missing": why_not.additions if why_not else [],
        "step": [step for path in explanation.paths for step in path.facts],
    }
    typed_links: dict[str, tuple[str, Link]] = {"prediction": ("prediction", explanation.prediction_and_facts[0])}
    for edge_type, links in links_by_type.items():
        for link in links:
            typed_links.setdefault(get_edge_id(explanation, link), (edge_type, link))
    node_ids = {entity: f"n{index}" for index, entity in enumerate(explanation.names)}
    nodes = [
        {
            "id": node_ids[entity],
            "name": explanation.names[entity],
            "imageIndex": thumbnails.get_entity_image_index(entity),
            "hubDegree": graph_context.hub_degrees.get(entity),
        }
        for entity in list_endpoints([link for _, link in typed_links.values()])
    ]
    edges = [
        {
            "id": edge_id,
            "source": node_ids[link.head],
            "target": node_ids[link.tail],
            "type": edge_type,
            "label": format_caption(link.relation, explanation.relation_names[link.relation]),
            "description": " → ".join(explanation.wording(link)),
            "relevance": getattr(link, "relevance", None),  # the prediction and path steps have none
        }
        for edge_id, (edge_type, link) in typed_links.items()
    ]
    return {"nodes": nodes, "edges": edges}


def _scale_to_percent(values: Sequence[float]) -> list[float]:
    """Map the range of `values` linearly to 0 to 100; constant values map to 50."""
    minimum = min(values)
    maximum = max(values)
    return [round(100 * (value - minimum) / (maximum - minimum), 1) if maximum > minimum else 50 for value in values]
