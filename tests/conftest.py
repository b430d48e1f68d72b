"""Shared fixtures. Neo4j servers are real, started by the product's own code, and deleted afterwards."""

import gc
import os
import pickle
import shutil
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
from filelock import FileLock
from hypothesis import settings

# Two workers share the cores, and no server lives long enough to gain from Java's optimizing compiler.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault(
    "JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
gc.set_threshold(200_000)  # the collector would otherwise keep traversing the objects of torch and transformers

import neo4j

from mmxgraph import Workspace
from mmxgraph.storage.server.process import ManagedServer
from mmxgraph.testing.synthetic import write_planted_graph
from mmxgraph.testing.workspace import InMemoryWorkspace
from tests.support.sample import populate_workspace
from tests.support.shell import Shell

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests must never reach a server or a workspace of the person who runs them.
for variable in [*os.environ]:
    if variable.startswith("NEO4J_") or variable in ("MMXGRAPH_WORKSPACE", "MMXGRAPH_SCALING"):
        del os.environ[variable]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "server_stack" in item.fixturenames:
            item.add_marker("server")


@pytest.fixture(scope="session")
def server_stack():
    """An `ExitStack` for the callbacks that stop servers."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def neo4j_server(server_stack, tmp_path_factory):
    """The `ConnectionConfig` of the server that this worker's tests share."""
    server = ManagedServer(tmp_path_factory.mktemp("server"))
    server_stack.callback(server.stop)
    return server.start()


@contextmanager
def use_empty_database(config):
    """Point NEO4J_URI at an emptied database, and yield a function that runs any query on it."""
    with (
        pytest.MonkeyPatch.context() as patch,
        neo4j.GraphDatabase.driver(config.uri, auth=(config.username, config.password)) as driver,
    ):
        patch.setenv("NEO4J_URI", config.uri)
        patch.setenv("NEO4J_PASSWORD", config.password)

        def run_query(query, **parameters):
            return [record.data() for record in driver.execute_query(query, parameters).records]

        run_query("MATCH (n) DETACH DELETE n")
        yield run_query


@pytest.fixture
def cypher(neo4j_server):
    with use_empty_database(neo4j_server) as run_query:
        yield run_query


@pytest.fixture
def workspace(cypher, tmp_path):
    """An empty workspace on the shared server."""
    with Workspace(tmp_path / "workspace") as workspace:
        yield workspace


@pytest.fixture(scope="module")
def sample(neo4j_server, tiny_encoders, tmp_path_factory):
    """A `SampleWorkspace` on the shared server, so its module cannot use `cypher` or `workspace`."""
    directory = tmp_path_factory.mktemp("sample")
    with use_empty_database(neo4j_server), Workspace(directory / "workspace") as workspace:
        yield populate_workspace(workspace, directory / "data", tiny_encoders)


@pytest.fixture
def shell(server_stack, tmp_path):
    yield Shell(tmp_path)
    ManagedServer(tmp_path / ".mmxgraph" / "neo4j").stop()


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    from tests.support.encoders import save_tiny_encoders  # imports transformers

    return save_tiny_encoders(tmp_path_factory.mktemp("encoders"))


@pytest.fixture(scope="session")
def synthetic_workspace(tmp_path_factory, worker_id):
    """A function from the causal modality to a new in-memory workspace with the model `planted`, and its truth."""
    base_directory = tmp_path_factory.getbasetemp()
    shared_directory = base_directory if worker_id == "master" else base_directory.parent

    @cache
    def build_once(causal_modality):
        directory = shared_directory / f"planted-{causal_modality}"
        state_file = directory / "state.pickle"
        with FileLock(directory.with_suffix(".lock")):
            if not state_file.exists():
                ground_truth = write_planted_graph(directory / "data", causal_modality)
                workspace = InMemoryWorkspace.from_files(directory, ground_truth.directory, image_size=42)
                workspace.train(name="planted")
                state_file.write_bytes(pickle.dumps((workspace.graph, workspace.embeddings, ground_truth)))
        graph, embeddings, ground_truth = pickle.loads(state_file.read_bytes())
        return InMemoryWorkspace(directory, graph, embeddings), ground_truth

    def create_workspace(causal_modality):
        template, ground_truth = build_once(causal_modality)
        return template.clone(tmp_path_factory.mktemp(causal_modality), with_models=True), ground_truth

    return create_workspace


@pytest.fixture(scope="session")
def tiny_workspace(tmp_path_factory, tiny_encoders):
    """A function that returns a new in-memory workspace on the structure graph with tiny encoders, and its truth."""
    directory = tmp_path_factory.mktemp("tiny")
    ground_truth = write_planted_graph(directory / "data", "structure")
    template = InMemoryWorkspace.from_files(directory, ground_truth.directory, **tiny_encoders)
    return lambda: (template.clone(tmp_path_factory.mktemp("tiny")), ground_truth)


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright  # the CUDA tests run without it

    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.fail("These tests need Chromium or Chrome on the PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(chromium):
    with chromium.new_context(viewport={"width": 1320, "height": 900}) as context:
        yield context.new_page()
