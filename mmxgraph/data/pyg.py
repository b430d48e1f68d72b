"""The PyG classes that this package builds on."""

import warnings
from typing import NoReturn

# PyG calls torch.jit.script at import, which raises a FutureWarning that users cannot act on.
with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from torch_geometric.data import EdgeAttr, FeatureStore, GraphStore, TensorAttr
    from torch_geometric.loader import NodeLoader
    from torch_geometric.sampler import BaseSampler, NodeSamplerInput, SamplerOutput

__all__ = [
    "EdgeAttr",
    "FeatureStore",
    "GraphStore",
    "NodeLoader",
    "NodeSampler",
    "NodeSamplerInput",
    "SamplerOutput",
    "TensorAttr",
]


class NodeSampler(BaseSampler):  # type: ignore[misc]
    """Base class of samplers for `NodeLoader` that need none of PyG's compiled extensions."""

    def sample_from_edges(self, index: object, neg_sampling: object = None) -> NoReturn:
        raise TypeError(f"{type(self).__name__} takes entities as seeds: use it with NodeLoader.")
