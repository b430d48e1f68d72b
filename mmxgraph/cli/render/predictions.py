"""Terminal output of predict and what-if."""

from rich.console import Group, RenderableType
from rich.text import Text

from mmxgraph.cli.render.widgets import render_fact, render_table
from mmxgraph.core.graph.triples import Fact
from mmxgraph.core.types.prediction import ChangedPrediction, Prediction
from mmxgraph.reporting.messages import format_probability

PROBABILITY_LEGEND = (
    "Chance: of being the answer, if the query has one more than its other known ones. Calibrated on validation facts."
)


def render_predictions(predictions: list[Prediction]) -> RenderableType:
    is_calibrated = any(prediction.probability is not None for prediction in predictions)
    rows = (
        [
            prediction.rank,
            _render_triple(prediction),
            f"{prediction.score:.2f}",
            *([format_probability(prediction.probability)] if is_calibrated else []),
            "known" if prediction.known else "new",
            prediction.head,
            prediction.tail,
        ]
        for prediction in predictions
    )
    if not is_calibrated:
        return render_table(["rank", "prediction", "score", "", "head id", "tail id"], rows)
    table = render_table(["rank", "prediction", "score", "chance", "", "head id", "tail id"], rows)
    return Group(table, Text(f"\n{PROBABILITY_LEGEND}", "dim"))


def render_changed_predictions(predictions: list[ChangedPrediction]) -> RenderableType:
    rows = (
        [
            f"{prediction.rank:,}",
            Text(f"{prediction.rank_before:,}", _get_rank_change_style(prediction)),
            _render_triple(prediction),
            f"{prediction.score:.2f}",
            f"{prediction.score - prediction.score_before:+.2f}",
            format_probability(prediction.probability),
            "known" if prediction.known else "new",
        ]
        for prediction in predictions
    )
    return Group(
        render_table(["rank", "was", "prediction", "score", "change", "chance", ""], rows),
        Text("\nAn estimate, made without retraining. Nothing was stored.", "dim"),
    )


def _render_triple(prediction: Prediction) -> Text:
    return render_fact(Fact(prediction.head_name, prediction.relation_name, prediction.tail_name))


def _get_rank_change_style(prediction: ChangedPrediction) -> str:
    if prediction.rank == prediction.rank_before:
        return "dim"
    return "green" if prediction.rank < prediction.rank_before else "red"
