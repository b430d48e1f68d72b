"""Terminal output of explanations."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from mmxgraph.cli.render.widgets import render_fact, render_modality_bar, render_table, sanitize_text
from mmxgraph.core.graph.triples import MODALITIES
from mmxgraph.core.types.evidence import Addition, FactEvidence
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.reporting import messages

PHRASE_CONTEXT_LENGTH = 70  # characters on each side of a phrase


def render_explanation(explanation: ExplanationRecord) -> RenderableType:
    levels = explanation.settings.levels
    sections = [
        ("Modalities", _render_modalities, "modalities" in levels),
        ("Facts", _render_facts, "facts" in levels),
        ("Paths", _render_paths, "paths" in levels),
        ("Phrases", _render_phrases, "phrases" in levels),
        ("Regions", _render_regions, explanation.pictures or levels == ("regions",)),
        ("The model's own gates and attention", _render_attention, explanation.gates or explanation.attention),
        ("Retraining", _render_verification, explanation.verification),
    ]
    parts = list(_render_header(explanation))
    for heading, render_section, is_shown in sections:
        if is_shown:
            body = Padding(Group(*render_section(explanation)), (0, 0, 0, 2), expand=False)
            parts += ["", Text(heading, "bold underline"), body]
    return Group(
        *parts,
        "",
        *(sanitize_text(f"Note: {note}") for note in explanation.notes),
        sanitize_text(f"Stored in Neo4j as explanation {explanation.id}.", "dim"),
    )


def render_explanations(explanations: Sequence[ExplanationRecord], footer: str) -> RenderableType:
    """Show a table with one row per explanation."""
    if not explanations:
        return Text("No explanations.")
    headers = ["id", "prediction", "model", "rank\nwithout facts", "facts,\nphrases", "% structure/\ntext/image"]
    table = render_table(headers, map(_build_summary_row, explanations))
    table.columns[0].no_wrap = True  # so that an id can be copied
    return Group(table, Text("\n" + f"{footer} To see one: mmxgraph explanations show ID".strip(), "dim"))


def _build_summary_row(explanation: ExplanationRecord) -> list[object]:
    prediction = render_fact(explanation.wording(explanation))
    if explanation.review:
        prediction += sanitize_text(f" ({explanation.review.status})")
    if explanation.stale:
        prediction += " (stale)"
    rank_change = f" → {explanation.rank_without:,}" if explanation.decisive else ", stays"
    shares = explanation.modalities
    return [
        explanation.id,
        prediction,
        explanation.model,
        f"{explanation.rank:,}{rank_change}",
        f"{len(explanation.facts)}, {len(explanation.phrases)}",
        "/".join(f"{100 * shares[modality]:.0f}" for modality in MODALITIES) if shares else "",
    ]


def _render_header(explanation: ExplanationRecord) -> Iterator[RenderableType]:
    question = "Why not " if explanation.mode == "why-not" else "Why "
    yield Text.assemble(question, render_fact(explanation.wording(explanation)), "?")
    summary = f"Rank {explanation.rank:,}{messages.describe_candidates(explanation)}, score {explanation.score:.2f}"
    if explanation.probability is not None:
        summary += f", chance {messages.format_probability(explanation.probability)}"
    summary += f", by the model '{explanation.model}'; {messages.SPLIT_LABELS[explanation.known]}."
    if explanation.method != "default":
        summary += f" Method: {explanation.method}."
    yield sanitize_text(summary, "dim")
    if explanation.stale:
        yield Text(f"Stale. {messages.STALE_NOTICE}", "yellow")
    if review := explanation.review:
        yield sanitize_text(f"{review.status.capitalize()} on {review.reviewed[:10]}. {review.note}", "bold")


def _render_modalities(explanation: ExplanationRecord) -> Iterator[RenderableType]:
    if explanation.modalities and explanation.contributions:
        rows = (
            [
                modality,
                render_modality_bar(modality, explanation.modalities[modality]),
                f"{explanation.modalities[modality]:4.0%}",
                f"{explanation.contributions[modality]:+.2f}",
                f"{explanation.model_modalities[modality]:4.0%}",
            ]
            for modality in MODALITIES
        )
        yield render_table(["", "this prediction", "share", "margin", "whole model"], rows)


def _render_facts(explanation: ExplanationRecord) -> Iterator[RenderableType]:
    for index, (heading, facts, effect) in enumerate(messages.build_fact_sections(explanation)):
        if heading:
            yield sanitize_text(f"\n{heading}" if index else heading, "bold")
        if facts:
            fact_rows = ([f"{fact.relevance:.2f}", _render_fact_with_provenance(explanation, fact)] for fact in facts)
            yield render_table(["relevance", "fact"], fact_rows)
        yield _render_effect(effect)
    if explanation.carriers and explanation.facts:
        conversion_rows = (
            [explanation.names[conversion.entity], f"{conversion.rank:,}", f"{conversion.rank_with:,}"]
            for conversion in explanation.carriers
        )
        yield ""
        yield render_table(["other entity", "rank", "with the facts"], conversion_rows)


def _render_fact_with_provenance(explanation: ExplanationRecord, fact: FactEvidence | Addition) -> Text:
    text = render_fact(explanation.wording(fact))
    provenance = messages.describe_provenance(fact)
    return text + sanitize_text(f"\n{provenance}", "dim") if provenance else text


def _render_paths(explanation: ExplanationRecord) -> Iterator[RenderableType]:
    if not explanation.paths:
        yield Text("None of the facts lies on an informative path of up to three steps from head to tail.")
    for path in explanation.paths:
        yield Text("; ").join(render_fact(explanation.wording(fact)) for fact in path.facts)
        yield sanitize_text(f"  Rule: {path.rule}. {messages.describe_rule_support(path)}", "dim")


def _render_phrases(explanation: ExplanationRecord) -> Iterator[RenderableType]:
    names = explanation.names
    if explanation.phrases:
        rows = ([f"{phrase.relevance:.2f}", phrase.text, names[phrase.entity]] for phrase in explanation.phrases)
        yield render_table(["relevance", "phrase", "in the text of"], rows)
        yield ""
    for entity in explanation.descriptions:
        # The guillemets mark a phrase in a terminal without color.
        segments = (
            sanitize_text(f"«{text}»", "bold black on yellow") if phrase else sanitize_text(text)
            for text, phrase in messages.split_description(explanation, entity, PHRASE_CONTEXT_LENGTH)
        )
        yield Text.assemble(sanitize_text(names[entity], "bold"), ": ", *segments, "\n")
    yield _render_effect(messages.describe_phrase_effect(explanation))


def _render_regions(explanation: ExplanationRecord) -> Iterator[RenderableType]:
    parts = [(image, "whole") for image in explanation.pictures]
    parts += [(region, "{},{} to {},{} of {} x {}".format(*region.box, *region.size)) for region in explanation.regions]
    if parts:
        rows = (
            [f"{evidence.relevance:.2f}", area, evidence.image, explanation.names[evidence.entity]]
            for evidence, area in parts
        )
        yield render_table(["relevance", "part", "of the image", "of"], rows)
    yield _render_effect(messages.describe_region_effect(explanation))


def _render_attention(explanation: ExplanationRecord) -> Iterator[RenderableType]:
    names = explanation.names
    for gate in explanation.gates:
        yield sanitize_text(
            f"The gate of {names[gate.entity]} is {gate.structure:.0%} structure and {1 - gate.structure:.0%} text."
        )
    if explanation.attention:
        rows = (
            [f"{fact.weight:.1%}", names[fact.entity], render_fact(explanation.wording(fact))]
            for fact in explanation.attention
        )
        yield render_table(["attention", "of", "to the fact"], rows)
    yield Text(messages.ATTENTION_NOTICE, "dim")


def _render_verification(explanation: ExplanationRecord) -> Iterator[RenderableType]:
    assert explanation.verification
    if rows := [
        [evidence, f"{estimated_rank:,}" if estimated_rank else "", f"{retrained_rank:,.1f}"]
        for evidence, estimated_rank, retrained_rank in messages.build_verification_rows(explanation)
    ]:
        yield render_table(["removed", "estimated rank", "after retraining"], rows)
    yield Text(messages.describe_verification(explanation.verification), "dim")


def _render_effect(effect: messages.Effect) -> Text:
    return sanitize_text(effect.text, "green" if effect.is_effective else "yellow")
