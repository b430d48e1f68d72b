from dataclasses import replace

import pytest
from rich.console import Console

from mmxgraph.cli.render.explanation import render_explanation, render_explanations
from mmxgraph.cli.render.predictions import render_changed_predictions, render_predictions
from mmxgraph.cli.render.query import render_rows
from mmxgraph.cli.render.verification import render_verdicts
from mmxgraph.core.types.evidence import AttendedFact, Gate
from mmxgraph.core.types.explanation import Verification
from mmxgraph.core.types.prediction import ChangedPrediction
from mmxgraph.core.types.verification import Verdict
from tests.reporting.examples import NECESSARY, SUFFICIENT, WHY_NOT

PREDICTION = ChangedPrediction(
    head="ada",
    relation="lives_in",
    tail="uk",
    head_name="Ada",
    relation_name="lives in",
    tail_name="Britain",
    score=4.0,
    rank=1,
    filtered_rank=1,
    known=False,
    probability=0.5,
    score_before=3.5,
    rank_before=2,
    filtered_rank_before=2,
)
VERDICT = Verdict(
    method="default",
    variant="facts=1",
    level="facts",
    mode="necessary",
    protocol="strict",
    control=False,
    delta_hits_at_1=-0.5,
    delta_mrr=-0.25,
    net_hits_at_1=-0.5,
    net_mrr=-0.2,
    stderr=0.01,
    net_score=-1.5,
    score_stderr=None,
    size=1,
    spearman=0.75,
    seconds_per_explanation=0.1,
    predictions=16,
    seeds=[0, 2],
)


def render_to_text(renderable):
    """Print `renderable` without color, and collapse the padding of its tables."""
    console = Console(width=200, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return " ".join(capture.get().split())


def test_explanation_shows_names_bars_phrases_and_rank_change():
    text = render_to_text(render_explanation(NECESSARY))
    assert "Why Ada lives in Britain?" in text
    assert f"structure {'█' * 12}{'░' * 8} 60%" in text
    assert "An «English» mathematician." in text
    assert "falls from rank 1 to 7" in text


def test_explanation_with_verification_shows_estimated_and_retrained_ranks():
    verification = Verification(seeds=[1, 2], together=1, control_rank=1, rank=6.5)
    assert "the facts 7 6.5" in render_to_text(render_explanation(replace(NECESSARY, verification=verification)))


def test_explanation_with_gates_and_attention_shows_both():
    attention = [AttendedFact("ada", "born_in", "london", entity="ada", weight=0.125)]
    text = render_to_text(render_explanation(replace(NECESSARY, gates=[Gate("ada", 0.7)], attention=attention)))
    assert "The gate of Ada is 70% structure and 30% text." in text
    assert "12.5% Ada Ada born in London" in text


def test_explanation_when_stale_says_so_in_detail_and_list():
    explanation = replace(NECESSARY, stale=True)
    assert "Stale." in render_to_text(render_explanation(explanation))
    assert "Britain (stale)" in render_to_text(render_explanations([explanation], ""))


@pytest.mark.parametrize("explanation", [NECESSARY, SUFFICIENT, WHY_NOT], ids=lambda explanation: explanation.mode)
def test_explanation_with_markup_and_control_codes_in_names_prints_them_inert(explanation):
    explanation = replace(explanation, names=dict.fromkeys(explanation.names, "[/b][red]:smile:\x1b[2J"))
    for renderable in (render_explanation(explanation), render_explanations([explanation], "")):
        text = render_to_text(renderable)
        assert "[/b][red]:smile:" in text
        assert "\x1b" not in text


def test_predictions_with_probabilities_have_a_column_for_them():
    assert "1 Ada lives in Britain 4.00 50% new ada uk" in render_to_text(render_predictions([PREDICTION]))


def test_predictions_without_probabilities_omit_the_column():
    text = render_to_text(render_predictions([replace(PREDICTION, probability=None)]))
    assert text.startswith("rank prediction score head id tail id")
    assert text.endswith("4.00 new ada uk")


def test_changed_predictions_show_previous_rank_and_score_change():
    assert "1 2 Ada lives in Britain 4.00 +0.50" in render_to_text(render_changed_predictions([PREDICTION]))


def test_verdicts_of_two_cohorts_get_one_heading_each():
    baseline = replace(VERDICT, method="nothing", variant="", control=True, spearman=None)
    text = render_to_text(render_verdicts([VERDICT, baseline, VERDICT, baseline]))
    assert text.count("Facts removed: 16 predictions, retrained with seeds 0, 2") == 2
    assert text.count("default facts=1 1 -0.50 -0.250 -0.200±0.010 -1.50 0.75 nothing* -0.50 -0.250") == 2


def test_rows_in_narrow_terminal_are_shown_as_blocks(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    rows = [{"name": "a" * 15, "score": 0.123456}, {"name": "b" * 15, "score": 1234.56}]
    assert render_to_text(render_rows(rows)) == f"name {'a' * 15} score 0.1235 name {'b' * 15} score 1234.6"
