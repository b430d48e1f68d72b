"""Inference of which labels, properties and relationship types to read from the user's database."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mmxgraph.core.errors import NotFoundError, WorkspaceStateError
from mmxgraph.core.graph.column_aliases import COLUMN_ALIASES, match_column, normalize_name
from mmxgraph.core.graph.vocabulary import LabelIndex
from mmxgraph.core.types.results import LabelMapping
from mmxgraph.storage.attach.config import ALL_LABELS, AttachConfig, AttachOverrides, Role
from mmxgraph.storage.client import Neo4jClient

MAX_MEAN_KEY_LENGTH = 200  # characters
MIN_MEAN_PROSE_LENGTH = 60
MAX_LISTED_PROPERTIES = 40


@dataclass(frozen=True)
class PropertyProfile:
    """Statistics of one property's values on the nodes of one label. Of a list, the first element counts as text."""

    num_nodes: int
    num_key_values: int  # strings and integers
    num_texts: int
    num_texts_with_spaces: int
    num_image_paths: int
    mean_length: float  # of the texts

    @property
    def is_image(self) -> bool:
        return 2 * self.num_image_paths > self.num_texts

    @property
    def is_prose(self) -> bool:
        """Whether most texts are long and have spaces, unlike URLs, hashes and secrets."""
        return self.mean_length >= MIN_MEAN_PROSE_LENGTH and 2 * self.num_texts_with_spaces > self.num_texts


Profiles = Mapping[str, PropertyProfile]  # by property key


def infer_label_mappings(
    source: Neo4jClient, config: AttachConfig, overrides: AttachOverrides, warnings: list[str]
) -> list[LabelMapping]:
    """Return the mapping of each selected label that has a key, and append a message to `warnings` for the others.

    The most frequent label comes first, since it is the most general one of a node that has several.
    """
    node_counts, profiles = _read_profiles(source)
    _check_overrides(overrides, profiles)
    labels = _select_names("label", sorted(node_counts), config.labels)
    labels.sort(key=lambda label: (-node_counts[label], label))

    key_candidates = {label: _list_key_candidates(label, profiles[label], node_counts[label]) for label in labels}
    unique_properties = {
        (record["label"], record["property"])
        for record in source.run_source_read("distinct_value_counts", properties=key_candidates)
        if record["num_distinct_values"] == node_counts[record["label"]]
    }
    mappings = []
    for label in labels:
        inferred = _infer_text_properties(profiles[label])
        inferred["key"] = next((key for key in key_candidates[label] if (label, key) in unique_properties), None)
        selected = {
            role: _select_property(config.properties.get(role, {}), label, profiles[label], default)
            for role, default in inferred.items()
        }
        if key := selected["key"]:
            mappings.append(
                LabelMapping(
                    label=label,
                    nodes=node_counts[label],
                    key=key,
                    name=selected["name"],
                    text=selected["text"],
                    picture=selected["picture"],
                )
            )
        else:
            warnings.append(
                f"The label {label} has no property that is unique among its nodes, so it is not read. "
                f"To name one: --key '{label}=PROPERTY'"
            )
    if not mappings:
        raise NotFoundError("No label has a key.", hint=f"Name one with --key PROPERTY. {warnings[0]}")
    return mappings


def select_relationship_types(source: Neo4jClient, config: AttachConfig) -> list[str]:
    types = source.run_source_read("relationship_types")[0]["types"]
    user_types = sorted(name for name in types if not name.startswith("MMX_"))
    return _select_names("relationship type", user_types, config.relationships)


def _read_profiles(source: Neo4jClient) -> tuple[dict[str, int], dict[str, Profiles]]:
    """Return the node count and the property profiles of each label."""
    node_counts = {}
    profiles = defaultdict[str, dict[str, PropertyProfile]](dict)
    for record in source.run_source_read("property_profiles"):
        label = record.pop("label")
        key = record.pop("property")
        if key is None:
            node_counts[label] = record["num_nodes"]
        else:
            profiles[label][key] = PropertyProfile(**record)
    if not node_counts:
        raise WorkspaceStateError(
            "The database has no labeled nodes.", hint="Check NEO4J_URI and NEO4J_DATABASE, or use `load`."
        )
    return node_counts, {label: profiles[label] for label in node_counts}


def _check_overrides(overrides: AttachOverrides, profiles: Mapping[str, Profiles]) -> None:
    """Refuse unknown labels and properties in `overrides`. Those in the stored configuration may have been deleted."""
    for by_label in overrides.properties_by_label.values():
        for label, key in by_label.items():
            if label != ALL_LABELS and label not in profiles:
                raise NotFoundError(f"There is no label '{label}'. The database has: {', '.join(sorted(profiles))}.")
            labels = list(profiles) if label == ALL_LABELS else [label]
            existing_keys = sorted(set[str]().union(*(profiles[name] for name in labels)))
            if key and key not in existing_keys:
                subject = "Nodes" if label == ALL_LABELS else f"Nodes of {label}"
                listed_keys = ", ".join(existing_keys[:MAX_LISTED_PROPERTIES])
                raise NotFoundError(f"{subject} have no property '{key}'. They have: {listed_keys}.")


def _select_names(noun: str, existing: list[str], requested: Sequence[str]) -> list[str]:
    """Return the `existing` names that match `requested`, or all if that is empty or has "*"."""
    if not requested or "*" in requested:
        return existing
    index = LabelIndex(noun, existing, existing)
    return sorted({existing[index.resolve(name)] for name in requested})


def _list_key_candidates(label: str, profiles: Profiles, num_nodes: int) -> list[str]:
    """Return the properties that every node has and that are named like a key or a name, the likeliest first."""
    keys = sorted(
        key
        for key, profile in profiles.items()
        if profile.num_key_values == num_nodes and profile.mean_length <= MAX_MEAN_KEY_LENGTH
    )
    id_keys = [key for key in keys if normalize_name(key).endswith(("id", "key", "code", "identifier"))]
    aliases = ["id", f"{label}id", *COLUMN_ALIASES["id"], *id_keys, *COLUMN_ALIASES["name"], "email", "username"]
    return list(dict.fromkeys(filter(None, (match_column([alias], keys) for alias in aliases))))


def _infer_text_properties(profiles: Profiles) -> dict[Role, str | None]:
    """Return the likeliest properties for the name, the text and the image."""
    keys = sorted(key for key, profile in profiles.items() if profile.num_texts)
    image_key = next((key for key in keys if profiles[key].is_image), None)
    keys = [key for key in keys if key != image_key]
    name_keys = [key for key in keys if normalize_name(key).endswith("name")]
    name_key = match_column([*COLUMN_ALIASES["name"], *name_keys], keys)
    keys = sorted((key for key in keys if key != name_key), key=lambda key: -profiles[key].mean_length)
    prose_keys = [key for key in keys if profiles[key].is_prose]
    text_key = match_column([*COLUMN_ALIASES["description"], *prose_keys], keys)
    return {"name": name_key, "text": text_key, "picture": image_key}


def _select_property(by_label: Mapping[str, str], label: str, profiles: Profiles, default: str | None) -> str | None:
    """Return the configured property for `label`. One that is configured for all labels applies where it exists."""
    if label in by_label:
        return by_label[label] or None
    key = by_label.get(ALL_LABELS)
    if key == "":
        return None
    return key if key in profiles else default
