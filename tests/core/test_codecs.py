"""The stored keys and hashes of core's formats. The literals are from release 0.6.0, and must never change."""

import json
from dataclasses import fields, replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.graph.changes import compare_graphs, decode_graph_changes, encode_graph_changes
from mmxgraph.core.graph.encoder_spec import EncoderSpec, decode_encoder_spec, encode_encoder_spec
from mmxgraph.core.graph.knowledge_graph import Embeddings
from mmxgraph.core.graph.snapshot import Snapshot
from mmxgraph.core.graph.triples import Entity, Fact, Relation
from mmxgraph.core.types.settings import Settings, decode_settings, encode_settings
from tests.core.graphs import add_facts, build_graph


@pytest.fixture
def graph():
    builder = GraphBuilder()
    builder.has_splits = True
    builder.add_entities([Entity("a", "Alpha", "First.", ("T",))])
    builder.add_relations([Relation("r", "is_near", undirected=True)])
    add_facts(builder, [("a", "r", "b")], properties={"Source": ["x"]})
    add_facts(builder, [("b", "s", "a")], "test")
    embeddings = Embeddings(EncoderSpec("features.npy", 0, 2), [0], np.array([[0.6, 0.8]], np.float32))
    return replace(builder.build(Path(), None), features={"text": embeddings})


def pass_through_json(value):
    return json.loads(json.dumps(value))


def test_graph_fingerprint_is_stable(graph):
    assert graph.fingerprint == "27a1938175da04259a206957b4e7ff62de0142860a56fb29b0dc722bcfa5c9af"


def test_snapshot_digest_after_write_and_read_is_stable(graph, tmp_path):
    Snapshot.from_graph(graph).write(tmp_path / "snapshot.npz")
    snapshot = Snapshot.read(tmp_path / "snapshot.npz")
    assert snapshot.digest == "c77ff3d5047378af919e375d6560a0655e694f9d8f79e6bb8deb08bfe12af909"


def test_snapshot_read_with_corrupted_file_returns_none(tmp_path):
    (tmp_path / "snapshot.npz").write_text("not an archive")
    assert Snapshot.read(tmp_path / "snapshot.npz") is None


def test_explanation_id_is_stable():
    assert Settings().compute_explanation_id("digest", Fact("h", "r", "t")) == "2dfac821a5a23ada"


def test_settings_codec_round_trips_every_field():
    settings = Settings(levels=("facts",), facts=1, phrases=2, regions=6, screened=7, side="head", among="Gene")
    assert encode_settings(settings).keys() == {field.name for field in fields(Settings)}
    assert decode_settings(pass_through_json(encode_settings(settings))) == settings


def test_vector_space_repr_is_stable():
    spec = EncoderSpec("n", 128, 8, "abc", prefix="p", query_prefix="q")
    assert repr(spec.vector_space) == "('n', 128, 8, 'abc', 'mean', False, 'p', '', True, False)"


def test_encoder_spec_codec_round_trips_every_field():
    spec = EncoderSpec(
        "n", 128, 8, "abc", "cls", has_projection=True, prefix="p", query_prefix="q", pools_prefix=False, lowercase=True
    )
    assert decode_encoder_spec(pass_through_json(encode_encoder_spec(spec))) == spec


def test_decode_encoder_spec_without_later_keys_uses_defaults():
    assert decode_encoder_spec({"name": "n", "size": 128, "dimensions": 8}) == EncoderSpec("n", 128, 8)


def test_graph_changes_codec_round_trips_with_stored_keys(graph):
    changes = compare_graphs(Snapshot.from_graph(graph), build_graph(train=[("a", "s", "b"), ("a", "s", "c")]))
    stored = pass_through_json(encode_graph_changes(changes))
    assert stored["counts"] == {"entities": 3, "relations": 1, "splits": [2, 0, 0], "descriptions": 0, "images": 0}
    assert decode_graph_changes(stored) == changes


@pytest.mark.parametrize("decode", [decode_encoder_spec, decode_graph_changes])
@pytest.mark.parametrize("values", [[], {}, {"name": 1, "summary": 1}])
def test_decode_with_malformed_values_raises(decode, values):
    with pytest.raises(msgspec.ValidationError):
        decode(values)
