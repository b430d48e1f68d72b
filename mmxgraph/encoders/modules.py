"""A text encoder's sentence-transformers configuration: its modules, pooling and prompts."""

import re
from dataclasses import replace
from pathlib import Path

import msgspec

from mmxgraph.core.errors import DependencyError
from mmxgraph.core.graph.encoder_spec import EncoderSpec

CONFIGURATION_FILES = [
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
    "*/config.json",
    "README.md",
]

# The modes by the flags of the older configuration format, in the order in which their outputs are concatenated.
POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}

E5_PREFIXES = ("passage: ", "query: ")
E5_INSTRUCTION = 'should start with "query: " or "passage: "'

# (prefix, query prefix) of the families that state them only in their model cards, by a pattern of the model's name.
FAMILY_PREFIXES = {
    r"(^|[-_])e5([-_](small|base|large)|$)(?!.*instruct)": E5_PREFIXES,
    r"bge-(small|base|large)-en": ("", "Represent this sentence for searching relevant passages: "),
    r"nomic-embed-text|modernbert-embed": ("search_document: ", "search_query: "),
}


class ModuleConfig(msgspec.Struct):
    """An entry of modules.json."""

    type: str
    path: str = ""

    @property
    def class_name(self) -> str:
        """The unqualified name of a built-in module, whose package varies by release, or else the full name."""
        return self.type.rpartition(".")[2] if self.type.startswith("sentence_transformers.") else self.type


class ModelConfig(msgspec.Struct):
    prompts: dict[str, str | None] | None = None
    default_prompt_name: str | None = None
    truncate_dim: int | None = None


class TransformerConfig(msgspec.Struct):
    max_seq_length: int | None = None
    do_lower_case: bool = False
    transformer_task: str = "feature-extraction"


class PoolingConfig(msgspec.Struct):
    pooling_mode: str | list[str] | None = None
    include_prompt: bool = True


def read_config[Config](file: Path, schema: type[Config]) -> Config:
    try:
        return msgspec.json.decode(file.read_bytes(), type=schema)
    except (OSError, msgspec.DecodeError) as error:
        raise DependencyError(f"The encoder's configuration file {file} could not be read: {error}") from error


def read_modules(directory: Path) -> list[ModuleConfig]:
    """Return the modules in order of application; none for a plain transformers model."""
    if (directory / "modules.json").exists():
        return read_config(directory / "modules.json", list[ModuleConfig])
    if (directory / "1_Pooling").exists():
        return [ModuleConfig("Transformer"), ModuleConfig("Pooling", "1_Pooling")]
    return []


def get_projection_modules(modules: list[ModuleConfig]) -> list[ModuleConfig]:
    """Return the modules between the pooling and the final normalization, which applies to the sum of all windows."""
    last_index = max((index for index, module in enumerate(modules) if module.class_name == "Dense"), default=1)
    return modules[2 : last_index + 1]


def apply_configuration(spec: EncoderSpec, directory: Path) -> EncoderSpec:
    """Return `spec` with the options that the files in `directory` prescribe; reject unsupported options."""
    modules = read_modules(directory)
    model_config = _read_optional_config(directory / "config_sentence_transformers.json", ModelConfig)
    transformer_config = _read_optional_config(directory / "sentence_bert_config.json", TransformerConfig)
    if modules:
        _check_modules(spec.name, modules)
        spec = _apply_pooling(spec, directory / modules[1].path / "config.json")
    if transformer_config.transformer_task != "feature-extraction":
        raise create_unsupported_error(spec.name, f"transformer_task={transformer_config.transformer_task}")
    if model_config.truncate_dim:
        raise create_unsupported_error(spec.name, f"truncate_dim={model_config.truncate_dim}")
    prefix, query_prefix = _get_configured_prefixes(model_config) or _find_documented_prefixes(spec.name, directory)
    return replace(
        spec,
        size=min(spec.size, transformer_config.max_seq_length or spec.size),
        has_projection=bool(get_projection_modules(modules)),
        prefix=prefix,
        query_prefix=query_prefix,
        lowercase=transformer_config.do_lower_case,
    )


def create_unsupported_error(name: str, feature: str) -> DependencyError:
    return DependencyError(
        f"The text encoder '{name}' uses {feature}, which is not supported. Choose another text encoder."
    )


def _read_optional_config[Config](file: Path, schema: type[Config]) -> Config:
    return read_config(file, schema) if file.exists() else schema()


def _check_modules(name: str, modules: list[ModuleConfig]) -> None:
    class_names = [module.class_name for module in modules]
    if class_names[:2] != ["Transformer", "Pooling"] or not set(class_names[2:]) <= {"Dense", "Normalize"}:
        raise DependencyError(
            f"The text encoder '{name}' has the modules {', '.join(class_names)}. "
            "Choose one with Transformer and Pooling, followed only by Dense or Normalize."
        )
    if Path(modules[0].path) != Path():
        raise create_unsupported_error(name, f"a Transformer module in the subdirectory {modules[0].path}")


def _apply_pooling(spec: EncoderSpec, file: Path) -> EncoderSpec:
    config = read_config(file, PoolingConfig)
    flags = [key for key, value in read_config(file, dict[str, object]).items() if value is True]
    modes = [config.pooling_mode] if isinstance(config.pooling_mode, str) else config.pooling_mode
    modes = modes or [mode for flag, mode in POOLING_FLAGS.items() if flag in flags] or ["mean"]
    unknown_modes = [mode for mode in modes if mode not in POOLING_FLAGS.values()]
    unknown_modes += [flag for flag in flags if flag.startswith("pooling_mode_") and flag not in POOLING_FLAGS]
    if unknown_modes:
        raise create_unsupported_error(spec.name, f"the pooling mode {unknown_modes[0]}")
    return replace(spec, pooling="+".join(modes), pools_prefix=config.include_prompt)


def _get_configured_prefixes(config: ModelConfig) -> tuple[str, str] | None:
    prompts = {name: prompt for name, prompt in (config.prompts or {}).items() if prompt}
    default = prompts.get(config.default_prompt_name or "", "")
    prefix = next((prompts[name] for name in ("document", "passage", "corpus") if name in prompts), default)
    query_prefix = prompts.get("query", default)
    return (prefix, query_prefix) if prefix or query_prefix else None


def _find_documented_prefixes(name: str, directory: Path) -> tuple[str, str]:
    model_name = Path(re.sub(r"[/\\]snapshots[/\\]\w+$", "", name)).name  # for a directory in the hub's cache
    for pattern, prefixes in FAMILY_PREFIXES.items():
        if re.search(pattern, model_name, re.IGNORECASE):
            return prefixes
    # A renamed copy or a fine-tuned model is recognizable by its model card.
    model_card = directory / "README.md"
    return E5_PREFIXES if model_card.exists() and E5_INSTRUCTION.encode() in model_card.read_bytes() else ("", "")
