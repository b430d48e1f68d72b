"""Convex post-training against a direct implementation of the same loss, minimized by L-BFGS."""

from functools import cache

import pytest
import torch
from torch.nn.functional import cross_entropy

from mmxgraph.core.utils.tensors import add_inverse_triples
from mmxgraph.data.transforms import apply_edits
from mmxgraph.explain.post_training.convex_mimic import DAMPING, ConvexMimicFactory
from mmxgraph.explain.post_training.mimic import SOLVER_CONFIGS, SolverConfig
from mmxgraph.explain.post_training.post_trainer import PerturbationEvaluator, PostTrainer

EXACT_CONFIG = SolverConfig(num_negatives=10_000, num_contested_queries=10_000, max_steps=300, tolerance=1e-4)


@pytest.fixture(scope="module")
def post_trainer(session):
    return session.explainer.post_trainer


@pytest.fixture(scope="module")
def uncoupled_post_trainer(post_trainer):
    """A post-trainer without the neighbor coupling, which the reference loss lacks."""
    factory = ConvexMimicFactory(post_trainer.mimic_factory.frozen_loss, neighbor_coupling=0)
    return PostTrainer(post_trainer.entity_views, post_trainer.get_neighborhood, lambda: factory)


def compute_reference_loss(model, triples, entity, embedding):
    """Compute ComplEx's full training loss on `triples` in float64, with `embedding` as `(rank, 2)` for `entity`."""
    scorer = model.scorers["structure"]
    entity_table, relation_table = (
        torch.view_as_complex(table.detach().cpu().double().unflatten(1, (-1, 2)))
        for table in (scorer.entity_embeddings, scorer.relation_embeddings)
    )
    anchors, relations, answers = add_inverse_triples(triples, model.config.num_relations).T
    table = entity_table.index_put((torch.tensor([entity]),), torch.view_as_complex(embedding))
    queries = torch.view_as_real(table[anchors] * relation_table[relations]).flatten(1)
    loss = cross_entropy(queries @ torch.view_as_real(table).flatten(1).T, answers, reduction="sum")
    occurrence_count = int(torch.count_nonzero(torch.cat([anchors, answers]) == entity))
    regularization = model.config.hyperparameters["n3"] * occurrence_count * embedding.norm(dim=1).pow(3).sum()
    return loss + regularization + DAMPING / 2 * embedding.square().sum()


@cache
def compute_reference_embedding(session, entity, removed, added):
    model = session.model
    triple_store = session.triple_store
    trained = model.scorers["structure"].entity_embeddings[entity].detach()
    embedding = trained.cpu().double().view(-1, 2).clone().requires_grad_()
    original_loss = compute_reference_loss(model, triple_store.get_triples("train"), entity, embedding)
    (residual_gradient,) = torch.autograd.grad(original_loss, embedding)
    retained_fraction = 1 - len(removed) / int(triple_store.degrees[entity])
    triples = apply_edits(triple_store, removed, added).get_triples("train")
    optimizer = torch.optim.LBFGS([embedding], max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss():
        optimizer.zero_grad()
        correction = retained_fraction**2 * (residual_gradient * embedding).sum()
        loss = compute_reference_loss(model, triples, entity, embedding) - correction
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return embedding.detach().flatten().float()


@pytest.mark.parametrize(
    ("entity_id", "removed_indices", "added_facts"),
    [
        ("p0", [0], []),
        ("g1", [0, 5, 9], []),
        ("school2", [1, 2], []),
        ("p230", [], [("p230", "attended", "school1")]),
        ("p230", [0], [("hermit", "joins", "p230")]),
    ],
)
@pytest.mark.parametrize(
    ("config", "max_relative_error"), [(SOLVER_CONFIGS["high"], 0.3), (EXACT_CONFIG, 0.03)], ids=["high", "exact"]
)
def test_convex_mimic_matches_the_reference_minimum(
    session, uncoupled_post_trainer, entity_id, removed_indices, added_facts, config, max_relative_error
):
    post_trainer = uncoupled_post_trainer
    entity = session.graph.vocabulary.entities.resolve(entity_id)
    added = tuple(session.graph.vocabulary.resolve(*fact) for fact in added_facts)
    removed = tuple(map(post_trainer.decode_triple, post_trainer.get_removal_keys(entity)[removed_indices].tolist()))
    keys = tuple(map(post_trainer.encode_triple, removed + added))
    (actual,) = PerturbationEvaluator(post_trainer, [entity], config, added).compute_embeddings([keys])[entity].cpu()

    expected = compute_reference_embedding(session, entity, removed, added)
    expected_shift = expected - post_trainer.scorer.entity_embeddings[entity].cpu()
    assert (actual - expected).norm() < max_relative_error * expected_shift.norm()


def test_post_training_without_an_incident_edit_returns_the_trained_embedding(session, post_trainer):
    entity = session.graph.vocabulary.entities.resolve("p3")
    unrelated_key = post_trainer.encode_triple(session.graph.vocabulary.resolve("hermit", "visits", "island"))
    evaluator = PerturbationEvaluator(post_trainer, [entity], EXACT_CONFIG)
    embeddings = evaluator.compute_embeddings([(), (unrelated_key,)])[entity]
    assert torch.equal(embeddings, post_trainer.scorer.entity_embeddings[entity].expand(2, -1))


def test_influence_on_a_high_degree_entity_correlates_with_the_measured_effect(session, post_trainer):
    ranking = session.explainer.create_ranking(session.graph.vocabulary.resolve("p230", "joins", "g2"))
    evaluator = PerturbationEvaluator(post_trainer, [ranking.triple.tail], EXACT_CONFIG)
    keys, influences = evaluator.compute_influence(ranking)
    effects = ranking.original.log_odds - evaluator.evaluate(ranking, [(key,) for key in keys.tolist()]).log_odds
    assert torch.corrcoef(torch.stack([influences, effects.cpu()]))[0, 1] > 0.9


@pytest.mark.parametrize("side", ["tail", "head"])
def test_evaluate_with_unfilter_removed_lets_only_a_removed_sibling_compete(session, post_trainer, side):
    resolve = session.graph.vocabulary.resolve
    queries = {
        "tail": resolve("p0", "joins", "g1"),
        "head": resolve("p1", "joins", "g0").invert(session.triple_store.num_relations),
    }
    ranking = session.explainer.create_ranking(queries[side])
    evaluator = PerturbationEvaluator(post_trainer, ranking.endpoints, SOLVER_CONFIGS["normal"])
    facts = [resolve("p0", "joins", "g0"), resolve("p0", "attended", "school0")]
    perturbations = [(post_trainer.encode_triple(fact),) for fact in facts]
    strict_ranks = evaluator.evaluate(ranking, perturbations).rank
    published_ranks = evaluator.evaluate(ranking, perturbations, unfilter_removed=True).rank
    assert (published_ranks - strict_ranks).tolist() == [1, 0]
