"""The Compose file and its password script, checked without Docker."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from mmxgraph.storage.connection_config import ConnectionConfig
from mmxgraph.storage.server.browser import build_browser_url

DOCKER_DIRECTORY = Path(__file__).parents[2] / "docker"
COMPOSE_TEXT = (DOCKER_DIRECTORY / "compose.yaml").read_text()


def test_browser_url_under_compose_uses_the_published_ports(monkeypatch):
    for variable, value in re.findall(r"(\w+_URI): (\S+)", COMPOSE_TEXT):
        monkeypatch.setenv(variable, value)
    config = ConnectionConfig.from_environment()
    assert config.uri == "bolt://neo4j:7687"
    expected_start = "http://127.0.0.1:7474/browser/?dbms=bolt://neo4j@127.0.0.1:7687&"
    assert build_browser_url(config, "RETURN 1", None).startswith(expected_start)
    assert re.findall(r"- (\S+):\d+\n", COMPOSE_TEXT) == ["127.0.0.1:7474", "127.0.0.1:7687"]


@pytest.mark.parametrize(
    ("password", "expected"),
    [("a/b/true", "a/b/true"), ("-x $HOME *'", "-x $HOME *'"), ("@home@work", "@@home@work")],
)
def test_password_script_passes_any_password_as_one_literal_argument(password, expected):
    assert "NEO4J_AUTH" not in COMPOSE_TEXT
    script = 'su-exec() { printf "%s\\n" "$@"; }; . ./set-password.sh'
    environment = os.environ | {"INITIAL_PASSWORD": password}
    output = subprocess.check_output(["bash", "-euc", script], cwd=DOCKER_DIRECTORY, env=environment, text=True)
    assert output.splitlines()[-3:] == ["set-initial-password", "--", expected]
