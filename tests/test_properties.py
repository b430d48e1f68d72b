"""Round-trip properties: loaded graphs, saved weights and saved model records are read back unchanged."""

import csv

import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.triples import MODALITIES, SPLITS, Triple
from mmxgraph.core.types.model import Calibration, Metrics, ModelRecord, TrainingSettings
from mmxgraph.core.utils.formatting import get_timestamp
from mmxgraph.data.queries import TrainingQueries
from mmxgraph.models.base import ModelConfig
from mmxgraph.models.registry import MODEL_TYPES, get_model_class, resolve_hyperparameters
from mmxgraph.models.serialization import SavedModel, read_model, write_model
from mmxgraph.storage.model_repository import ModelRepository

RESERVED_NAMES = ["MMX_EVIDENCE", "MmxGraph"]
SPECIAL_TEXTS = ["'})//", "`", "$x", "\\u0060", "=1", "a\nb", 'a"b', "007", "nan", "[b]", "<b>"]
PRINTABLE_TEXTS = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=8)
TEXTS = st.sampled_from(RESERVED_NAMES + SPECIAL_TEXTS) | PRINTABLE_TEXTS
CELLS = TEXTS.map(str.strip).filter(bool)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


def write_csv(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *rows])


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(entity_ids=st.lists(CELLS, min_size=2, max_size=6, unique=True), data=st.data())
def test_load_with_any_text_reads_back_unchanged(workspace, tmp_path, entity_ids, data):
    endpoints = st.sampled_from(entity_ids)
    facts = sorted(data.draw(st.sets(st.tuples(endpoints, CELLS, endpoints), min_size=1, max_size=8)))
    nodes = sorted((entity_id, data.draw(CELLS), data.draw(CELLS)) for entity_id in entity_ids)
    directory = tmp_path / "data"
    directory.mkdir(exist_ok=True)
    write_csv(directory / "edges.csv", ["head", "relation", "tail"], facts)
    write_csv(directory / "nodes.csv", ["id", "name", "description"], nodes)
    workspace.load(directory, embeddings=False, replace=True)

    graph = workspace.open_session().graph
    assert [(entity.id, entity.name, entity.description) for entity in graph.read_entities(range(len(nodes)))] == nodes
    triples = [Triple(head, relation, tail) for head, relation, tail, _ in graph.read_facts(SPLITS)]
    assert sorted(map(graph.vocabulary.get_ids, triples)) == facts
    rows = workspace.query("MATCH (h:Entity)-[f]->(t:Entity) RETURN h.id AS h, f.relation AS r, t.id AS t")
    assert sorted(tuple(row.values()) for row in rows) == facts


@settings(max_examples=30)
@given(
    model_type=st.sampled_from(sorted(MODEL_TYPES)),
    num_entities=st.integers(1, 9),
    num_relations=st.integers(1, 4),
    rank=st.integers(2, 8),
    data=st.data(),
)
def test_write_model_with_any_config_reads_back_unchanged(
    tmp_path_factory, model_type, num_entities, num_relations, rank, data
):
    model_class = get_model_class(model_type)
    modalities = data.draw(st.sets(st.sampled_from(model_class.supported_modalities), min_size=1))
    feature_dims = {modality: 0 if modality == "structure" else 6 for modality in MODALITIES if modality in modalities}
    hyperparameters = resolve_hyperparameters(model_type, {"rank": rank})
    model = model_class(ModelConfig(num_entities, num_relations, feature_dims, hyperparameters))
    query_columns = torch.randint(9, (3, 5))
    log_partition = torch.randn(5)
    path = tmp_path_factory.mktemp("model") / "weights"
    write_model(path, SavedModel(model, TrainingQueries(*query_columns), log_partition))

    restored = read_model(path, model_type, torch.device("cpu"))
    queries = restored.training_queries
    assert restored.model.config.hyperparameters.items() >= model.config.hyperparameters.items()
    assert torch.equal(torch.stack([queries.anchors, queries.relations, queries.answer_counts]), query_columns)
    assert torch.equal(restored.log_partition, log_partition)
    assert_close(restored.model.state_dict(), model.state_dict(), atol=0, rtol=0, equal_nan=True)


@given(
    text=TEXTS,
    design=st.dictionaries(TEXTS, NUMBERS | TEXTS),
    mrr=st.none() | NUMBERS,
    knots=st.lists(NUMBERS),
    seed=st.integers(0, 2**32),
)
def test_save_record_with_any_values_reads_back_unchanged(tmp_path_factory, text, design, mrr, knots, seed):
    record = ModelRecord(
        id="model-0",
        name=text,
        digest="0",
        settings=TrainingSettings(text, ["text"], epochs=None, rank=3, seed=seed, design=design),
        graph="1",
        encoders={"text": EncoderSpec(text, 0, 4)},
        best_epochs={"text": 1},
        model_modalities={"structure": 0.0, "text": 1.0, "image": 0.0},
        test=Metrics(mrr, sample=seed or None),
        created=get_timestamp(),
        calibration=Calibration(1.5, knots, knots, 3) if knots else None,
    )
    directory = tmp_path_factory.mktemp("record")
    (directory / "weights").touch()
    models = ModelRepository(directory / "models")
    models.save(record, directory / "weights")
    assert models.find() == record
