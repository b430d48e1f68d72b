"""Loading a large graph into the managed server with Neo4j's importer, which is several times faster than Cypher."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.csv
from numpy.typing import NDArray

from mmxgraph.core.errors import DISK_FULL_HINT, StorageError
from mmxgraph.core.graph.knowledge_graph import Embeddings, IntArray, KnowledgeGraph
from mmxgraph.core.graph.metadata import GraphMetadata
from mmxgraph.core.graph.triples import SPLITS, Modality
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.client import Neo4jClient
from mmxgraph.storage.graph.codec import encode_entity, get_embedding_key
from mmxgraph.storage.graph.entity_diff import EntityDiff
from mmxgraph.storage.graph.identifiers import assign_identifiers, assign_property_keys
from mmxgraph.storage.graph.metadata import encode_metadata
from mmxgraph.storage.graph.writer import write_relations
from mmxgraph.storage.schema import create_schema
from mmxgraph.storage.server.java import build_java_command
from mmxgraph.storage.server.process import ManagedServer

Columns = dict[str, Any]  # by header, in the importer's notation

CSV_BATCH_SIZE = 20_000  # rows; as text, embeddings take many times their memory
MAX_ERROR_LENGTH = 600
DIRECTORY_PREFIX = ".import-"
ARRAY_DELIMITER = "\x1f"
IMPORTER_SETTINGS = "db.tx_log.preallocate=false\ndb.relationship_grouping_threshold=1000\n"


def import_graph(
    server: ManagedServer,
    graph: KnowledgeGraph,
    metadata: GraphMetadata,
    entity_diff: EntityDiff,
    embeddings: Mapping[Modality, Embeddings],
) -> None:
    """Build a new database, which replaces the server's at its next start. Call `finish_import` after that."""
    entity_columns = _build_entity_columns(graph, entity_diff)
    text_columns = [*entity_columns.values(), *graph.fact_properties.values(), [r.id for r in graph.relations]]
    is_multiline = any(not {"\n", "\r"}.isdisjoint(str(text)) for column in text_columns for text in set(column))

    server.home.mkdir(mode=0o700, exist_ok=True)
    for abandoned_directory in server.home.glob(f"{DIRECTORY_PREFIX}*"):  # of a killed load; loads do not overlap
        shutil.rmtree(abandoned_directory, ignore_errors=True)
    with (
        track_progress("Importing the graph"),
        tempfile.TemporaryDirectory(dir=server.home, prefix=DIRECTORY_PREFIX) as directory_name,
    ):
        directory = Path(directory_name)
        _write_csv(directory / "metadata.csv", _build_metadata_columns(replace(metadata, state="loading")))
        _write_csv(directory / "entities.csv", entity_columns, embeddings)
        _write_csv(directory / "facts.csv", _build_fact_columns(graph))
        _run_importer(directory, is_multiline=is_multiline)
        server.replace_database(directory / "data")


def finish_import(client: Neo4jClient, graph: KnowledgeGraph, metadata: GraphMetadata, entity_diff: EntityDiff) -> None:
    """Write what the importer cannot: the schema, the relations, and the keys of proxy nodes, whose types vary."""
    create_schema(client, metadata.origin)
    write_relations(client, graph)
    if graph.source_nodes:
        entity_diff.write(client)


def _run_importer(directory: Path, *, is_multiline: bool) -> None:
    (directory / "neo4j.conf").write_text(IMPORTER_SETTINGS, encoding="utf-8")
    options = [
        "--nodes=MmxGraph=metadata.csv",
        "--nodes=MmxEntity=entities.csv",
        "--relationships=facts.csv",
        "--id-type=integer",
        "--ignore-empty-strings=true",
        f"--multiline-fields={str(is_multiline).lower()}",
        f"--array-delimiter=U+{ord(ARRAY_DELIMITER):04X}",
    ]
    result = subprocess.run(
        [*build_java_command(), "org.neo4j.cli.AdminTool", "database", "import", "full", "neo4j", *options],
        cwd=directory,
        env=os.environ | {"NEO4J_HOME": str(directory), "NEO4J_CONF": str(directory)},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        output = (result.stderr or result.stdout)[:MAX_ERROR_LENGTH]
        raise StorageError(f"Neo4j's importer failed, and nothing was changed: {output}", hint=DISK_FULL_HINT)


def _build_metadata_columns(metadata: GraphMetadata) -> Columns:
    properties = encode_metadata(metadata)
    columns = {key: [properties[key]] for key in ("id", "fingerprint", "state", "origin")}
    return columns | {"format_version:long": [properties["format_version"]]}


def _build_entity_columns(graph: KnowledgeGraph, entity_diff: EntityDiff) -> Columns:
    indices = range(len(graph.entities))
    nodes = [encode_entity(graph, index) for index in indices]
    columns: Columns = {
        "row:ID": indices,
        ":LABEL": [ARRAY_DELIMITER.join(entity_diff.get_labels(index)) for index in indices],
    }
    for key in ("id", "name", "description", "picture_digest"):
        columns[key] = [node[key] or "" for node in nodes]
    for key in ("types", "images"):
        columns[f"{key}:string[]"] = [node[key] and ARRAY_DELIMITER.join(node[key]) for node in nodes]
    return columns


def _build_fact_columns(graph: KnowledgeGraph) -> Columns:
    heads, relations, tails, splits = graph.facts.T
    relation_ids = [relation.id for relation in graph.relations]
    relationship_types = assign_identifiers(relation_ids)
    columns = {
        ":START_ID": heads,
        ":END_ID": tails,
        ":TYPE": pyarrow.DictionaryArray.from_arrays(relations, [relationship_types[id_] for id_ in relation_ids]),
        "relation": pyarrow.DictionaryArray.from_arrays(relations, relation_ids),
        "split": pyarrow.DictionaryArray.from_arrays(splits, SPLITS),
    }
    for column, key in assign_property_keys(graph).items():
        columns[key] = pyarrow.array(graph.fact_properties[column], pyarrow.large_string())
    return columns


def _write_csv(path: Path, columns: Columns, embeddings: Mapping[Modality, Embeddings] = {}) -> None:
    """Write `columns`, and one further column for each modality in `embeddings`."""
    table = pyarrow.table(columns)
    entity_indices = {modality: np.array(values.entity_indices) for modality, values in embeddings.items()}
    with path.open("wb") as file:
        for start in range(0, len(table), CSV_BATCH_SIZE):
            batch = table.slice(start, CSV_BATCH_SIZE)
            for modality, indices in entity_indices.items():
                selected = slice(*indices.searchsorted([start, start + len(batch)]))
                cells = _format_vectors(embeddings[modality].vectors[selected], indices[selected] - start, len(batch))
                batch = batch.append_column(f"{get_embedding_key(modality)}:float[]", cells)
            pyarrow.csv.write_csv(batch, file, pyarrow.csv.WriteOptions(include_header=start == 0))


def _format_vectors(vectors: NDArray[np.float32], row_indices: IntArray, row_count: int) -> Any:
    """Return a string column of length `row_count`, with `vectors` at `row_indices` and nulls elsewhere."""
    values = pyarrow.array(vectors.ravel()).cast(pyarrow.large_string())
    lists = pyarrow.LargeListArray.from_arrays(np.arange(len(vectors) + 1) * vectors.shape[1], values)
    cells = pyarrow.compute.binary_join(lists, pyarrow.scalar(ARRAY_DELIMITER, pyarrow.large_string()))
    cell_indices = np.full(row_count, -1)
    cell_indices[row_indices] = np.arange(len(vectors))
    return cells.take(pyarrow.array(cell_indices, mask=cell_indices < 0))
