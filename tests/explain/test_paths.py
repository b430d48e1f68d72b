from collections import defaultdict
from itertools import product

import pytest

from mmxgraph import Settings
from mmxgraph.core.graph.triples import invert_relation
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.utils.tensors import add_inverse_triples
from mmxgraph.data.neighbor_loader import NeighborhoodLoader
from mmxgraph.explain.paths import PathFinder


def count_rule_support(triple_store, body_relations, head_relation):
    """Return the groundings and the support of a rule, by enumerating all simple paths."""
    answers = defaultdict(set)
    for head, relation, tail in add_inverse_triples(
        triple_store.get_triples("train"), triple_store.num_relations
    ).tolist():
        answers[head, relation].add(tail)
    walks = [[entity] for entity in range(triple_store.num_entities)]
    for relation in body_relations:
        walks = [[*walk, entity] for walk in walks for entity in answers[walk[-1], relation] if entity not in walk]
    return len(walks), len([walk for walk in walks if walk[-1] in answers[walk[0], head_relation]])


def test_first_path_is_an_instance_of_the_planted_rule(structure_workspace):
    workspace, ground_truth = structure_workspace
    person, relation, guild = ground_truth.test_facts[0]
    path = workspace.explain(person, relation, guild, settings=Settings(levels=("facts", "paths"))).paths[0]
    assert path.rule == "attended(X, A) and attended(B, A) and joins(B, Y) → joins(X, Y)"
    first, second, third = path.facts
    assert (first.head, first.tail) == (person, ground_truth.schools[person])
    assert (second.head, second.tail) == (third.head, first.tail)
    assert third.tail == guild
    # Each of 4 schools has 60 people, 36 of whom join its guild in the training split.
    assert (path.groundings, path.support) == pytest.approx((4 * 59 * 36, 4 * 35 * 36), rel=0.05)


def test_rule_support_is_exact_below_the_walk_limit_and_close_above_it(tiny_workspace, tmp_path):
    template, _ = tiny_workspace()
    triple_store = template.clone(tmp_path, scaling=ScalingConfig(max_rule_walks=4_000)).open_session().triple_store
    path_finder = PathFinder(triple_store, NeighborhoodLoader(triple_store).load)
    joins = triple_store.graph.vocabulary.relations.resolve("joins")
    relations = range(2 * triple_store.num_relations)
    long_bodies = [(relation, invert_relation(relation, triple_store.num_relations), joins) for relation in relations]
    results = {
        body: path_finder.get_rule_support(body, joins) for body in [*long_bodies, *product(relations, repeat=2)]
    }
    for body, (groundings, support, is_exact) in results.items():
        expected = count_rule_support(triple_store, body, joins)
        assert (groundings, support) == (expected if is_exact else pytest.approx(expected, rel=0.2))
    assert {result.is_exact for result in results.values()} == {True, False}
