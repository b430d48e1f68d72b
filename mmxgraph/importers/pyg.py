"""Imports the knowledge graph embedding models of PyTorch Geometric, or their state dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.nn import kge

from mmxgraph.core.errors import DataFormatError
from mmxgraph.importers.arrays import convert_arrays, get_score_name
from mmxgraph.importers.base import EXPORT_HINT, ImportedWeights, ImportOptions
from mmxgraph.models.losses import MarginRankingLoss, SoftplusLoss

SCORE_NAMES = {kge.TransE: "transe", kge.DistMult: "distmult", kge.ComplEx: "complex", kge.RotatE: "rotate-l2"}
EMBEDDING_NAMES = {
    "transe-l1": {"node_emb", "rel_emb"},
    "transe-l2": {"node_emb", "rel_emb"},
    "distmult": {"node_emb", "rel_emb"},
    "complex": {"node_emb", "node_emb_im", "rel_emb", "rel_emb_im"},
    "rotate-l2": {"node_emb", "node_emb_im", "rel_emb"},
}
DEFAULT_MARGIN = 1.0  # PyG's; a state dict does not contain the margin


def is_pyg_model(module: object) -> bool:
    return isinstance(module, kge.KGEModel)


def convert_pyg_model(
    model: Any, entity_ids: Sequence[str], relation_ids: Sequence[str], options: ImportOptions
) -> ImportedWeights:
    """Convert a model of PyG, or its state dict, to embedding arrays that give the same scores."""
    if type(model) in SCORE_NAMES:
        score_name = SCORE_NAMES[type(model)]
        if score_name == "transe":
            score_name += f"-l{model.p_norm:g}"
        state_dict = model.state_dict()
        margin = getattr(model, "margin", 0.0)
    elif isinstance(model, Mapping) and "node_emb.weight" in model:
        score_name = get_score_name(options)
        state_dict = model
        margin = DEFAULT_MARGIN if options.margin is None else options.margin
    else:
        raise DataFormatError(
            f"The {type(model).__name__} is not PyG's TransE, DistMult, ComplEx or RotatE, nor the state dict of one.",
            hint=EXPORT_HINT,
        )
    matrices = {str(key).removesuffix(".weight"): value for key, value in state_dict.items()}
    are_matrices = all(isinstance(value, Tensor) and value.dim() == 2 for value in matrices.values())
    if matrices.keys() != EMBEDDING_NAMES.get(score_name) or not are_matrices:
        raise DataFormatError(
            f"The weights {', '.join(matrices)} are not those of PyG's {score_name}. "
            f"PyG has: {', '.join(EMBEDDING_NAMES)}."
        )

    entities = _concatenate_complex_parts(matrices, "node_emb")
    if score_name.startswith("transe"):
        entities = normalize(entities, p=int(score_name[-1]), dim=1)  # PyG normalizes in `forward`
    default_loss = SoftplusLoss() if "node_emb_im" in matrices else MarginRankingLoss(margin)
    return convert_arrays(
        entities,
        _concatenate_complex_parts(matrices, "rel_emb"),
        label=f"PyG {score_name}",
        score_name=score_name,
        entity_ids=entity_ids,
        relation_ids=relation_ids,
        loss=options.build_loss() or default_loss,
        offset=margin if score_name == "rotate-l2" else 0.0,
    )


def _concatenate_complex_parts(matrices: Mapping[str, Tensor], name: str) -> Tensor:
    """Return the matrix `name`, followed by the columns of its imaginary part if it has one."""
    return torch.cat([matrices[key].detach().cpu() for key in (name, f"{name}_im") if key in matrices], 1)
