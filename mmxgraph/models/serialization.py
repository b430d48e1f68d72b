"""The codec of a weights file: safetensors without pickle, whose keys do not depend on Python names."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from mmxgraph.core.errors import DISK_FULL_HINT, StorageError
from mmxgraph.core.utils.files import atomic_write
from mmxgraph.data.queries import TrainingQueries
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.registry import get_model_class

type ModelDecoder = Callable[[dict[str, Tensor], dict[str, str]], LinkPredictor]  # takes the weights and the metadata

HYPERPARAMETERS_ADDED_IN_FORMAT_2: Hyperparameters = {"relation_loss": 0.0}

# The stored name of each attribute that occurs in a state-dict key. Encoding fails for an attribute that is not
# listed, so renaming one cannot change the format unnoticed.
STORED_ATTRIBUTE_NAMES = {
    # torch's layers
    "weight": "weight",
    "bias": "bias",
    "running_mean": "running_mean",
    "running_var": "running_var",
    "num_batches_tracked": "num_batches_tracked",
    # LinkPredictor
    "structure": "structure",
    "text": "text",
    "image": "image",
    "fusion_weights": "weights",
    # Scorer
    "entity_embeddings": "table",
    "base_embeddings": "free",
    "relation_embeddings": "relation",
    # Projection
    "projection": "projection",
    "feature_mean": "mean",
    "feature_std": "deviation",
    "linear": "linear",
    "mlp": "mlp",
    # FeatureComplExScorer
    "prototypes": "prototypes",
    "modality_mask": "has_modality",
    "prototype_mask": "has_prototype",
    # MoSE
    "meta_learner": "meta",
    # RSME
    "rank_proportions": "rank_proportions",
    # IMF
    "relation_tables": "relations",
    "projections": "projections",
    "fusions": "fusions",
    "factor_layers": "maps",
    "decoders": "decoders",
    "core": "core",
    "relation_offsets": "offset",
    "input_layers": "before",
    "output_layers": "after",
    # XAI-CNN
    "encoder": "encoder",
    "decoder": "decoder",
    "relation_transform": "relation_map",
    "text_encoder": "cnn",
    "word_embeddings": "words",
    "convolution": "convolution",
    "output_layer": "output",
    "attention_networks": "networks",
    "anchor_projection": "asker_types",
    # Graph attention
    "layers": "layers",
    "skip_weight": "skip",
    "cached_inputs": "cached",
    "entity_linear": "of_entity",
    "neighbor_linear": "of_neighbour",
    "relation_linear": "of_relation",
    "attention_vectors": "logit",
    "type_projection": "types",
    "type_matrices": "types",
    "domain_matrices": "domains",
    "anchor_types": "expected",
    "type_domains": "domain_of",
    # ConvKB
    "filters": "filters",
    "output_weights": "weights",
    "output_bias": "offset",
}


@dataclass(frozen=True)
class SavedModel:
    """The contents of a weights file."""

    model: LinkPredictor
    training_queries: TrainingQueries
    log_partition: Tensor  # of each training query under the structure scorer, or empty


def write_model(path: Path, saved_model: SavedModel) -> None:
    """Write the weights file of a built-in model."""
    model = saved_model.model
    metadata = {"shape": encode_model_config(model.config)}
    write_weights_file(path, saved_model, encode_state_dict(model.state_dict()), metadata)


def read_model(path: Path, model_type: str, device: torch.device) -> SavedModel:
    """Read the weights file of a built-in model."""
    model_class = get_model_class(model_type)

    def decode_model(weights: dict[str, Tensor], metadata: dict[str, str]) -> LinkPredictor:
        config = decode_model_config(metadata["shape"])
        # Loading resizes the embedding tables, so a single row avoids initializing them with random numbers.
        model = model_class(replace(config, num_entities=1))
        model.load_state_dict(decode_state_dict(weights, model), assign=True)
        model.config = config
        return model

    return read_weights_file(path, decode_model, device)


def write_weights_file(
    path: Path, saved_model: SavedModel, weights: Mapping[str, Tensor], metadata: dict[str, str]
) -> None:
    """Write `saved_model`, with `weights` and `metadata` as the encoding of its model."""
    queries = saved_model.training_queries
    tensors = add_prefix(weights, "model.") | {
        "queries.askers": queries.anchors,
        "queries.relations": queries.relations,
        "queries.counts": queries.answer_counts,
        "log_normalisers": saved_model.log_partition,
    }
    write_tensors(path, tensors, metadata)


def read_weights_file(path: Path, decode_model: ModelDecoder, device: torch.device) -> SavedModel:
    """Read a weights file. The model is frozen, in evaluation mode and on `device`."""
    tensors, metadata = read_tensors(path)
    with torch.random.fork_rng(devices=[]):  # constructors draw random numbers
        model = decode_model(extract_section(tensors, "model."), metadata)
    model.to(device).eval().requires_grad_(False)
    queries = TrainingQueries(
        anchors=tensors["queries.askers"],
        relations=tensors["queries.relations"],
        answer_counts=tensors["queries.counts"],
    )
    return SavedModel(model, queries, tensors["log_normalisers"].to(device))


def encode_model_config(config: ModelConfig) -> str:
    return json.dumps(
        {
            "entities": config.num_entities,
            "relations": config.num_relations,
            "dimensions": config.feature_dims,
            "design": config.hyperparameters,
        }
    )


def decode_model_config(text: str) -> ModelConfig:
    document = json.loads(text)
    return ModelConfig(
        num_entities=document["entities"],
        num_relations=document["relations"],
        feature_dims=document["dimensions"],
        hyperparameters=HYPERPARAMETERS_ADDED_IN_FORMAT_2 | document["design"],
    )


def encode_state_dict(state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Convert the keys of a model's or a scorer's state dict to the stored keys."""
    return {_encode_key(key): tensor for key, tensor in state_dict.items()}


def decode_state_dict(tensors: Mapping[str, Tensor], module: nn.Module) -> dict[str, Tensor]:
    """Convert stored keys to the state-dict keys of `module`, which resolves stored names with several meanings."""
    keys = {_encode_key(key): key for key in module.state_dict()}
    return {keys[stored_key]: tensor for stored_key, tensor in tensors.items()}


def _encode_key(key: str) -> str:
    return ".".join(name if name.isdecimal() else STORED_ATTRIBUTE_NAMES[name] for name in key.split("."))


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    """Write a safetensors file atomically."""
    unshared_tensors = {}
    seen_addresses = set()
    for name, tensor in tensors.items():
        # safetensors rejects tensors that share storage, and cloning all of them would double the memory.
        cpu_tensor = tensor.detach().cpu().contiguous()
        address = cpu_tensor.untyped_storage().data_ptr()
        unshared_tensors[name] = cpu_tensor.clone() if address in seen_addresses else cpu_tensor
        seen_addresses.add(address)
    with atomic_write(path) as temporary_path:
        try:
            save_file(unshared_tensors, temporary_path, metadata)
        except SafetensorError as error:
            raise StorageError(f"{path} could not be written: {error}.", hint=DISK_FULL_HINT) from error


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return the tensors and the metadata of a safetensors file."""
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name).clone() for name in file.keys()}, file.metadata()  # noqa: SIM118 (no dict)


def add_prefix(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def extract_section(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the tensors whose names start with `prefix`, without that prefix."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
