"""Encoders with random weights, saved in the layouts of transformers and sentence-transformers."""

import json

import torch
from transformers import AutoModel, BertConfig, BertTokenizer

CPU = torch.device("cpu")
HIDDEN_SIZE = 16
SIZES = {"hidden_size": HIDDEN_SIZE, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ":", "query", "passage", "red", "fox", "blue", "whale", "swims"]


def write_json(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value))


def save_text_model(directory, seed=0, **config):
    torch.manual_seed(seed)
    BertTokenizer({token: index for index, token in enumerate(TOKENS)}, do_lower_case=False).save_pretrained(directory)
    model = AutoModel.from_config(BertConfig(vocab_size=len(TOKENS), initializer_range=0.2, **SIZES | config))
    model.save_pretrained(directory)
    return model.eval().requires_grad_(requires_grad=False)


def save_modules(directory, pooling_config, *further_class_names):
    modules = [
        {"path": f"{index}_{class_name}" if index else "", "type": f"sentence_transformers.models.{class_name}"}
        for index, class_name in enumerate(["Transformer", "Pooling", *further_class_names])
    ]
    write_json(directory / "modules.json", modules)
    write_json(directory / "1_Pooling" / "config.json", pooling_config)


def save_prompts(directory, default_prompt_name=None, **prompts):
    config = {"prompts": prompts, "default_prompt_name": default_prompt_name}
    write_json(directory / "config_sentence_transformers.json", config)


def save_image_model(directory, config):
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(directory)
    write_json(directory / "preprocessor_config.json", {"image_processor_type": "ViTImageProcessor"})
