import numpy as np
import pytest

from mmxgraph.core.errors import DivergenceError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.knowledge_graph import Embeddings
from mmxgraph.testing.synthetic import write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace
from tests.support.failpoints import record_logs

NUM_EPOCHS = 40


def test_training_stops_after_half_of_the_epochs_without_improvement(tmp_path):
    # Training pushes every validation answer down, since it is a negative of a training query.
    write_rows(tmp_path / "data" / "train.tsv", [(f"a{index}", "r", f"b{index}") for index in range(20)])
    write_rows(tmp_path / "data" / "valid.tsv", [(f"a{index}", "r", f"b{(index + 1) % 20}") for index in range(20)])
    workspace = InMemoryWorkspace.from_files(tmp_path, tmp_path / "data")

    with record_logs("^Finished epoch") as messages:
        best_epoch = workspace.train(epochs=NUM_EPOCHS, rank=16).model.best_epochs["structure"]

    validation_mrrs = [float(message.split()[-1]) for message in messages]
    assert len(messages) == best_epoch + NUM_EPOCHS // 2 < NUM_EPOCHS
    assert validation_mrrs[best_epoch - 1] == max(validation_mrrs)


def test_training_with_non_finite_features_raises(ring_workspace, tmp_path):
    features = Embeddings(EncoderSpec("features.npy", 0, 2), [0, 1], np.array([[1, 0], [np.inf, 1]], np.float32))
    workspace = InMemoryWorkspace(tmp_path, ring_workspace.graph, {"text": features})
    with pytest.raises(DivergenceError, match="not finite after epoch 1"):
        workspace.train(epochs=2, rank=4)
