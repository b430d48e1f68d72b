"""Selects the post-training implementation for a model."""

from pathlib import Path

from mmxgraph.data.candidate_index import CandidateIndex
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.explain.post_training.autograd_mimic import AutogradMimicFactory
from mmxgraph.explain.post_training.convex_mimic import ConvexMimicFactory
from mmxgraph.explain.post_training.frozen_loss import FrozenLoss, SampledFrozenLoss
from mmxgraph.explain.post_training.mimic import MimicFactory
from mmxgraph.models.serialization import SavedModel


def create_mimic_factory(saved_model: SavedModel, triple_store: TripleStore, index_path: Path) -> MimicFactory:
    """Create the factory for the structure scorer. `index_path` stores an index of its embeddings, if one is needed."""
    scorer = saved_model.model.scorers["structure"].as_bilinear()
    if scorer is None:
        return AutogradMimicFactory(saved_model.model, triple_store)
    if len(saved_model.log_partition):
        return ConvexMimicFactory(FrozenLoss(scorer, triple_store, saved_model.log_partition))
    index = CandidateIndex([scorer.entity_embeddings], index_path, triple_store.graph.scaling)
    return ConvexMimicFactory(SampledFrozenLoss(scorer, triple_store, index))
