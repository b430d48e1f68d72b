import pytest

from tests.support.processes import Command


@pytest.fixture
def start_command(workspace, tmp_path):
    """A function that starts `mmxgraph` on `workspace` in a new process."""
    return lambda *arguments, **options: Command(tmp_path, *arguments, "-w", workspace.path, **options)
