"""The commands that list, show, complete, review and delete stored data."""

from pathlib import Path

import pytest

from mmxgraph import InvalidArgumentError
from tests.cli.invocation import invoke_command, invoke_json, list_completions
from tests.support.sample import NEXT


@pytest.fixture(autouse=True)
def _select_sample_workspace(sample, monkeypatch):
    monkeypatch.setenv("MMXGRAPH_WORKSPACE", str(sample.workspace.path))


@pytest.mark.parametrize("line", ["models delete plain", "explanations delete --all", f"review n2 {NEXT} n3 --clear"])
def test_delete_without_terminal_or_yes_deletes_nothing(sample, line):
    info = sample.workspace.info()
    with pytest.raises(InvalidArgumentError, match="Add --yes"):
        invoke_command(*line.split())
    assert sample.workspace.info() == info


def test_explanations_delete_with_filter_deletes_only_matches(sample):
    ids = sample.workspace.explanation_ids()
    explanation = sample.workspace.explain("n20", "faces", "n5", name="plain")
    assert invoke_json("explanations", "delete", "--entity", "n20", "--yes") == {"deleted": [explanation.id]}
    assert sample.workspace.explanation_ids() == ids


def test_explanations_show_prints_the_review(sample):
    output = invoke_command("explanations", "show", sample.others[0].id).stdout
    assert "Why São Tomé" in output
    assert "Rejected on" in output
    assert "onerror" in output


def test_explanations_list_with_limit_reports_the_total(sample):
    output = invoke_command("explanations", "list", "--last", 2).stdout
    assert sample.first.id in output
    assert "The newest 2 of 7" in output


def test_review_by_explanation_id_marks_its_prediction(sample):
    review = invoke_json("review", sample.first.id, "--accept", "--note", "Checked.")
    sample.workspace.review("n0", NEXT, "n1", None)
    assert (review["head"], review["tail"], review["status"], review["note"]) == ("n0", "n1", "accepted", "Checked.")


def test_models_list_marks_the_default_model(sample):
    lines = invoke_command("models", "list").stdout.splitlines()
    (default_line,) = (line for line in lines if "default" in line)
    assert sample.first.model_id in default_line


def test_models_show_prints_the_training_settings():
    assert "epochs=30 rank=8 seed=0" in invoke_command("models", "show", "plain").stdout


def test_search_by_name_prints_the_description():
    assert "It erupts with lava and ash." in invoke_command("search", "etna").stdout


def test_report_with_filter_writes_the_matching_explanations(tmp_path):
    result = invoke_json("report", "--review", "rejected", "-o", tmp_path / "report.html")
    assert result["explanations"] == 1
    assert result["bytes"] == Path(result["path"]).stat().st_size


def test_browse_with_external_server_names_the_password_variable():
    output = invoke_command("browse", "--no-open", "--browser", "http://localhost:1234").stdout
    assert "NEO4J_PASSWORD" in output
    assert "http://localhost:1234" in output


@pytest.mark.parametrize(
    ("typed_arguments", "expected"),
    [
        pytest.param("explain Mo", ["Mount_Etna"], id="name with space"),
        pytest.param("explain Tw", [], id="ambiguous name"),
        pytest.param("explain São", ["São_Tomé"], id="non-ASCII name"),
        pytest.param("explain <", [], id="shell metacharacters"),
        pytest.param("predict n1 ", [NEXT, "faces", "follows", "holds", "lights", "skips", "warms"], id="relations"),
        pytest.param("query re", ["rests-on", "reviews"], id="saved queries"),
    ],
)
def test_completion_offers_only_unambiguous_shell_safe_words(typed_arguments, expected):
    assert list_completions(typed_arguments) == expected


def test_completion_of_model_offers_name_and_id(sample):
    assert list_completions("models show ri") == ["rich", sample.first.model_id]


def test_completion_of_explanation_offers_its_id(sample):
    assert list_completions(f"browse {sample.first.id[:8]}") == [sample.first.id]
