"""Loading of frozen models at a pinned revision. transformers fills in missing parts silently, so each is checked."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import get_cached_repo_tree, resolve_revision, snapshot_download
from huggingface_hub.errors import CachedRepoTreeNotFoundError, RevisionResolutionError
from safetensors import SafetensorError
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from mmxgraph.core.errors import DependencyError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.encoders.directories import check_pinned_content, compute_directory_digest

LOADING_ERRORS = (OSError, ValueError, RevisionResolutionError)


def pin_revision(name: str, size: int) -> EncoderSpec:
    """Return a specification of the current revision of `name`. Its `dimensions` are 0 until the model is opened."""
    if (path := Path(name).resolve()).is_dir():
        return EncoderSpec(str(path), size, dimensions=0, revision=compute_directory_digest(path))
    revision = _load_cache_first(name, partial(resolve_revision, name)).resolved
    return EncoderSpec(name, size, dimensions=0, revision=revision)


def fetch_files(spec: EncoderSpec, patterns: list[str]) -> Path:
    """Return a directory that has all of a pinned encoder's files that match `patterns`."""
    if spec.is_pinned_directory:
        return Path(spec.name)

    def download_files(**options: Any) -> Path:
        directory = snapshot_download(spec.name, revision=spec.revision, allow_patterns=patterns, **options)
        try:
            # Without the file list, a file that is not cached is indistinguishable from one that does not exist.
            get_cached_repo_tree(spec.name, revision=spec.revision)
        except CachedRepoTreeNotFoundError as error:
            raise OSError("its pooling configuration is not cached, and the hub is unreachable.") from error
        return Path(directory)

    return _load_cache_first(spec.name, download_files)


def load_pretrained(from_pretrained: Callable[..., Any], spec: EncoderSpec, **options: Any) -> Any:
    """Call a `from_pretrained` method of transformers on the pinned revision, with remote code disabled."""
    load = partial(from_pretrained, spec.name, revision=spec.hub_revision, trust_remote_code=False, **options)
    return _load_cache_first(spec.name, load)


def load_frozen_model(spec: EncoderSpec, main_input_name: str, device: torch.device) -> Any:
    """Load a complete encoder-only model that takes `main_input_name`, in evaluation mode and without gradients."""
    check_pinned_content(spec)
    model, loading_info = load_pretrained(
        AutoModel.from_pretrained, spec, dtype=torch.float32, output_loading_info=True
    )
    if model.main_input_name != main_input_name or model.config.is_encoder_decoder or model.config.sub_configs:
        examples = "BERT" if main_input_name == "input_ids" else "ViT, DINOv2 or ResNet"
        raise DependencyError(f"'{spec.name}' cannot serve as this encoder. Choose a model such as {examples}.")
    if missing_keys := [
        key for key in loading_info["missing_keys"] if "pooler" not in key and "num_batches" not in key
    ]:
        raise DependencyError(
            f"The encoder '{spec.name}' lacks weights, such as {min(missing_keys)}. Choose a complete model."
        )
    return model.eval().requires_grad_(requires_grad=False).to(device)


def load_tokenizer(spec: EncoderSpec, vocabulary_size: int) -> Any:
    """Load the tokenizer of a model with `vocabulary_size` token embeddings."""

    def load_complete_tokenizer(name: str, **options: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        if len(tokenizer) < vocabulary_size / 2:
            raise ValueError("its tokenizer's vocabulary is missing.")
        return tokenizer

    return load_pretrained(load_complete_tokenizer, spec)


def check_dimensions(spec: EncoderSpec, dimensions: int) -> None:
    """Compare the measured `dimensions` with `spec`. This is the only identity check for an unpinned encoder."""
    if dimensions != spec.dimensions:
        raise DependencyError(
            f"The encoder '{spec.name}' now has {dimensions} dimensions, and the stored embeddings have "
            f"{spec.dimensions}.",
            hint="Restore the encoder, or name it again in `load --replace`.",
        )


def _load_cache_first[Result](name: str, load: Callable[..., Result]) -> Result:
    """Call `load` on the local cache and only then on the hub, so that a warm start needs no network."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    is_cache_corrupted = False
    try:
        with suppress(*LOADING_ERRORS):
            try:
                return load(local_files_only=True)
            except SafetensorError:
                is_cache_corrupted = True
        return load(force_download=True) if is_cache_corrupted else load()
    except ImportError as error:
        requirement = " ".join(str(error).split()).partition(". ")[0].removesuffix(".")
        raise DependencyError(
            f"The encoder '{name}' needs a library that mmxgraph does not use ({requirement}). "
            "Choose a model that transformers implements itself, such as BERT, ViT, DINOv2 or microsoft/resnet-50."
        ) from error
    except (*LOADING_ERRORS, SafetensorError) as error:
        cause = "its weights are damaged." if is_cache_corrupted else str(error).strip().splitlines()[0]
        raise DependencyError(
            f"The encoder '{name}' could not be opened: {cause} "
            "Give the name of a model on the Hugging Face hub, or a directory, and check the network."
        ) from error
