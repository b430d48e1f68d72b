"""The behavior that users and the explainer rely on. Registering a model type enrolls it here."""

from dataclasses import dataclass
from functools import cache

import pytest
import torch
from torch.testing import assert_close

from mmxgraph import NewEntity, Plan, Settings
from mmxgraph.core.types.results import Evaluation
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.types.settings import METHODS
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.models.base import ModelConfig
from mmxgraph.models.registry import MODEL_TYPES, get_model_class, resolve_hyperparameters
from mmxgraph.testing.synthetic import GroundTruth
from mmxgraph.testing.workspace import InMemoryWorkspace
from tests.importers.custom_model import import_custom_model
from tests.support.failpoints import interrupt_at, record_logs
from tests.support.processes import CHECKPOINT_EVERY_EPOCH

IMPORTED = "imported"
ALL_MODELS = [*MODEL_TYPES, IMPORTED]
# One per code path: convex post-training; autograd post-training; Adam and batch normalization; several stages.
BUILT_IN_CODE_PATHS = ["complex", "transe", "imf", "xai-cnn"]
CODE_PATHS = [*BUILT_IN_CODE_PATHS, IMPORTED]
# The explainer's own tests plant keywords and images for the ComplEx models.
MULTIMODAL_CASES = [
    (model_type, modality)
    for model_type in MODEL_TYPES
    for modality in get_model_class(model_type).supported_modalities
    if modality != "structure" and not model_type.startswith("complex")
]

SMALL_HYPERPARAMETERS = {"text_rank": 16, "text_hidden": 32, "image_hidden": 32, "relation_rank": 8, "prototypes": True}
DEFAULT_EPOCH_COUNT = 8
EPOCH_COUNTS = {"imf": 24, "xai-cnn": 12, "mose": 12}


@dataclass(frozen=True)
class TrainedModel:
    """A workspace whose default model is the one under test."""

    workspace: InMemoryWorkspace
    ground_truth: GroundTruth
    evaluation: Evaluation

    def explain(self, fact, *levels, **settings):
        if levels:
            settings["levels"] = levels
        return self.workspace.explain(*fact, settings=Settings(**settings))

    def rank_guilds(self, head, **options):
        return self.workspace.predict(head, "joins", among="guild", **options)


def train_small_model(workspace, model_type, *, design=(), **options):
    defaults = get_model_class(model_type).default_hyperparameters
    design = {name: value for name, value in SMALL_HYPERPARAMETERS.items() if name in defaults} | dict(design)
    options = {"rank": 24, "epochs": EPOCH_COUNTS.get(model_type, DEFAULT_EPOCH_COUNT)} | options
    return workspace.train(model_type, design=design, **options)


def build_structure_scorer(model_type):
    config = ModelConfig(8, 2, {"structure": 0}, resolve_hyperparameters(model_type, {"rank": 4}))
    return get_model_class(model_type)(config).scorers["structure"]


@pytest.fixture(scope="module")
def get_trained_model(synthetic_workspace):
    """A cached function from a model type and the causal modality to a `TrainedModel`."""

    @cache
    def train_once(model_type, causal_modality):
        workspace, ground_truth = synthetic_workspace(causal_modality)
        if model_type == IMPORTED:
            evaluation = import_custom_model(workspace, IMPORTED, loss="softmax")
        else:
            # Retraining would fit MoSE's meta-learner several times, and the structure graph covers it.
            design = {"ensemble": "ai"} if model_type == "mose" and causal_modality != "structure" else {}
            evaluation = train_small_model(workspace, model_type, design=design)
        return TrainedModel(workspace, ground_truth, evaluation)

    return train_once


@pytest.fixture
def causal_modality():
    return "structure"


@pytest.fixture
def trained(get_trained_model, model_type, causal_modality):
    return get_trained_model(model_type, causal_modality)


@pytest.mark.parametrize("model_type", ALL_MODELS)
class TestEveryModel:
    def test_train_on_planted_rule_learns_it(self, trained):
        assert trained.evaluation.metrics.mrr > 0.4
        assert sum(trained.evaluation.model.model_modalities.values()) == pytest.approx(1)

    def test_evaluate_after_reopening_gives_same_metrics(self, trained, tmp_path):
        reopened = trained.workspace.clone(tmp_path, with_models=True)
        assert reopened.evaluate().metrics == trained.evaluation.metrics

    def test_score_in_any_batch_is_finite_and_equal(self, trained):
        model = trained.workspace.open_model().model
        anchors = torch.arange(model.config.num_entities, device=model.device)
        relations = anchors % (2 * model.config.num_relations)
        scores = model.score(anchors, relations)
        assert scores.shape == (len(anchors), len(anchors))
        assert scores.isfinite().all()
        assert_close(model.score(anchors[7:8], relations[7:8]), scores[7:8], atol=1e-3, rtol=1e-4)

    def test_score_pairs_equals_score_all_entities(self, trained):
        model = trained.workspace.open_model().model
        anchors = torch.arange(model.config.num_entities - 1, device=model.device)
        relations = anchors % (2 * model.config.num_relations)
        for scorer in model.scorers.values():
            queries = scorer.encode_queries(scorer.entity_embeddings[anchors], relations)
            pair_scores = scorer.score_pairs(queries, scorer.entity_embeddings[anchors + 1])
            assert_close(pair_scores, scorer.score_all_entities(anchors, relations).diagonal(1), atol=1e-3, rtol=1e-4)

    def test_encode_entities_of_stored_inputs_equals_entity_embeddings(self, trained):
        session = trained.workspace.open_model()
        model = session.model
        embedding_store = EmbeddingStore(session.graph, model.modalities, cache=False, use_word_ids=model.uses_word_ids)
        for scorer in model.scorers.values():
            (arguments,) = scorer.iter_entity_inputs(session.triple_store, embedding_store)
            assert_close(scorer.encode_entities(*arguments), scorer.entity_embeddings, atol=1e-4, rtol=1e-4)

    def test_explain_planted_rule_finds_its_fact_and_modality(self, trained):
        explanations = [trained.explain(fact, "facts", "modalities") for fact in trained.ground_truth.test_facts[:4]]
        schools = trained.ground_truth.schools
        assert sum(item.facts[0].tail == schools[item.head] for item in explanations) >= 3
        assert sum(max(item.modalities, key=item.modalities.get) == "structure" for item in explanations) >= 3
        assert sum(item.contributions["structure"] > 0 for item in explanations) >= 3
        for explanation in explanations:
            assert explanation.facts[0].relevance > 0
            assert 0 < explanation.probability < 1
            assert len(explanation.rank_curve) == len(explanation.facts) + 1
            assert explanation.rank_curve[0] == explanation.rank
            assert explanation.rank_curve[-1] == explanation.rank_without

    def test_explain_entities_without_text_or_image_credits_only_structure(self, trained):
        explanation = trained.explain(("hermit", "visits", "island"))
        assert explanation.modalities == {"structure": 1, "text": 0, "image": 0}
        assert explanation.phrases == []

    def test_what_if_with_another_school_moves_score_to_its_guild(self, trained):
        person = next(head for head, _, guild in trained.ground_truth.test_facts if guild == "g0")
        predictions = trained.workspace.what_if(
            person,
            "joins",
            remove=[(person, "attended", "school0")],
            add=[(person, "attended", "school3")],
            among="guild",
        )
        gains = {prediction.tail: prediction.score - prediction.score_before for prediction in predictions}
        assert max(gains, key=gains.get) == "g3"
        assert min(gains, key=gains.get) == "g0"

    def test_predict_new_entity_with_school_gives_its_guild(self, trained):
        for index in (1, 2):
            best = trained.rank_guilds(NewEntity("new", facts=[("new", "attended", f"school{index}")]))[0]
            assert (best.head, best.tail, best.probability) == ("new", f"g{index}", None)


@pytest.mark.parametrize("model_type", CODE_PATHS)
class TestEveryCodePath:
    def test_explain_sufficient_mode_improves_ranks_of_conversion_entities(self, trained):
        conversions = trained.explain(trained.ground_truth.test_facts[0], "facts", mode="sufficient", facts=1).carriers
        assert sum(entity.rank_with for entity in conversions) < sum(entity.rank for entity in conversions)

    def test_explain_why_not_mode_proposes_relevant_addition(self, trained):
        head, relation, _ = trained.ground_truth.test_facts[0]
        last_guild = trained.rank_guilds(head, new=True)[-1].tail
        explanation = trained.explain((head, relation, last_guild), "facts", mode="why-not", facts=1)
        assert explanation.why_not.additions[0].relevance > 0

    def test_explain_head_side_finds_facts(self, trained):
        assert trained.explain(trained.ground_truth.test_facts[0], "facts", side="head", effort="low").facts

    @pytest.mark.parametrize("method", [method for method in METHODS if method not in ("siblings", "attention")])
    def test_explain_by_any_method_finds_incident_facts(self, trained, method):
        head, relation, tail = trained.ground_truth.test_facts[0]
        facts = trained.explain((head, relation, tail), "facts", method=method).facts
        assert facts
        assert all({fact.head, fact.tail} & {head, tail} for fact in facts)

    def test_verify_top_fact_lowers_mrr(self, trained):
        facts = trained.ground_truth.test_facts[:6]
        verdict, *_ = trained.workspace.verify(facts, settings=[Settings(facts=1)], plan=Plan(seeds=1, controls=()))
        assert verdict.net_mrr < -0.1


@pytest.mark.parametrize("model_type", BUILT_IN_CODE_PATHS)
def test_train_interrupted_after_every_epoch_gives_same_weights(model_type, tiny_workspace, tmp_path):
    template, _ = tiny_workspace()
    workspace = template.clone(tmp_path, scaling=ScalingConfig(**CHECKPOINT_EVERY_EPOCH))
    with record_logs("Saved checkpoint") as checkpoints:
        expected_digest = train_small_model(workspace, model_type, epochs=2).model.digest
    assert len(checkpoints) >= 2

    for _ in checkpoints:
        with interrupt_at("Saved checkpoint"):
            train_small_model(workspace, model_type, epochs=2)
    with record_logs("Training batch") as batches:
        assert train_small_model(workspace, model_type, epochs=2).model.digest == expected_digest
    assert batches == []


@pytest.mark.parametrize("model_type", [name for name in MODEL_TYPES if build_structure_scorer(name).is_bilinear])
class TestBilinearScorer:
    @pytest.fixture
    def scorer(self, model_type):
        torch.manual_seed(0)
        scorer = build_structure_scorer(model_type).as_bilinear().requires_grad_(False)
        for parameter in scorer.parameters():
            parameter.normal_()
        return scorer

    def test_apply_adjoint_matches_autograd(self, scorer):
        anchors = scorer.entity_embeddings[:4].clone().requires_grad_()
        targets = scorer.entity_embeddings[4:]
        relations = torch.arange(4)
        (expected,) = torch.autograd.grad((scorer.encode_queries(anchors, relations) * targets).sum(), anchors)
        assert_close(scorer.apply_adjoint(targets, relations), expected)

    def test_regularization_gradient_matches_finite_differences(self, scorer):
        embeddings = scorer.double().entity_embeddings
        step = 1e-5 * torch.randn_like(embeddings)
        counts = {"entity_counts": torch.ones(8), "relation_counts": torch.zeros(4)}
        upper_value = scorer.compute_regularization(embeddings + step, **counts)
        lower_value = scorer.compute_regularization(embeddings - step, **counts)
        first_order_change = (scorer.compute_regularization_gradient(embeddings) * step).sum()
        assert_close(first_order_change, (upper_value - lower_value) / 2, rtol=1e-4, atol=0)


@pytest.mark.parametrize(
    ("model_type", "modality"), [*MULTIMODAL_CASES, *dict.fromkeys((name, "structure") for name, _ in MULTIMODAL_CASES)]
)
def test_train_on_one_modality_credits_only_it(model_type, modality, tiny_workspace):
    workspace, ground_truth = tiny_workspace()
    train_small_model(workspace, model_type, modalities=[modality], rank=4, epochs=1)
    assert workspace.explain(*ground_truth.test_facts[0]).modalities[modality] == 1


@pytest.mark.parametrize(("model_type", "causal_modality"), MULTIMODAL_CASES)
class TestMultimodalModel:
    def test_predict_new_entity_with_planted_feature_ranks_its_guild_high(self, trained, causal_modality):
        ground_truth = trained.ground_truth
        ranks = []
        for person, _, guild in ground_truth.test_facts[:4]:
            if causal_modality == "text":
                entity = NewEntity("new", description=f"Someone who talks about the {ground_truth.keywords[person]}.")
            else:
                entity = NewEntity("new", pictures=[ground_truth.directory / "images" / f"{person}.png"])
            ranks.append(1 + [prediction.tail for prediction in trained.rank_guilds(entity)].index(guild))
        assert sum(ranks) <= 7  # 10 by chance

    def test_explain_planted_feature_credits_its_modality(self, trained, causal_modality):
        explanations = [trained.explain(fact, "modalities") for fact in trained.ground_truth.test_facts[:6]]
        assert sum(explanation.contributions[causal_modality] for explanation in explanations) > 0


@pytest.mark.parametrize(("model_type", "causal_modality"), [case for case in MULTIMODAL_CASES if "text" in case])
def test_explain_planted_keyword_ranks_its_phrase_first(trained):
    explanations = [trained.explain(fact, "phrases") for fact in trained.ground_truth.test_facts[:6]]
    top_phrases = [(explanation, explanation.phrases[0]) for explanation in explanations if explanation.phrases]
    keywords = trained.ground_truth.keywords
    assert sum(keywords[explanation.head] in phrase.text for explanation, phrase in top_phrases) >= 4
    for explanation, phrase in top_phrases:
        assert explanation.descriptions[phrase.entity][phrase.start : phrase.end] == phrase.text


@pytest.mark.parametrize(("model_type", "causal_modality"), [case for case in MULTIMODAL_CASES if "image" in case])
def test_explain_planted_color_finds_relevant_regions(trained):
    explanations = [trained.explain(fact, "regions") for fact in trained.ground_truth.test_facts[:4]]
    assert sum(item.rank_without_regions >= item.rank for item in explanations if item.regions) >= 3


# For each modality, one model with separate scorers and one with a joint scorer.
@pytest.mark.parametrize(
    ("model_type", "causal_modality", "level"),
    [
        ("mose", "text", "phrases"),
        ("xai-cnn", "text", "phrases"),
        ("mose", "image", "regions"),
        ("rsme", "image", "regions"),
    ],
)
def test_verify_planted_feature_confirms_modality_and_evidence(trained, causal_modality, level, tmp_path):
    workspace = trained.workspace.clone(tmp_path, with_models=True)
    levels = (level, "modalities")
    for fact in trained.ground_truth.test_facts[:4]:
        workspace.explain(*fact, settings=Settings(levels=levels))
    verdicts = workspace.verify_stored(plan=Plan(levels, seeds=1, controls=()))
    verdicts = {(verdict.method, verdict.variant): verdict for verdict in verdicts}
    assert verdicts[causal_modality, ""].net_mrr < 0
    assert verdicts["default", "masked after training"].net_score < 0
