import pytest
import torch

from mmxgraph.testing.workspace import InMemoryWorkspace

pytest.register_assert_rewrite("tests.importers.ring")

from tests.importers.ring import write_graph  # noqa: E402


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture
def ring_workspace(tmp_path_factory):
    """An in-memory workspace on the ring graph, without a model."""
    directory = tmp_path_factory.mktemp("ring")
    return InMemoryWorkspace.from_files(directory / "workspace", write_graph(directory / "data"), embeddings=False)
