"""Validation of the arguments of the public methods."""

import inspect

import pytest

import mmxgraph
from mmxgraph import InvalidArgumentError, NotFoundError, Settings, Workspace
from mmxgraph.core import errors
from mmxgraph.testing.workspace import InMemoryWorkspace
from mmxgraph.workspace.arguments import MAX_REPORT_EXPLANATIONS, check_report_size


@pytest.fixture
def untrained_workspace(ring_directory, tmp_path):
    return InMemoryWorkspace.from_files(tmp_path / "workspace", ring_directory, embeddings=False)


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda workspace: workspace.train(modalities=["text"]), r"this graph has \(structure\), not 'text'"),
        (lambda workspace: workspace.train(modalities=[]), "not ''"),
        (lambda workspace: workspace.evaluate(split="dev"), "no split 'dev'"),
        (lambda workspace: workspace.evaluate(sample=0), "sample must be an integer of at least 1, not 0"),
        (lambda workspace: workspace.predict("n0", "next", "n1"), "One of head and tail must be"),
        (lambda workspace: workspace.predict("?", "next"), "Only one of head and tail"),
        (lambda workspace: workspace.predict("n0", "next", top=1.5), "top must be an integer"),
        (lambda workspace: workspace.explain("?", "next"), "Only one of head and tail"),
        (lambda workspace: workspace.explain_sample(1, seed=-1), "seed must be an integer"),
        (lambda workspace: workspace.verify([]), "nothing to verify"),
        (lambda workspace: workspace.verify(settings=[Settings(mode="why-not")]), "does not apply to a sample"),
    ],
)
def test_invalid_argument_raises_before_a_model_is_needed(untrained_workspace, operation, message):
    with pytest.raises(InvalidArgumentError, match=message):
        operation(untrained_workspace)


def test_explanation_when_none_is_stored_raises(untrained_workspace):
    with pytest.raises(NotFoundError, match="no explanation yet"):
        untrained_workspace.explanation()


def test_check_report_size_above_the_limit_raises():
    check_report_size(MAX_REPORT_EXPLANATIONS)
    with pytest.raises(InvalidArgumentError, match="at most 10,000 explanations, not 10,001"):
        check_report_size(MAX_REPORT_EXPLANATIONS + 1)


def test_package_exports_every_error_class():
    error_classes = inspect.getmembers(errors, lambda value: isinstance(value, type) and issubclass(value, Exception))
    assert {name for name, _ in error_classes} <= set(mmxgraph.__all__)


def test_workspace_documents_every_public_method():
    methods = inspect.getmembers(Workspace, inspect.isfunction)
    assert [name for name, method in methods if not name.startswith("_") and not method.__doc__] == []
