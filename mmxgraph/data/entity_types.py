"""Entity types, and type compatibility with a set of example entities."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# A larger type is a supertype of another if it contains this share of it. Below 1, so that a few nodes that lack a
# shared label do not hide the hierarchy.
MIN_SUPERTYPE_OVERLAP = 0.9


class _Memberships(NamedTuple):
    """Entities with the same types form a group. The other tensors have one element per (group, type) pair."""

    entity_groups: Tensor
    groups: Tensor
    types: Tensor
    is_specific: Tensor  # whether the group has no subtype of this type


class TypeIndex:
    """Indexes `members`, the entity indices of each type. All masks have the shape `(num_entities,)`."""

    def __init__(self, members: Mapping[str, Sequence[int]], num_entities: int) -> None:
        self._num_entities = num_entities
        self._members = {name: torch.from_numpy(np.array(members[name], np.int64)).unique() for name in sorted(members)}

    def get_member_mask(self, type_name: str) -> Tensor:
        mask = torch.zeros(self._num_entities, dtype=torch.bool)
        if type_name in self._members:
            mask[self._members[type_name]] = True
        return mask

    def get_compatible_mask(self, examples: Tensor) -> Tensor:
        """Return the mask of the entities whose types match the types of the entities in `examples`.

        An entity matches if it has one of an example's most specific types, or no type that all examples lack. So
        Person:Entity does not match Film:Entity, Person:Actor matches Person, and an untyped entity matches any.
        """
        if not len(examples) or self._memberships is None:
            return torch.ones(self._num_entities, dtype=torch.bool)
        entity_groups, groups, types, is_specific = self._memberships
        num_groups = int(entity_groups.max()) + 1
        num_types = len(self._members)
        is_example = _build_mask(entity_groups[examples], num_groups)[groups]
        example_types = _build_mask(types[is_example], num_types)
        specific_types = _build_mask(types[is_example & is_specific], num_types)
        has_specific_type = _build_mask(groups[specific_types[types]], num_groups)
        has_other_type = _build_mask(groups[~example_types[types]], num_groups)
        return (has_specific_type | ~has_other_type)[entity_groups]

    @cached_property
    def _memberships(self) -> _Memberships | None:
        """None if no type distinguishes any entities. A type that every entity has is ignored."""
        members = [indices for indices in self._members.values() if len(indices) < self._num_entities]
        if not members:
            return None
        entities = torch.cat(members)
        type_sizes = torch.tensor([len(indices) for indices in members])
        types = torch.repeat_interleave(type_sizes)

        # The sum of random 64-bit type keys identifies a set of types.
        type_keys = torch.randint(-(2**63), 2**63 - 1, [len(members)], generator=torch.Generator().manual_seed(0))
        hashes = torch.zeros(self._num_entities, dtype=torch.long).index_add_(0, entities, type_keys[types])
        _, entity_groups, group_sizes = hashes.unique(return_inverse=True, return_counts=True)
        representatives = torch.zeros_like(group_sizes).scatter_reduce_(
            0, entity_groups, torch.arange(self._num_entities), "amax"
        )
        is_representative = _build_mask(representatives, self._num_entities)[entities]
        groups = entity_groups[entities[is_representative]]
        types = types[is_representative]
        return _Memberships(entity_groups, groups, types, ~_has_subtype(groups, types, group_sizes, type_sizes))


def _has_subtype(groups: Tensor, types: Tensor, group_sizes: Tensor, type_sizes: Tensor) -> Tensor:
    """Return, for each (group, type) pair, whether the group also has a subtype of that type."""
    num_groups = len(group_sizes)
    num_types = len(type_sizes)
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # torch warns that sparse products are in beta.
        membership = _build_sparse_matrix(groups, types, torch.ones(len(groups)), num_groups, num_types)
        weighted = _build_sparse_matrix(types, groups, group_sizes[groups], num_types, num_groups)
        overlaps = torch.sparse.mm(weighted, membership).coalesce()
        subtypes, supertypes = overlaps.indices()
        is_contained = overlaps.values() >= MIN_SUPERTYPE_OVERLAP * type_sizes[subtypes].double()
        is_contained &= type_sizes[supertypes] > type_sizes[subtypes]
        subtypes = subtypes[is_contained]
        supertypes = supertypes[is_contained]
        hierarchy = _build_sparse_matrix(subtypes, supertypes, torch.ones(len(subtypes)), num_types, num_types)
        implied_groups, implied_types = torch.sparse.mm(membership, hierarchy).coalesce().indices()
    return torch.isin(groups * num_types + types, implied_groups * num_types + implied_types)


def _build_sparse_matrix(rows: Tensor, columns: Tensor, values: Tensor, *shape: int) -> Tensor:
    return torch.sparse_coo_tensor(torch.stack([rows, columns]), values.double(), shape).coalesce()


def _build_mask(indices: Tensor, size: int) -> Tensor:
    return torch.zeros(size, dtype=torch.bool).index_fill_(0, indices, True)
