"""A stored specification always opens the same model, and options match it only for the same vector space."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants
from torch.testing import assert_close

from mmxgraph.core.errors import DependencyError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.triples import Entity
from mmxgraph.encoders.embed import embed_entities
from mmxgraph.encoders.options import EncoderOptions
from tests.core.graphs import build_graph
from tests.encoders.tiny_models import CPU, HIDDEN_SIZE, save_modules, save_prompts, save_text_model, write_json

GRAPH = build_graph(entities=[Entity("a", "red fox"), Entity("b", "blue whale swims")], train=[("a", "r", "b")])
HUB_NAME = "example/tiny"


def embed_texts(name=None, stored=None):
    return embed_entities(GRAPH, "text", [0, 1], options=EncoderOptions(name), stored=stored, device=CPU)


@pytest.fixture
def embeddings(tmp_path, monkeypatch):
    """The embeddings of an encoder at the relative path `encoder`."""
    save_text_model(tmp_path / "encoder")
    save_modules(tmp_path / "encoder", {"pooling_mode": "cls"})
    monkeypatch.chdir(tmp_path)
    return embed_texts("encoder")


@pytest.fixture
def add_hub_commit(tmp_path, monkeypatch):
    """A function that adds a commit of HUB_NAME to an offline hub cache, and points the main branch at it."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", value=True)
    repository = tmp_path / "hub" / "models--example--tiny"

    def add_commit(seed, *, has_file_list=True):
        commit = f"{seed:040x}"
        snapshot = repository / "snapshots" / commit
        save_text_model(snapshot, seed)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(commit)
        if has_file_list:
            save_modules(snapshot, {"pooling_mode": "cls"})
            paths = [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*.*")]
            files = {path: {"size": 1, "blob_id": commit} for path in paths}
            write_json(repository / "trees" / f"{commit}.json", {"format_version": 1, "files": files})
        return commit

    return add_commit


def test_embed_with_relative_path_stores_absolute_path(embeddings, tmp_path):
    assert embeddings.encoder.name == str((tmp_path / "encoder").resolve())
    assert EncoderOptions("./encoder/").reconcile("text", embeddings.encoder) == embeddings.encoder


def test_stored_encoder_is_not_replaced_by_same_relative_path_elsewhere(embeddings, tmp_path, monkeypatch):
    save_text_model(tmp_path / "other" / "encoder", seed=1)
    monkeypatch.chdir(tmp_path / "other")
    assert EncoderOptions("encoder").reconcile("text", embeddings.encoder) is None
    assert embed_texts("encoder").encoder.vector_space != embeddings.encoder.vector_space
    assert_close(embed_texts("encoder", embeddings.encoder).vectors, embeddings.vectors)


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "1_Pooling/config.json", "added_tokens.json"])
def test_stored_encoder_with_changed_file_is_rejected(embeddings, file):
    with Path("encoder", file).open("ab") as stream:
        stream.write(b" ")
    assert EncoderOptions("encoder").reconcile("text", embeddings.encoder) is None
    with pytest.raises(DependencyError, match="has changed"):
        embed_texts(stored=embeddings.encoder)


def test_embed_with_deleted_directory_raises(embeddings):
    shutil.rmtree("encoder")
    with pytest.raises(DependencyError, match="does not exist"):
        embed_texts(stored=embeddings.encoder)


def test_reconcile_with_moved_directory_keeps_vector_space(embeddings):
    directory = Path("encoder").rename("moved")
    (directory / "README.md").write_text("Documentation is not part of the model.")
    write_json(directory / ".cache" / "download.json", {})
    spec = EncoderOptions("moved").reconcile("text", embeddings.encoder)
    assert spec.name == str(directory.resolve())
    assert len({spec.vector_space, embeddings.encoder.vector_space}) == 1
    assert_close(embed_texts(stored=spec).vectors, embeddings.vectors)


def test_stored_encoder_ignores_new_hub_revision(add_hub_commit):
    commit = add_hub_commit(seed=1)
    embeddings = embed_texts(HUB_NAME)
    assert (embeddings.encoder.revision, embeddings.encoder.pooling) == (commit, "cls")
    add_hub_commit(seed=2)
    assert embed_texts(HUB_NAME).encoder.vector_space != embeddings.encoder.vector_space
    stored = EncoderOptions(HUB_NAME).reconcile("text", embeddings.encoder)
    assert_close(embed_texts(stored=stored).vectors, embeddings.vectors)


def test_stored_hub_encoder_shadowed_by_directory_is_rejected(add_hub_commit, tmp_path, monkeypatch):
    add_hub_commit(seed=1)
    stored = embed_texts(HUB_NAME).encoder
    save_text_model(tmp_path / HUB_NAME, seed=2)
    monkeypatch.chdir(tmp_path)
    assert EncoderOptions(HUB_NAME).reconcile("text", stored) is None
    with pytest.raises(DependencyError, match="instead of the hub encoder"):
        embed_texts(stored=stored)


def test_embed_with_incomplete_offline_cache_raises(add_hub_commit):
    add_hub_commit(seed=1, has_file_list=False)
    with pytest.raises(DependencyError, match="pooling configuration is not cached"):
        embed_texts(HUB_NAME)


def test_unpinned_spec_keeps_mean_pooling_without_prefix(tmp_path):
    save_text_model(tmp_path)
    expected = embed_texts(str(tmp_path)).vectors
    save_modules(tmp_path, {"pooling_mode": "cls"})
    save_prompts(tmp_path, document="passage: ")
    stored = EncoderSpec(str(tmp_path), 128, HIDDEN_SIZE)
    embeddings = embed_texts(stored=stored)
    assert embeddings.encoder == stored
    assert_close(embeddings.vectors, expected)


def test_unpinned_spec_with_other_dimensions_is_rejected(tmp_path):
    save_text_model(tmp_path)
    with pytest.raises(DependencyError, match="now has 16 dimensions"):
        embed_texts(stored=EncoderSpec(str(tmp_path), 128, 24))


@pytest.mark.parametrize("revision", ["", "a" * 40])
@pytest.mark.parametrize(
    ("options", "is_specified", "is_match"),
    [
        (EncoderOptions(), False, True),
        (EncoderOptions(text_encoder="example/other"), False, True),
        (EncoderOptions(image_encoder=HUB_NAME), True, True),
        (EncoderOptions(image_size=56), True, True),
        (EncoderOptions(image_encoder="example/other"), True, False),
        (EncoderOptions(image_encoder=HUB_NAME, image_size=112), True, False),
    ],
)
def test_reconcile_matches_by_name_and_size(revision, options, is_specified, is_match):
    stored = EncoderSpec(HUB_NAME, 56, 8, revision)
    assert options.is_specified("image") == is_specified
    assert options.reconcile("image", stored) == (stored if is_match else None)


@pytest.mark.parametrize(
    "change", [{"name": "example/other"}, {"size": 64}, {"revision": ""}, {"pooling": "cls"}, {"prefix": "query: "}]
)
def test_vector_space_changes_with_each_field_that_affects_embeddings(change):
    spec = EncoderSpec(HUB_NAME, 128, 8, "a" * 40)
    assert replace(spec, **change).vector_space != spec.vector_space


@pytest.mark.parametrize(
    ("revision", "change", "expected"),
    [("", {}, True), ("", {"pooling": "cls"}, False), ("", {"name": "example/other"}, False), ("b" * 40, {}, False)],
)
def test_is_compatible_with_ignores_revision_only_if_unpinned(revision, change, expected):
    spec = EncoderSpec(HUB_NAME, 128, 8, revision)
    assert spec.is_compatible_with(replace(spec, revision="a" * 40, **change)) == expected
