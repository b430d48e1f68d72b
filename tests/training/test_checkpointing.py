import hashlib
import json

import numpy as np
import pytest

from mmxgraph import ScalingConfig
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.knowledge_graph import Embeddings
from mmxgraph.core.types.model import TrainingSettings
from mmxgraph.models.base import ModelConfig
from mmxgraph.models.serialization import read_tensors
from mmxgraph.testing.workspace import InMemoryWorkspace
from mmxgraph.training.checkpointing import compute_run_id
from tests.support.failpoints import interrupt_at, record_logs
from tests.support.processes import CHECKPOINT_EVERY_EPOCH

OPTIONS = {"epochs": 6, "rank": 4}


@pytest.fixture
def interrupted_workspace(ring_workspace, tmp_path):
    """A workspace with a checkpoint of epoch 4, during the learning rate decay."""
    workspace = ring_workspace.clone(tmp_path / "interrupted", scaling=ScalingConfig(**CHECKPOINT_EVERY_EPOCH))
    with interrupt_at("Training batch 2 of epoch 5"):
        workspace.train(**OPTIONS)
    return workspace


def find_checkpoint(workspace):
    (path,) = workspace.paths.checkpoints.glob("*/structure-1.safetensors")
    return path


def test_train_after_an_interruption_resumes_to_the_same_weights(interrupted_workspace, ring_workspace):
    with record_logs("resuming") as messages:
        digest = interrupted_workspace.train(**OPTIONS).model.digest
    assert messages == ["Training on structure: resuming after epoch 4 of 6"]
    assert digest == ring_workspace.train(**OPTIONS).model.digest
    assert not list(interrupted_workspace.paths.checkpoints.glob("*/*.safetensors"))


def test_train_with_a_truncated_checkpoint_restarts_the_stage(interrupted_workspace, ring_workspace):
    path = find_checkpoint(interrupted_workspace)
    path.write_bytes(path.read_bytes()[:100])
    assert interrupted_workspace.train(**OPTIONS).model.digest == ring_workspace.train(**OPTIONS).model.digest


def test_checkpoint_has_the_stored_key_names(interrupted_workspace):
    tensors, metadata = read_tensors(find_checkpoint(interrupted_workspace))
    assert list(json.loads(metadata["standing"])) == ["epoch", "finished", "best_epoch", "best_mrr"]
    assert {"best.table", "best.relation", "optimizer.0.squares"} <= tensors.keys()


def test_run_id_hashes_the_stored_text(ring_workspace, tmp_path):
    features = Embeddings(EncoderSpec("x", 0, 2), [0], np.ones((1, 2), np.float32))
    workspace = InMemoryWorkspace(tmp_path, ring_workspace.graph, {"text": features, "image": features})
    triple_store = workspace.open_session().triple_store
    settings = TrainingSettings("complex", ["structure", "text"], None, 4, 7, {"n3": "0.1"})
    config = ModelConfig(30, 3, {"structure": 0, "text": 2}, {"rank": 4, "n3": 0.1})
    encoder = (
        "Encoder(name='x', size=0, dimensions=2, revision='', pooling='mean', has_projection=False, prefix='', "
        "query_prefix='', pools_prefix=True, lowercase=False)"
    )
    text = (
        f"(2, '{triple_store.graph.metadata.fingerprint}', [('image', {encoder}), ('text', {encoder})], "
        f"{2 * len(triple_store.get_triples('train'))}, "
        "TrainingSettings(kind='complex', modalities=['structure', 'text'], epochs=None, rank=4, seed=7, "
        "design={'n3': '0.1'}), "
        "Shape(entities=30, relations=3, dimensions={'structure': 0, 'text': 2}, design={'rank': 4, 'n3': 0.1}))"
    )
    assert compute_run_id(2, triple_store, settings, config) == hashlib.sha256(text.encode()).hexdigest()[:16]
