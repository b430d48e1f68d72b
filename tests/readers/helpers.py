"""Helpers that write data files, read them, and convert a graph to plain values."""

import re

from PIL import Image

from mmxgraph.core.graph.triples import SPLITS
from mmxgraph.core.graph.validation import find_data_warnings
from mmxgraph.readers.dataset import ReadOptions, read_graph


def read_dataset(path, **options):
    return read_graph(path, ReadOptions(**options))


def read_from_text(directory, text, name="facts.csv", **options):
    return read_dataset(write_files(directory, {name: text}) / name, **options)


def write_files(directory, files):
    """Write each text or bytes value of `files` under its relative path, and return `directory`."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def write_image(path, color="red"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (16, 16), color).save(path)
    return path


def list_facts(graph, split=None):
    return sorted(
        (graph.entities[head].id, graph.relations[relation].id, graph.entities[tail].id)
        for head, relation, tail, split_index in graph.facts
        if split in (None, SPLITS[split_index])
    )


def get_entity_values(graph, attribute):
    return {entity.id: getattr(entity, attribute) for entity in graph.entities}


def get_fact_properties(graph):
    return {name: values.tolist() for name, values in graph.fact_properties.items()}


def get_features(graph, modality):
    _, entity_indices, vectors = graph.features[modality]
    return {graph.entities[index].id: vector for index, vector in zip(entity_indices, vectors, strict=True)}


def join_warnings(graph):
    return "\n".join([*graph.warnings, *find_data_warnings(graph)])


def get_unread_names(graph):
    match = re.search(r"that were not read: (.*?)\. [A-Z]", "\n".join(graph.warnings))
    return match[1].split(", ") if match else []
