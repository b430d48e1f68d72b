"""Pooling of a window's token states, equivalent to the encoder's sentence-transformers modules."""

import pickle
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from mmxgraph.core.errors import DependencyError, FormatVersionError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.encoders.modules import create_unsupported_error, get_projection_modules, read_config, read_modules
from mmxgraph.encoders.pretrained import fetch_files

ACTIVATIONS: dict[str, type[nn.Module]] = {
    activation.__name__: activation for activation in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.SiLU, nn.Sigmoid)
}


class DenseConfig(msgspec.Struct):
    in_features: int
    out_features: int
    bias: bool = True
    activation_function: str = "torch.nn.Tanh"
    use_residual: bool = False
    module_input_name: str = "sentence_embedding"
    module_output_name: str | None = None


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return normalize(vectors, dim=1)


class Pooler:
    """The pooling modes of a specification, followed by its Dense modules."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self._modes = spec.pooling.split("+")
        self._projection = _load_projection(spec).to(device) if spec.has_projection else None

    def pool(self, states: Tensor, weights: Tensor) -> Tensor:
        """Return each window's embedding times its token count, so that a text's windows can be summed.

        Args:
            states: Shape `(num_windows, length, hidden_size)`.
            weights: Shape `(num_windows, length)`; 1 for a pooled token, else 0. The gradient with respect to a
                token's weight estimates the effect of removing the token.
        """
        token_counts = weights.sum(1, keepdim=True)
        totals = torch.cat([_pool_states(mode, states, weights, token_counts) for mode in self._modes], dim=1)
        if self._projection is None:
            return totals
        projected: Tensor = self._projection(totals / token_counts.clamp(min=1))
        return token_counts * projected


def _pool_states(mode: str, states: Tensor, weights: Tensor, token_counts: Tensor) -> Tensor:
    """Return the pooled states times `token_counts`."""
    positions = torch.arange(1, states.shape[1] + 1, device=states.device)
    window_indices = torch.arange(len(states), device=states.device)
    match mode:
        case "mean":
            return (states * weights[..., None]).sum(1)
        case "mean_sqrt_len_tokens":
            return token_counts.sqrt() * (states * weights[..., None]).sum(1)
        case "weightedmean":
            shares = weights * positions / (weights * positions).sum(1, keepdim=True).clamp(min=1)
            return token_counts * (states * shares[..., None]).sum(1)
        case "cls":
            return token_counts * states[window_indices, weights.argmax(1)]
        case "lasttoken":
            return token_counts * states[window_indices, (weights * positions).argmax(1)]
        case "max":
            # Without the token that has a dimension's maximum, that dimension falls to its second largest value.
            candidates = torch.where(weights[..., None] > 0, states, states.amin(1, keepdim=True))
            values, indices = candidates.topk(min(2, states.shape[1]), dim=1)
            return token_counts * values[:, -1].lerp(values[:, 0], weights.gather(1, indices[:, 0]))
    raise FormatVersionError(
        f"The stored encoder has the pooling mode '{mode}', which this release lacks.", hint="Upgrade mmxgraph."
    )


def _load_projection(spec: EncoderSpec) -> nn.Sequential:
    modules = get_projection_modules(read_modules(fetch_files(spec, ["modules.json"])))
    directory = fetch_files(spec, [f"{module.path}/*" for module in modules if module.class_name == "Dense"])
    layers = [
        _load_dense(spec, directory / module.path) if module.class_name == "Dense" else Normalize()
        for module in modules
    ]
    return nn.Sequential(*layers).requires_grad_(requires_grad=False)


def _load_dense(spec: EncoderSpec, directory: Path) -> nn.Module:
    config = read_config(directory / "config.json", DenseConfig)
    activation = ACTIVATIONS.get(config.activation_function.rpartition(".")[2])
    if activation is None or not config.activation_function.startswith("torch.nn."):
        raise create_unsupported_error(spec.name, f"the activation function {config.activation_function}")
    if config.use_residual:
        raise create_unsupported_error(spec.name, "a Dense module with use_residual")
    if other_names := {config.module_input_name, config.module_output_name} - {"sentence_embedding", None}:
        raise create_unsupported_error(spec.name, f"a Dense module on {other_names.pop()}")
    # On the meta device, creating the layer draws no random numbers.
    linear = nn.Linear(config.in_features, config.out_features, config.bias, device="meta")
    try:
        if (file := directory / "model.safetensors").exists():
            weights = load_file(file)
        else:
            weights = torch.load(directory / "pytorch_model.bin", map_location="cpu", weights_only=True)
        nn.ModuleDict({"linear": linear}).load_state_dict(weights, assign=True)
    except (OSError, EOFError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        raise DependencyError(
            f"The weights in {directory} are missing or damaged. Download the encoder again."
        ) from error
    return nn.Sequential(linear.float(), activation())
