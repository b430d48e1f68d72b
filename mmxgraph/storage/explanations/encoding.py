"""Explanations, models and verifications as the properties of nodes and relationships. `decoding` is the inverse.

Every key and type here must be listed in `storage.tokens`. Neo4j stores no property for a None.
"""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime

from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.types.evidence import FactEvidence, ImageEvidence, Link
from mmxgraph.core.types.explanation import ExplanationRecord, Verification
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.settings import encode_settings
from mmxgraph.core.utils.formatting import format_caption
from mmxgraph.storage.client import Record
from mmxgraph.storage.model_codec import encode_metrics, encode_training_settings

EXPLANATION_FORMAT = 2
REVIEW_FORMAT = 1
MAX_JOINED_CAPTION_LENGTH = 12  # characters that fit on an arrow in Neo4j Browser


def encode_explanation_node(explanation: ExplanationRecord) -> Record:
    """Return the properties of the MmxExplanation node. The image directory and staleness follow from the graph."""
    properties = {
        "format_version": EXPLANATION_FORMAT,
        "id": explanation.id,
        "name": explanation.name,
        "head": explanation.head,
        "relation": explanation.relation,
        "tail": explanation.tail,
        "model": explanation.model,
        "model_id": explanation.model_id,
        "method": explanation.method,
        "method_version": explanation.method_version,
        "mode": explanation.mode,
        "side": explanation.side,
        "settings": json.dumps(encode_settings(explanation.settings)),
        "known": explanation.known,
        "score": explanation.score,
        "rank": explanation.rank,
        "probability": explanation.probability,
        "decisive": explanation.decisive,
        "score_without": explanation.score_without,
        "rank_without": explanation.rank_without,
        "score_without_phrases": explanation.score_without_phrases,
        "rank_without_phrases": explanation.rank_without_phrases,
        "score_without_regions": explanation.score_without_regions,
        "rank_without_regions": explanation.rank_without_regions,
        "rank_curve": list(map(float, explanation.rank_curve)),  # the elements of a stored list must share a type
        "lead_curve": list(map(float, explanation.lead_curve)),
        "rules": [path.rule for path in explanation.paths],
        "notes": explanation.notes,
        "seconds": explanation.seconds,
        **_encode_by_modality(explanation.modalities, "weight"),
        **_encode_by_modality(explanation.contributions, "contribution"),
        **_encode_by_modality(explanation.rival_contributions, "rival_contribution"),
    }
    if why_not := explanation.why_not:
        properties |= {
            "winner": why_not.winner,
            "winner_score": why_not.winner_score,
            "rank_without_favouring": why_not.rank_without_favouring,
            "rank_with_additions": why_not.rank_with_additions,
        }
    return properties


def encode_links(explanation: ExplanationRecord, captions: Mapping[str, str]) -> list[Record]:
    """Return the relationships between two entities, for the parameter `links` of create_explanation.cypher."""
    links = []

    def add_links(relationship_type: str, items: Iterable[tuple[Link, Record]]) -> None:
        for position, (link, values) in enumerate(items, start=1):
            properties = values | {"relation": link.relation, "caption": captions[link.relation], "position": position}
            links.append({"type": relationship_type, "head": link.head, "tail": link.tail, "properties": properties})

    add_links("MMX_EVIDENCE", [(fact, _encode_fact_evidence(fact)) for fact in explanation.facts])
    add_links(
        "MMX_ATTENTION", [(fact, {"attender": fact.entity, "weight": fact.weight}) for fact in explanation.attention]
    )
    for path_number, path in enumerate(explanation.paths, start=1):
        path_values = {
            "path": path_number,
            "rule": path.rule,
            "groundings": path.groundings,
            "support": path.support,
            "exact": path.exact,
        }
        add_links("MMX_STEP", [(step, path_values) for step in path.facts])
    if why_not := explanation.why_not:
        add_links("MMX_FAVOURING", [(fact, _encode_fact_evidence(fact)) for fact in why_not.favouring])
        add_links(
            "MMX_ADDITION",
            [(fact, {"relevance": fact.relevance, "rank_with": fact.rank_with}) for fact in why_not.additions],
        )
    return links


def encode_mentions(explanation: ExplanationRecord) -> list[Record]:
    """Return the relationships from the explanation to an entity, for the parameter `mentions`."""
    items_by_type: dict[str, list[tuple[str, Record]]] = {
        "MMX_PHRASE": [
            (
                phrase.entity,
                {
                    "text": phrase.text,
                    "start": phrase.start,
                    "end": phrase.end,
                    "relevance": phrase.relevance,
                    "rank_without": phrase.rank_without,
                },
            )
            for phrase in explanation.phrases
        ],
        "MMX_PICTURE": [(image.entity, _encode_image_evidence(image)) for image in explanation.pictures],
        "MMX_REGION": [
            (region.entity, _encode_image_evidence(region) | {"box": region.box, "size": region.size})
            for region in explanation.regions
        ],
        "MMX_RIVAL": [
            (competitor.entity, {"score": competitor.score, "score_without": competitor.score_without})
            for competitor in explanation.rivals
        ],
        "MMX_CARRIER": [
            (conversion.entity, {"rank": conversion.rank, "rank_with": conversion.rank_with})
            for conversion in explanation.carriers
        ],
        "MMX_GATE": [(gate.entity, {"structure": gate.structure}) for gate in explanation.gates],
        "MMX_WINNER": [(explanation.why_not.winner, {})] if explanation.why_not else [],
    }
    return [
        {"type": relationship_type, "entity": entity_id, "properties": values | {"position": position}}
        for relationship_type, items in items_by_type.items()
        for position, (entity_id, values) in enumerate(items, start=1)
    ]


def encode_model_node(record: ModelRecord) -> Record:
    return {
        "id": record.id,
        "name": record.name,
        "digest": record.digest,
        "graph": record.graph,
        "created": datetime.fromisoformat(record.created),
        **encode_training_settings(record.settings),
        "design": json.dumps(record.settings.design),
        **encode_metrics(record.test),
        **_encode_by_modality(record.model_modalities, "weight"),
    }


def encode_verification(verification: Verification) -> Record:
    """Return the properties to set on the explanation's node. A None is omitted, so its stored value stays."""
    properties = {
        "verified_seeds": verification.seeds,
        "verified_together": verification.together,
        "verified_control_rank": verification.control_rank,
        "verified_rank": verification.rank,
        "verified_rank_phrases": verification.rank_phrases,
        "verified_rank_regions": verification.rank_regions,
        "verified_carrier_ranks": verification.carrier_ranks,
    }
    return {key: value for key, value in properties.items() if value is not None}


def format_captions(relation_names: Mapping[str, str]) -> dict[str, str]:
    """Return the caption of each relation id, for the arrows in Neo4j Browser."""
    return {
        relation_id: format_caption(relation_id, name.replace("_", " "), MAX_JOINED_CAPTION_LENGTH)
        for relation_id, name in relation_names.items()
    }


def _encode_fact_evidence(fact: FactEvidence) -> Record:
    return {
        "relevance": fact.relevance,
        "rank_without": fact.rank_without,
        "mirrored": fact.mirrored,
        "source": json.dumps(fact.source, ensure_ascii=False) if fact.source else None,
    }


def _encode_image_evidence(evidence: ImageEvidence) -> Record:
    return {"image": evidence.image, "relevance": evidence.relevance, "rank_without": evidence.rank_without}


def _encode_by_modality(values: Mapping[Modality, float] | None, suffix: str) -> Record:
    return {f"{modality}_{suffix}": value for modality, value in (values or {}).items()}
