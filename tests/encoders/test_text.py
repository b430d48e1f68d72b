"""Windows and masking. Only the tests that depend on meaning use the pretrained default encoder."""

import os

import pytest
from torch.nn.functional import normalize
from torch.testing import assert_close
from transformers import ViTConfig

from mmxgraph.core.errors import DependencyError
from mmxgraph.encoders.defaults import TEXT_ENCODER
from mmxgraph.encoders.text import TextEncoder
from tests.encoders.tiny_models import CPU, SIZES, TOKENS, save_image_model, save_text_model

BFLOAT16_TOLERANCE = 0.02


@pytest.fixture(scope="module")
def pretrained_encoder():
    return TextEncoder.open_named(TEXT_ENCODER, 32, CPU)


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory):
    directory = tmp_path_factory.mktemp("encoder")
    save_text_model(directory)
    return TextEncoder.open_named(str(directory), 8, CPU)


def test_encode_gives_related_texts_higher_similarity(pretrained_encoder):
    dog, puppy, law = pretrained_encoder.encode(["a small dog", "a puppy that barks at the postman", "tax law"])
    assert dog @ puppy > dog @ law + 0.2


def test_encode_is_independent_of_other_texts_in_batch(pretrained_encoder):
    embeddings = pretrained_encoder.encode(["small dog", "a puppy that barks at the postman", "tax law"])
    assert_close(pretrained_encoder.encode(["tax law"])[0], embeddings[2], atol=3e-3, rtol=0)


def test_encode_includes_words_after_first_window(pretrained_encoder):
    filler = "It goes on and on. " * 20
    violin, cheese, reference = pretrained_encoder.encode([filler + "Violin.", filler + "Cheese.", "violin"])
    assert violin @ reference > cheese @ reference + 0.02


def test_estimate_masking_effects_is_largest_for_relevant_word(pretrained_encoder):
    (window,) = pretrained_encoder.split_windows("we talked of tiger all day")
    (direction,) = pretrained_encoder.encode(["a striped wild cat"])
    (effects,) = pretrained_encoder.estimate_masking_effects([window], direction)
    assert window.offsets[effects.index(max(effects))] == (13, 18)


def test_encode_equals_normalized_sum_of_windows(tiny_encoder):
    text = "red fox swims " * 3 + "blue whale " * 2
    windows = tiny_encoder.split_windows(text)
    assert len(windows) == 3
    total = tiny_encoder.encode_windows(windows).sum(0, keepdim=True)
    assert_close(normalize(total), tiny_encoder.encode([text]), atol=BFLOAT16_TOLERANCE, rtol=0)


def test_split_windows_treats_special_token_in_text_as_text(tiny_encoder):
    (window,) = tiny_encoder.split_windows("red [SEP] fox")
    assert window.token_ids.count(TOKENS.index("[SEP]")) == 1


def test_encode_exact_is_independent_of_masked_word(tiny_encoder):
    with_whale = tiny_encoder.encode_exact("red whale fox", [(4, 9)])
    assert_close(with_whale, tiny_encoder.encode_exact("red swims fox", [(4, 9)]))


def test_open_without_tokenizer_raises(tmp_path):
    save_text_model(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(DependencyError, match="vocabulary is missing"):
        TextEncoder.open_named(str(tmp_path), 32, CPU)


def test_open_with_missing_layer_raises(tmp_path):
    config = save_text_model(tmp_path).config
    config.num_hidden_layers += 1
    config.save_pretrained(tmp_path)
    with pytest.raises(DependencyError, match="lacks weights"):
        TextEncoder.open_named(str(tmp_path), 32, CPU)


def test_open_with_truncated_weights_raises(tmp_path):
    save_text_model(tmp_path)
    os.truncate(tmp_path / "model.safetensors", 10_000)
    with pytest.raises(DependencyError, match="weights are damaged"):
        TextEncoder.open_named(str(tmp_path), 32, CPU)


def test_open_with_image_model_raises(tmp_path):
    save_image_model(tmp_path, ViTConfig(**SIZES))
    with pytest.raises(DependencyError, match="cannot serve as this encoder"):
        TextEncoder.open_named(str(tmp_path), 32, CPU)
