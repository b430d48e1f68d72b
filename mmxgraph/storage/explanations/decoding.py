"""Explanations and reviews from the properties of nodes and relationships, in any format so far."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from mmxgraph.core.errors import check_format_version
from mmxgraph.core.graph.triples import MODALITIES, Fact, Modality
from mmxgraph.core.graph.vocabulary import LabelCollector, Vocabulary
from mmxgraph.core.types.evidence import (
    Addition,
    AttendedFact,
    Competitor,
    ConversionEntity,
    FactEvidence,
    Gate,
    ImageEvidence,
    Link,
    PathEvidence,
    PhraseEvidence,
    RegionEvidence,
    WhyNot,
)
from mmxgraph.core.types.explanation import ExplanationRecord, Review, Verification
from mmxgraph.core.types.settings import decode_settings
from mmxgraph.core.utils.formatting import round_for_output
from mmxgraph.storage.client import Record
from mmxgraph.storage.explanations.encoding import EXPLANATION_FORMAT, REVIEW_FORMAT
from mmxgraph.storage.graph.backend import Neo4jGraphBackend

RelationshipsByType = defaultdict[str, list[Record]]


class ExplanationDecoder:
    """Combines stored explanations with the current state of `graph`.

    Args:
        vocabulary: Has every entity and relation that the explanations refer to.
        descriptions: The current description of each entity id that has a phrase and still exists.
    """

    def __init__(
        self,
        graph: Neo4jGraphBackend,
        vocabulary: Vocabulary,
        descriptions: Mapping[str, str],
        reviews: Mapping[Fact, Review],
    ) -> None:
        self._graph = graph
        self._vocabulary = vocabulary
        self._descriptions = descriptions
        self._reviews = reviews

    def decode(self, node: Record, model_node: Record, records: Sequence[Record]) -> ExplanationRecord:
        """Decode one explanation from its node, its model's node and its records of explanation_relationships."""
        check_format_version(node["format_version"], EXPLANATION_FORMAT, f"The explanation {node['id']}")
        node = _upgrade_node(node)
        relationships = RelationshipsByType(list)
        for record in records:
            relationships[record["type"]].append(record)
        labels = self._collect_labels(node, relationships)
        phrases = [_decode_phrase(record) for record in relationships["MMX_PHRASE"]]
        fingerprint = self._graph.metadata.fingerprint
        return ExplanationRecord(
            id=node["id"],
            head=node["head"],
            relation=node["relation"],
            tail=node["tail"],
            model=node["model"],
            model_id=model_node["id"],
            method=node["method"],
            method_version=node["method_version"],
            mode=node["mode"],
            side=node["side"],
            settings=decode_settings(json.loads(node["settings"])),
            known=node.get("known"),
            score=node["score"],
            rank=node["rank"],
            probability=node.get("probability"),
            decisive=node["decisive"],
            score_without=node["score_without"],
            rank_without=node["rank_without"],
            score_without_phrases=node["score_without_phrases"],
            rank_without_phrases=node["rank_without_phrases"],
            score_without_regions=node["score_without_regions"],
            rank_without_regions=node["rank_without_regions"],
            rank_curve=list(map(round_for_output, node["rank_curve"])),
            lead_curve=list(map(round_for_output, node["lead_curve"])),
            notes=node["notes"],
            seconds=node["seconds"],
            modalities=_decode_by_modality(node, "weight") or None,
            contributions=_decode_by_modality(node, "contribution") or None,
            rival_contributions=_decode_by_modality(node, "rival_contribution"),
            model_modalities=_decode_by_modality(model_node, "weight"),
            facts=[self._decode_fact_evidence(record) for record in relationships["MMX_EVIDENCE"]],
            paths=_decode_paths(relationships["MMX_STEP"]),
            phrases=phrases,
            pictures=[_decode_image(record) for record in relationships["MMX_PICTURE"]],
            regions=[_decode_region(record) for record in relationships["MMX_REGION"]],
            rivals=[
                Competitor(entity=record["entity"], score=record["score"], score_without=record["score_without"])
                for record in relationships["MMX_RIVAL"]
            ],
            carriers=[
                ConversionEntity(entity=record["entity"], rank=record["rank"], rank_with=record["rank_with"])
                for record in relationships["MMX_CARRIER"]
            ],
            gates=[
                Gate(entity=record["entity"], structure=record["structure"]) for record in relationships["MMX_GATE"]
            ],
            attention=[
                AttendedFact(*_decode_fact(record), entity=record["attender"], weight=record["weight"])
                for record in relationships["MMX_ATTENTION"]
            ],
            why_not=self._decode_why_not(node, relationships) if "winner" in node else None,
            verification=_decode_verification(node) if "verified_seeds" in node else None,
            review=self._reviews.get(_decode_fact(node)),
            names=labels.names,
            relation_names=labels.relation_names,
            descriptions=self._select_descriptions(phrases),
            picture_folder=self._graph.metadata.image_directory,
            stale=bool(self._graph.changes) or model_node.get("graph", fingerprint) != fingerprint,
        )

    def _collect_labels(self, node: Record, relationships: RelationshipsByType) -> LabelCollector:
        labels = LabelCollector(self._vocabulary)
        for record in [node, *(record for records in relationships.values() for record in records)]:
            if "relation" in record:
                labels.add_fact(self._vocabulary.resolve(*_decode_fact(record)))
            else:
                labels.add_entity(self._vocabulary.entities.resolve(record["entity"]))
        if "winner" in node:  # its relationship is gone if the user has deleted its node
            labels.add_entity(self._vocabulary.entities.resolve(node["winner"]))
        return labels

    def _select_descriptions(self, phrases: Sequence[PhraseEvidence]) -> dict[str, str]:
        """Return the descriptions that still have all their phrases at the stored offsets."""
        edited_ids = {
            phrase.entity
            for phrase in phrases
            if self._descriptions.get(phrase.entity, "")[phrase.start : phrase.end] != phrase.text
        }
        return {
            phrase.entity: self._descriptions[phrase.entity] for phrase in phrases if phrase.entity not in edited_ids
        }

    def _decode_fact_evidence(self, record: Record) -> FactEvidence:
        return FactEvidence(
            *_decode_fact(record),
            relevance=record["relevance"],
            rank_without=record["rank_without"],
            mirrored=record.get("mirrored", False),  # absent in format 1
            source=self._graph.select_visible_properties(json.loads(record.get("source", "{}"))),
        )

    def _decode_why_not(self, node: Record, relationships: RelationshipsByType) -> WhyNot:
        return WhyNot(
            winner=node["winner"],
            winner_score=node["winner_score"],
            favouring=[self._decode_fact_evidence(record) for record in relationships["MMX_FAVOURING"]],
            rank_without_favouring=node["rank_without_favouring"],
            additions=[
                Addition(*_decode_fact(record), relevance=record["relevance"], rank_with=record["rank_with"])
                for record in relationships["MMX_ADDITION"]
            ],
            rank_with_additions=node["rank_with_additions"],
        )


def decode_review(record: Record) -> Review:
    """Decode a record of reviews.cypher."""
    properties = record["properties"]
    check_format_version(properties["format_version"], REVIEW_FORMAT, "A review")
    return Review(
        head=record["head"],
        relation=properties["relation"],
        tail=record["tail"],
        status=properties["status"],
        note=properties["note"],
        reviewed=properties["reviewed"].to_native().isoformat(timespec="seconds"),
    )


def _upgrade_node(node: Record) -> Record:
    """Add the properties that a node of format 1 lacks."""
    defaults = {
        "method_version": 1,
        "side": "tail",
        "score_without_regions": node["score"],
        "rank_without_regions": node["rank"],
        "rank_curve": [],
        "lead_curve": [],
    }
    return defaults | node


def _decode_fact(record: Record) -> Fact:
    return Fact(record["head"], record["relation"], record["tail"])


def _decode_paths(records: Sequence[Record]) -> list[PathEvidence]:
    paths = [list(steps) for _, steps in groupby(records, key=lambda record: record["path"])]
    return [
        PathEvidence(
            facts=[Link(*_decode_fact(step)) for step in steps],
            rule=steps[0]["rule"],
            groundings=steps[0]["groundings"],
            support=steps[0]["support"],
            exact=steps[0]["exact"],
        )
        for steps in paths
    ]


def _decode_phrase(record: Record) -> PhraseEvidence:
    return PhraseEvidence(
        entity=record["entity"],
        text=record["text"],
        start=record["start"],
        end=record["end"],
        relevance=record["relevance"],
        rank_without=record["rank_without"],
    )


def _decode_image(record: Record) -> ImageEvidence:
    return ImageEvidence(
        entity=record["entity"],
        image=record["image"],
        relevance=record["relevance"],
        rank_without=record["rank_without"],
    )


def _decode_region(record: Record) -> RegionEvidence:
    return RegionEvidence(
        entity=record["entity"],
        image=record["image"],
        relevance=record["relevance"],
        rank_without=record["rank_without"],
        box=tuple(record["box"]),
        size=tuple(record["size"]),
    )


def _decode_verification(node: Record) -> Verification:
    return Verification(
        seeds=node["verified_seeds"],
        together=node["verified_together"],
        control_rank=node.get("verified_control_rank"),
        rank=node.get("verified_rank"),
        rank_phrases=node.get("verified_rank_phrases"),
        rank_regions=node.get("verified_rank_regions"),
        carrier_ranks=node.get("verified_carrier_ranks"),
    )


def _decode_by_modality(node: Record, suffix: str) -> dict[Modality, float]:
    return {modality: node[key] for modality in MODALITIES if (key := f"{modality}_{suffix}") in node}
