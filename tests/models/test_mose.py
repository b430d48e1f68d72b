"""MoSE's ensembles, on fixed scores: structure is noise, text predicts the answer, and image is constant."""

import pytest
import torch
from torch.testing import assert_close

from mmxgraph.models.base import ModelConfig
from mmxgraph.models.fusion import CandidateBatch
from mmxgraph.models.mose import MIN_BOOSTING_QUERIES, MoSE, fit_rankboost
from mmxgraph.models.registry import resolve_hyperparameters

NUM_QUERIES = 100
NUM_CANDIDATES = 6
RARE_RELATION = 1


@pytest.fixture
def batch():
    scores = torch.randn(NUM_QUERIES, NUM_CANDIDATES, 3) * torch.tensor([3, 1, 0])
    scores[:, 0, 1] += 3
    relations = torch.zeros(NUM_QUERIES, dtype=torch.long)
    relations[: MIN_BOOSTING_QUERIES - 1] = RARE_RELATION
    candidates = torch.arange(NUM_CANDIDATES).expand(NUM_QUERIES, -1)
    return CandidateBatch(candidates[:, 0], relations, candidates, torch.zeros(NUM_QUERIES, NUM_CANDIDATES), scores)


def build_model(ensemble):
    hyperparameters = resolve_hyperparameters("mose", {"ensemble": ensemble})
    return MoSE(ModelConfig(NUM_CANDIDATES, 1, {"structure": 0, "text": 4, "image": 4}, hyperparameters))


def compute_hits_at_1(model, batch):
    return float((model.score_candidate_batch(batch).argmax(1) == 0).float().mean())


def test_fit_rankboost_favors_informative_scorer_and_ignores_constant_one(batch):
    noise_weight, informative_weight, constant_weight = fit_rankboost(batch)
    assert informative_weight > 5 * abs(noise_weight)
    assert constant_weight == 0


@pytest.mark.parametrize("ensemble", MoSE.hyperparameter_choices["ensemble"])
def test_ensemble_before_fitting_is_the_mean(ensemble, batch):
    assert_close(build_model(ensemble).score_candidate_batch(batch), batch.scores.mean(2))


def test_average_ensemble_after_fitting_stays_the_mean(batch):
    model = build_model("ai")
    model.fit_fusion(batch)
    assert_close(model.score_candidate_batch(batch), batch.scores.mean(2))


@pytest.mark.parametrize("ensemble", ["bi", "mi"])
def test_learned_ensemble_after_fitting_beats_the_mean(ensemble, batch):
    model = build_model(ensemble)
    mean_hits = compute_hits_at_1(model, batch)
    model.fit_fusion(batch)
    assert compute_hits_at_1(model, batch) > mean_hits + 0.2


def test_boosting_ensemble_for_rare_relation_keeps_prior_weights(batch):
    model = build_model("bi")
    model.fit_fusion(batch)
    assert_close(model.fusion_weights[RARE_RELATION], model.get_prior_weights())
