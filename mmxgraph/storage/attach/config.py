"""The options of `attach`, which attachment.json stores so that a later `attach` reads the database in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from mmxgraph.core.errors import DataFormatError, check_format_version
from mmxgraph.core.graph.knowledge_graph import SplitConfig
from mmxgraph.core.types.results import LabelMapping
from mmxgraph.core.utils.files import read_json, write_json

ATTACHMENT_FORMAT = 2  # format 1 has no `fact_properties`, and the working directory as the default of `pictures`
ALL_LABELS = ""  # in place of a label

Role = Literal["key", "name", "text", "picture"]  # of a node property
PropertySelector = str | Mapping[str, str] | None  # a property key for all labels, or by label; "" selects none


@dataclass(frozen=True, kw_only=True)
class AttachOverrides:
    """The options of one call. None keeps the stored value."""

    properties: Mapping[Role, PropertySelector] = field(default_factory=dict)
    labels: Sequence[str] | None = None
    relationships: Sequence[str] | None = None
    hold_out: Sequence[str] | None = None
    seed: int | None = None
    image_directory: str | None = None
    fact_properties: Sequence[str] | None = None
    read_only: bool | None = None
    link: bool | None = None

    @property
    def properties_by_label(self) -> dict[Role, dict[str, str]]:
        return {
            role: {ALL_LABELS: selector} if isinstance(selector, str) else dict(selector or {})
            for role, selector in self.properties.items()
        }


class AttachConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of attachment.json; each `name` is a stored key."""

    properties: dict[Role, dict[str, str]] = msgspec.field(name="properties", default_factory=dict)  # by label
    labels: Sequence[str] = msgspec.field(name="labels", default=())  # empty selects all, also in the next two
    relationships: Sequence[str] = msgspec.field(name="relationships", default=())
    hold_out: Sequence[str] = msgspec.field(name="hold_out", default=())
    seed: int = msgspec.field(name="seed", default=0)
    image_directory: str = msgspec.field(name="pictures", default="")  # if empty, no image is read
    fact_properties: Sequence[str] = msgspec.field(name="fact_properties", default=())  # no others are read
    read_only: bool = msgspec.field(name="read_only", default=False)
    link: bool = msgspec.field(name="link", default=False)
    server: str = msgspec.field(name="server", default="")  # the database that a read-only attachment copies

    @property
    def split_config(self) -> SplitConfig:
        return SplitConfig(self.seed, self.hold_out)

    def merge(self, overrides: AttachOverrides) -> AttachConfig:
        """Return a copy with `overrides` applied. A property for all labels replaces those for single labels."""
        properties = dict(self.properties)
        for role, by_label in overrides.properties_by_label.items():
            properties[role] = by_label if ALL_LABELS in by_label else properties.get(role, {}) | by_label
        changes = {name: value for name, value in vars(overrides).items() if value is not None}
        return msgspec.structs.replace(self, **changes | {"properties": properties})

    def pin(self, mappings: Sequence[LabelMapping], server: str) -> AttachConfig:
        """Return a copy that selects the inferred properties, so that ids stay stable if the inference changes."""
        properties: dict[Role, PropertySelector] = {
            "key": {mapping.label: mapping.key for mapping in mappings},
            "name": {mapping.label: mapping.name for mapping in mappings if mapping.name},
            "text": {mapping.label: mapping.text for mapping in mappings if mapping.text},
            "picture": {mapping.label: mapping.picture for mapping in mappings if mapping.picture},
        }
        return msgspec.structs.replace(self.merge(AttachOverrides(properties=properties)), server=server)


def read_attach_config(path: Path) -> AttachConfig | None:
    """Return the stored configuration, or None if the file does not exist."""
    if not path.exists():
        return None
    document = read_json(path)
    try:
        check_format_version(document["format_version"], ATTACHMENT_FORMAT, str(path))
        return msgspec.convert(document, AttachConfig)
    except (msgspec.ValidationError, KeyError, TypeError) as error:
        raise DataFormatError(f"{path} is damaged ({error!r}).", hint="Restore it from a backup.") from error


def write_attach_config(path: Path, config: AttachConfig) -> None:
    write_json(path, msgspec.to_builtins(config) | {"format_version": ATTACHMENT_FORMAT})
