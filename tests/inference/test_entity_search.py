import pytest

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.testing.workspace import InMemoryWorkspace
from tests.support.sample import write_sample_data


@pytest.fixture(scope="module")
def text_workspace(tmp_path_factory, tiny_encoders):
    """The sample data with the default text encoder."""
    directory = tmp_path_factory.mktemp("search")
    encoders = tiny_encoders | {"text_encoder": None}
    return InMemoryWorkspace.from_files(directory, write_sample_data(directory / "data"), **encoders)


@pytest.mark.parametrize(
    ("text", "options", "expected_ids", "expected_mode"),
    [
        ("ETNA", {}, ["n5"], "name"),
        ("sao tome", {}, ["n2"], "name"),
        ("Mount Etma", {}, ["n5"], "name"),
        ("twin", {}, ["n3", "n4"], "name"),
        ("n1", {"top": 2}, ["n1", "n10"], "name"),
        ("n", {"among": "peak"}, ["n5", "n6"], "name"),
        ("a volcano", {"top": 1}, ["n5"], "meaning"),
        ("Twin", {"by": "meaning", "among": "peak"}, ["n5"], "meaning"),
        ("a volcano", {"by": "name"}, [], None),
    ],
)
def test_search_matches_names_and_falls_back_to_meaning(text_workspace, text, options, expected_ids, expected_mode):
    matches = text_workspace.search(text, **options)
    assert [(match.id, match.by) for match in matches] == [(id_, expected_mode) for id_ in expected_ids]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (" ", {}, "text is empty"),
        ("n" * 10_001, {}, "has 10,001 characters"),
        ("n", {"top": 0}, "top must be"),
        ("n", {"by": "id"}, "not 'id'"),
    ],
    ids=["blank", "long", "top", "by"],
)
def test_search_with_an_invalid_argument_raises(text_workspace, text, options, message):
    with pytest.raises(InvalidArgumentError, match=message):
        text_workspace.search(text, **options)


def test_search_by_meaning_without_a_text_encoder_raises(text_workspace, tmp_path):
    with pytest.raises(UnsupportedOperationError, match="no text encoder"):
        InMemoryWorkspace(tmp_path, text_workspace.graph).search("a volcano", by="meaning")
