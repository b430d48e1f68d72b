"""MoSE (Zhao et al. 2022): one ComplEx scorer per modality, over linear projections, and an ensemble of them."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from mmxgraph.core.graph.triples import Modality
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.complex import MultimodalComplEx, build_complex_scorers
from mmxgraph.models.fusion import CandidateBatch
from mmxgraph.models.optimizers import minimize_loss
from mmxgraph.models.scorer import Scorer

MIN_BOOSTING_QUERIES = 10  # validation queries of a relation
META_HIDDEN_DIM = 32
META_BATCH_SIZE = 256
META_LEARNING_RATE = 0.01
META_NUM_STEPS = 600
META_CHUNK_SIZE = 2**14  # candidates per forward pass, so that the hidden layer stays in the CPU cache


class MoSE(LinkPredictor):
    """Combines the scores `s_m` of the modalities by the hyperparameter `ensemble`.

    - `ai` (average): `mean_m s_m`.
    - `bi` (boosting): `Σ_m fusion_weight[r, m] · s_m`, with weights from RankBoost.
    - `mi` (meta-learner): `mean_m s_m + mlp(s)`.
    """

    default_hyperparameters: ClassVar[Hyperparameters] = {
        "ensemble": "mi",
        "rank": 160,
        "n3": 0.06,
        "relation_loss": 0.0,
        "text_rank": 128,
        "image_rank": 24,
        "embedding_n3": 0.01,
        "prototypes": False,
    }
    hyperparameter_choices: ClassVar[dict[str, tuple[str, ...]]] = {"ensemble": ("ai", "bi", "mi")}
    num_sampled_fusion_candidates = 64

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.meta_learner: nn.Module | None = None
        if config.hyperparameters["ensemble"] == "mi" and len(self.scorers) > 1:
            output_layer = nn.Linear(META_HIDDEN_DIM, 1, bias=False)
            nn.init.zeros_(output_layer.weight)  # without validation triples, the ensemble stays the mean
            hidden_layer = nn.Linear(len(self.scorers), META_HIDDEN_DIM)
            self.meta_learner = nn.Sequential(hidden_layer, nn.ReLU(inplace=True), output_layer)

    def build_scorers(self) -> dict[Modality, Scorer]:
        use_prototypes = bool(self.config.hyperparameters["prototypes"])
        return build_complex_scorers(self.config, MultimodalComplEx.schedules, use_prototypes=use_prototypes)

    def get_prior_weights(self) -> Tensor:
        return torch.full([len(self.scorers)], 1 / len(self.scorers))

    def fuse_scores(self, scores: list[Tensor], relations: Tensor) -> Tensor:
        fused_scores = super().fuse_scores(scores, relations)
        if not self.meta_learner:
            return fused_scores
        chunks = torch.stack(torch.broadcast_tensors(*scores), -1).flatten(0, -2).split(META_CHUNK_SIZE)
        return fused_scores + torch.cat([self.meta_learner(chunk) for chunk in chunks]).view_as(fused_scores)

    def fit_fusion(self, batch: CandidateBatch) -> None:
        if self.meta_learner:
            self._fit_meta_learner(self.meta_learner, batch)
        elif self.config.hyperparameters["ensemble"] == "bi":
            for relation in (batch.relations.bincount() >= MIN_BOOSTING_QUERIES).nonzero()[:, 0]:
                self.fusion_weights[relation] = fit_rankboost(batch.select_queries(batch.relations == relation))

    def _fit_meta_learner(self, meta_learner: nn.Module, batch: CandidateBatch) -> None:
        def compute_loss() -> Tensor:
            minibatch = batch.select_queries(torch.randperm(len(batch.relations))[:META_BATCH_SIZE])
            return -minibatch.compute_log_probabilities(self.score_candidate_batch(minibatch))[:, 0].mean()

        minimize_loss(
            compute_loss,
            meta_learner.requires_grad_().parameters(),
            learning_rate=META_LEARNING_RATE,
            num_steps=META_NUM_STEPS,
            label="Fitting the ensemble",
        )
        meta_learner.requires_grad_(False)


def fit_rankboost(batch: CandidateBatch) -> Tensor:
    """Run RankBoost over the pairs of an answer and a negative, selecting each scorer once.

    A tie counts as neither correct nor wrong. If it counted as wrong, a modality that most entities lack would get a
    large negative weight.

    Returns:
        The scorers' weights, shape `(num_scorers,)`.
    """
    votes = (batch.scores[:, :1] - batch.scores[:, 1:]).sign().flatten(0, 1)  # (num_pairs, num_scorers)
    num_pairs, num_scorers = votes.shape
    pair_weights = batch.log_weights[:, 1:].exp().flatten()
    scorer_weights = votes.new_zeros(num_scorers)
    is_unused = torch.ones_like(scorer_weights, dtype=torch.bool)
    for _ in range(num_scorers):
        pair_weights = pair_weights / pair_weights.sum().clamp(min=1e-30)
        correct_rates = pair_weights @ (votes == 1).float() + 1 / num_pairs
        error_rates = pair_weights @ (votes == -1).float() + 1 / num_pairs
        alphas = (correct_rates / error_rates).log() / 2
        best_scorer = int(alphas.where(is_unused, -torch.inf).argmax())
        scorer_weights[best_scorer] = alphas[best_scorer]
        is_unused[best_scorer] = False
        pair_weights = pair_weights * (-alphas[best_scorer] * votes[:, best_scorer]).exp()
    return scorer_weights
