import pytest


@pytest.fixture(scope="module")
def planted_graph(tiny_workspace):
    """The backend of the synthetic structure graph, and its ground truth."""
    workspace, ground_truth = tiny_workspace()
    return workspace.open_session().graph, ground_truth
