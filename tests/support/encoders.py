"""Tiny encoders with random weights, for tests that need embeddings but not their meaning."""

import string

import torch
import transformers

from mmxgraph.testing.synthetic import FILLER_CLAUSES, GUILD_KEYWORDS

IMAGE_SIZE = 32
LAYER_SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def save_tiny_encoders(directory):
    """Save a BERT and a ViT, and return the keywords of `load` that select them."""
    characters = string.ascii_lowercase + string.digits
    words = " ".join([*FILLER_CLAUSES, *GUILD_KEYWORDS.values(), "someone who talks about the"]).lower().split()
    pieces = {*words, *characters, *string.punctuation, *(f"##{character}" for character in characters)}
    vocabulary = {token: index for index, token in enumerate([*SPECIAL_TOKENS, *sorted(pieces)])}
    text_directory = directory / "text"
    image_directory = directory / "image"
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        text_model = transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **LAYER_SIZES))
        image_model = transformers.ViTModel(transformers.ViTConfig(image_size=IMAGE_SIZE, patch_size=8, **LAYER_SIZES))
    transformers.BertTokenizer(vocabulary).save_pretrained(text_directory)
    text_model.save_pretrained(text_directory)
    image_model.save_pretrained(image_directory)
    (image_directory / "preprocessor_config.json").write_text('{"image_processor_type": "ViTImageProcessor"}')
    return {"text_encoder": str(text_directory), "image_encoder": str(image_directory), "image_size": IMAGE_SIZE}
