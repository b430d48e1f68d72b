"""Terminal output of verify."""

from collections.abc import Iterator
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from mmxgraph.cli.render.widgets import render_table, sanitize_text
from mmxgraph.core.types.verification import Verdict
from mmxgraph.reporting.messages import format_count

INTERVENTION_TITLES = {
    "facts": "Facts removed",
    "phrases": "Phrases masked",
    "regions": "Regions occluded",
    "modalities": "Modalities dropped",
}
SIZE_HEADERS = {"facts": "facts", "phrases": "words", "regions": "area", "modalities": "share"}
PROTOCOL_DESCRIPTIONS = {
    "strict": "Strict protocol: only a change in the model counts.",
    "published": "Published protocol: removed facts also become rivals, which lowers ranks by itself.",
}
LEGEND = (
    "Δ is the change from the explained model. Net is the change from a retraining with nothing removed, ± its "
    "standard error. Spearman compares each explanation's estimate with what happened. * marks a control."
)


def render_verdicts(verdicts: list[Verdict]) -> RenderableType:
    parts = (part for cohort in _split_cohorts(verdicts) for part in _render_cohort(cohort))
    return Group(*parts, Text(LEGEND, "dim"))


def _split_cohorts(verdicts: list[Verdict]) -> Iterator[list[Verdict]]:
    """Group the verdicts by their predictions. A cohort ends with its baseline "nothing" and the controls after it."""
    for _, group in groupby(verdicts, lambda verdict: (verdict.level, verdict.mode, verdict.predictions)):
        cohort: list[Verdict] = []
        for verdict in group:
            if not verdict.control and any(previous.method == "nothing" for previous in cohort):
                yield cohort
                cohort = []
            cohort.append(verdict)
        yield cohort


def _render_cohort(cohort: list[Verdict]) -> Iterator[RenderableType]:
    first = cohort[0]
    title = "Facts given to other entities" if first.mode == "sufficient" else INTERVENTION_TITLES[first.level]
    seeds = f"{'seed' if len(first.seeds) == 1 else 'seeds'} {', '.join(map(str, first.seeds))}"
    yield Text(f"{title}: {format_count(first.predictions, 'prediction')}, retrained with {seeds}", "bold")
    for protocol, description in PROTOCOL_DESCRIPTIONS.items():
        if rows := [_build_row(verdict) for verdict in cohort if verdict.protocol == protocol]:
            if first.level == "facts":
                yield Text(description, "dim")
            correlation_header = "Spearman" if protocol == "strict" else ""
            headers = ["", SIZE_HEADERS[first.level], "ΔHits@1", "ΔMRR", "net MRR", "net score", correlation_header]
            yield render_table(headers, rows)
            yield ""


def _build_row(verdict: Verdict) -> list[object]:
    is_baseline = verdict.method == "nothing"
    method = f"{verdict.method}*" if verdict.control else verdict.method
    size = f"{verdict.size:.2g}" if verdict.size < 10 else f"{verdict.size:.0f}"
    has_net_score = not is_baseline and verdict.protocol == "strict"
    return [
        sanitize_text(f"{method} {verdict.variant}".strip(), "" if verdict.control else "bold"),
        "" if is_baseline else size,
        f"{verdict.delta_hits_at_1:+.2f}",
        f"{verdict.delta_mrr:+.3f}",
        "" if is_baseline else _format_estimate(verdict.net_mrr, verdict.stderr, digits=3),
        _format_estimate(verdict.net_score, verdict.score_stderr, digits=2) if has_net_score else "",
        "" if verdict.spearman is None else f"{verdict.spearman:.2f}",
    ]


def _format_estimate(value: float, standard_error: float | None, *, digits: int) -> str:
    text = f"{value:+.{digits}f}"
    return text if standard_error is None else f"{text}±{standard_error:.{digits}f}"
