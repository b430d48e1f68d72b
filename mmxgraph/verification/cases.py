"""Stored explanations as cases for retraining, with indices in place of ids."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mmxgraph.core.graph.triples import MODALITIES, Modality, Triple
from mmxgraph.core.graph.vocabulary import Vocabulary
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.core.types.repository import ExplanationRepository
from mmxgraph.core.types.settings import (
    FIRST_CONSTRAINED_VERSION,
    METHOD_VERSION,
    Level,
    Selection,
    Settings,
    encode_settings,
)
from mmxgraph.core.utils.tokenization import WORD_PATTERN
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.explain.image.grid import Region
from mmxgraph.explain.text.spans import Phrase


@dataclass(frozen=True, kw_only=True)
class VerificationCase:
    """One explained prediction, its evidence, and the effects that the explanation estimates."""

    explanation_ids: list[str]  # several if the prediction is stored with different levels
    triple: Triple  # the reciprocal of the fact for a head prediction, so that the tail is always ranked
    settings: Settings
    method_version: int = METHOD_VERSION
    facts: list[Triple] = field(default_factory=list)
    phrases: list[Phrase] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    conversion_ranks: dict[int, float] = field(default_factory=dict)  # estimated, by conversion entity
    modality_shares: dict[Modality, float] = field(default_factory=dict)
    modality_contributions: dict[Modality, float] = field(default_factory=dict)
    estimated_ranks: dict[Level, float] = field(default_factory=dict)  # without the evidence of each level
    seconds: float = 0.0

    @property
    def candidate_rule(self) -> CandidateRule:
        """The rule under which the explanation was computed."""
        if self.method_version < FIRST_CONSTRAINED_VERSION:
            return CandidateRule(self.settings.among, is_constrained=False)
        return CandidateRule.from_among(self.settings.among)

    @property
    def variant(self) -> str:
        """The non-default settings, such as "facts=1 side=head", except those that a `Verdict` has a field for."""
        defaults = encode_settings(Settings()) | {"version": METHOD_VERSION}
        values = encode_settings(self.settings) | {"version": self.method_version}
        return " ".join(
            f"{name}={value}"
            for name, value in values.items()
            if name not in ("levels", "method", "mode") and value != defaults[name]
        )


def load_cases(
    repository: ExplanationRepository, vocabulary: Vocabulary, model_id: str, ids: Sequence[str] | None
) -> dict[str, VerificationCase]:
    """Return the cases of the model's explanations by id: those in `ids`, or all, oldest first, if that is None."""
    if ids is None:
        ids = repository.select_ids(Selection(model=model_id))[::-1]
    return {
        explanation.id: _build_case(explanation, vocabulary)
        for explanation in repository.load(ids)
        if explanation.model_id == model_id
    }


def group_cases(cases: Sequence[VerificationCase], level: Level) -> list[list[VerificationCase]]:
    """Group the cases that have `level` by method and variant. Each group is sorted by triple, without duplicates."""
    groups: dict[tuple[Settings, int], dict[Triple, list[VerificationCase]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        if level in case.settings.levels:
            groups[replace(case.settings, levels=(level,)), case.method_version][case.triple].append(case)
    return [[_merge_duplicates(group[triple]) for triple in sorted(group)] for group in groups.values()]


def _merge_duplicates(duplicates: list[VerificationCase]) -> VerificationCase:
    # The duration of the case with the fewest levels is the best estimate for a single level.
    representative = min(duplicates, key=lambda case: len(case.settings.levels))
    return replace(representative, explanation_ids=[id_ for case in duplicates for id_ in case.explanation_ids])


def _build_case(explanation: ExplanationRecord, vocabulary: Vocabulary) -> VerificationCase:
    triple = vocabulary.resolve(explanation.head, explanation.relation, explanation.tail)
    resolve_entity = vocabulary.entities.resolve
    zeros = dict.fromkeys(MODALITIES, 0.0)
    return VerificationCase(
        explanation_ids=[explanation.id],
        triple=triple.invert(len(vocabulary.relations)) if explanation.side == "head" else triple,
        settings=explanation.settings,
        method_version=explanation.method_version,
        facts=[vocabulary.resolve(fact.head, fact.relation, fact.tail) for fact in explanation.facts],
        phrases=[
            Phrase(resolve_entity(phrase.entity), phrase.start, phrase.end, len(WORD_PATTERN.findall(phrase.text)))
            for phrase in explanation.phrases
        ],
        regions=[
            Region(resolve_entity(region.entity), region.image, region.box, region.size)
            for region in explanation.regions
        ],
        conversion_ranks={
            resolve_entity(conversion.entity): conversion.rank_with for conversion in explanation.carriers
        },
        modality_shares=explanation.modalities or zeros,
        modality_contributions=explanation.contributions or zeros,
        estimated_ranks={
            "facts": explanation.rank_without,
            "phrases": explanation.rank_without_phrases,
            "regions": explanation.rank_without_regions,
        },
        seconds=explanation.seconds,
    )
