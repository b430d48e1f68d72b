"""The log-partition of every training query, stored with a model so that post-training need not recompute it."""

import torch
from torch import Tensor

from mmxgraph.core.utils.device import get_query_chunk_size
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.core.utils.tensors import concatenate_chunks, logsumexp_in_place
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models.base import LinkPredictor


@torch.no_grad()
def compute_log_partition(model: LinkPredictor, triple_store: TripleStore) -> Tensor:
    """Return the logsumexp of the structure scorer's scores for each training query, shape `(num_queries,)`.

    The result is empty if that scorer is not bilinear, since only convex post-training needs it, or if the graph is
    so large that each mimic estimates its own.
    """
    scorer = model.scorers.get("structure")
    queries = triple_store.training_queries
    num_pairs = triple_store.num_entities * len(queries)
    if scorer is None or not scorer.is_bilinear or num_pairs > triple_store.graph.scaling.max_log_partition_pairs:
        return torch.empty(0)
    chunk_size = get_query_chunk_size(triple_store.num_entities, model.device)

    def compute_chunk(anchors: Tensor, relations: Tensor) -> list[Tensor]:
        advance(len(anchors))
        return [logsumexp_in_place(scorer.score_all_entities(anchors.to(model.device), relations.to(model.device)))]

    with track_progress("Preparing for explanations", len(queries)) as advance:
        chunks = map(compute_chunk, queries.anchors.split(chunk_size), queries.relations.split(chunk_size), strict=True)
        return concatenate_chunks(chunks, len(queries))[0]
