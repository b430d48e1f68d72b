"""The subgraph that an explanation works on: an entity and all its training facts."""

from typing import NamedTuple

import torch
from torch import Tensor

from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.pyg import NodeLoader, NodeSampler, NodeSamplerInput, SamplerOutput
from mmxgraph.data.triple_store import TripleStore


class Neighborhood(NamedTuple):
    """The training facts of `entity`, directed away from it. A self-loop occurs twice, once in each direction."""

    entity: int
    relations: Tensor  # (num_edges,)
    neighbors: Tensor  # (num_edges,)


class NeighborSampler(NodeSampler):
    """Returns all training facts of the seeds, directed away from them. An edge's id is its relation."""

    def __init__(self, triple_store: TripleStore) -> None:
        self._triple_store = triple_store

    def sample_from_nodes(self, index: NodeSamplerInput) -> SamplerOutput:
        edges = self._triple_store.get_incident_edges(index.node)
        endpoints = torch.stack([index.node[edges.sources], edges.neighbors])
        entities, (sources, targets) = endpoints.unique(return_inverse=True)
        return SamplerOutput(entities, sources, targets, edges.relations, metadata=(index.input_id, None))


class NeighborhoodLoader:
    def __init__(self, triple_store: TripleStore) -> None:
        self._loader = NodeLoader(
            (EmbeddingStore(triple_store.graph, (), cache=False), triple_store),
            NeighborSampler(triple_store),
            input_nodes=torch.arange(triple_store.num_entities),
        )

    def load(self, entity: int) -> Neighborhood:
        subgraph = self._loader([entity])
        return Neighborhood(entity, subgraph.e_id, subgraph.n_id[subgraph.edge_index[1]])
