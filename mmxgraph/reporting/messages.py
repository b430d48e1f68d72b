"""Plain-text descriptions of an explanation, shared by the terminal output and the report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mmxgraph.core.graph.triples import ANY_TYPE
from mmxgraph.core.types.evidence import Addition, FactEvidence, PathEvidence, PhraseEvidence
from mmxgraph.core.types.explanation import ExplanationRecord, Verification

SPLIT_LABELS = {
    "train": "a training fact",
    "valid": "a validation fact",
    "test": "a test fact",
    None: "not in the graph",
}
STALE_NOTICE = "The graph has changed since this was explained."
ATTENTION_NOTICE = "These are the same for every prediction about an entity, and are not measured effects."
PROPERTY_PREVIEW_LENGTH = 120  # characters


class Effect(NamedTuple):
    text: str
    is_effective: bool  # whether the evidence changes the rank in the direction that its mode seeks


class FactSection(NamedTuple):
    heading: str  # empty if the mode has only one section
    facts: Sequence[FactEvidence | Addition]
    effect: Effect


def build_fact_sections(explanation: ExplanationRecord) -> list[FactSection]:
    """Return the facts with their effect: one section, or three in the mode why-not."""
    facts = explanation.facts
    if explanation.mode == "necessary":
        effect = _describe_removal(explanation, "fact", len(facts), explanation.rank_without, explanation.score_without)
        return [FactSection("", facts, effect)]
    if explanation.mode == "sufficient":
        return [FactSection("", facts, _describe_conversion(explanation))]
    if not (why_not := explanation.why_not):
        return [FactSection("", [], Effect("Nothing was found that holds it down.", is_effective=False))]
    winner = f"{explanation.names[why_not.winner]} (score {why_not.winner_score:.2f})"
    sections: list[tuple[str, Sequence[FactEvidence | Addition], str, float]] = [
        ("What holds it down", facts, "Without", explanation.rank_without),
        (f"What favors the winner, {winner}", why_not.favouring, "Without", why_not.rank_without_favouring),
        ("What would lift it, if added", why_not.additions, "With", why_not.rank_with_additions),
    ]
    return [
        FactSection(heading, links, _describe_improvement(preposition, len(links), explanation.rank, new_rank))
        for heading, links, preposition, new_rank in sections
    ]


def describe_phrase_effect(explanation: ExplanationRecord) -> Effect:
    count = len(explanation.phrases)
    return _describe_removal(
        explanation, "phrase", count, explanation.rank_without_phrases, explanation.score_without_phrases
    )


def describe_region_effect(explanation: ExplanationRecord) -> Effect:
    count = len(explanation.regions)
    return _describe_removal(
        explanation, "region", count, explanation.rank_without_regions, explanation.score_without_regions
    )


def _describe_removal(
    explanation: ExplanationRecord, noun: str, count: int, new_rank: float, new_score: float
) -> Effect:
    if not count:
        return Effect(f"No {noun} was found that supports the prediction.", is_effective=False)
    evidence = _format_reference(count, noun)
    scores = f"(score {explanation.score:.2f} → {new_score:.2f})"
    if new_rank > explanation.rank:
        text = f"Without {evidence}, it falls from rank {explanation.rank:,} to {new_rank:,} {scores}."
        return Effect(text, is_effective=True)
    text = f"Not decisive: without {evidence}, the best found, the rank does not fall {scores}."
    return Effect(text, is_effective=False)


def _describe_improvement(preposition: str, fact_count: int, rank: float, new_rank: float) -> Effect:
    if not fact_count:
        return Effect("No such fact was found.", is_effective=False)
    condition = f"{preposition} {_format_reference(fact_count, 'fact')}"
    if new_rank < rank:
        return Effect(f"{condition}, it rises from rank {rank:,} to {new_rank:,}.", is_effective=True)
    return Effect(f"{condition}, the best found, it does not rise.", is_effective=False)


def _describe_conversion(explanation: ExplanationRecord) -> Effect:
    if not explanation.facts:
        return Effect("No fact was found that would carry the prediction to other entities.", is_effective=False)
    head, _, tail = explanation.wording(explanation)
    anchor = tail if explanation.side == "head" else head
    target = head if explanation.side == "head" else tail
    entity_count = len(explanation.carriers)
    converted_count = [conversion.rank_with for conversion in explanation.carriers].count(1)
    return Effect(
        f"Given {_format_reference(len(explanation.facts), 'fact')} in the place of {anchor}, {converted_count} of "
        f"{entity_count} other entities would rank {target} first.",
        is_effective=2 * converted_count >= entity_count,
    )


def describe_provenance(fact: FactEvidence | Addition) -> str:
    """Describe the direction and the source properties of a stored fact; return "" if there is nothing to add."""
    if not isinstance(fact, FactEvidence):
        return ""
    parts = ["in both directions"] if fact.mirrored else []
    for name, value in fact.source.items():
        ellipsis = "…" if len(value) > PROPERTY_PREVIEW_LENGTH else ""
        parts.append(f"{name}: {value[:PROPERTY_PREVIEW_LENGTH]}{ellipsis}")
    return "; ".join(parts)


def describe_candidates(explanation: ExplanationRecord) -> str:
    """Return a suffix for the rank, such as " among heads", or "" for the default candidates of a tail."""
    among = explanation.settings.among
    is_head = explanation.side == "head"
    if among == ANY_TYPE:
        return " among all entities as heads" if is_head else " among all entities"
    if among:
        return f" among {among}"
    return " among heads" if is_head else ""


def compute_rule_confidence(path: PathEvidence) -> float:
    return path.support / max(path.groundings, 1)


def describe_rule_support(path: PathEvidence) -> str:
    support = f"{path.support:,}" if path.exact else f"about {path.support:,}"
    return f"It holds for {support} of {path.groundings:,} such paths ({compute_rule_confidence(path):.0%})."


def build_verification_rows(explanation: ExplanationRecord) -> list[tuple[str, float | None, float]]:
    """Return the removed evidence, the estimated rank and the mean rank after retraining, for each verified level."""
    if not (verification := explanation.verification):
        return []
    rows = [
        ("nothing", None, verification.control_rank),
        ("the facts", explanation.rank_without, verification.rank),
        ("the phrases", explanation.rank_without_phrases, verification.rank_phrases),
        ("the regions", explanation.rank_without_regions, verification.rank_regions),
    ]
    return [(evidence, estimated_rank, rank) for evidence, estimated_rank, rank in rows if rank is not None]


def describe_verification(verification: Verification) -> str:
    text = f"Trained again from scratch with {format_count(len(verification.seeds), 'seed')}"
    if verification.together > 1:
        text += f", with the evidence of {verification.together:,} explanations changed at once"
    if ranks := verification.carrier_ranks:
        text = f"Given the facts, {ranks.count(1)} of {len(ranks)} other entities rank it first. {text}"
    return f"{text}."


def split_description(
    explanation: ExplanationRecord, entity: str, context_length: int
) -> Iterator[tuple[str, PhraseEvidence | None]]:
    """Split the description of `entity` into its phrases and about `context_length` characters on each side of them.

    Yields:
        Each segment with its phrase, or with None if it is context.
    """
    description = explanation.descriptions[entity]
    phrases = [phrase for phrase in explanation.phrases if phrase.entity == entity]
    position = 0
    for phrase in sorted(phrases, key=lambda phrase: phrase.start):
        prefix_length = context_length if position else 0
        yield _elide_middle(description[position : phrase.start], prefix_length, context_length), None
        yield phrase.text, phrase
        position = phrase.end
    yield _elide_middle(description[position:], context_length, 0), None


def _elide_middle(text: str, prefix_length: int, suffix_length: int) -> str:
    """Replace the middle of `text` with an ellipsis, at word boundaries, unless that saves only a few characters."""
    if len(text) <= prefix_length + suffix_length + max(prefix_length, suffix_length) / 2:
        return text
    prefix = text[:prefix_length].rsplit(" ", 1)[0] + " " if prefix_length else ""
    suffix = " " + text[-suffix_length:].split(" ", 1)[-1] if suffix_length else ""
    return f"{prefix}…{suffix}"


def format_probability(probability: float | None) -> str:
    if probability is None:
        return ""
    if probability < 0.001:
        return "<0.1%"
    if probability < 0.1:
        return f"{probability:.1%}"
    return f"{probability:.0%}" if probability <= 0.99 else ">99%"


def format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _format_reference(count: int, noun: str) -> str:
    return f"this {noun}" if count == 1 else f"these {count} {noun}s"
