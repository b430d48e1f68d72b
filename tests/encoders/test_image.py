"""An image encoder uses every pixel and is deterministic, or else it is rejected."""

import pytest
import torch
from PIL import Image
from torch.testing import assert_close
from transformers import (
    AutoConfig,
    AutoModel,
    ConvNextConfig,
    ResNetConfig,
    SwinConfig,
    ViTConfig,
    ViTMAEConfig,
    ViTModel,
)

from mmxgraph.core.errors import DependencyError, InvalidArgumentError
from mmxgraph.encoders.image import ImageEncoder
from mmxgraph.encoders.image_ops import pool_patch_states
from tests.encoders.tiny_models import CPU, HIDDEN_SIZE, SIZES, save_image_model, write_json

CONFIGS = {
    "ViT/14": ViTConfig(patch_size=14, **SIZES),
    "ViT/16": ViTConfig(patch_size=16, **SIZES),
    "ViT/32": ViTConfig(patch_size=32, **SIZES),
    "ResNet": ResNetConfig(embedding_size=8, hidden_sizes=[HIDDEN_SIZE], depths=[1]),
    "ConvNeXt": ConvNextConfig(hidden_sizes=[8] * 4, depths=[1] * 4),
    "Swin": SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4),
}


class NoisyConfig(ViTConfig):
    model_type = "noisy_vit"


class NoisyModel(ViTModel):
    config_class = NoisyConfig

    def forward(self, pixel_values):
        return super().forward(pixel_values + torch.randn_like(pixel_values), interpolate_pos_encoding=True)


def open_encoder(directory, config, size):
    save_image_model(directory, config)
    return ImageEncoder.open_named(str(directory), size, CPU)


@pytest.fixture(scope="module", params=["ViT/16", "ResNet"])
def encoder(request, tmp_path_factory):
    return open_encoder(tmp_path_factory.mktemp("encoder"), CONFIGS[request.param], 48)


def test_encode_depends_on_content_and_not_on_image_size(encoder):
    images = [Image.new("RGB", (9, 40), "red"), Image.new("RGB", (70, 70), "red"), Image.new("RGB", (9, 40), "black")]
    red, larger_red, black = encoder.encode(encoder.preprocess(image).pixels for image in images)
    assert red.shape == (HIDDEN_SIZE,)
    assert_close(red, larger_red)
    assert not torch.allclose(red, black, atol=1e-3)


def test_compute_fast_states_approximates_encode(encoder):
    pixels = [encoder.preprocess(Image.new("RGB", (9, 40), "red")).pixels]
    assert_close(pool_patch_states(encoder.compute_fast_states(pixels)), encoder.encode(pixels), atol=0.02, rtol=0)


@pytest.mark.parametrize(("model", "size", "expected_size"), [("ViT/14", 60, 70), ("ConvNeXt", 80, 96)])
def test_open_with_size_that_crops_suggests_next_size(tmp_path, model, size, expected_size):
    with pytest.raises(InvalidArgumentError, match=f"--image-size {expected_size}"):
        open_encoder(tmp_path, CONFIGS[model], size)


@pytest.mark.parametrize(("model", "expected_size"), [("ViT/32", 128), ("ConvNeXt", 128), ("Swin", 224)])
def test_open_without_size_selects_size_that_covers_last_pixel(tmp_path, model, expected_size):
    encoder = open_encoder(tmp_path, CONFIGS[model], None)
    assert encoder.spec.size == expected_size
    pixels = torch.zeros(2, 3, expected_size, expected_size)
    pixels[1, :, -1, -1] = 3
    blank, with_last_pixel = encoder.encode(pixels)
    assert not torch.allclose(blank, with_last_pixel)


def test_open_with_masked_autoencoder_raises(tmp_path):
    with pytest.raises(DependencyError, match="random subset"):
        open_encoder(tmp_path, ViTMAEConfig(**SIZES), 112)


def test_open_with_nondeterministic_model_raises(tmp_path):
    AutoConfig.register(NoisyConfig.model_type, NoisyConfig, exist_ok=True)
    AutoModel.register(NoisyConfig, NoisyModel, exist_ok=True)
    with pytest.raises(DependencyError, match="not reproducible"):
        open_encoder(tmp_path, NoisyConfig(**SIZES), 32)


def test_open_with_timm_model_names_library(tmp_path):
    write_json(tmp_path / "config.json", {"architecture": "resnet18", "num_classes": 10, "pretrained_cfg": {}})
    with pytest.raises(DependencyError, match="timm library"):
        ImageEncoder.open_named(str(tmp_path), 112, CPU)
