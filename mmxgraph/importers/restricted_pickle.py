"""Reads the output of `torch.save` without executing any code that the pickle names.

Every class and function in the pickle is replaced by an inert placeholder, and the result is serialized as JSON nodes
and tensors. Allowlisted classes are rebuilt from these by setting their attributes, so no constructor runs.

The weights file of an imported PyKEEN model stores the nodes: `_serialize_objects` and `deserialize_objects` are
their codec.
"""

import collections
import functools
import pickle
import zipfile
from importlib import import_module
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from mmxgraph.core.errors import DataFormatError, DependencyError
from mmxgraph.importers.base import EXPORT_HINT

MAX_FILE_BYTES = 2**34
ZIP_SIGNATURE = b"PK\x03\x04"

# The only callables that run during unpickling.
SAFE_CONSTRUCTORS: dict[str, Any] = {
    "builtins.set": set,
    "builtins.range": range,
    "collections.OrderedDict": collections.OrderedDict,
    "torch.Size": tuple,
    "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
    "torch._utils._rebuild_parameter": lambda data, requires_grad, _: nn.Parameter(data, requires_grad),
}
ALLOWED_CLASS_PREFIXES = (
    "torch.nn.modules.",
    "torch_geometric.nn.kge.",
    *(f"pykeen.{name}." for name in ("inverse", "losses", "regularizers", "models.unimodal", "models.nbase")),
    *(f"pykeen.nn.{name}." for name in ("modules", "representation", "message_passing", "weighting", "compositions")),
    *(f"pykeen.nn.{name}." for name in ("sim", "combination", "node_piece.representation")),
    "pykeen.utils.compose",
    "pykeen.utils.Bias",
)
ALLOWED_FUNCTION_PREFIXES = (
    "torch.nn.init.",
    "torch.nn.functional.",
    "pykeen.nn.init.",
    "pykeen.nn.quaternion.",
    "pykeen.utils.clamp_norm",
    "pykeen.utils.complex_normalize",
)
ALLOWED_TORCH_BUILTINS = ("mean", "sum", "clamp")  # a pickle names these as getattr(_VariableFunctionsClass, name)
SEQUENCE_TYPES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


class SerializedObjectGraph(NamedTuple):
    """`nodes[0]` is the root object. A reference is a scalar, or `[index]` for another node."""

    nodes: list[dict[str, Any]]
    tensors: dict[str, Tensor]


class _Placeholder:
    """Records the arguments and the state that a pickle passes to the class or function at `path`."""

    path: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        placeholder = super().__new__(cls)
        placeholder.arguments = arguments
        return placeholder

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{module.replace('__builtin__', 'builtins')}.{name.replace('xrange', 'range')}"
        if path in SAFE_CONSTRUCTORS:
            # A new function each time, since a pickle can set attributes of the objects that it receives.
            return lambda *arguments: SAFE_CONSTRUCTORS[path](*arguments)
        return type("Placeholder", (_Placeholder,), {"path": path})


def read_pickle(path: Path) -> SerializedObjectGraph:
    """Read a file of `torch.save` as data. Tensors are loaded on the CPU, whichever device they were saved from."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DataFormatError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB.")
    try:
        # torch reads TorchScript and its legacy formats without the unpickler that it is given.
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise ValueError("it is TorchScript")
        with path.open("rb") as file:
            if file.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE:
                raise ValueError("it is not in the format of torch 1.6 and later")
        pickle_module = SimpleNamespace(Unpickler=_RestrictedUnpickler, __name__=__name__)
        return _serialize_objects(torch.load(path, "cpu", pickle_module=pickle_module, weights_only=False))
    except Exception as error:  # a corrupted pickle can raise any exception
        raise DataFormatError(
            f"{path} cannot be read as tensors and known classes: {error}.", hint=EXPORT_HINT
        ) from error


def _serialize_objects(root: Any) -> SerializedObjectGraph:
    graph = SerializedObjectGraph(nodes=[], tensors={})
    node_indices: dict[int, int] = {}  # by object identity, so that shared objects stay shared

    def encode_reference(value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if id(value) not in node_indices:
            index = len(graph.nodes)
            node_indices[id(value)] = index
            graph.nodes.append({})  # reserves the index before the children get theirs
            graph.nodes[index] = encode_node(value, tensor_name=str(index))
        return [node_indices[id(value)]]

    def encode_node(value: Any, tensor_name: str) -> dict[str, Any]:
        if isinstance(value, Tensor):
            graph.tensors[tensor_name] = value.detach()
            return {"tensor": tensor_name, "trained": value.requires_grad if isinstance(value, nn.Parameter) else None}
        if isinstance(value, _Placeholder):
            return {
                "object": type(value).path,
                "arguments": encode_reference(value.arguments),
                "state": encode_reference(value.state),
            }
        if isinstance(value, type) and issubclass(value, _Placeholder):
            return {"function": value.path}
        if isinstance(value, dict):
            return {"dict": [[encode_reference(key), encode_reference(item)] for key, item in value.items()]}
        if isinstance(value, range):
            return {"range": [value.start, value.stop, value.step]}
        if type(value).__name__ in SEQUENCE_TYPES:
            return {"sequence": type(value).__name__, "items": [*map(encode_reference, value)]}
        raise ValueError(f"it holds a {type(value).__name__}")

    encode_reference(root if isinstance(root, dict | _Placeholder) else {"value": root})
    return graph


def deserialize_objects(graph: SerializedObjectGraph) -> Any:
    """Build a new root object from `graph`, with copies of the tensors."""

    def decode_reference(reference: Any) -> Any:
        return decode_node(reference[0]) if isinstance(reference, list) else reference

    @functools.cache
    def decode_node(index: int) -> Any:
        match graph.nodes[index]:
            case {"tensor": name, "trained": requires_grad}:
                tensor = graph.tensors[name].clone()
                return tensor if requires_grad is None else nn.Parameter(tensor, requires_grad)
            case {"dict": pairs}:
                return collections.OrderedDict((decode_reference(key), decode_reference(item)) for key, item in pairs)
            case {"range": bounds}:
                return range(*bounds)
            case {"sequence": type_name, "items": items}:
                return SEQUENCE_TYPES[type_name](map(decode_reference, items))
            case {"function": "torch._C._VariableFunctionsClass"}:
                return None
            case {"function": path}:
                return _import_allowed_name(path, ALLOWED_FUNCTION_PREFIXES, FunctionType)
            case {"object": path, "arguments": arguments, "state": state}:
                return _rebuild_object(path, decode_reference(arguments), decode_reference(state))

    try:
        return decode_node(0)
    except (RecursionError, TypeError, ValueError, LookupError) as error:
        raise DataFormatError(
            f"The model holds an object that cannot be rebuilt: {error}.", hint=EXPORT_HINT
        ) from error


def _rebuild_object(path: str, arguments: tuple[Any, ...], state: Any) -> Any:
    if path == "builtins.getattr" and arguments[0] is None and arguments[1] in ALLOWED_TORCH_BUILTINS:
        return getattr(torch, arguments[1])
    if path == "functools.partial":
        function, positional_arguments, keyword_arguments, _ = state
        return functools.partial(function, *positional_arguments, **keyword_arguments)
    instance = object.__new__(_import_allowed_name(path, ALLOWED_CLASS_PREFIXES, type))
    if isinstance(instance, nn.Module):
        nn.Module.__init__(instance)  # sets the attributes that an older version of torch did not save
    vars(instance).update(state or {})
    return instance


def _import_allowed_name(path: str, allowed_prefixes: tuple[str, ...], expected_type: type) -> Any:
    module_name, _, name = path.rpartition(".")
    try:
        value = getattr(import_module(module_name), name, None) if path.startswith(allowed_prefixes) else None
    except ImportError as error:
        if error.name == "pykeen":
            raise DependencyError("This model needs PyKEEN.", hint="Run: pip install 'mmxgraph[pykeen]'") from error
        value = None
    # An allowed module also exposes the names that it imports, so the defining module is checked too.
    if not isinstance(value, expected_type) or not f"{value.__module__}.{name}".startswith(allowed_prefixes):
        raise DataFormatError(
            f"The pickle names {path}, which is not on the allowlist of safe classes and functions.", hint=EXPORT_HINT
        )
    return value
