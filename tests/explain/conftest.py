"""One workspace per causal modality and module. Tests explain in them, but train no further model."""

import pytest


@pytest.fixture(scope="module")
def structure_workspace(synthetic_workspace):
    return synthetic_workspace("structure")


@pytest.fixture(scope="module")
def text_workspace(synthetic_workspace):
    return synthetic_workspace("text")


@pytest.fixture(scope="module")
def image_workspace(synthetic_workspace):
    return synthetic_workspace("image")


@pytest.fixture(scope="module")
def session(structure_workspace):
    """The `ModelSession` of the graph in which a person's school determines their guild."""
    workspace, _ = structure_workspace
    return workspace.open_model()
