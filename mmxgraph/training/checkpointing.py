"""Checkpoints, from which a rerun of the same command resumes an interrupted training."""

import hashlib
import json
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError
from torch import Tensor, nn
from torch.optim import Optimizer

from mmxgraph.core.graph.encoder_spec import encode_encoder_spec
from mmxgraph.core.types.model import TrainingSettings
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.base import ModelConfig
from mmxgraph.models.serialization import (
    add_prefix,
    decode_state_dict,
    encode_state_dict,
    extract_section,
    read_tensors,
    write_tensors,
)

logger = logging.getLogger(__name__)

STATE_METADATA_KEY = "standing"


@dataclass
class TrainingState:
    """The progress of one stage at the end of an epoch."""

    epoch: int = 0
    is_finished: bool = False
    best_epoch: int = 0
    best_mrr: float = 0.0
    best_state_dict: dict[str, Tensor] = field(default_factory=dict)


class CheckpointManager:
    """Stores one file per stage. Each epoch is seeded independently, so no random state is stored."""

    def __init__(self, directory: Path, scaling: ScalingConfig) -> None:
        self._directory = directory
        self._scaling = scaling
        self._next_save_time = time.monotonic() + scaling.min_checkpoint_interval

    def restore(self, stage_name: str, scorer: nn.Module, optimizer: Optimizer) -> TrainingState:
        """Load an unfinished stage into `scorer` and `optimizer`. A missing or corrupted file restarts the stage."""
        try:
            tensors, metadata = read_tensors(self._get_path(stage_name))
        except FileNotFoundError, SafetensorError:
            return TrainingState()
        best_state_dict = decode_state_dict(extract_section(tensors, "best."), scorer)
        state = _decode_training_state(metadata[STATE_METADATA_KEY], best_state_dict)
        if not state.is_finished:
            scorer.load_state_dict(decode_state_dict(extract_section(tensors, "last."), scorer) or best_state_dict)
            num_parameters = sum(len(group["params"]) for group in optimizer.param_groups)
            sections = (extract_section(tensors, f"optimizer.{index}.") for index in range(num_parameters))
            optimizer_state = {index: section for index, section in enumerate(sections) if section}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
        return state

    def save(self, stage_name: str, state: TrainingState, scorer: nn.Module, optimizer: Optimizer) -> None:
        """Write a checkpoint if one is due, or if the stage has finished and has an outdated checkpoint."""
        path = self._get_path(stage_name)
        start_time = time.monotonic()
        if start_time < self._next_save_time and not (state.is_finished and path.exists()):
            return
        tensors = add_prefix(encode_state_dict(state.best_state_dict), "best.")
        if not state.is_finished:
            if state.epoch > state.best_epoch:
                tensors |= add_prefix(encode_state_dict(scorer.state_dict()), "last.")
            for index, parameter_state in optimizer.state_dict()["state"].items():
                tensors |= add_prefix(parameter_state, f"optimizer.{index}.")
        write_tensors(path, tensors, {STATE_METADATA_KEY: _encode_training_state(state)})
        end_time = time.monotonic()
        interval = (end_time - start_time) / self._scaling.max_checkpoint_time_share
        self._next_save_time = end_time + max(self._scaling.min_checkpoint_interval, interval)
        logger.debug("Saved checkpoint %s", path)

    def _get_path(self, stage_name: str) -> Path:
        return self._directory / f"{stage_name}.safetensors"


def compute_run_id(
    trainer_version: int, triple_store: TripleStore, settings: TrainingSettings, config: ModelConfig
) -> str:
    """Hash everything that determines the trained weights into the name of the checkpoint directory.

    The hashed text is a stored format, and does not follow the names of Python classes or fields.
    """
    metadata = triple_store.graph.metadata
    encoders = ", ".join(
        f"({modality!r}, {_format_record('Encoder', encode_encoder_spec(metadata.encoders[modality]))})"
        for modality in sorted(metadata.encoders)
    )
    settings_fields = {
        "kind": settings.kind,
        "modalities": settings.modalities,
        "epochs": settings.epochs,
        "rank": settings.rank,
        "seed": settings.seed,
        "design": settings.design,
    }
    config_fields = {
        "entities": config.num_entities,
        "relations": config.num_relations,
        "dimensions": config.feature_dims,
        "design": config.hyperparameters,
    }
    num_triples = int(triple_store.training_queries.answer_counts.sum())
    text = (
        f"({trainer_version}, {metadata.fingerprint!r}, [{encoders}], {num_triples}, "
        f"{_format_record('TrainingSettings', settings_fields)}, {_format_record('Shape', config_fields)})"
    )
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _format_record(name: str, fields: Mapping[str, object]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in fields.items())})"


def _encode_training_state(state: TrainingState) -> str:
    return json.dumps(
        {
            "epoch": state.epoch,
            "finished": state.is_finished,
            "best_epoch": state.best_epoch,
            "best_mrr": state.best_mrr,
        }
    )


def _decode_training_state(text: str, best_state_dict: dict[str, Tensor]) -> TrainingState:
    values = json.loads(text)
    return TrainingState(
        epoch=values["epoch"],
        is_finished=values["finished"],
        best_epoch=values["best_epoch"],
        best_mrr=values["best_mrr"],
        best_state_dict=best_state_dict,
    )
