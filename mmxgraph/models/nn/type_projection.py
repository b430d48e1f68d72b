"""Projection of entity embeddings by hierarchical types (Xie et al. 2016)."""

from collections import Counter

import torch
from torch import Tensor, nn

from mmxgraph.data.triple_store import TripleStore

TYPE_WEIGHT = 0.9  # of the type's matrix; its domain's matrix has the remainder
MIN_RELATIVE_TYPE_FREQUENCY = 0.9


class TypeProjection(nn.Module):
    """Multiplies an embedding by the matrix of the type that a relation expects of its anchor."""

    anchor_types: Tensor  # (2 * num_relations,): 1 + the index of the expected type, or 0 for the identity map
    type_domains: Tensor  # (num_types,)

    def __init__(self, num_relations: int, embedding_dim: int) -> None:
        super().__init__()
        self.register_buffer("anchor_types", torch.zeros(2 * num_relations, dtype=torch.long))
        self.register_buffer("type_domains", torch.zeros(0, dtype=torch.long))
        self.type_matrices = nn.Parameter(torch.empty(0, embedding_dim, embedding_dim))
        self.domain_matrices = nn.Parameter(torch.empty(0, embedding_dim, embedding_dim))

    def set_anchor_types(self, anchor_types: list[str | None]) -> None:
        """Set each relation's expected type, and create an identity matrix for each type and each domain.

        The domain of `/people/person` is `/people`. All types without such a path share one domain.
        """
        domain_by_type = {name: name.rpartition("/")[0] for name in anchor_types if name}
        types = sorted(domain_by_type)
        domains = sorted(set(domain_by_type.values()))
        self.anchor_types = torch.tensor([types.index(name) + 1 if name else 0 for name in anchor_types])
        self.type_domains = torch.tensor([domains.index(domain_by_type[name]) for name in types], dtype=torch.long)
        identity = torch.eye(self.type_matrices.shape[1])
        self.type_matrices = nn.Parameter(identity.repeat(len(types), 1, 1))
        self.domain_matrices = nn.Parameter(identity.repeat(len(domains), 1, 1))

    def forward(self, embeddings: Tensor, relations: Tensor) -> Tensor:
        """Project `(batch_size, embedding_dim)` embeddings as the anchors of `(batch_size,)` relations."""
        if not len(self.type_matrices) or not len(embeddings):
            return embeddings
        sorted_types, order = self.anchor_types[relations].sort(stable=True)
        distinct_types, group_sizes = sorted_types.unique_consecutive(return_counts=True)
        type_indices = distinct_types[distinct_types > 0] - 1
        domain_matrices = self.domain_matrices.index_select(0, self.type_domains[type_indices])
        matrices = domain_matrices.lerp(self.type_matrices.index_select(0, type_indices), TYPE_WEIGHT)
        groups = embeddings.index_select(0, order).split(group_sizes.tolist())
        first_typed_group = len(groups) - len(type_indices)
        projected_groups = map(torch.mm, groups[first_typed_group:], matrices.unbind(), strict=True)
        return torch.cat([*groups[:first_typed_group], *projected_groups]).index_select(0, order.argsort())


def infer_anchor_types(triple_store: TripleStore) -> list[str | None]:
    """Return the most frequent type among the training anchors of each relation and reciprocal relation.

    Among types that are nearly as frequent, the rarest in the graph is selected; otherwise a type that every entity
    has would always win.
    """
    entity_types = [entity.types for entity in triple_store.graph.read_entities(range(triple_store.num_entities))]
    graph_counts = Counter(name for types in entity_types for name in types)
    anchor_counts: list[Counter[str]] = [Counter() for _ in range(2 * triple_store.num_relations)]
    queries = triple_store.training_queries
    for anchor, relation in zip(queries.anchors.tolist(), queries.relations.tolist(), strict=True):
        anchor_counts[relation].update(entity_types[anchor])

    def select_type(counts: Counter[str]) -> str | None:
        min_count = MIN_RELATIVE_TYPE_FREQUENCY * max(counts.values(), default=0)
        frequent_types = sorted(name for name, count in counts.items() if count >= min_count)
        return min(frequent_types, key=graph_counts.__getitem__, default=None)

    return [select_type(counts) for counts in anchor_counts]
