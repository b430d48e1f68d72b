"""User-defined recipes."""

import pytest

from mmxgraph import DataFormatError, NotFoundError
from mmxgraph.readers.recipe import read_recipe
from tests.readers.helpers import get_entity_values, list_facts, read_dataset, write_files


def read_with_recipe(directory, recipe, files):
    write_files(directory, files | {"recipe.toml": recipe})
    return read_dataset(directory, loader=str(directory / "recipe.toml"))


def test_recipe_sets_the_file_and_the_column_order(tmp_path):
    recipe = '[facts]\ntrain = ["edges.dat"]\ncolumns = ["head", "tail", "relation"]'
    assert list_facts(read_with_recipe(tmp_path, recipe, {"edges.dat": "a\tb\tlikes\n"})) == [("a", "likes", "b")]


def test_recipe_with_extends_inherits_the_keys_that_it_does_not_set(tmp_path):
    files = {
        "train.tsv": "a\tr\tb\n",
        "labels.txt": "a\tAda\n",
        "entity2text.txt": "a\tEve\n",
        "entity2textlong.txt": "a\tA mathematician.\n",
    }
    entity = read_with_recipe(tmp_path, 'extends = "kg-bert"\n[tables]\nnames = ["labels"]', files).entities[0]
    assert (entity.name, entity.description) == ("Ada", "A mathematician.")


def test_recipe_with_a_separator_splits_lists_at_it(tmp_path):
    recipe = '[facts]\ntrain = ["e.csv"]\n[[entities]]\nfiles = ["n.csv"]\nnamed = { id = "code" }\nseparator = "+"'
    graph = read_with_recipe(tmp_path, recipe, {"e.csv": "a,r,b\n", "n.csv": "code,type\na,Poet+Author\n"})
    assert get_entity_values(graph, "types")["a"] == ("Author", "Poet")


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ('[facts]\ntrian = ["edges.dat"]', "trian"),
        ('extends = "kg-bert"\nmarker_files = ["x"]', "unknown field `marker_files`"),
        ('extends = "other"', "'extends' must be one of adamf, .* not 'other'"),
        ('home = "data"\n[facts]\ntrain = ["train.tsv"]', "'home' would read above the data"),
        ('extends = "kg-bert"\nhome = "*/*"', "'home' would read above the data"),
        ("[facts", "Expected"),
    ],
)
def test_read_recipe_of_an_invalid_file_raises(tmp_path, recipe, message):
    with pytest.raises(DataFormatError, match=f"not a valid recipe: .*{message}"):
        read_with_recipe(tmp_path, recipe, {})


def test_read_recipe_of_an_unknown_name_lists_the_builtin_recipes():
    with pytest.raises(NotFoundError, match=r"(?s)no loader 'other'.*adamf, codex"):
        read_recipe("other")
