"""Precomputed features, in the layouts that have them."""

import json
import os
import pickle
import sys
import zipfile

import h5py
import numpy as np
import pytest

from mmxgraph import DataFormatError, DependencyError
from mmxgraph.testing.synthetic import generate_ring_facts
from tests.readers.helpers import get_features, list_facts, read_dataset, write_files, write_image
from tests.readers.layouts import write_adamf

MMKG_FACT = (
    "http://dbpedia.org/resource/St._Ives,_Cornwall",
    "http://dbpedia.org/ontology/near",
    "http://dbpedia.org/resource/B.",
)


def write_mose(directory, image_features):
    """Write a graph whose id map has the order c, b, a."""
    files = {"train": "a\tr\tb\nb\tr\tc\n", "ent_id": "c\t0\nb\t1\na\t2\n"}
    return write_files(directory, files | {"img_feature.pickle": pickle.dumps(image_features)})


@pytest.fixture
def mmkg_directory(tmp_path):
    head, relation, tail = MMKG_FACT
    with h5py.File(tmp_path / "DB15K_ImageData.h5", "w") as file:
        file["DBIMG01"] = np.array([[0.0, 2.0]])
    files = {
        "DB15K_EntityTriples.txt": f"<{head}> <{relation}> <{tail}> .\n",
        "DB15K_NumericalTriples.txt": f"<{head}>\t<http://x/size>\t5\n",
        "DB15K_ImageIndex.txt": f"<{tail}>\tDBIMG01\n",
    }
    return write_files(tmp_path, files)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_mose_features_with_a_random_row_treat_it_as_missing(tmp_path, dtype):
    rng = np.random.default_rng(0)
    vectors = np.array([rng.exponential(size=1000).astype(np.float32), rng.normal(size=1000), np.ones(1000)], dtype)
    graph = read_dataset(write_mose(tmp_path, vectors))
    features = get_features(graph, "image")
    assert sorted(features) == ["a", "c"]
    assert features["a"][0] == pytest.approx(1000**-0.5)
    assert "rows of random numbers, which count as missing: 1" in graph.warnings[0]


def test_mose_features_with_only_random_rows_keep_them_and_warn(tmp_path):
    graph = read_dataset(write_mose(tmp_path, np.random.default_rng(0).normal(size=(3, 1000))))
    assert len(get_features(graph, "image")) == 3
    assert "every row looks like random numbers" in graph.warnings[0]


def test_pickle_with_a_function_call_raises_without_executing_it(tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    with pytest.raises(DataFormatError, match="only an array is safe"):
        read_dataset(write_mose(tmp_path, DirectoryCreator()))
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (np.ones((2, 4)), "2 rows, but the id map has 3"),
        (np.ones((3, 4_097)), "4,097 dimensions per entity; the limit is 4,096"),
        (np.array([[1.0], [np.nan], [1.0]]), "non-finite value for 'b'"),
        (np.zeros((3, 1000)), "features for none of the entities"),
    ],
)
def test_features_with_an_invalid_array_raise(tmp_path, vectors, message):
    with pytest.raises(DataFormatError, match=message):
        read_dataset(write_mose(tmp_path, vectors))


def test_features_beside_image_files_are_not_read(tmp_path):
    write_image(tmp_path / "images" / "a.png")
    assert read_dataset(write_mose(tmp_path, np.ones((3, 1000)))).features == {}


def test_mmkg_features_are_read_by_their_index(mmkg_directory):
    graph = read_dataset(mmkg_directory)
    assert list_facts(graph) == [MMKG_FACT]
    assert graph.sample_fact == "St. Ives, Cornwall → near → B."
    assert {id_: vector.tolist() for id_, vector in get_features(graph, "image").items()} == {MMKG_FACT[2]: [0, 1]}


def test_hdf5_features_without_h5py_raise_with_the_install_hint(mmkg_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(DependencyError, match=r"DB15K_ImageData\.h5 requires h5py") as raised:
        read_dataset(mmkg_directory)
    assert "mmxgraph[hdf5]" in raised.value.hint


@pytest.mark.parametrize("has_id_map", [False, True])
def test_mygo_tokens_are_embedded_as_bags(tmp_path, has_id_map):
    ids = ["http://w/Q9", "http://w/Q5", "http://w/Q7"] if has_id_map else ["0", "1", "2"]
    files = {"train.txt": "0\t1\t2\n1\t0\t1\n", "entities.txt": "0\n1\n2\n", "relations.txt": "0\n1\n"}
    if has_id_map:
        files["entity2id.txt"] = "".join(f"{id_} {index}\n" for index, id_ in enumerate(ids))
    text_tokens = dict(zip(ids, [[5, 5, 9], [1], [9, 5, 5]], strict=True))
    write_files(tmp_path, {"tokens/W-textual.json": json.dumps(text_tokens)})
    with zipfile.ZipFile(tmp_path / "tokens" / "W-visual.json.zip", "w") as archive:
        archive.writestr("W-visual.json", json.dumps({ids[1]: [3], ids[2]: []}))

    graph = read_dataset(write_files(tmp_path / "data" / "W", files))

    assert list_facts(graph) == sorted([(ids[0], "1", ids[2]), (ids[1], "0", ids[1])])
    first, second, third = map(get_features(graph, "text").get, ids)
    assert first @ third == pytest.approx(1)
    assert first @ second == pytest.approx(0, abs=0.3)
    assert list(get_features(graph, "image")) == [ids[1]]


def test_adamf_feature_rows_follow_the_id_map(tmp_path):
    graph = read_dataset(write_adamf(tmp_path))
    assert list_facts(graph) == sorted(generate_ring_facts())
    assert {id_: vector.argmax() for id_, vector in get_features(graph, "text").items()} == {
        f"n{index}": index for index in range(30)
    }
    assert get_features(graph, "image").keys() == {f"n{index}" for index in range(1, 30)}
