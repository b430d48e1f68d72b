"""Imports plain embedding arrays with a named score function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from mmxgraph.core.errors import DataFormatError, InvalidArgumentError
from mmxgraph.importers.base import ImportedWeights, ImportOptions
from mmxgraph.importers.id_maps import find_single_file, read_ids
from mmxgraph.importers.training_config import CONFIG_FILE, check_score_function, get_phase_scale, read_config
from mmxgraph.models.losses import Loss

ARRAYS_FORMAT = "arrays"
NO_RETRAINING_REASON = (
    "its weights do not say how it was trained. To verify it, import it from Python with a `retrained` method"
)
RECIPROCALS_REMARK = "The second half of the relation vectors are taken as reciprocals, which rank heads."


def _to_complex(vectors: Tensor) -> Tensor:
    """Convert all real parts followed by all imaginary parts, shape `(..., 2 * dim)`, to complex numbers."""
    return torch.complex(*vectors.chunk(2, -1))


def _to_real(vectors: Tensor) -> Tensor:
    """Invert `_to_complex`. Real vectors are returned unchanged."""
    return torch.cat([vectors.real, vectors.imag], -1) if vectors.is_complex() else vectors


def _sum_products(left: Tensor, right: Tensor) -> Tensor:
    return torch.einsum("...d,...d->...", left, right)


def _score_distmult(heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
    """Return `Σ h · r · t`. Multiplying the smaller side by the relation saves memory."""
    if heads.numel() <= tails.numel():
        return _sum_products(heads * relations, tails)
    return _sum_products(heads, relations * tails)


def _score_complex(heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
    """Return `Re Σ h · r · conj(t)`. Multiplying the smaller side by the relation saves memory."""
    if heads.numel() <= tails.numel():
        return _sum_products(_to_real(_to_complex(heads) * _to_complex(relations)), tails)
    return _sum_products(heads, _to_real(_to_complex(tails) * _to_complex(relations).conj()))


def _compute_rotation_residual(heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
    return _to_complex(heads) * _to_complex(relations) - _to_complex(tails)


SCORE_FUNCTIONS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "transe-l1": lambda h, r, t: -(h + r - t).abs().sum(-1),
    "transe-l2": lambda h, r, t: -(h + r - t).norm(dim=-1),
    "distmult": _score_distmult,
    "complex": _score_complex,
    "rotate-l1": lambda h, r, t: -_compute_rotation_residual(h, r, t).abs().sum(-1),
    "rotate-l2": lambda h, r, t: -torch.view_as_real(_compute_rotation_residual(h, r, t)).flatten(-2).norm(dim=-1),
}


class ArrayModel(nn.Module):
    """`score = SCORE_FUNCTIONS[score_name](h, r, t) + offset`."""

    entities: Tensor  # (num_entities, dim); complex vectors hold all real parts, then all imaginary parts
    relations: Tensor  # (num_relations + num_reciprocals, dim)

    def __init__(
        self, score_name: str, entities: Tensor, relations: Tensor, *, offset: float, num_reciprocals: int
    ) -> None:
        super().__init__()
        self._score_name = score_name
        self._offset = offset
        self._num_reciprocals = num_reciprocals  # 0 or num_relations
        self.register_buffer("entities", entities)
        self.register_buffer("relations", relations)

    def encode_state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Return the stored spec and tensors."""
        spec = {
            "format": ARRAYS_FORMAT,
            "score": self._score_name,
            "offset": self._offset,
            "reciprocals": self._num_reciprocals,
        }
        return spec, {"entities": self.entities, "relations": self.relations}

    @classmethod
    def decode_state(cls, spec: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        return cls(
            spec["score"],
            tensors["entities"],
            tensors["relations"],
            offset=spec["offset"],
            num_reciprocals=spec["reciprocals"],
        )

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return SCORE_FUNCTIONS[self._score_name](heads, self.relations[relations], tails) + self._offset

    def score_heads(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        if self._num_reciprocals:
            return self.score(tails, relations + self._num_reciprocals, heads)
        return self.score(heads, relations, tails)


def read_arrays(directory: Path, options: ImportOptions) -> ImportedWeights:
    """Read the `.npy` files, the id maps and any `config.json` in `directory`."""
    score_name = get_score_name(options)
    entities = _read_matrix(directory, r"(entities|entity_embeddings?)\.npy", "entity vectors, such as entities.npy")
    relations = _read_matrix(
        directory, r"(relations|relation_embeddings?)\.npy", "relation vectors, such as relations.npy"
    )
    entity_ids = read_ids(directory, "entity")
    relation_ids = read_ids(directory, "relation")
    config = read_config(directory)
    check_score_function(config, score_name)
    remarks = []
    if _has_phases(score_name, entities, relations):
        phase_scale = get_phase_scale(config, relations)
        relations = relations * phase_scale
        if config:
            remarks.append(
                f"By the gamma in {CONFIG_FILE}, angles were multiplied by {phase_scale:.4g} to give radians."
            )
    weights = convert_arrays(
        entities,
        relations,
        label=f"{score_name} arrays",
        score_name=score_name,
        entity_ids=entity_ids,
        relation_ids=relation_ids,
        loss=options.build_loss(),
    )
    return replace(weights, remarks=weights.remarks + remarks)


def get_score_name(options: ImportOptions) -> str:
    """Return `options.score`, which must name one of `SCORE_FUNCTIONS`."""
    if options.score is not None and options.score in SCORE_FUNCTIONS:
        return options.score
    raise InvalidArgumentError(
        f"There is no score function '{options.score}'." if options.score else "The files name no score function.",
        hint=f"Pass --score: one of {', '.join(SCORE_FUNCTIONS)}.",
    )


def convert_arrays(
    entities: Tensor,
    relations: Tensor,
    *,
    label: str,
    score_name: str,
    entity_ids: Sequence[str],
    relation_ids: Sequence[str],
    loss: Loss | None,
    offset: float = 0.0,
) -> ImportedWeights:
    """Validate real or complex embedding matrices, and wrap them in an `ArrayModel`. Phases are in radians."""
    uses_complex_numbers = score_name.startswith(("complex", "rotate"))
    if not uses_complex_numbers and (entities.is_complex() or relations.is_complex()):
        raise DataFormatError(f"The score function {score_name} takes real numbers, but the arrays are complex.")
    entities = _to_real(entities).float()
    relations = _to_real(relations).float()
    if _has_phases(score_name, entities, relations):
        relations = torch.cat([relations.cos(), relations.sin()], 1)
    entity_dim = entities.shape[1]
    if relations.shape[1] != entity_dim or (uses_complex_numbers and entity_dim % 2):
        raise DataFormatError(
            f"The entity dimension {entity_dim} and the relation dimension {relations.shape[1]} "
            f"do not fit {score_name}."
        )
    num_reciprocals = len(relations) - len(relation_ids)
    if num_reciprocals not in (0, len(relation_ids)):
        raise DataFormatError(
            f"There are {len(relations):,} relation vectors for {len(relation_ids):,} ids. Save one vector per id, "
            "optionally followed by one per reciprocal relation."
        )
    module = ArrayModel(score_name, entities, relations, offset=offset, num_reciprocals=num_reciprocals)
    spec, tensors = module.encode_state()
    return ImportedWeights(
        label=label,
        module=module,
        entity_ids=entity_ids,
        relation_ids=relation_ids,
        loss=loss,
        no_retraining_reason=NO_RETRAINING_REASON,
        spec=spec,
        tensors=tensors,
        remarks=[RECIPROCALS_REMARK] if num_reciprocals else [],
    )


def _has_phases(score_name: str, entities: Tensor, relations: Tensor) -> bool:
    """Return whether `relations` holds RotatE phases: one real number per complex number of an entity."""
    real_dim = 2 * entities.shape[1] if entities.is_complex() else entities.shape[1]
    return score_name.startswith("rotate") and not relations.is_complex() and 2 * relations.shape[1] == real_dim


def _read_matrix(directory: Path, name_pattern: str, description: str) -> Tensor:
    path = find_single_file(directory, name_pattern, description)
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        if array.ndim != 2 or array.dtype.kind not in "fc" or not math.prod(array.shape):
            raise ValueError(f"it has the shape {array.shape} and the dtype {array.dtype}")
    except (ValueError, EOFError, AttributeError) as error:
        raise DataFormatError(
            f"{path} is not a matrix of real or complex numbers: {error}. Save one with numpy.save."
        ) from error
    return torch.from_numpy(np.array(array, np.complex64 if array.dtype.kind == "c" else np.float32, order="C"))
