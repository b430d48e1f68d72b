import json

import pytest
import torch

from mmxgraph.models.base import ModelConfig
from mmxgraph.models.registry import MODEL_TYPES, get_model_class, resolve_hyperparameters
from mmxgraph.models.serialization import (
    decode_model_config,
    decode_state_dict,
    encode_model_config,
    encode_state_dict,
    read_tensors,
    write_tensors,
)


def build_model(model_type, **overrides):
    model_class = get_model_class(model_type)
    feature_dims = {modality: 0 if modality == "structure" else 4 for modality in model_class.supported_modalities}
    return model_class(ModelConfig(5, 2, feature_dims, resolve_hyperparameters(model_type, {"rank": 4} | overrides)))


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_decode_state_dict_inverts_encoding(model_type):
    model = build_model(model_type)
    assert list(decode_state_dict(encode_state_dict(model.state_dict()), model)) == list(model.state_dict())


def test_encode_state_dict_of_rsme_gives_stored_keys():
    assert set(encode_state_dict(build_model("rsme").state_dict())) == {
        "weights",
        *(f"structure.{name}" for name in ("table", "free", "relation")),
        *(f"structure.projection.{name}" for name in ("mean", "deviation", "linear.weight", "linear.bias")),
        "image.table",
        "image.rank_proportions",
    }


def test_encode_state_dict_of_xai_cnn_without_attention_gives_stored_keys():
    cnn_keys = ("words", "convolution.weight", "convolution.bias", "output.weight", "output.bias")
    assert set(encode_state_dict(build_model("xai-cnn", attention="off").scorers["structure"].state_dict())) == {
        "table",
        "free",
        *(f"encoder.{name}" for name in ("table", "free", "relation", "relation_map")),
        *(f"encoder.cnn.{name}" for name in cnn_keys),
        *(f"encoder.asker_types.{name}" for name in ("types", "domains", "expected", "domain_of")),
        *(f"decoder.{name}" for name in ("table", "relation", "filters", "weights", "offset")),
    }


def test_encode_state_dict_with_unlisted_attribute_fails():
    with pytest.raises(KeyError, match="renamed_table"):
        encode_state_dict({"structure.renamed_table": torch.zeros(1)})


def test_encode_model_config_gives_stored_text():
    config = ModelConfig(5, 2, {"structure": 0}, {"rank": 4})
    expected = '{"entities": 5, "relations": 2, "dimensions": {"structure": 0}, "design": {"rank": 4}}'
    assert encode_model_config(config) == expected


def test_decode_model_config_of_format_1_adds_relation_loss():
    text = json.dumps({"entities": 5, "relations": 2, "dimensions": {"structure": 0}, "design": {"rank": 4}})
    assert decode_model_config(text) == ModelConfig(5, 2, {"structure": 0}, {"rank": 4, "relation_loss": 0.0})


def test_write_tensors_with_shared_storage_stores_each(tmp_path):
    tensor = torch.arange(4.0)
    write_tensors(tmp_path / "weights", {"all": tensor, "tail": tensor[2:]}, {"note": "text"})
    tensors, metadata = read_tensors(tmp_path / "weights")
    assert {name: value.tolist() for name, value in tensors.items()} == {"all": [0, 1, 2, 3], "tail": [2, 3]}
    assert metadata == {"note": "text"}
