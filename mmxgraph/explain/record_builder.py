"""Assembles an `ExplanationRecord` from the results of the levels, replacing indices by ids."""

import time
from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import SPLITS, Split, Triple
from mmxgraph.core.graph.vocabulary import LabelCollector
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
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.settings import Settings
from mmxgraph.core.utils.formatting import round_for_output
from mmxgraph.data.transforms import stack_triples
from mmxgraph.evaluation.coverage import describe_untrained
from mmxgraph.evaluation.probability import compute_probabilities
from mmxgraph.explain.attention import inspect_entity
from mmxgraph.explain.entity_view import EntityViewCache
from mmxgraph.explain.facts.objectives import Contrast, FactExplanation
from mmxgraph.explain.image.grid import Region
from mmxgraph.explain.image.regions import EntityImage, ImageExplanation
from mmxgraph.explain.levels.base import ExplanationContext, LevelResult
from mmxgraph.explain.paths import RulePath
from mmxgraph.explain.ranking_context import Attribution, AttributionSet, RankingScores
from mmxgraph.explain.shapley import ModalityWeights
from mmxgraph.explain.text.spans import Phrase

NUM_REPORTED_COMPETITORS = 5


class LevelResults(NamedTuple):
    """The result of each level, in the order of `LEVELS`."""

    modalities: LevelResult[ModalityWeights | None]
    facts: LevelResult[FactExplanation]
    paths: LevelResult[list[RulePath]]
    phrases: LevelResult[AttributionSet[Phrase]]
    regions: LevelResult[ImageExplanation]


class RecordBuilder:
    """Builds one record."""

    def __init__(self, context: ExplanationContext, model_record: ModelRecord, entity_views: EntityViewCache) -> None:
        self._context = context
        self._ranking = context.ranking
        self._model_record = model_record
        self._entity_views = entity_views
        self._triple_store = entity_views.triple_store
        self._labels = LabelCollector(context.graph.vocabulary)

    def build(
        self, results: LevelResults, *, explanation_id: str, settings: Settings, start_time: float
    ) -> ExplanationRecord:
        """Build the record. `settings` omit unavailable levels, and `start_time` is from `time.perf_counter`."""
        original = self._ranking.original
        weights = results.modalities.evidence
        facts = results.facts.evidence
        phrases = results.phrases.evidence
        regions, images = results.regions.evidence
        splits = self._find_splits()
        curve = [original, *facts.prefix_scores]

        # The order of these calls is the order of the record's `names`.
        prediction = self._labels.add_fact(self._context.triple)
        why_not = self._build_why_not(facts.contrast) if facts.contrast else None
        conversions = [
            ConversionEntity(self._labels.add_entity(entity), round_for_output(before), round_for_output(after))
            for entity, before, after in facts.conversions
        ]
        gates, attended_facts = self._inspect_endpoints()
        fact_evidence = self._build_facts(facts.facts)
        paths = [self._build_path(path) for path in results.paths.evidence]
        competitors = self._build_competitors(facts.facts.scores)

        described = [self._context.endpoints[phrase.entity] for phrase in phrases.items]
        return ExplanationRecord(
            id=explanation_id,
            head=prediction.head,
            relation=prediction.relation,
            tail=prediction.tail,
            score=_round_scalar(original.target_scores),
            rank=_round_scalar(original.rank),
            probability=self._compute_probability(),
            known=splits[0] if splits else None,
            model=self._model_record.name,
            model_id=self._model_record.id,
            model_modalities=self._model_record.model_modalities,
            modalities=weights.shares if weights else None,
            contributions=weights.contributions if weights else None,
            rival_contributions=weights.competitor_contributions if weights else {},
            gates=gates,
            facts=fact_evidence,
            rank_without=_round_scalar(facts.facts.scores.rank),
            score_without=_round_scalar(facts.facts.scores.target_scores),
            decisive=facts.is_decisive,
            rank_curve=[_round_scalar(scores.rank) for scores in curve],
            lead_curve=[_round_scalar(scores.margin) for scores in curve],
            rivals=competitors,
            carriers=conversions,
            why_not=why_not,
            attention=attended_facts,
            paths=paths,
            phrases=[self._build_phrase(attribution) for attribution in phrases.attributions],
            rank_without_phrases=_round_scalar(phrases.scores.rank),
            score_without_phrases=_round_scalar(phrases.scores.target_scores),
            descriptions={entity.id: entity.description or "" for entity in described},
            pictures=[self._build_image(attribution) for attribution in images],
            regions=[self._build_region(attribution) for attribution in regions.attributions],
            rank_without_regions=_round_scalar(regions.scores.rank),
            score_without_regions=_round_scalar(regions.scores.target_scores),
            picture_folder=self._context.graph.metadata.image_directory,
            notes=[*self._describe_prediction(splits), *(note for result in results for note in result.notes)],
            names=self._labels.names,
            relation_names=self._labels.relation_names,
            settings=settings,
            method=settings.method,
            mode=settings.mode,
            side=settings.side,
            seconds=round_for_output(time.perf_counter() - start_time),
        )

    def _find_splits(self) -> list[Split]:
        """Return the splits that contain the prediction."""
        anchor, relation, target = self._ranking.triple
        answers = self._triple_store.get_answers(torch.tensor([anchor]), torch.tensor([relation]))
        return [SPLITS[index] for index in answers.split_indices[answers.entities == target].tolist()]

    def _describe_prediction(self, splits: list[Split]) -> list[str]:
        """Return the notes that belong to no level."""
        notes = ["The model was trained on this very fact."] if "train" in splits else []
        if self._model_record.origin:
            notes += self._model_record.origin.warnings
        notes += self._context.graph.get_warnings()
        notes += describe_untrained(self._triple_store, stack_triples([self._context.triple]))
        if not self._triple_store.candidates.is_candidate(self._ranking.triple, self._ranking.rule):
            side = self._context.settings.side
            reason = f"its types never occur as the {side} of this relation"
            if len(self._ranking.endpoints) == 1:
                reason = "this relation has no self-loop"
            notes.append(
                f"The {side} is outside the candidates: {reason} in training. It is ranked against them anyway; "
                "--among any ranks it against all entities."
            )
        if not self._ranking.get_top_competitors(1):
            notes.append("It has no rival: there is no other candidate that is not a known answer.")
        return notes

    def _compute_probability(self) -> float | None:
        anchor, relation, target = self._ranking.triple
        (probability,) = compute_probabilities(
            self._ranking.model,
            self._triple_store,
            self._model_record.calibration,
            anchor=anchor,
            relation=relation,
            scores=self._ranking.fuse_scores({})[0],
            known_answers=self._ranking.known_answers,
            entities=[target],
        )
        return probability

    def _inspect_endpoints(self) -> tuple[list[Gate], list[AttendedFact]]:
        """Return the model's gates if modalities are requested, and its attention weights if facts are."""
        model = self._ranking.model
        scorer_key = model.modalities[0]
        if not model.scorers[scorer_key].supports_inspection:
            return [], []
        settings = self._context.settings
        max_edge_count = settings.facts if "facts" in settings.levels else 0
        gates = []
        attended_facts = []
        for entity in self._ranking.endpoints:
            entity_id = self._labels.add_entity(entity)
            gate, edges = inspect_entity(self._entity_views.get_view(scorer_key, entity), max_edge_count)
            if gate is not None and "modalities" in settings.levels:
                gates.append(Gate(entity_id, round_for_output(gate)))
            for triple, weight in edges:
                fact = self._labels.add_fact(triple.to_forward(self._triple_store.num_relations))
                attended_facts.append(AttendedFact(*fact, entity=entity_id, weight=round_for_output(weight)))
        return gates, attended_facts

    def _build_facts(self, attributions: AttributionSet[Triple]) -> list[FactEvidence]:
        facts = [self._labels.add_fact(triple) for triple in attributions.items]
        all_properties = self._context.graph.read_fact_properties(facts)
        return [
            FactEvidence(
                *fact,
                *_round_effect(attribution),
                mirrored=self._triple_store.has_symmetric_triple(attribution.item),
                source=properties,
            )
            for fact, attribution, properties in zip(facts, attributions.attributions, all_properties, strict=True)
        ]

    def _build_why_not(self, contrast: Contrast) -> WhyNot:
        return WhyNot(
            winner=self._labels.add_entity(contrast.winner),
            winner_score=round_for_output(contrast.winner_score),
            favouring=self._build_facts(contrast.winner_facts),
            rank_without_favouring=_round_scalar(contrast.winner_facts.scores.rank),
            additions=[
                Addition(*self._labels.add_fact(attribution.item), *_round_effect(attribution))
                for attribution in contrast.additions.attributions
            ],
            rank_with_additions=_round_scalar(contrast.additions.scores.rank),
        )

    def _build_competitors(self, perturbed: RankingScores) -> list[Competitor]:
        return [
            Competitor(
                entity=self._labels.add_entity(entity),
                score=_round_scalar(self._ranking.original.candidate_scores[0, entity]),
                score_without=_round_scalar(perturbed.candidate_scores[0, entity]),
            )
            for entity in self._ranking.get_top_competitors(NUM_REPORTED_COMPETITORS)
        ]

    def _build_path(self, path: RulePath) -> PathEvidence:
        prediction = self._context.triple
        facts = [step.to_forward(self._triple_store.num_relations) for step in path.steps]
        variables = {step.tail: variable for step, variable in zip(path.steps, "AB", strict=False)}
        variables |= {prediction.head: "X", prediction.tail: "Y"}

        def format_atom(fact: Triple) -> str:
            relation_name = self._context.graph.vocabulary.get_names(fact).relation
            return f"{relation_name}({variables[fact.head]}, {variables[fact.tail]})"

        return PathEvidence(
            facts=[Link(*self._labels.add_fact(fact)) for fact in facts],
            rule=f"{' and '.join(map(format_atom, facts))} → {format_atom(prediction)}",
            groundings=path.rule_support.groundings,
            support=path.rule_support.support,
            exact=path.rule_support.is_exact,
        )

    def _build_phrase(self, attribution: Attribution[Phrase]) -> PhraseEvidence:
        phrase = attribution.item
        entity = self._context.endpoints[phrase.entity]
        text = (entity.description or "")[phrase.start : phrase.end]
        return PhraseEvidence(entity.id, text, phrase.start, phrase.end, *_round_effect(attribution))

    def _build_image(self, attribution: Attribution[EntityImage]) -> ImageEvidence:
        entity, image = attribution.item
        return ImageEvidence(self._context.endpoints[entity].id, image, *_round_effect(attribution))

    def _build_region(self, attribution: Attribution[Region]) -> RegionEvidence:
        entity, image, box, size = attribution.item
        entity_id = self._context.endpoints[entity].id
        return RegionEvidence(entity_id, image, *_round_effect(attribution), box=box, size=size)


def _round_scalar(value: Tensor) -> float:
    return round_for_output(float(value))


def _round_effect[T](attribution: Attribution[T]) -> tuple[float, float]:
    """Return the relevance and the rank."""
    return round_for_output(attribution.relevance), round_for_output(attribution.rank)
