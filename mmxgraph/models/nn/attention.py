"""Graph attention over an entity's incident edges (Nathani et al. 2019)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, embedding, leaky_relu
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from mmxgraph.core.graph.triples import invert_relation
from mmxgraph.data.edges import Edges
from mmxgraph.models.nn.type_projection import TypeProjection

NEGATIVE_SLOPE = 0.2


class AttentionLayer(MessagePassing):  # type: ignore[misc]
    """`elu(Σ attention · m)` over an entity's edges, for each attention head.

    The message is `m = W_e · entity + W_n · neighbor + W_r · relation`, and the attention is
    `softmax(leaky_relu(attention_vector · m) + log(edge_weight))`.
    """

    def __init__(self, embedding_dim: int, num_heads: int, type_projection: TypeProjection | None) -> None:
        super().__init__(aggr="sum", node_dim=0)
        self.type_projection = type_projection
        self.entity_linear = nn.Linear(embedding_dim, embedding_dim, bias=False)
        self.neighbor_linear = nn.Linear(embedding_dim, embedding_dim, bias=False)
        self.relation_linear = nn.Linear(embedding_dim, embedding_dim, bias=False)
        self.attention_vectors = nn.Parameter(torch.randn(num_heads, embedding_dim // num_heads))

    def forward(
        self, embeddings: Tensor, neighbor_embeddings: Tensor, relation_embeddings: Tensor, edges: Edges
    ) -> tuple[Tensor, Tensor]:
        """Aggregate the messages of `edges`.

        Args:
            embeddings: Indexed by `edges.sources`, shape `(batch_size, embedding_dim)`.
            neighbor_embeddings: Indexed by `edges.neighbors`, shape `(num_entities, embedding_dim)`.
            relation_embeddings: Shape `(2 * num_relations, embedding_dim)`.

        Returns:
            The output, shape `(batch_size, embedding_dim)`, and the mean attention of the heads, shape `(num_edges,)`.
        """
        edge_index = torch.stack([edges.neighbors, edges.sources])
        size = (len(neighbor_embeddings), len(embeddings))
        relation_terms = self.relation_linear(relation_embeddings)
        x = (neighbor_embeddings, embeddings)
        messages = self.edge_updater(
            edge_index, x=x, edge_type=edges.relations, relation_terms=relation_terms, size=size
        )
        logits = leaky_relu((messages * self.attention_vectors).sum(2), NEGATIVE_SLOPE) + edges.weights.log()[:, None]
        attention = softmax(logits, edges.sources, num_nodes=len(embeddings))
        aggregated = self.propagate(edge_index, messages=messages, attention=attention, size=size)
        return elu(aggregated.flatten(1)), attention.mean(1)

    def edge_update(self, x_i: Tensor, x_j: Tensor, edge_type: Tensor, relation_terms: Tensor) -> Tensor:
        """Return the messages from the neighbors `x_j` to the entities `x_i`, shape `(num_edges, num_heads, dim)`."""
        if self.type_projection:
            x_i = self.type_projection(x_i, edge_type)
            x_j = self.type_projection(x_j, invert_relation(edge_type, len(relation_terms) // 2))
        messages = embedding(edge_type, relation_terms)
        messages = messages.addmm(x_i, self.entity_linear.weight.T).addmm(x_j, self.neighbor_linear.weight.T)
        return messages.view(len(messages), *self.attention_vectors.shape)

    def message(self, messages: Tensor, attention: Tensor) -> Tensor:
        return messages * attention[..., None]


class AttentionNetwork(nn.Module):
    """Two attention layers with a skip connection. Neighbors use cached inputs, so one entity can be encoded alone."""

    cached_inputs: Tensor  # (num_layers, num_entities, embedding_dim)

    def __init__(self, num_entities: int, embedding_dim: int, type_projection: TypeProjection | None) -> None:
        super().__init__()
        num_heads = 2 if embedding_dim % 2 == 0 else 1
        self.layers = nn.ModuleList(
            [
                AttentionLayer(embedding_dim, num_heads, type_projection),
                AttentionLayer(embedding_dim, num_heads=1, type_projection=None),
            ]
        )
        self.skip_weight = nn.Parameter(torch.eye(embedding_dim))
        self.register_buffer("cached_inputs", torch.zeros(len(self.layers), num_entities, embedding_dim))

    def forward(
        self, embeddings: Tensor, relation_embeddings: Tensor, edges: Edges, cache_indices: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Encode `(batch_size, embedding_dim)` embeddings, and cache each layer's input at `cache_indices`, if any.

        Returns:
            The output, shape `(batch_size, embedding_dim)`, and the mean attention of the layers, shape `(num_edges,)`.
        """
        hidden_states = embeddings
        layer_attentions = []
        for layer, cached_inputs in zip(self.layers, self.cached_inputs, strict=True):
            if cache_indices is not None:
                cached_inputs[cache_indices] = hidden_states.detach()
            hidden_states, attention = layer(hidden_states, cached_inputs, relation_embeddings, edges)
            layer_attentions.append(attention)
        return hidden_states + embeddings @ self.skip_weight, torch.stack(layer_attentions).mean(0)
