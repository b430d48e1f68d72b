"""In-memory copies of a triple store with training facts removed or added. The stored graph is not modified."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from mmxgraph.core.graph.triples import SPLITS, Triple
from mmxgraph.data.triple_store import CachedTripleStore, TripleStore


def stack_triples(triples: Sequence[Triple]) -> Tensor:
    """Convert `triples` to a tensor of the shape `(num_triples, 3)`."""
    return torch.tensor(triples, dtype=torch.long).view(-1, 3)


def apply_edits(triple_store: TripleStore, removed: Sequence[Triple], added: Sequence[Triple]) -> TripleStore:
    """Return a cached copy of `triple_store` whose training split lacks `removed` and has `added`."""
    triples = {split: triple_store.get_triples(split) for split in SPLITS}
    encode = triple_store.codec.encode
    is_edited = torch.isin(encode(*triples["train"].T), encode(*stack_triples([*removed, *added]).T))
    triples["train"] = torch.cat([triples["train"][~is_edited], stack_triples(added)])
    facts = torch.cat([pad(triples[split], (0, 1), value=index) for index, split in enumerate(SPLITS)])
    edited_store = CachedTripleStore(triple_store.graph, facts.numpy())
    if not added:
        # One seed then samples the same batches and negatives with and without the edit, so most noise cancels.
        # A query with no remaining answer adds nothing to the loss.
        edited_store.training_queries = triple_store.training_queries
    return edited_store
