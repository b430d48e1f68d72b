import pytest

from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace


@pytest.fixture
def ring_file(tmp_path):
    return write_rows(tmp_path / "facts.tsv", generate_ring_facts())


@pytest.fixture
def ring_workspace(ring_file, tmp_path):
    """An in-memory workspace with only structure, and no model."""
    return InMemoryWorkspace.from_files(tmp_path / "ring", ring_file)
