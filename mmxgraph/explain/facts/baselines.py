"""Data poisoning and Criage, which select one fact by a closed formula, as implemented in Kelpie's code."""

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import Triple
from mmxgraph.data.transforms import stack_triples
from mmxgraph.explain.facts.objectives import SubsetObjective
from mmxgraph.explain.facts.prefilters import select_by_path_length
from mmxgraph.explain.post_training.post_trainer import PostTrainer, TripleKeys
from mmxgraph.models.scorer import Scorer

CRIAGE_CANDIDATES_PER_ENDPOINT = 20
POISONING_STEP_SIZE = 0.05  # relative to the norm of the head's embedding


def select_by_data_poisoning(objective: SubsetObjective) -> TripleKeys:
    """Select the fact whose score decreases most when the head's embedding steps against the prediction's gradient.

    The head's gradient approximates that of a conversion entity, so that one formula serves both modes.
    """
    context = objective.context
    scorer = context.post_trainer.scorer
    table = scorer.entity_embeddings
    head = context.ranking.triple.head
    if not (candidates := select_by_path_length(context)):
        return ()
    heads, relations, tails = stack_triples([*map(context.post_trainer.decode_triple, candidates)]).to(table.device).T
    step, _ = _compute_score_gradients(scorer, heads.new_tensor([context.ranking.triple]))
    if not scorer.is_bilinear:  # the score is not linear in the head, so the step must be small
        step *= POISONING_STEP_SIZE * table[head].norm() / step.norm().clamp(min=1e-12)

    def score_facts(head_embedding: Tensor) -> Tensor:
        anchors, answers = (head_embedding.where((side == head)[:, None], table[side]) for side in (heads, tails))
        return scorer.score_pairs(scorer.encode_queries(anchors, relations), answers)

    return (candidates[int((score_facts(table[head]) - score_facts(table[head] - step)).argmax())],)


def select_by_criage(objective: SubsetObjective) -> TripleKeys:
    """Select the incoming fact of an endpoint that raises the prediction's score most, to first order."""
    post_trainer = objective.context.post_trainer
    head, relation, tail = objective.context.ranking.triple
    keys: list[int] = []
    influences = []
    for endpoint, entities in objective.get_edited_entities().items():
        if len(facts := _get_incoming_facts(post_trainer, endpoint)[:CRIAGE_CANDIDATES_PER_ENDPOINT]):
            prediction = facts.new_tensor([[head if endpoint == tail else tail, relation, endpoint]])
            _, (gradient,) = _compute_score_gradients(post_trainer.scorer, prediction)
            keys += map(post_trainer.get_removal_key, map(Triple._make, facts.tolist()))
            terms = [_compute_criage_influence(post_trainer, facts, entity, gradient) for entity in entities]
            influences.append(torch.stack(terms).mean(0))
    return (keys[int(torch.cat(influences).argmax())],) if keys else ()


@torch.enable_grad()
def _compute_score_gradients(scorer: Scorer, facts: Tensor) -> tuple[Tensor, ...]:
    """Compute each score's gradients with respect to its head and its tail, each `(num_facts, embedding_dim)`."""
    heads, relations, tails = facts.T
    head_embeddings = scorer.entity_embeddings[heads].requires_grad_()
    tail_embeddings = scorer.entity_embeddings[tails].requires_grad_()
    scores = scorer.score_pairs(scorer.encode_queries(head_embeddings, relations), tail_embeddings)
    return torch.autograd.grad(scores.sum(), [head_embeddings, tail_embeddings])


def _get_incoming_facts(post_trainer: PostTrainer, entity: int) -> Tensor:
    """Return the sorted training facts whose tail is `entity`, shape `(num_facts, 3)`."""
    triple_store = post_trainer.triple_store
    is_incoming = post_trainer.get_neighborhood(entity).relations >= triple_store.num_relations
    keys = post_trainer.get_incident_keys(entity)[is_incoming].sort().values
    return torch.stack(triple_store.codec.decode(keys), 1).to(post_trainer.scorer.entity_embeddings.device)


def _compute_criage_influence(post_trainer: PostTrainer, facts: Tensor, entity: int, gradient: Tensor) -> Tensor:
    """Compute `(1 - p) gradient · (H + p (1 - p) z zᵀ)⁻¹ z` for each of `facts`, shape `(num_facts,)`.

    z is a fact's gradient with respect to its tail, and p = sigmoid(z · the embedding of `entity`). As published, the
    Hessian H is built from elementwise products of head and relation, and is not damped although it is often singular.
    """
    scorer = post_trainer.scorer
    incoming = _get_incoming_facts(post_trainer, entity)
    if bilinear := scorer.as_bilinear():
        products = bilinear.entity_embeddings[incoming[:, 0]] * bilinear.relation_embeddings[incoming[:, 1]]
    else:  # Criage is not defined for such a scorer, so the gradient replaces the product
        _, products = _compute_score_gradients(scorer, incoming)
    products = products.double()
    embedding = scorer.entity_embeddings[entity].double()
    incoming_probabilities = (products @ embedding).sigmoid()
    hessian = products.T @ (products * (incoming_probabilities * (1 - incoming_probabilities))[:, None])
    _, fact_gradients = _compute_score_gradients(scorer, facts)
    fact_gradients = fact_gradients.double()
    probabilities = (fact_gradients @ embedding).sigmoid()
    variances = (probabilities * (1 - probabilities))[:, None, None]
    hessians = hessian + variances * fact_gradients[:, :, None] * fact_gradients[:, None]
    shifts: Tensor = torch.linalg.solve_ex(hessians, fact_gradients).result
    return ((1 - probabilities) * (shifts @ gradient.double())).nan_to_num(0, 0, 0)
