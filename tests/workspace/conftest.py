import pytest

from tests.workspace.helpers import QUICK_TRAINING, write_dataset


@pytest.fixture
def ring_directory(tmp_path):
    """The files of the ring graph, in which two entities have a description."""
    return write_dataset(tmp_path / "data")


@pytest.fixture
def trained_workspace(workspace, ring_directory):
    """The ring graph on the shared server, without embeddings, and with the model `complex`."""
    workspace.load(ring_directory, embeddings=False)
    workspace.train(**QUICK_TRAINING)
    return workspace
