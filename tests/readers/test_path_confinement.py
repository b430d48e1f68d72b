"""No data set or recipe makes the readers open a file outside the data directory."""

import pytest

from mmxgraph import DataFormatError
from tests.readers.helpers import get_entity_values, list_facts, read_dataset, write_files, write_image

TEXT_DIRECTORY_RECIPE = 'extends = "kg-bert"\n[[entities]]\nfiles = ["texts/"]\ncolumns = ["id", "description"]'
# The link, its target in the private directory, and the attribute of entity `a` that it would set.
LINKS = [
    ("entity2text.txt", "entity2text.txt", "name", "secret"),
    ("images", "images", "images", ("images/a.png",)),
    ("images/a.png", "images/a.png", "images", ("images/a.png",)),
    ("texts/a.txt", "entity2text.txt", "description", "a\tsecret"),
]


@pytest.fixture
def directory(tmp_path):
    write_files(tmp_path / "private", {"entity2text.txt": "a\tsecret\n"})
    write_image(tmp_path / "private" / "images" / "a.png")
    return write_files(tmp_path / "data", {"train.tsv": "a\tr\tb\n", "recipe.toml": TEXT_DIRECTORY_RECIPE})


def read_with_link(directory, link, target):
    (directory / link).parent.mkdir(exist_ok=True)
    (directory / link).symlink_to(directory.parent / "private" / target)
    return read_dataset(directory, loader=str(directory / "recipe.toml"))


@pytest.mark.parametrize(("link", "target"), [case[:2] for case in LINKS])
def test_read_graph_with_a_link_out_of_the_directory_raises(directory, link, target):
    with pytest.raises(DataFormatError, match=f"(?s){link} .*outside.*MMXGRAPH_FOLLOW_LINKS=1"):
        read_with_link(directory, link, target)


@pytest.mark.parametrize(("link", "target", "attribute", "expected"), LINKS)
def test_read_graph_with_follow_links_reads_the_target(directory, monkeypatch, link, target, attribute, expected):
    monkeypatch.setenv("MMXGRAPH_FOLLOW_LINKS", "1")
    graph = read_with_link(directory, link, target)
    assert get_entity_values(graph, attribute)["a"] == expected
    assert graph.warnings == []


def test_read_graph_of_a_link_to_the_directory_reads_it(directory):
    link = directory.with_name("link")
    link.symlink_to(directory)
    assert list_facts(read_dataset(link)) == [("a", "r", "b")]


@pytest.mark.parametrize("pattern", ["../private/entity2text.txt", "{root}/private/entity2text.txt", "*/../../*/ent*"])
def test_recipe_pattern_outside_the_directory_matches_nothing(directory, pattern):
    pattern = pattern.format(root=directory.parent.as_posix())
    write_files(directory, {"recipe.toml": f'extends = "kg-bert"\n[tables]\nnames = ["{pattern}"]', "texts/a.txt": ""})
    assert read_dataset(directory, loader=str(directory / "recipe.toml")).entities[0].name == "a"


def test_image_column_with_external_paths_and_urls_skips_them(directory):
    private_image = directory.parent / "private" / "images" / "a.png"
    images = ["local.png", "../private/images/a.png", str(private_image), "http://images.invalid/a.png"]
    write_files(directory, {"edges.csv": "a,r,b\n", "nodes.csv": f"id,image\na,{'|'.join(images)}\n"})
    write_image(directory / "local.png")
    graph = read_dataset(directory, loader="nodes-edges")
    assert get_entity_values(graph, "images")["a"] == ("local.png",)
    assert f"on the web or outside {directory}: 3" in graph.warnings[0]
