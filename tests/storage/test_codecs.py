"""The stored keys of the metadata node and of attachment.json."""

import json

import pytest

from mmxgraph.core.errors import DataFormatError, FormatVersionError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.metadata import GraphMetadata, GraphOrigin
from mmxgraph.storage.attach.config import AttachConfig, AttachOverrides, read_attach_config, write_attach_config
from mmxgraph.storage.graph.metadata import decode_metadata, encode_metadata

FORMAT_1_METADATA = {
    "id": "workspace",
    "fingerprint": "fingerprint",
    "state": "ready",
    "format_version": 1,
    "source": "/images",
    "entities": 3,
    "facts": 5,
    "warnings": ["warning"],
    "encoders": '{"text": {"name": "encoder", "size": 128, "dimensions": 384}}',
}
FORMAT_3_METADATA = FORMAT_1_METADATA | {
    "format_version": 3,
    "encoders": "{}",
    "origin": "copied",
    "layout": "layout",
    "splits": [3, 1, 1],
    "sample": "a → b → c",
    "mirrors": True,
    "undirected": [1],
    "has_sources": True,
    "source_fingerprint": "source",
    "source_checksums": '{"year": 7}',
    "snapshot_digest": "digest",
    "embedding_checksum": 11,
    "pending_fingerprint": "pending",
    "split_settings": "supplied",
    "twin_counts": [0, 1, 0],
    "columns": '{"facts.csv": {"head": "from"}}',
    "edits": ["edit"],
    "fact_properties": ["year"],
    "changed": True,
}
ATTACHMENT = {
    "properties": {"key": {"Film": "id"}, "picture": {"": "poster"}},
    "labels": ["Film"],
    "relationships": ["REMAKES"],
    "hold_out": ["REMAKES"],
    "seed": 7,
    "pictures": "/images",
    "fact_properties": ["year"],
    "read_only": True,
    "link": True,
    "server": "bolt://127.0.0.1:7687/",
    "format_version": 2,
}


def write_document(directory, document):
    path = directory / "attachment.json"
    path.write_text(json.dumps(document))
    return path


def test_metadata_codec_with_current_format_round_trips_every_property():
    assert encode_metadata(decode_metadata(FORMAT_3_METADATA)) == FORMAT_3_METADATA


def test_decode_metadata_with_format_1_uses_defaults():
    assert decode_metadata(FORMAT_1_METADATA) == GraphMetadata(
        workspace_id="workspace",
        fingerprint="fingerprint",
        state="ready",
        origin=GraphOrigin.LOADED,
        format_version=1,
        image_directory="/images",
        num_entities=3,
        num_facts=5,
        warnings=["warning"],
        encoders={"text": EncoderSpec("encoder", 128, 384)},
    )


def test_decode_metadata_with_later_format_raises():
    with pytest.raises(FormatVersionError, match="Upgrade mmxgraph"):
        decode_metadata({"id": "workspace", "format_version": 99})


def test_attach_config_with_current_format_round_trips_every_key(tmp_path):
    path = write_document(tmp_path, ATTACHMENT)
    config = read_attach_config(path)
    assert config.image_directory == "/images"
    write_attach_config(path, config)
    assert json.loads(path.read_text()) == ATTACHMENT


@pytest.mark.parametrize("document", [[], {}, ATTACHMENT | {"seed": "7"}])
def test_read_attach_config_with_damaged_file_raises(tmp_path, document):
    with pytest.raises(DataFormatError, match="is damaged"):
        read_attach_config(write_document(tmp_path, document))


@pytest.mark.parametrize(
    ("selector", "expected"),
    [(None, {"Film": "id"}), ({"Person": "name"}, {"Film": "id", "Person": "name"}), ("code", {"": "code"})],
)
def test_attach_config_merge_extends_properties_unless_one_is_for_all_labels(selector, expected):
    config = AttachConfig(properties={"key": {"Film": "id"}}, seed=7)
    merged = config.merge(AttachOverrides(properties={"key": selector}, link=True))
    assert merged == AttachConfig(properties={"key": expected}, seed=7, link=True)
