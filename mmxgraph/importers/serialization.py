"""The codec of an imported model's weights file. Each format's class encodes its own spec and tensors."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmxgraph.core.errors import UnsupportedOperationError
from mmxgraph.data.queries import TrainingQueries
from mmxgraph.importers.adapter import ImportedModel
from mmxgraph.importers.arrays import ARRAYS_FORMAT, ArrayModel
from mmxgraph.importers.base import ImportedWeights
from mmxgraph.importers.pykeen import PYKEEN_FORMAT, PyKeenModel
from mmxgraph.models.losses import BCEWithLogitsLoss, CrossEntropyLoss, Loss, MarginRankingLoss, SoftplusLoss
from mmxgraph.models.serialization import SavedModel, add_prefix, extract_section, read_weights_file, write_weights_file

MODULE_DECODERS: dict[str, Callable[[dict[str, Any], dict[str, Tensor]], nn.Module]] = {
    ARRAYS_FORMAT: ArrayModel.decode_state,
    PYKEEN_FORMAT: PyKeenModel.decode_state,
}


def write_imported_model(
    path: Path, model: ImportedModel, weights: ImportedWeights, training_queries: TrainingQueries
) -> None:
    index_maps = {"entities": model.structure.entity_map, "relations": model.structure.relation_map}
    document = {"stored": weights.spec, "loss": encode_loss(weights.loss) if weights.loss else None}
    write_weights_file(
        path,
        SavedModel(model, training_queries, log_partition=torch.empty(0)),
        weights=add_prefix(weights.tensors, "source.") | index_maps,
        metadata={"source": json.dumps(document)},
    )


def read_imported_model(path: Path, name: str, module: nn.Module | None, device: torch.device) -> SavedModel:
    """Read the weights file of the model `name`. `module` is its custom module, if this process has imported one."""

    def decode_module(spec: dict[str, Any], tensors: dict[str, Tensor]) -> nn.Module:
        if module is not None:
            return module
        if spec["format"] not in MODULE_DECODERS:
            raise UnsupportedOperationError(
                f"The model '{name}' is a Python module, whose code is not stored.",
                hint="Pass it to Workspace.import_model again, or choose another model with --name.",
            )
        return MODULE_DECODERS[spec["format"]](spec, extract_section(tensors, "source."))

    def decode_model(tensors: dict[str, Tensor], metadata: dict[str, str]) -> ImportedModel:
        document = json.loads(metadata["source"])
        loss = decode_loss(document["loss"]) if document["loss"] else None
        return ImportedModel(
            decode_module(document["stored"], tensors), tensors["entities"], tensors["relations"], loss
        )

    return read_weights_file(path, decode_model, device)


def encode_loss(loss: Loss) -> dict[str, Any]:
    match loss:
        case CrossEntropyLoss(inverse_temperature):
            return {"name": "softmax", "sharpness": inverse_temperature}
        case MarginRankingLoss(margin, adversarial_temperature, use_softplus):
            return {"name": "margin", "margin": margin, "hardness": adversarial_temperature, "soft": use_softplus}
        case SoftplusLoss(margin, adversarial_temperature):
            return {"name": "logistic", "margin": margin, "hardness": adversarial_temperature}
        case BCEWithLogitsLoss(positive_label):
            return {"name": "binary", "target": positive_label}
    raise TypeError(f"{loss!r} has no stored format.")


def decode_loss(document: dict[str, Any]) -> Loss:
    match document["name"]:
        case "softmax":
            return CrossEntropyLoss(document["sharpness"])
        case "margin":
            return MarginRankingLoss(document["margin"], document["hardness"], use_softplus=document["soft"])
        case "logistic":
            return SoftplusLoss(document["margin"], document["hardness"])
        case "binary":
            return BCEWithLogitsLoss(document["target"])
    raise ValueError(f"{document!r} is not a stored loss.")
