import json

import numpy as np
import pytest

from mmxgraph import Workspace
from mmxgraph.core.errors import (
    FormatVersionError,
    InvalidArgumentError,
    MmxWarning,
    NotFoundError,
    StaleModelError,
    UnsupportedOperationError,
)
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.knowledge_graph import Embeddings
from mmxgraph.core.types.model import Metrics
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace


def test_train_with_different_test_facts_gives_the_same_weights(tmp_path, tiny_encoders):
    facts = generate_ring_facts()
    valid_facts = facts[3:7]
    data_directory = tmp_path / "data"
    write_rows(data_directory / "train.tsv", facts[10:] + facts[:3])
    write_rows(data_directory / "valid.tsv", valid_facts)
    write_rows(data_directory / "entity2textlong.txt", [(f"n{index}", f"Number {index}.") for index in range(30)])
    digests = set()
    # The second test split answers the validation queries, so filtering it would change the validation ranks.
    for test_facts in (facts[7:10], [(head, relation, "n20") for head, relation, _ in valid_facts]):
        write_rows(data_directory / "test.tsv", test_facts)
        workspace = InMemoryWorkspace.from_files(tmp_path, data_directory, **tiny_encoders)
        digests.add(workspace.train(epochs=6, rank=8).model.digest)
    assert len(digests) == 1


@pytest.fixture(scope="module")
def training_only_workspace(tmp_path_factory):
    """A trained workspace whose entities have one fact each, so that no fact can be held out."""
    directory = tmp_path_factory.mktemp("pairs")
    path = write_rows(directory / "facts.tsv", [(f"a{index}", "r", f"b{index}") for index in range(10)])
    workspace = InMemoryWorkspace.from_files(directory / "workspace", path)
    workspace.train()
    return workspace


def test_train_without_held_out_facts_fits_the_facts_and_has_no_metrics(training_only_workspace):
    assert training_only_workspace.open_model().record.test == Metrics()
    assert training_only_workspace.predict("a3", "r")[0].tail == "b3"


def test_explain_the_only_fact_of_an_entity_removes_most_of_the_score(training_only_workspace):
    explanation = training_only_workspace.explain("a3", "r", "b3")
    assert explanation.score_without < explanation.score / 10


def test_explain_sample_without_held_out_facts_raises(training_only_workspace):
    with pytest.raises(NotFoundError, match="nothing to sample"):
        training_only_workspace.explain_sample(1)


def test_train_again_retains_the_earlier_model(ring_workspace):
    first = ring_workspace.train(epochs=1, rank=4, seed=0).model
    second = ring_workspace.train(epochs=1, rank=4, seed=1).model
    assert ring_workspace.open_session().models.list_records() == [first, second]
    assert ring_workspace.evaluate().model == second
    assert ring_workspace.evaluate(name=first.id).model == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "transformer"}, "'transformer'.*complex"),
        ({"modalities": ["text"]}, "modalities must be .*'text'"),
        ({"design": {"filters": 2}}, "'filters'"),
        ({"name": "../outside"}, "'../outside'"),
        ({"epochs": 0}, "epochs must be"),
    ],
)
def test_train_with_an_invalid_option_raises(ring_workspace, options, message):
    with pytest.raises(InvalidArgumentError, match=message):
        ring_workspace.train(**options)


@pytest.mark.parametrize(
    ("model_type", "message"), [("distmult", "cannot use text"), ("xai-cnn", "only precomputed text features")]
)
def test_train_with_text_that_the_model_cannot_read_raises(ring_workspace, tmp_path, model_type, message):
    features = Embeddings(EncoderSpec("features.npy", 0, 2), [0], np.ones((1, 2), np.float32))
    workspace = InMemoryWorkspace(tmp_path, ring_workspace.graph, {"text": features})
    with pytest.raises(UnsupportedOperationError, match=message):
        workspace.train(model_type, modalities=["structure", "text"])


def test_evaluate_a_model_of_a_later_format_raises(ring_workspace):
    path = ring_workspace.paths.models / ring_workspace.train(epochs=1, rank=4).model.id / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(FormatVersionError, match="format version 99"):
        ring_workspace.evaluate()


def test_predict_after_a_training_fact_is_deleted_raises(workspace, cypher, ring_file):
    workspace.load(ring_file)
    workspace.train(epochs=1, rank=4)
    cypher("MATCH ()-[fact {split: 'train'}]->() WITH fact LIMIT 1 DELETE fact")
    with (
        Workspace(workspace.path) as reopened,
        pytest.warns(MmxWarning),
        pytest.raises(StaleModelError, match="have changed"),
    ):
        reopened.predict("n0", "next")
