"""The training loop of one scorer, with early stopping on the validation MRR."""

import logging
import math
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from mmxgraph.core.errors import DistributedError, DivergenceError
from mmxgraph.core.utils.device import create_autocast_context
from mmxgraph.core.utils.distributed import SINGLE_PROCESS, ProcessGroup
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.core.utils.tensors import add_inverse_triples, sample_rows
from mmxgraph.data.batch_loader import BatchLoader
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.evaluation.evaluator import compute_metrics
from mmxgraph.evaluation.ranks import (
    DIVERGENCE_HINT,
    VALIDATION_FILTER_SPLITS,
    compute_realistic_ranks,
    iter_evaluation_batches,
)
from mmxgraph.models.scorer import Scorer, TrainableScorer
from mmxgraph.training.batch_loss import compute_batch_loss
from mmxgraph.training.checkpointing import CheckpointManager, TrainingState

logger = logging.getLogger(__name__)

# Increment this whenever a seed would train different weights: no verdict and no resumed run may mix two versions.
TRAINER_VERSION = 2

MAX_VALIDATION_TRIPLES = 2_000
VALIDATION_TIE_TOLERANCE = 1e-5  # absolute, so that an epoch whose scores are all near zero is not the best
DECAY_FRACTION = 0.6  # of all steps, over which the learning rate decays linearly to zero
MIN_STALLED_EPOCHS = 3  # Training stops when half of all epochs, and at least this many, bring no improvement.

# A small graph has few queries, so it gets smaller batches and more epochs.
MIN_BATCHES_PER_EPOCH = 8
MIN_BATCH_SIZE = 16


@dataclass(frozen=True)
class TrainingContext:
    """The environment of a training run."""

    device: torch.device
    process_group: ProcessGroup = SINGLE_PROCESS
    checkpoints: CheckpointManager | None = None


def fit_scorer(
    scorer: Scorer,
    triple_store: TripleStore,
    embedding_store: EmbeddingStore,
    context: TrainingContext,
    *,
    num_epochs: int | None,
    seed: int,
) -> int:
    """Train the stages of `scorer` in order, and leave each on the device with the weights of its best epoch.

    Args:
        num_epochs: The limit per stage, or None for the stage's default.

    Returns:
        The best epoch of the last stage, or 0 if that stage has nothing to train on.
    """
    best_epoch = 0
    for stage_number, stage in enumerate(scorer.iter_training_stages(triple_store, embedding_store), 1):
        stage_name = f"{'-'.join(scorer.modalities)}-{stage_number}"
        stage_store = embedding_store.select_modalities(stage.modalities)
        anchor_mask = stage.prepare_training(triple_store, stage_store)
        stage.to(context.device).eval().refresh_entity_embeddings(triple_store, stage_store)
        best_epoch = 0
        if anchor_mask[triple_store.training_queries.anchors].any():
            loop = _TrainingLoop(
                stage, triple_store, stage_store, context, name=stage_name, anchor_mask=anchor_mask, seed=seed
            )
            best_epoch = loop.fit(num_epochs)
        torch.manual_seed(_derive_seed(seed, stage_name))  # Later draws must not depend on where training resumed.
    return best_epoch


class _TrainingLoop:
    """Trains one stage on the queries whose anchors are in `anchor_mask`, shape `(num_entities,)`."""

    def __init__(
        self,
        scorer: TrainableScorer,
        triple_store: TripleStore,
        embedding_store: EmbeddingStore,
        context: TrainingContext,
        *,
        name: str,
        anchor_mask: Tensor,
        seed: int,
    ) -> None:
        self._scorer = scorer
        self._triple_store = triple_store
        self._embedding_store = embedding_store
        self._context = context
        self._name = name
        self._seed = seed

        schedule = scorer.schedule
        query_indices = anchor_mask[triple_store.training_queries.anchors].nonzero()[:, 0]
        max_batch_size = max(MIN_BATCH_SIZE, math.ceil(len(query_indices) / MIN_BATCHES_PER_EPOCH))
        self._loader = BatchLoader(
            triple_store,
            embedding_store,
            query_indices,
            batch_size=min(schedule.batch_size, max_batch_size),
            num_negatives=schedule.num_negatives,
            with_edges=scorer.uses_edges,
            process_group=context.process_group,
        )
        self._default_num_epochs = schedule.num_epochs
        if max_batch_size < schedule.batch_size:
            self._default_num_epochs = max(schedule.num_epochs, schedule.min_steps // len(self._loader))

        triples = add_inverse_triples(triple_store.get_triples("valid"), triple_store.num_relations)
        triples = sample_rows(triples[anchor_mask[triples[:, 0]]], MAX_VALIDATION_TRIPLES, seed)
        self._validation_batches = list(
            iter_evaluation_batches(triple_store, triples, context.device, filter_splits=VALIDATION_FILTER_SPLITS)
        )
        self._optimizer = scorer.create_optimizer()

    def fit(self, num_epochs: int | None) -> int:
        """Train or resume the stage, load the weights of its best epoch, and return that epoch."""
        num_epochs = num_epochs or self._default_num_epochs
        max_stalled_epochs = max(MIN_STALLED_EPOCHS, num_epochs // 2)
        process_group = self._context.process_group
        state = self._restore_state()
        label = f"Training on {' and '.join(self._scorer.modalities)}"
        if state.epoch:
            logger.info("%s: resuming after epoch %d of %d", label, state.epoch, num_epochs)
        num_steps = num_epochs * len(self._loader)
        first_step = state.epoch * len(self._loader)
        scheduler = LambdaLR(
            self._optimizer, lambda step: min(1, (1 - (first_step + step) / num_steps) / DECAY_FRACTION)
        )

        with track_progress(label, num_steps - first_step) as advance:
            while not state.is_finished:
                state.epoch += 1
                self._train_epoch(state.epoch, scheduler, advance)
                mrr = process_group.run_on_main(self._compute_validation_mrr)
                logger.debug("Finished epoch %d of stage %s with validation MRR %.4f", state.epoch, self._name, mrr)
                if mrr >= state.best_mrr:
                    state.best_state_dict.clear()  # first, to avoid a second copy of a large embedding table
                    state.best_state_dict |= deepcopy(self._scorer.state_dict())
                    state.best_mrr = mrr
                    state.best_epoch = state.epoch
                state.is_finished = state.epoch == num_epochs or state.epoch - state.best_epoch >= max_stalled_epochs
                if self._context.checkpoints and process_group.is_main_process:
                    self._context.checkpoints.save(self._name, state, self._scorer, self._optimizer)
        self._scorer.eval().load_state_dict(state.best_state_dict)
        return state.best_epoch

    def _restore_state(self) -> TrainingState:
        checkpoints = self._context.checkpoints
        state = checkpoints.restore(self._name, self._scorer, self._optimizer) if checkpoints else TrainingState()
        epochs = self._context.process_group.all_gather_object(state.epoch)
        if len(set(epochs)) > 1:
            raise DistributedError(
                f"The workers see different workspace directories: their checkpoints are at the epochs {epochs}.",
                hint="Give all workers the same --workspace, on a shared file system.",
            )
        return state

    def _train_epoch(self, epoch: int, scheduler: LambdaLR, advance: Callable[[int], None]) -> None:
        scorer = self._scorer.train()
        process_group = self._context.process_group
        parameters = [parameter for group in self._optimizer.param_groups for parameter in group["params"]]
        torch.manual_seed(_derive_seed(self._seed, self._name, epoch, process_group.rank))
        for batch_number, batch in enumerate(self._loader.iter_epoch(_derive_seed(self._seed, self._name, epoch)), 1):
            logger.debug("Training batch %d of epoch %d", batch_number, epoch)
            if batch is not None:
                with self._create_precision_context():
                    loss = compute_batch_loss(scorer, batch.to(self._context.device), self._triple_store.num_relations)
                loss.backward()
            process_group.all_reduce_gradients(parameters)
            self._optimizer.step()
            self._optimizer.zero_grad()
            scheduler.step()
            advance(1)
        process_group.broadcast(scorer.buffers())  # such as batch normalization statistics
        scorer.eval().refresh_entity_embeddings(self._triple_store, self._embedding_store)
        if not all(parameter.sum().isfinite() for parameter in scorer.parameters()):
            raise DivergenceError(
                f"Training diverged: the model's weights are not finite after epoch {epoch}.", hint=DIVERGENCE_HINT
            )

    @torch.no_grad()
    def _compute_validation_mrr(self) -> float:
        """Return 0 without validation facts, so that the last epoch is the best."""
        ranks = []
        with self._create_precision_context():
            for batch in self._validation_batches:
                scores = batch.filter_scores_(self._scorer.score_all_entities(batch.anchors, batch.relations))
                ranks.append(compute_realistic_ranks(*scores, absolute_tolerance=VALIDATION_TIE_TOLERANCE).cpu())
        return compute_metrics(ranks).mrr or 0.0

    def _create_precision_context(self) -> AbstractContextManager[object]:
        return create_autocast_context(self._context.device) if self._scorer.supports_bfloat16 else nullcontext()


def _derive_seed(*keys: int | str) -> int:
    return zlib.crc32(repr(keys).encode())
