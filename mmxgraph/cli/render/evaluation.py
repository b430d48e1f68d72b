"""Terminal output of ranking metrics."""

from rich.console import Group, RenderableType
from rich.text import Text

from mmxgraph.cli.render.widgets import (
    format_optional,
    render_modality_bar,
    render_table,
    render_warnings,
    sanitize_text,
)
from mmxgraph.core.graph.triples import ANY_TYPE
from mmxgraph.core.types.model import Metrics, ModelOrigin, ModelRecord
from mmxgraph.core.types.results import Evaluation


def render_evaluation(evaluation: Evaluation) -> RenderableType:
    heading = f"Model '{evaluation.model.name}' on the {evaluation.split} facts"
    if evaluation.relation:
        heading += f" of {evaluation.relation}"
    if evaluation.among:
        heading += f", among {'all entities' if evaluation.among == ANY_TYPE else evaluation.among}"
    return Group(
        sanitize_text(f"{heading}, in {evaluation.seconds:.0f} s", "bold"),
        render_metrics(evaluation.model, evaluation.metrics),
        *render_warnings(evaluation.warnings),
    )


def render_metrics(record: ModelRecord, metrics: Metrics) -> RenderableType:
    """Show `metrics`, followed by the modality shares of the model, or by its origin if it is imported."""
    parts: list[RenderableType] = []
    if metrics.mrr is None:
        parts.append(Text("No such facts are held out, so there are no metrics."))
    else:
        ratios = (metrics.mrr, metrics.hits_at_1, metrics.hits_at_3, metrics.hits_at_10)
        cells = [*(format_optional(ratio, ".3f") for ratio in ratios), format_optional(metrics.mean_rank, ",.1f")]
        parts.append(render_table(["MRR", "Hits@1", "Hits@3", "Hits@10", "mean rank"], [cells]))
    if metrics.sample:
        parts.append(Text(f"These are of a seeded sample of {metrics.sample:,} queries.", "dim"))
    parts.append(Text("Ranks are filtered, of heads and of tails; ties get their mean rank.\n", "dim"))
    if record.origin:
        return Group(*parts, *_render_origin(record.origin))
    shares = record.model_modalities.items()
    rows = ([modality, render_modality_bar(modality, share), f"{share:4.0%}"] for modality, share in shares)
    return Group(*parts, render_table(["", "use of modalities", ""], rows))


def _render_origin(origin: ModelOrigin) -> list[Text]:
    loss = f"the {origin.loss} loss" if origin.loss else "a fallback loss, since its own is unknown; --loss sets it"
    retraining = (
        f"It cannot be verified: {origin.no_retraining}." if origin.no_retraining else "`verify` can retrain it."
    )
    return [
        sanitize_text(f"Imported from {origin.source}. Explanations use {loss}. {retraining}"),
        *(sanitize_text(f"Note: {remark}") for remark in origin.remarks),
        *render_warnings(origin.warnings),
    ]
