import pytest
import torch

from mmxgraph import Settings
from mmxgraph.core.errors import UnsupportedOperationError
from mmxgraph.core.utils.tokenization import MAX_WORD_COUNT, hash_words
from mmxgraph.data.batch_loader import BatchLoader
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.models.base import ModelConfig
from mmxgraph.models.registry import resolve_hyperparameters
from mmxgraph.models.xai_cnn import ENTITY_LEARNING_RATE, LEARNING_RATE, WORD_LEARNING_RATE, XaiCnnEncoder
from mmxgraph.testing.synthetic import write_planted_graph

ATTENTION_SETTINGS = Settings(levels=("facts", "modalities"), method="attention", facts=2)
COUNT_STORED_WEIGHTS = """
    RETURN COUNT { ({id: $id})-[:MMX_GATE]->() } AS gates,
        COUNT { ()-[:MMX_ATTENTION {explanation: $id}]->() } AS attended_facts
"""


def collect_unordered_pairs(first_entities, second_entities):
    return set(map(frozenset, zip(first_entities.tolist(), second_entities.tolist(), strict=True)))


@pytest.fixture(scope="module")
def explanation(tiny_workspace):
    """An explanation by attention, of a person who has a text and a guild that has none."""
    workspace, ground_truth = tiny_workspace()
    workspace.train("xai-cnn", rank=16, epochs=1)
    return workspace.explain(*ground_truth.test_facts[0], settings=ATTENTION_SETTINGS)


def test_gate_of_entity_without_text_is_all_structure(explanation):
    gates = {gate.entity: gate.structure for gate in explanation.gates}
    assert 0 < gates[explanation.head] < 1
    assert gates[explanation.tail] == 1


def test_attention_of_entity_sums_to_one(explanation):
    weights = [fact.weight for fact in explanation.attention if fact.entity == explanation.head]
    assert sum(weights) == pytest.approx(1, abs=1e-3)


def test_attention_method_selects_facts_of_head(explanation):
    assert {fact.head for fact in explanation.facts} == {explanation.head}


def test_attention_method_without_graph_attention_is_unsupported(tiny_workspace):
    workspace, ground_truth = tiny_workspace()
    workspace.train("distmult", rank=4, epochs=1)
    with pytest.raises(UnsupportedOperationError, match="graph attention"):
        workspace.explain(*ground_truth.test_facts[0], settings=ATTENTION_SETTINGS)


def test_explain_stores_gates_and_attention_in_neo4j(workspace, tiny_encoders, tmp_path):
    ground_truth = write_planted_graph(tmp_path / "data", "text", person_count=20)
    workspace.load(ground_truth.directory, **tiny_encoders)
    workspace.train("xai-cnn", rank=8, epochs=1)
    explanation = workspace.explain(*ground_truth.test_facts[0], settings=ATTENTION_SETTINGS)
    assert workspace.query(COUNT_STORED_WEIGHTS, id=explanation.id) == [{"gates": 2, "attended_facts": 4}]
    assert workspace.explanation(explanation.id) == explanation


@pytest.mark.parametrize(("component", "has_attention"), [("attention", False), ("types", True), ("decoder", True)])
def test_explain_with_ablated_component_finds_planted_fact(tiny_workspace, component, has_attention):
    workspace, ground_truth = tiny_workspace()
    workspace.train("xai-cnn", rank=16, epochs=4, design={component: "off"})
    explanation = workspace.explain(*ground_truth.test_facts[0], settings=Settings(levels=("facts",)))
    assert explanation.facts[0].tail == ground_truth.schools[explanation.head]
    assert bool(explanation.attention) == has_attention


def test_encoder_optimizer_has_one_group_per_parameter_with_its_learning_rate():
    encoder = XaiCnnEncoder(ModelConfig(5, 2, {"structure": 0, "text": 4}, resolve_hyperparameters("xai-cnn", {})))
    learning_rates = {id(*group["params"]): group["lr"] for group in encoder.create_optimizer().param_groups}
    assert list(learning_rates) == [id(parameter) for parameter in encoder.parameters()]
    assert learning_rates.pop(id(encoder.base_embeddings)) == ENTITY_LEARNING_RATE
    assert learning_rates.pop(id(encoder.text_encoder.word_embeddings)) == WORD_LEARNING_RATE
    assert set(learning_rates.values()) == {LEARNING_RATE}


def test_training_edges_exclude_the_triples_that_the_batch_predicts(tiny_workspace):
    workspace, _ = tiny_workspace()
    session = workspace.open_session()
    loader = BatchLoader(
        session.triple_store,
        EmbeddingStore(session.graph, (), cache=False),
        torch.arange(len(session.triple_store.training_queries)),
        batch_size=90,
        num_negatives=64,
        with_edges=True,
    )
    for batch in loader.iter_epoch(seed=0):
        anchors = batch.entities[batch.anchor_indices[batch.query_indices]]
        predicted_pairs = collect_unordered_pairs(anchors, batch.entities[batch.answer_indices])
        edge_pairs = collect_unordered_pairs(batch.entities[batch.edges.sources], batch.edges.neighbors)
        assert edge_pairs
        assert edge_pairs.isdisjoint(predicted_pairs)


def test_hash_words_ignores_case_and_masks_spans_in_position():
    word_id = hash_words("one").item()
    assert hash_words("One two ONE", [(4, 7)]).tolist() == [word_id, 0, word_id]


def test_hash_words_above_limit_is_unsupported():
    with pytest.raises(UnsupportedOperationError, match=f"{MAX_WORD_COUNT:,}"):
        hash_words("word " * (MAX_WORD_COUNT + 1))
