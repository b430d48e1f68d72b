import pytest

from mmxgraph.core.utils.torchrun import is_main_process


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"MASTER_ADDR": "127.0.0.1", "WORLD_SIZE": "2", "RANK": "0"}, True),
        ({"MASTER_ADDR": "127.0.0.1", "WORLD_SIZE": "2", "RANK": "1"}, False),
        ({"MASTER_ADDR": "127.0.0.1", "WORLD_SIZE": "", "RANK": "1"}, True),
        ({"WORLD_SIZE": "2", "RANK": "1"}, True),
    ],
)
def test_is_main_process_uses_rank_only_in_distributed_launch(monkeypatch, environment, expected):
    monkeypatch.delenv("MASTER_ADDR", raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert is_main_process() == expected
