"""Computing the embeddings of a graph that is not stored."""

import torch

from mmxgraph.core.graph.knowledge_graph import Embeddings, KnowledgeGraph
from mmxgraph.core.graph.triples import Modality
from mmxgraph.encoders.embed import embed_entities
from mmxgraph.encoders.options import EncoderOptions


def compute_embeddings(
    graph: KnowledgeGraph, options: EncoderOptions, device: torch.device
) -> dict[Modality, Embeddings]:
    """Encode all texts and images of `graph`. Precomputed features replace the encoder of their modality."""
    embeddings: dict[Modality, Embeddings] = {}
    for modality in ("text", "image"):
        if features := graph.features.get(modality):
            embeddings[modality] = features
        elif indices := graph.find_entities_with(modality):
            embeddings[modality] = embed_entities(graph, modality, indices, options=options, stored=None, device=device)
    return embeddings
