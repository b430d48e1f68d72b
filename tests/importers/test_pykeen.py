"""An imported PyKEEN model scores as in PyKEEN, and can be explained and retrained."""

import gc
import gzip
import io
import shutil
import warnings
import zipfile

import numpy as np
import pytest
import torch

from mmxgraph import Plan, Settings
from mmxgraph.core.errors import DataFormatError, InvalidArgumentError, NotFoundError, UnsupportedOperationError
from mmxgraph.importers.base import ImportOptions
from mmxgraph.importers.pykeen import MODEL_FILE, read_pykeen
from mmxgraph.models.losses import BCEWithLogitsLoss, CrossEntropyLoss, MarginRankingLoss, SoftplusLoss
from tests.importers.ring import TEST_FACTS, TRAIN_FACTS, VALID_FACTS, assert_scores

with warnings.catch_warnings(action="ignore"):
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import model_resolver
    from pykeen.pipeline import pipeline
    from pykeen.triples import TriplesFactory

INTERACTIONS = [
    *("AutoSF", "BoxE", "CP", "CompGCN", "ComplEx", "ConvE", "ConvKB", "CrossE", "DistMA", "DistMult", "ERMLP"),
    *("ERMLPE", "HolE", "KG2E", "MuRE", "NTN", "PairRE", "ProjE", "QuatE", "RESCAL", "RGCN", "RotatE", "SE"),
    *("SimplE", "TorusE", "TransD", "TransE", "TransF", "TransH", "TransR", "TuckER", "UM"),
]

pytestmark = pytest.mark.filterwarnings("ignore")  # PyKEEN raises many


@pytest.fixture(scope="module", autouse=True)
def freeze_garbage_collector():
    """PyKEEN runs a full collection in every epoch, which would traverse all objects of the test session."""
    gc.freeze()
    yield
    gc.unfreeze()


def build_factory(facts=TRAIN_FACTS, *, use_inverse_triples=False):
    return TriplesFactory.from_labeled_triples(np.array(facts), create_inverse_triples=use_inverse_triples)


def build_model(interaction, factory, **options):
    return model_resolver.make(interaction, triples_factory=factory, random_seed=0, **options)


def save_result(directory, model, factory):
    factory.to_path_binary(directory / "training_triples")
    torch.save(model, directory / MODEL_FILE, pickle_protocol=5)
    return directory


def save_untrained_result(directory, interaction="DistMult", facts=TRAIN_FACTS, **options):
    factory = build_factory(facts)
    return save_result(directory, build_model(interaction, factory, embedding_dim=8, **options), factory)


@pytest.mark.parametrize("interaction", INTERACTIONS)
def test_read_pykeen_with_any_interaction_gives_same_differentiable_scores(tmp_path, interaction):
    factory = build_factory(use_inverse_triples=interaction in ("CompGCN", "ConvE", "TuckER"))
    model = build_model(interaction, factory, **({} if interaction in ("CompGCN", "ConvE") else {"embedding_dim": 8}))
    module = read_pykeen(save_result(tmp_path, model, factory), ImportOptions()).module

    entities = module.entities.clone().requires_grad_()
    relations = torch.tensor([1, 2])
    heads = entities[None, :3, None].expand(2, -1, -1, -1)
    scores = module.score(heads, relations[:, None, None], entities[None, None])
    expected = model.predict_t(torch.cartesian_prod(relations, torch.arange(3)).flip(1))
    torch.testing.assert_close(scores.flatten(0, 1), expected, atol=1e-4, rtol=1e-4)
    assert torch.autograd.grad(scores.sum(), entities)[0].isfinite().all()


@pytest.mark.parametrize(("interaction", "use_inverse_triples"), [("RotatE", False), ("TransD", True)])
def test_import_pipeline_result_scores_as_pykeen_without_the_pickle(
    ring_workspace, tmp_path, interaction, use_inverse_triples
):
    factory = build_factory(use_inverse_triples=use_inverse_triples)
    result = pipeline(
        training=factory,
        testing=factory,
        model=interaction,
        model_kwargs={"embedding_dim": 8},
        epochs=1,
        random_seed=0,
        evaluation_kwargs={"batch_size": 64},
        use_tqdm=False,
        device="cpu",
    )
    result.save_to_directory(tmp_path / "result")
    origin = ring_workspace.import_model(tmp_path / "result").model.origin
    shutil.rmtree(tmp_path / "result")

    assert (origin.source, origin.loss) == (f"PyKEEN {interaction}", "margin")
    assert (origin.warnings, origin.no_retraining) == ([], None)
    assert {path.suffix for path in ring_workspace.paths.models.glob("*/*")} == {".json", ".safetensors"}
    entity_indices = factory.entity_to_id
    relation = factory.relation_to_id["next"]
    assert_scores(
        ring_workspace.clone(tmp_path / "reopened", with_models=True),
        sorted(entity_indices, key=entity_indices.get),
        tail_scores=result.model.predict_t(torch.tensor([[entity_indices["007"], relation]])),
        head_scores=result.model.predict_h(torch.tensor([[relation, entity_indices["NA"]]])),
    )


@pytest.mark.parametrize(
    ("interaction", "use_inverse_triples", "loop"), [("RotatE", False, "slcwa"), ("TransD", True, "lcwa")]
)
def test_verify_retrains_with_pykeen_and_lowers_scores(
    ring_workspace, tmp_path, interaction, use_inverse_triples, loop
):
    factory = build_factory(use_inverse_triples=use_inverse_triples)
    save_result(tmp_path, build_model(interaction, factory, embedding_dim=8), factory)
    ring_workspace.import_model(
        tmp_path, training={"epochs": 4, "learning_rate": "0.05", "batch_size": 4, "loop": loop}
    )
    assert ring_workspace.verify(TRAIN_FACTS[:4], plan=Plan(seeds=1, controls=()))[0].net_score < 0


@pytest.mark.parametrize(
    ("interaction", "scale", "use_sigmoid"),
    [("TransE", 1, True), ("DistMult", 1e-9, False), ("DistMult", 1e12, False), ("DistMult", 400, True)],
    ids=["sigmoid near 0", "tiny scores", "huge scores", "sigmoid near 1"],
)
class TestScoreScale:
    @pytest.fixture
    def model(self, ring_workspace, tmp_path, interaction, scale, use_sigmoid):
        """The PyKEEN model, which `ring_workspace` has imported."""
        factory = build_factory()
        model = build_model(interaction, factory, embedding_dim=200, predict_with_sigmoid=use_sigmoid)
        with torch.no_grad():
            next(model.relation_representations[0].parameters()).mul_(scale)
        ring_workspace.import_model(save_result(tmp_path, model, factory))
        return model

    def test_evaluate_gives_mrr_of_pykeen(self, ring_workspace, model):
        factory = build_factory()
        result = RankBasedEvaluator().evaluate(
            model,
            factory.mapped_triples,
            additional_filter_triples=[factory.map_triples(np.array(VALID_FACTS + TEST_FACTS))],
            batch_size=64,
            use_tqdm=False,
        )
        expected = result.get_metric("both.realistic.inverse_harmonic_mean_rank")
        assert ring_workspace.evaluate(split="train").metrics.mrr == pytest.approx(expected)

    def test_explain_gives_rank_of_predict(self, ring_workspace, model):
        predictions = ring_workspace.predict("n1", "next", top=99, new=True)
        settings = Settings(levels=("modalities",))
        ranks = [ring_workspace.explain("n1", "next", item.tail, settings=settings).rank for item in predictions]
        assert len(ranks) > 1
        assert ranks == [prediction.filtered_rank for prediction in predictions]


def test_read_pykeen_saved_on_gpu_loads_on_cpu(tmp_path):
    factory = build_factory()
    model = build_model("DistMult", factory)
    save_result(tmp_path, model, factory)
    buffer = io.BytesIO()
    torch.save(model, buffer)  # the default pickle protocol 2 has no frame lengths that the edit would invalidate
    with zipfile.ZipFile(buffer) as cpu_archive, zipfile.ZipFile(tmp_path / MODEL_FILE, "w") as gpu_archive:
        for name in cpu_archive.namelist():
            content = cpu_archive.read(name)
            if name.endswith("data.pkl"):
                content = content.replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0")
                assert b"cuda:0" in content
            gpu_archive.writestr(name, content)
    assert torch.equal(read_pykeen(tmp_path, ImportOptions()).module.entities, model.entity_representations[0]())


@pytest.mark.parametrize(
    ("pykeen_loss", "loss_options", "loop", "expected"),
    [
        ("crossentropy", {}, "lcwa", CrossEntropyLoss()),
        ("infonce", {"log_adversarial_temperature": 0.0}, "slcwa", CrossEntropyLoss(1.0)),
        ("softmarginranking", {"margin": 2.0}, "slcwa", MarginRankingLoss(2.0, use_softplus=True)),
        ("nssa", {"margin": 9.0, "adversarial_temperature": 0.5}, "slcwa", SoftplusLoss(9.0, 0.5)),
        ("bcewithlogits", {}, "lcwa", BCEWithLogitsLoss()),
        ("bcewithlogits", {}, "slcwa", SoftplusLoss()),
        ("mse", {}, "slcwa", None),
    ],
)
def test_read_pykeen_converts_loss(tmp_path, pykeen_loss, loss_options, loop, expected):
    save_untrained_result(tmp_path, loss=pykeen_loss, loss_kwargs=loss_options)
    assert read_pykeen(tmp_path, ImportOptions(training={"loop": loop})).loss == expected


@pytest.mark.parametrize(("interaction", "reason"), [("RGCN", "hold the training graph"), ("DistMult", "epochs=N")])
def test_read_pykeen_that_cannot_be_retrained_gives_reason(tmp_path, interaction, reason):
    assert reason in read_pykeen(save_untrained_result(tmp_path, interaction), ImportOptions()).no_retraining_reason


@pytest.mark.parametrize(
    ("training", "message"),
    [({"rate": 1}, "no setting 'rate'"), ({"loop": "other"}, "one of slcwa, lcwa"), ({"epochs": 0}, "positive")],
)
def test_read_pykeen_with_invalid_training_setting_names_it(tmp_path, training, message):
    with pytest.raises(InvalidArgumentError, match=message):
        read_pykeen(save_untrained_result(tmp_path), ImportOptions(training=training))


def test_read_pykeen_without_training_triples_names_the_option(tmp_path):
    shutil.rmtree(save_untrained_result(tmp_path) / "training_triples")
    with pytest.raises(NotFoundError, match="save_training=True"):
        read_pykeen(tmp_path, ImportOptions())


def test_read_pykeen_with_malformed_triples_names_the_line(tmp_path):
    path = save_untrained_result(tmp_path) / "training_triples" / "numeric_triples.tsv.gz"
    path.write_bytes(gzip.compress(b"head\trelation\ttail\n0\t1\t2\n0\tnext\t2\n"))
    with pytest.raises(DataFormatError, match="line 3: expected three indices"):
        read_pykeen(tmp_path, ImportOptions())


def test_read_pykeen_with_another_module_is_rejected(tmp_path):
    torch.save(torch.nn.Linear(2, 2), save_untrained_result(tmp_path) / MODEL_FILE)
    with pytest.raises(DataFormatError, match="no PyKEEN model with an interaction function"):
        read_pykeen(tmp_path, ImportOptions())


class TestModelOfAnotherGraph:
    @pytest.fixture
    def origin(self, ring_workspace, tmp_path):
        """Import a model that lacks the entity n11, has another one, and was trained on the test facts."""
        facts = [fact for fact in TRAIN_FACTS + TEST_FACTS if "n11" not in fact] + [("n1", "next", "extra")]
        return ring_workspace.import_model(save_untrained_result(tmp_path, "TransE", facts)).model.origin

    def test_import_warns_of_each_difference(self, origin):
        missing_entities, extra_entities, different_facts, leaked_facts = origin.warnings
        assert "lacks 1 of the stored entities, such as 'n11'" in missing_entities
        assert "such as 'extra'" in extra_entities
        assert "stored training facts" in different_facts
        assert "3 held-out" in leaked_facts

    def test_predict_omits_missing_entity(self, ring_workspace, origin):
        tails = [prediction.tail for prediction in ring_workspace.predict("n1", "next", top=99, among="any")]
        assert len(tails) == 11
        assert "n11" not in tails

    def test_explain_repeats_warning_and_omits_missing_entity(self, ring_workspace, origin):
        explanation = ring_workspace.explain("n10", "next", "n0")
        assert "another graph" in " ".join(explanation.notes)
        assert "n11" not in explanation.names

    def test_explain_missing_entity_is_unsupported(self, ring_workspace, origin):
        with pytest.raises(UnsupportedOperationError, match="trained without the entity 'n11'"):
            ring_workspace.explain("n10", "next", "n11")
