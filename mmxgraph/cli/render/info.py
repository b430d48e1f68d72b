"""Terminal output of the contents of a workspace."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from mmxgraph.cli.render.catalog import NO_MODEL_MESSAGE
from mmxgraph.cli.render.widgets import format_optional, render_table, render_warnings, sanitize_text
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.results import Attachment, Info

ORIGIN_LABELS: dict[str | None, str] = {"attached": "attached in place", "copied": "attached read-only"}


def render_info(info: Info) -> RenderableType:
    warnings = render_warnings(info.warnings)
    if not info.entities:
        hint = Text("The workspace holds no graph. Run `mmxgraph load PATH`, `attach` or `demo`.")
        return Group(*warnings) if warnings else hint
    counts = [("explanations", f"{info.explanations:,}", ""), ("reviews", f"{info.reviews:,}", "")]
    return Group(*_render_graph(info, counts), "", _render_model_table(info.models), *warnings)


def render_dry_run(info: Info) -> RenderableType:
    assert info.attachment
    additions = [sanitize_text(f"  - {addition}") for addition in info.attachment.additions]
    return Group(
        *_render_graph(info),
        Text("\nWhat `attach` would add to the database, and `detach` remove:", "bold"),
        *(additions or [Text("  nothing: it is read-only")]),
        *render_warnings(info.warnings),
        Text("\nNothing was written. Your own nodes, relationships and properties are never modified.", "dim"),
    )


def _render_model_table(records: list[ModelRecord]) -> RenderableType:
    if not records:
        return Text(NO_MODEL_MESSAGE)
    rows = (
        [
            record.name,
            record.id,
            record.source,
            ", ".join(record.settings.modalities),
            format_optional(record.test.mrr, ".3f"),
        ]
        for record in records
    )
    return render_table(["model", "id", "kind", "modalities", "test MRR"], rows)


def _render_graph(info: Info, extra_rows: Sequence[tuple[str, str, str]] = ()) -> Iterator[RenderableType]:
    if info.attachment:
        yield from _render_attachment(info.attachment)
    layout = f"read as {info.layout}" if info.layout else ""
    rows = [
        ("entities", f"{info.entities:,}", ORIGIN_LABELS.get(info.origin, layout)),
        ("relations", f"{info.relations:,}", ""),
        ("facts", f"{info.facts:,}", ", ".join(f"{count:,} {split}" for split, count in info.splits.items())),
        ("descriptions", f"{info.descriptions:,}", _format_coverage(info, info.descriptions)),
        ("images", f"{info.images:,}", _format_coverage(info, info.images)),
    ]
    for modality, count in info.embedded.items():
        details = f"{_format_coverage(info, count)}, {_describe_encoder(info, modality)}"
        rows.append((f"{modality} embeddings", f"{count:,}", details))
    yield render_table(["", "", ""], [*rows, *extra_rows])
    if info.sample:
        yield sanitize_text(f"\nA fact: {info.sample}")
    yield from _render_column_mappings(info.columns)


def _render_attachment(attachment: Attachment) -> Iterator[RenderableType]:
    rows = (
        [
            mapping.label,
            f"{mapping.nodes:,}",
            mapping.key,
            mapping.name or "",
            mapping.text or "",
            mapping.picture or "",
        ]
        for mapping in attachment.labels
    )
    yield render_table(["label", "nodes", "key", "name", "text", "image"], rows)
    properties = ", ".join(attachment.fact_properties) or "none; name some with --fact-property"
    yield sanitize_text(
        f"\nRelationships: {', '.join(attachment.relationships)}\nTheir properties that are read: {properties}\n"
    )


def _render_column_mappings(columns_by_file: dict[str, dict[str, str]]) -> Iterator[Text]:
    """Yield one line for each distinct mapping of roles to columns."""
    files_by_mapping = defaultdict(list)
    for file_name, columns in columns_by_file.items():
        files_by_mapping[", ".join(f"{role} = {column}" for role, column in columns.items())].append(file_name)
    for mapping, file_names in files_by_mapping.items():
        yield sanitize_text(f"Columns of {textwrap.shorten(', '.join(file_names), 100)}: {mapping}")


def _format_coverage(info: Info, entity_count: int) -> str:
    return f"{entity_count / info.entities:.0%} of entities"


def _describe_encoder(info: Info, modality: Modality) -> str:
    encoder = info.encoders[modality]
    if modality in info.precomputed:
        return f"from {encoder}, so no {'phrases' if modality == 'text' else 'regions'}"
    if 0 < info.encoded.get(modality, 0) < info.embedded[modality]:
        return f"by {encoder}; {info.encoded[modality]:,} encoded now"
    return f"by {encoder}"
