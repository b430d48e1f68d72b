import hashlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from mmxgraph.core.errors import DependencyError
from mmxgraph.core.utils.downloads import fetch_jars, find_invalid_jars, get_jar_directory

CONTENT = b"jar"
DIGEST = hashlib.sha256(CONTENT).hexdigest()
CHECKSUMS = {"org.example:lib:1.0": DIGEST}
JAR_PATH = "/org/example/lib/1.0/lib-1.0.jar"


class MavenHandler(BaseHTTPRequestHandler):
    """Serves one jar, after using up the server's `scripted_responses`, which are pairs of a status and a body."""

    def do_GET(self):
        self.server.requested_paths.append(self.path)
        if self.server.scripted_responses:
            status, body = self.server.scripted_responses.pop(0)
        else:
            status = 200 if self.path.endswith(JAR_PATH) else 404
            body = CONTENT
        self.send_response(status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MavenHandler) as server:
        server.requested_paths = []
        server.scripted_responses = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("MMXGRAPH_MAVEN_URL", f"{server.url}/")
        monkeypatch.setenv("MMXGRAPH_CACHE_DIR", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def read_jars(checksums=CHECKSUMS):
    return [jar.read_bytes() for jar in get_jar_directory("example", checksums).rglob("*.jar")]


def test_fetch_jars_with_valid_cache_sends_no_request(server):
    fetch_jars("example", CHECKSUMS)
    fetch_jars("example", CHECKSUMS)
    assert server.requested_paths == [JAR_PATH]
    assert read_jars() == [CONTENT]


def test_fetch_jars_with_corrupted_cache_downloads_again():
    (jar,) = fetch_jars("example", CHECKSUMS).glob("*.jar")
    jar.write_bytes(b"j")
    assert find_invalid_jars("example", CHECKSUMS) == list(CHECKSUMS)
    fetch_jars("example", CHECKSUMS)
    assert jar.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("checksums", "message"),
    [({"org.example:lib:1.0": "0" * 64}, "does not match"), ({"org.example:lib:2.0": DIGEST}, "could not be fetched")],
)
def test_fetch_jars_with_wrong_or_missing_file_leaves_no_jar(checksums, message):
    with pytest.raises(DependencyError, match=message):
        fetch_jars("example", checksums)
    assert read_jars(checksums) == []


def test_fetch_jars_after_truncated_response_can_be_rerun(server):
    server.scripted_responses = [(200, CONTENT[:1])]
    with pytest.raises(DependencyError, match="rerun the command"):
        fetch_jars("example", CHECKSUMS)
    assert read_jars() == []
    fetch_jars("example", CHECKSUMS)
    assert read_jars() == [CONTENT]


def test_fetch_jars_after_server_error_retries(server):
    server.scripted_responses = [(503, b"err")]
    fetch_jars("example", CHECKSUMS)
    assert server.requested_paths == [JAR_PATH, JAR_PATH]
    assert read_jars() == [CONTENT]


def test_fetch_jars_with_proxy_variable_uses_proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    fetch_jars("example", CHECKSUMS)
    assert server.requested_paths == [server.url + JAR_PATH]  # a proxy receives the absolute URL
