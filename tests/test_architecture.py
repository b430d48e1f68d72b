"""Rules of the architecture that import-linter's contracts cannot express."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import mmxgraph
from mmxgraph.storage.client import Neo4jClient

PACKAGE_DIRECTORY = Path(mmxgraph.__file__).parent
NODES = [
    (path.relative_to(PACKAGE_DIRECTORY), node)
    for path in PACKAGE_DIRECTORY.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_bytes()))
]


def test_modules_have_no_import_cycle():
    graph = grimp.build_graph("mmxgraph", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules  # raises CycleError


def test_only_storage_runs_queries():
    query_methods = {name for name in vars(Neo4jClient) if name.startswith("run_")}
    callers = {path.parts[0] for path, node in NODES if isinstance(node, ast.Attribute) and node.attr in query_methods}
    assert callers == {"storage"}


def test_errors_are_raised_as_subclasses():
    calls = [(path, node) for path, node in NODES if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)]
    assert [f"{path}:{node.lineno}" for path, node in calls if node.func.id == "MmxError"] == []
