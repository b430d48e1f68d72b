"""The training objective of one batch."""

import torch
from torch import Tensor
from torch.nn.functional import embedding

from mmxgraph.data.batch_loader import Batch
from mmxgraph.models.scorer import TrainableScorer


def compute_batch_loss(scorer: TrainableScorer, batch: Batch, num_relations: int) -> Tensor:
    """Return the sum of the ranking loss, the regularization and the relation loss over the batch's triples."""
    inputs = dict(batch.features)
    if "structure" in scorer.modalities:
        inputs["structure"] = embedding(batch.entities, scorer.entity_parameters, sparse=scorer.uses_sparse_gradients)
    entity_embeddings = scorer.encode_entities(batch.entities, inputs, batch.edges)
    query_embeddings = scorer.encode_queries(entity_embeddings.index_select(0, batch.anchor_indices), batch.relations)

    # shape: (num_triples,)
    anchor_indices = batch.anchor_indices[batch.query_indices]
    relations = batch.relations[batch.query_indices]
    entity_counts = torch.cat([anchor_indices, batch.answer_indices]).bincount(minlength=len(entity_embeddings))
    relation_counts = relations.bincount(minlength=2 * num_relations)
    return (
        scorer.compute_ranking_loss(query_embeddings, entity_embeddings, batch)
        + scorer.compute_regularization(entity_embeddings, entity_counts, relation_counts)
        + scorer.compute_relation_loss(entity_embeddings, anchor_indices, relations, batch.answer_indices)
    )
