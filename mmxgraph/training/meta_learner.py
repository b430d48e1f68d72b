"""MMExplainer's meta-learner, which estimates the global importance of each modality to a model."""

import torch
from torch import Tensor, nn

from mmxgraph.core.graph.triples import MODALITIES, Modality
from mmxgraph.core.utils.device import use_seed
from mmxgraph.core.utils.tensors import add_inverse_triples, sample_rows
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.evaluator import get_max_evaluation_queries
from mmxgraph.models.base import LinkPredictor
from mmxgraph.models.fusion import CandidateBatch
from mmxgraph.models.optimizers import minimize_loss
from mmxgraph.training.hard_negatives import mine_candidates

MAX_QUERIES = 4_000
QUERY_CHUNK_SIZE = 256
HIDDEN_DIM = 32
LEARNING_RATE = 0.03
NUM_STEPS = 200
MIN_RELATIVE_STD = 1e-4  # of a modality's scores; below it, they count as constant
EPSILON = 1e-6
MASKED_LOGIT = -1e9


def compute_modality_importance(
    model: LinkPredictor, triple_store: TripleStore, embedding_store: EmbeddingStore, seed: int
) -> dict[Modality, float]:
    """Return the importance of every modality in `MODALITIES`. The values sum to 1."""
    importance = dict.fromkeys(MODALITIES, 0.0)
    if len(model.modalities) == 1:
        return importance | {model.modalities[0]: 1.0}
    triples = triple_store.get_triples("valid")
    if not len(triples):  # The meta-learner needs no labels, so training queries serve as well.
        triples = triple_store.get_triples("train")
    num_queries = min(MAX_QUERIES, get_max_evaluation_queries(triple_store))
    triples = sample_rows(add_inverse_triples(triples, triple_store.num_relations), num_queries, seed)
    with use_seed(seed, model.device):
        batch = mine_candidates(model, triple_store, triples)
        unimodal_scores = batch.scores
        if model.has_joint_scorer:
            columns = [
                _score_with_modality(model, modality, batch, triple_store, embedding_store)
                for modality in model.modalities
            ]
            unimodal_scores = torch.stack(columns, 2)
        mean_weights = _fit_modality_weights(model, batch, unimodal_scores).double().mean(0)
    return importance | dict(zip(model.modalities, mean_weights.tolist(), strict=True))


def _fit_modality_weights(model: LinkPredictor, batch: CandidateBatch, unimodal_scores: Tensor) -> Tensor:
    """Fit an MLP whose per-query weights ω make Σ ω · score reproduce the model's distribution over candidates.

    Scores are standardized among the candidates that the model finds plausible, so that neither a scorer's scale nor
    its ability to reject implausible candidates counts as importance.

    Args:
        unimodal_scores: Shape `(num_queries, num_candidates, num_modalities)`.

    Returns:
        The weights, shape `(num_queries, num_modalities)`.
    """
    model_logits = model.inverse_temperature * model.score_candidate_batch(batch)
    model_probabilities = batch.compute_log_probabilities(model_logits).exp()
    z_scores, stds = _standardize_scores(unimodal_scores, batch.compute_log_probabilities(model_logits / 2).exp())
    is_constant = stds < MIN_RELATIVE_STD * stds.amax(1, keepdim=True) + EPSILON
    expected_z_scores = (model_probabilities[..., None] * z_scores).sum(1)
    features = torch.cat([(stds + 0.01).log(), expected_z_scores, model.fusion_weights[batch.relations]], 1)
    mlp = nn.Sequential(
        nn.Linear(features.shape[1], HIDDEN_DIM), nn.Tanh(), nn.Linear(HIDDEN_DIM, len(model.modalities) + 1)
    ).to(model.device)

    def predict_weights() -> tuple[Tensor, Tensor]:
        """Return the modality weights and the inverse temperature of each query."""
        output = mlp(features)
        return output[:, 1:].masked_fill(is_constant, MASKED_LOGIT).softmax(1), output[:, :1].exp()

    def compute_loss() -> Tensor:
        weights, inverse_temperatures = predict_weights()
        logits = inverse_temperatures * (z_scores @ weights[..., None])[..., 0]
        return -(model_probabilities * batch.compute_log_probabilities(logits)).sum(1).mean()

    minimize_loss(
        compute_loss,
        mlp.parameters(),
        learning_rate=LEARNING_RATE,
        num_steps=NUM_STEPS,
        label="Fitting the meta-learner",
    )
    weights, _ = predict_weights()
    return weights


@torch.no_grad()
def _score_with_modality(
    model: LinkPredictor,
    modality: Modality,
    batch: CandidateBatch,
    triple_store: TripleStore,
    embedding_store: EmbeddingStore,
) -> Tensor:
    """Score `batch` with all other modalities of every entity ablated, shape `(num_queries, num_candidates)`."""
    scorer_scores = []
    for scorer in model.scorers.values():
        entity_inputs = scorer.iter_entity_inputs(triple_store, embedding_store, set(MODALITIES) - {modality})
        embeddings = torch.cat([scorer.encode_entities(*chunk) for chunk in entity_inputs])
        query_embeddings = scorer.encode_queries(embeddings[batch.anchors], batch.relations)[:, None]
        chunks = zip(query_embeddings.split(QUERY_CHUNK_SIZE), batch.candidates.split(QUERY_CHUNK_SIZE), strict=True)
        scores = [scorer.score_candidates(queries, embeddings[candidates])[:, 0] for queries, candidates in chunks]
        scorer_scores.append(torch.cat(scores))
    return model.fuse_scores(scorer_scores, batch.relations)


def _standardize_scores(scores: Tensor, candidate_weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weighted z-scores of `scores` and their standard deviations, shape `(num_queries, num_modalities)`.

    Args:
        scores: Shape `(num_queries, num_candidates, num_modalities)`.
        candidate_weights: Shape `(num_queries, num_candidates)`. Each row sums to 1.
    """
    centered = scores - (candidate_weights[..., None] * scores).sum(1, keepdim=True)
    stds = (candidate_weights[..., None] * centered.square()).sum(1).sqrt()
    return centered / (stds[:, None] + EPSILON), stds
