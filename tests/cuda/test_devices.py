"""A GPU gives the results of a CPU. Without a GPU, these tests run the default model on the CPU.

They need neither Neo4j nor a download.
"""

import pytest
import torch

from mmxgraph import DependencyError, InvalidArgumentError, NewEntity, Settings
from mmxgraph.core.types.settings import METHODS
from mmxgraph.encoders.options import EncoderOptions
from mmxgraph.explain.text.spans import Phrase
from mmxgraph.models.registry import MODEL_TYPES
from mmxgraph.verification.interventions import Intervention
from mmxgraph.verification.ranking import RankingTargets
from mmxgraph.workspace.embeddings import compute_embeddings
from tests.importers.custom_model import import_custom_model

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TESTED_MODEL_TYPES = MODEL_TYPES if torch.cuda.is_available() else ["complex"]
RANK = 24


@pytest.fixture(scope="module")
def template(tiny_workspace):
    return tiny_workspace()[0]


@pytest.fixture(scope="module")
def ground_truth(tiny_workspace):
    return tiny_workspace()[1]


@pytest.fixture(scope="module", params=TESTED_MODEL_TYPES)
def model_type(request):
    return request.param


@pytest.fixture(scope="module")
def trained(template, model_type, tmp_path_factory):
    """A workspace on `DEVICE` with a model of each type."""
    workspace = template.clone(tmp_path_factory.mktemp(model_type), device=DEVICE)
    assert workspace.train(model_type, rank=RANK, epochs=16).metrics.mrr > 0.4
    return workspace


def count_planted_facts(explanations, ground_truth):
    return sum(explanation.facts[0].tail == ground_truth.schools[explanation.head] for explanation in explanations)


def predict_scores(workspace):
    return [prediction.score for prediction in workspace.predict("p7", "joins", top=4)]


@pytest.mark.parametrize(("device", "error_type"), [("cuda:99", DependencyError), ("tpu", InvalidArgumentError)])
def test_train_on_an_unavailable_device_raises(template, tmp_path, device, error_type):
    with pytest.raises(error_type, match=device):
        template.clone(tmp_path, device=device).train()


def test_encoders_agree_across_devices(template, tiny_encoders):
    on_cpu, on_device = (
        compute_embeddings(template.graph, EncoderOptions(**tiny_encoders), torch.device(device))
        for device in ("cpu", DEVICE)
    )
    for modality in ("text", "image"):
        assert (on_cpu[modality].vectors * on_device[modality].vectors).sum(1).min() > 0.999


def test_same_seed_gives_same_weights(template, model_type, tmp_path):
    workspace = template.clone(tmp_path, device=DEVICE)
    first, second = (workspace.train(model_type, rank=RANK, epochs=2).model.digest for _ in range(2))
    assert first == second


def test_model_from_the_device_scores_the_same_on_the_cpu(trained, tmp_path):
    on_cpu = trained.clone(tmp_path, with_models=True, device="cpu")
    assert predict_scores(on_cpu) == pytest.approx(predict_scores(trained), abs=0.02, rel=0.01)


def test_model_from_the_cpu_scores_the_same_on_the_device(template, model_type, tmp_path):
    on_cpu = template.clone(tmp_path / "cpu", device="cpu")
    on_cpu.train(model_type, rank=RANK, epochs=2)
    on_device = on_cpu.clone(tmp_path / "device", with_models=True, device=DEVICE)
    assert predict_scores(on_device) == pytest.approx(predict_scores(on_cpu), abs=0.02, rel=0.01)


def test_explanations_agree_across_devices(trained, ground_truth, tmp_path):
    triples = ground_truth.test_facts[:4]
    on_cpu = trained.clone(tmp_path, with_models=True, device="cpu").explain_many(triples)
    on_device = trained.explain_many(triples)
    assert count_planted_facts(on_device, ground_truth) >= 3
    for expected, actual in zip(on_cpu, on_device, strict=True):
        assert actual.contributions == pytest.approx(expected.contributions, abs=0.05, rel=0.05)


def test_sufficient_mode_finds_conversion_entities(trained, ground_truth):
    assert trained.explain(*ground_truth.test_facts[0], settings=Settings(mode="sufficient", facts=1)).carriers


def test_why_not_mode_finds_additions(trained, ground_truth):
    head, relation, _ = ground_truth.test_facts[0]
    worst_tail = trained.predict(head, relation, among="guild", new=True)[-1].tail
    assert trained.explain(head, relation, worst_tail, settings=Settings(mode="why-not", facts=1)).why_not.additions


@pytest.mark.parametrize(
    "options",
    [
        {"side": "head"},
        {"effort": "low"},
        {"effort": "high"},
        {"protocol": "published"},
        {"among": "guild"},
        *({"method": method} for method in METHODS if method not in ("siblings", "attention")),
    ],
    ids=str,
)
def test_every_option_finds_facts(trained, ground_truth, options):
    settings = Settings(levels=("facts", "phrases"), **options)
    assert trained.explain(*ground_truth.test_facts[0], settings=settings).facts


def test_what_if_follows_the_planted_rule(trained, ground_truth):
    person = next(head for head, _, guild in ground_truth.test_facts if guild == "g0")
    predictions = trained.what_if(
        person, "joins", remove=[(person, "attended", "school0")], add=[(person, "attended", "school3")], among="guild"
    )
    assert max(predictions, key=lambda prediction: prediction.score - prediction.score_before).tail == "g3"


def test_new_entity_follows_the_planted_rule(trained):
    entity = NewEntity("new", facts=[("new", "attended", "school2")])
    assert trained.predict(entity, "joins", among="guild")[0].tail == "g2"


def test_retraining_without_the_planted_facts_lowers_their_ranks(template, ground_truth, tmp_path):
    workspace = template.clone(tmp_path, device=DEVICE)
    workspace.train(rank=RANK, epochs=16)
    session = workspace.open_model()
    resolve = session.graph.vocabulary.resolve
    facts = ground_truth.test_facts[:8]
    targets = RankingTargets([resolve(*fact) for fact in facts])
    removal = Intervention(removed=tuple(resolve(head, "attended", ground_truth.schools[head]) for head, _, _ in facts))
    control = Intervention(masked=(Phrase(targets.triples[0].head, 0, 7, 1),))
    removal_ranks, control_ranks = (
        session.retrainer.compute_retrained_ranks(intervention, 1, targets) for intervention in (removal, control)
    )
    assert removal_ranks.strict_rank.mean() > control_ranks.strict_rank.mean() + 0.5


def test_imported_model_is_explained_by_the_planted_facts(template, ground_truth, tmp_path):
    workspace = template.clone(tmp_path, device=DEVICE)
    assert import_custom_model(workspace, "imported", loss="softmax").metrics.mrr > 0.4
    assert count_planted_facts(workspace.explain_many(ground_truth.test_facts[:4]), ground_truth) >= 3
