"""A text encoder's configured pooling, Dense modules and prefixes, compared with the bare model's output."""

import pytest
import torch
from safetensors.torch import save_file
from torch.nn.functional import linear, normalize
from torch.testing import assert_close

from mmxgraph.core.errors import DependencyError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.encoders.defaults import TEXT_ENCODER
from mmxgraph.encoders.modules import CONFIGURATION_FILES, apply_configuration
from mmxgraph.encoders.pretrained import fetch_files, pin_revision
from mmxgraph.encoders.text import TextEncoder
from tests.encoders.tiny_models import (
    CPU,
    HIDDEN_SIZE,
    TOKENS,
    save_modules,
    save_prompts,
    save_text_model,
    write_json,
)

POOLINGS = {
    "cls": lambda states: states[0],
    "max": lambda states: states.amax(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / len(states) ** 0.5,
    "weightedmean": lambda states: torch.arange(1.0, len(states) + 1) @ states / sum(range(len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}


@pytest.fixture
def model(tmp_path):
    return save_text_model(tmp_path)


@pytest.fixture(scope="module", params=["cls", "max", "mean", "lasttoken"])
def prefixed_encoder(request, tmp_path_factory):
    """The bare model, and its encoder with a prefix and one of the pooling modes."""
    directory = tmp_path_factory.mktemp("encoder")
    model = save_text_model(directory)
    save_modules(directory, {"pooling_mode": request.param})
    save_prompts(directory, document="passage: ")
    return model, open_encoder(directory)


def open_encoder(directory, window_size=32):
    """Reopen the encoder from its specification, which must therefore contain the full configuration."""
    return TextEncoder.open_stored(TextEncoder.open_named(str(directory), window_size, CPU).spec, CPU)


def compute_states(model, text, masked_word=None):
    """Return the hidden states of the unmasked tokens."""
    words = ["[CLS]", *text.split(), "[SEP]"]
    mask = torch.tensor([word != masked_word for word in words])
    tokens = torch.tensor([[TOKENS.index(word) for word in words]])
    return model(input_ids=tokens, attention_mask=mask[None]).last_hidden_state[0, mask]


def assert_same_direction(vector, expected, atol=1e-5):
    assert_close(vector, normalize(expected, dim=0), atol=atol, rtol=0)


@pytest.mark.parametrize("mode", POOLINGS)
def test_encode_applies_configured_pooling_mode(model, tmp_path, mode):
    save_modules(tmp_path, {"pooling_mode": mode}, "Normalize")
    encoder = open_encoder(tmp_path)
    expected = POOLINGS[mode](compute_states(model, "red fox swims"))
    assert_same_direction(encoder.encode_exact("red fox swims"), expected)
    assert_same_direction(encoder.encode(["blue", "red fox swims"])[1], expected, atol=0.02)


def test_encode_exact_excludes_masked_word_from_pooling(prefixed_encoder):
    model, encoder = prefixed_encoder
    expected = POOLINGS[encoder.spec.pooling](compute_states(model, "passage : red fox swims", masked_word="fox"))
    assert_same_direction(encoder.encode_exact("red fox swims", [(4, 7)]), expected)


def test_estimate_masking_effects_approximates_exact_effects(prefixed_encoder):
    _, encoder = prefixed_encoder
    (window,) = encoder.split_windows("red fox swims blue whale")
    words = slice(3, -1)  # without the special tokens and the prefix
    directions = torch.eye(HIDDEN_SIZE)
    estimates = torch.tensor(
        [encoder.estimate_masking_effects([window], direction)[0][words] for direction in directions]
    )
    masked_windows = [window.mask_spans([span]) for span in window.offsets[words]]
    effects = encoder.encode_windows([window]) - encoder.encode_windows(masked_windows)
    # Centering removes the effect that all words share, which includes the lower token count.
    estimates -= estimates.mean(1, keepdim=True)
    effects -= effects.mean(0)
    assert torch.cosine_similarity(estimates.T.flatten(), effects.flatten(), dim=0) > 0.9


def test_encode_with_legacy_flags_concatenates_pooling_modes(model, tmp_path):
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": False, "pooling_mode_cls_token": True}
    write_json(tmp_path / "1_Pooling" / "config.json", flags)
    states = compute_states(model, "blue whale")
    assert_same_direction(open_encoder(tmp_path).encode_exact("blue whale"), torch.cat([states[0], states.mean(0)]))


@pytest.mark.parametrize(("file_name", "save"), [("model.safetensors", save_file), ("pytorch_model.bin", torch.save)])
def test_encode_applies_dense_modules_after_pooling(model, tmp_path, file_name, save):
    save_modules(tmp_path, {"pooling_mode": "mean"}, "Normalize", "Dense", "Normalize")
    write_json(tmp_path / "3_Dense" / "config.json", {"in_features": HIDDEN_SIZE, "out_features": 5})
    weights = {"linear.weight": torch.randn(5, HIDDEN_SIZE), "linear.bias": torch.randn(5)}
    save(weights, tmp_path / "3_Dense" / file_name)
    encoder = open_encoder(tmp_path)
    pooled = normalize(compute_states(model, "red fox").mean(0), dim=0)
    assert encoder.spec.dimensions == 5
    assert_same_direction(encoder.encode_exact("red fox"), linear(pooled, *weights.values()).tanh())


@pytest.mark.parametrize(("include_prompt", "first_pooled"), [(True, 0), (False, 3)])
def test_encode_uses_separate_prefixes_for_texts_and_queries(model, tmp_path, include_prompt, first_pooled):
    save_modules(tmp_path, {"pooling_mode": "mean", "include_prompt": include_prompt})
    save_prompts(tmp_path, query="query: ", passage="passage: ")
    encoder = open_encoder(tmp_path)
    assert_same_direction(encoder.encode_exact("fox"), compute_states(model, "passage : fox")[first_pooled:].mean(0))
    assert_same_direction(encoder.encode_query("fox"), compute_states(model, "query : fox")[first_pooled:].mean(0))


@pytest.mark.usefixtures("model")
def test_split_windows_repeats_prefix_and_keeps_offsets_in_text(tmp_path):
    save_prompts(tmp_path, default_prompt_name="features", features="query: ")
    text = "red fox swims blue whale"
    windows = open_encoder(tmp_path, window_size=7).split_windows(text)
    assert [" ".join(TOKENS[token] for token in window.token_ids) for window in windows] == [
        "[CLS] query : red fox swims [SEP]",
        "[CLS] query : blue whale [SEP]",
    ]
    assert [text[start:end] for window in windows for start, end in window.offsets if end] == text.split()
    assert windows[0].mask_spans([(0, 3)]).attention_mask == (1, 1, 1, 0, 1, 1, 1)


@pytest.mark.parametrize(
    ("name", "card", "expected"),
    [
        ("intfloat/multilingual-e5-base", "", ("passage: ", "query: ")),
        ("/hub/models--intfloat--e5-small-v2/snapshots/ab12", "", ("passage: ", "query: ")),
        ("/models/renamed", 'Each input text should start with "query: " or "passage: ".', ("passage: ", "query: ")),
        ("intfloat/multilingual-e5-large-instruct", "", ("", "")),
        ("/e5-small-comparison/take5-base", "", ("", "")),
    ],
)
def test_apply_configuration_infers_prefixes_from_name_or_model_card(tmp_path, name, card, expected):
    (tmp_path / "README.md").write_text(card)
    spec = apply_configuration(EncoderSpec(name, 32, 0), tmp_path)
    assert (spec.prefix, spec.query_prefix) == expected


def test_encode_with_few_position_embeddings_shortens_windows(tmp_path):
    save_text_model(tmp_path, max_position_embeddings=12)
    encoder = open_encoder(tmp_path)
    assert encoder.spec.size == 10
    assert encoder.encode(["red fox " * 20]).isfinite().all()


def test_open_applies_configured_length_and_lowercasing(model, tmp_path):
    write_json(tmp_path / "sentence_bert_config.json", {"max_seq_length": 6, "do_lower_case": True})
    encoder = open_encoder(tmp_path)
    assert encoder.spec.size == 6
    assert_same_direction(encoder.encode_exact("Red FOX"), compute_states(model, "red fox").mean(0))


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("pooling_config", "class_name", "dense_config", "message"),
    [
        ({"pooling_mode": "attention"}, "Normalize", {}, "pooling mode attention"),
        ({"pooling_mode": 3}, "Normalize", {}, "1_Pooling"),
        ({}, "LayerNorm", {}, "LayerNorm"),
        ({}, "Dense", {"activation_function": "custom.Tanh"}, "custom.Tanh"),
        ({}, "Dense", {"use_residual": True}, "use_residual"),
        ({}, "Dense", {}, "missing or damaged"),
    ],
)
def test_open_with_unsupported_configuration_names_it(tmp_path, pooling_config, class_name, dense_config, message):
    save_modules(tmp_path, pooling_config, class_name)
    write_json(tmp_path / "2_Dense" / "config.json", {"in_features": HIDDEN_SIZE, "out_features": 5} | dense_config)
    with pytest.raises(DependencyError, match=message):
        open_encoder(tmp_path)


def test_apply_configuration_of_default_encoder_changes_nothing():
    spec = pin_revision(TEXT_ENCODER, 128)
    directory = fetch_files(spec, CONFIGURATION_FILES)
    assert (directory / "1_Pooling" / "config.json").exists()
    assert apply_configuration(spec, directory) == spec
