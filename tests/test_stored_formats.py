"""Data that earlier releases stored must open completely. Samples never change; a new format adds one."""

import json
import shutil
from pathlib import Path

import pytest

from mmxgraph import Plan, Settings, Workspace
from mmxgraph.models.registry import MODEL_TYPES
from tests.support.failpoints import record_logs

STORED = Path(__file__).parent / "stored"


def read_expected(name):
    return json.loads((STORED / name).read_bytes())


def to_plain_json(result):
    return json.loads(json.dumps(result.to_json()))


MODEL_FORMAT_2_SCORES = read_expected("2/scores.json")
MODEL_FORMAT_4 = read_expected("5/expected.json")


def load_sample(workspace, sample_name):
    workspace.load(STORED / sample_name / "data")
    shutil.copytree(STORED / sample_name / "models", workspace.path / "models")
    return workspace


@pytest.fixture(scope="class")
def restored(request, server_stack, tmp_path_factory):
    """The workspace of the backup in the class's `sample_name`, on a managed server."""
    with Workspace(tmp_path_factory.mktemp("restored")) as workspace:
        try:
            workspace.restore(STORED / request.cls.sample_name / "backup.zip")
            yield workspace
        finally:
            workspace.db_stop()


def test_model_format_1_keeps_its_scores(workspace):
    predictions = load_sample(workspace, "1").predict("n0", "next", top=3)
    scores = {prediction.tail: prediction.score for prediction in predictions}
    assert scores == pytest.approx({"n1": 9.544, "n4": 2.868, "n10": 2.426}, abs=0.002)


def test_model_format_1_is_explained(workspace):
    explanation = load_sample(workspace, "1").explain("n0", "next", "n1")
    assert explanation.facts
    assert explanation.phrases


def test_model_format_2_keeps_the_scores_of_every_type(workspace):
    load_sample(workspace, "2")
    for name, expected in MODEL_FORMAT_2_SCORES.items():
        (best,) = workspace.predict("n0", "next", top=1, among="any", name=name)
        assert [best.score, best.probability] == pytest.approx(expected, abs=0.002), name
        assert workspace.explain("n0", "next", best.tail, name=name, settings=Settings(facts=1)).facts, name


class TestExplanationFormat1:
    @pytest.fixture
    def workspace(self, workspace, cypher):
        load_sample(workspace, "1")
        cypher((STORED / "explanation-1.cypher").read_text())
        return workspace

    def test_missing_fields_get_defaults(self, workspace):
        stored = workspace.explanation("stored")
        assert (stored.side, stored.facts[0].relevance, stored.regions, stored.rank_curve) == ("tail", 5, [], [])
        assert [row["kind"] for row in workspace.query("evidence")] == ["fact"]
        assert "falls from rank 1 to 3" in workspace.report().html()

    def test_verify_stores_the_retrained_rank(self, workspace):
        verdict, *_ = workspace.verify_stored(plan=Plan(seeds=1, controls=()))
        assert (verdict.variant, verdict.size) == ("version=1", 1)
        assert verdict.net_score != 0
        (row,) = workspace.query("explanations")
        assert 1 / row["verified_rank"] - 1 == pytest.approx(verdict.delta_mrr, abs=0.001)

    def test_browse_adds_captions(self, workspace, cypher):
        workspace.browse()
        assert cypher("MATCH ()-[e:MMX_EVIDENCE]->() RETURN e.caption AS caption") == [{"caption": "next"}]


class TestBackupFormat1:
    """A graph and an explanation of format 2, a review, and a model of format 3 without log-partitions."""

    sample_name = "3"

    def test_graph_keeps_its_counts(self, restored):
        info = restored.info()
        assert (info.facts, info.embedded, info.reviews) == (108, {"text": 6}, 1)

    def test_explanation_keeps_its_values(self, restored):
        expected = read_expected("3/explanation.json")
        assert to_plain_json(restored.explanation(expected["id"])).items() >= expected.items()

    def test_model_reproduces_the_explanation(self, restored):
        expected = read_expected("3/explanation.json")
        explanation = restored.explain("n0", "next", "n1")
        assert explanation.score == pytest.approx(expected["score"], abs=0.02)
        assert explanation.score_without == pytest.approx(expected["score_without"], abs=0.02)


class TestAttachmentFormat1:
    """Attached in place with links: a graph and an explanation of format 2, a review and a model."""

    sample_name = "4"

    def test_migration_keeps_everything_and_can_be_detached(self, restored):
        info = restored.info()
        assert (info.facts, info.embedded, info.reviews, info.changes) == (167, {"text": 24}, 1, [])
        assert [fact.source for fact in restored.explanation().facts] == [{}, {}]
        assert restored.query("MATCH (n {id: 'Film::0'}) RETURN n") == []

        assert restored.attach(fact_properties=["roles", "split"]).encoded == {}
        stored = restored.explanation()
        expected = read_expected("4/explanation.json")
        assert (to_plain_json(stored) | {"picture_folder": "/images"}).items() >= expected.items()
        assert (stored.review.note, stored.stale) == ("Seen.", False)
        assert restored.explain("Entity::0", "ACTED_IN", "Film::0").score == pytest.approx(stored.score, abs=0.002)

        restored.detach()
        assert restored.query("MATCH (n) RETURN count(n) AS count") == [{"count": 48}]


class TestGraphFormat3:
    """A loaded graph with a model of format 4 of each type on all its modalities, explanations and retrainings."""

    sample_name = "5"

    def test_sample_has_every_model_type(self, restored):
        assert {model.record.settings.kind for model in restored.models()} == {*MODEL_TYPES, "imported"}

    @pytest.mark.parametrize("name", MODEL_FORMAT_4["models"])
    def test_model_keeps_its_scores(self, restored, name):
        predictions = restored.predict("n4", "next", top=2, name=name)
        scores = {prediction.tail: prediction.score for prediction in predictions}
        assert scores == pytest.approx(MODEL_FORMAT_4["models"][name]["scores"], abs=0.002)

    @pytest.mark.parametrize("name", MODEL_FORMAT_4["models"])
    def test_model_reproduces_its_explanation(self, restored, name):
        expected = MODEL_FORMAT_4["models"][name]
        settings = Settings(levels=("modalities", "facts", "paths", "phrases"), facts=2)
        explanation = restored.explain("n4", "next", next(iter(expected["scores"])), name=name, settings=settings)
        assert explanation.id == expected["explanation_id"]
        assert explanation.score_without == pytest.approx(expected["score_without"], abs=0.05)

    @pytest.mark.parametrize("expected", MODEL_FORMAT_4["explanations"], ids=lambda expected: expected["mode"])
    def test_explanation_keeps_its_json(self, restored, expected):
        assert to_plain_json(restored.explanation(expected["id"])).items() >= expected.items()

    def test_verify_reuses_the_cached_retrainings(self, restored):
        explanation_id = MODEL_FORMAT_4["explanations"][0]["id"]
        with record_logs("Retraining with seed") as retrainings:
            verdicts = restored.verify_stored([explanation_id], plan=Plan(("facts", "phrases"), seeds=1, controls=()))
        assert retrainings == []
        for verdict, expected in zip(verdicts, MODEL_FORMAT_4["verdicts"], strict=True):
            assert (verdict.method, verdict.level) == (expected["method"], expected["level"])
            assert verdict.net_score == pytest.approx(expected["net_score"], abs=0.002)


class TestAttachmentFormat2:
    """Attached in place with a name property, a fact property, a held-out relation, a seed and links."""

    sample_name = "6"

    def test_explanation_keeps_its_json(self, restored):
        assert to_plain_json(restored.explanation()).items() >= read_expected("6/explanation.json").items()

    def test_attach_reuses_the_stored_options(self, restored):
        stored_options = json.loads((restored.path / "attachment.json").read_bytes())
        info = restored.attach(embeddings=False)
        assert info.splits == {"train": 149, "valid": 9, "test": 9}
        assert info.attachment.fact_properties == ["roles"]
        assert restored.model().usable
        assert json.loads((restored.path / "attachment.json").read_bytes()) == stored_options
