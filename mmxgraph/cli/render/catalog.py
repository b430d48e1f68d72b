"""Terminal output of stored models and of entity search."""

import textwrap

from rich.console import Group, RenderableType
from rich.text import Text

from mmxgraph.cli.render.evaluation import render_metrics
from mmxgraph.cli.render.widgets import format_optional, render_table, sanitize_text
from mmxgraph.core.types.results import Match, StoredModel

NO_MODEL_MESSAGE = "No model yet. Run `mmxgraph train`."
DESCRIPTION_PREVIEW_LENGTH = 90  # characters


def render_models(models: list[StoredModel]) -> RenderableType:
    if not models:
        return Text(NO_MODEL_MESSAGE)
    rows = (
        [
            model.record.id,
            model.record.source,
            format_optional(model.record.test.mrr, ".3f"),
            model.explanations,
            _describe_state(model),
        ]
        for model in models
    )
    table = render_table(["id", "kind", "test MRR", "explained", ""], rows)
    table.columns[0].no_wrap = True  # so that an id can be copied
    return table


def render_model(model: StoredModel) -> RenderableType:
    record = model.record
    properties = {
        "id": record.id,
        "kind": record.source,
        "modalities": ", ".join(record.settings.modalities),
        "settings": " ".join(f"{name}={value}" for name, value in record.settings.overrides.items()),
        "best epochs": ", ".join(f"{modality} {epoch}" for modality, epoch in record.best_epochs.items()),
        **{f"{modality} encoder": encoder.name for modality, encoder in record.encoders.items()},
        "created": f"{record.created[:16].replace('T', ' ')} UTC",
        "explanations": f"{model.explanations:,}",
        "state": _describe_state(model),
    }
    return Group(
        sanitize_text(f"Model '{record.name}'", "bold"),
        render_table(["", ""], ([name, value] for name, value in properties.items() if value)),
        "\nOn the test facts:",
        render_metrics(record, record.test),
    )


def _describe_state(model: StoredModel) -> str:
    conditions = {"default": model.default, "superseded": model.superseded, "of another graph": not model.usable}
    return ", ".join(state for state, is_true in conditions.items() if is_true)


def render_matches(matches: list[Match]) -> RenderableType:
    if not matches:
        return Text("No entity was found.")
    headers = ["id", "name", ""]
    rows = [[match.id, sanitize_text(match.name, "bold"), _format_preview(match)] for match in matches]
    footer = "Found by name. To search texts, add --by meaning."
    if matches[0].by == "meaning":
        headers.insert(2, "similarity")
        for row, match in zip(rows, matches, strict=True):
            row.insert(2, format_optional(match.similarity, ".2f"))
        footer = "Found by meaning."
    return Group(render_table(headers, rows), Text(f"\n{footer}", "dim"))


def _format_preview(match: Match) -> str:
    text = " ".join((match.description or ", ".join(match.types)).split())
    if len(text) <= DESCRIPTION_PREVIEW_LENGTH:
        return text
    return textwrap.wrap(text[: 2 * DESCRIPTION_PREVIEW_LENGTH], DESCRIPTION_PREVIEW_LENGTH)[0] + " …"
