"""The entry points: a data set to a `KnowledgeGraph`, and a file of facts to triples."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmxgraph.core.errors import DataFormatError, InvalidArgumentError, collect_errors
from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.graph.images import filter_usable_images
from mmxgraph.core.graph.knowledge_graph import TRAIN, KnowledgeGraph, SplitConfig
from mmxgraph.core.graph.triples import Fact, Modality, Split, Triple
from mmxgraph.core.graph.validation import MIN_SUSPICIOUS_RELATIONS, find_relation_column_order
from mmxgraph.core.graph.vocabulary import Vocabulary
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.readers.attributes import read_attributes
from mmxgraph.readers.columns import ColumnSpec
from mmxgraph.readers.detection import detect_layout
from mmxgraph.readers.features import read_features
from mmxgraph.readers.file_names import infer_split
from mmxgraph.readers.images import add_images
from mmxgraph.readers.layout import Layout
from mmxgraph.readers.neo4j_admin import read_neo4j_admin_files
from mmxgraph.readers.tables.table import Table
from mmxgraph.readers.triples import ColumnOption, read_fact_tables
from mmxgraph.readers.unread_files import describe_unread_files

DEFAULT_COLUMN_MAPPING = {"head": "column 1", "relation": "column 2", "tail": "column 3"}


class ReadOptions(NamedTuple):
    """The arguments of `Workspace.load` that determine which graph the files describe."""

    loader: str | None = None  # a recipe's name or path; None detects the layout
    columns: ColumnOption = None
    language: str = "en"
    seed: int = 0
    hold_out: Sequence[str] = ()


def read_graph(path: Path, options: ReadOptions, *, assign_splits: bool = True) -> KnowledgeGraph:
    """Read and validate a whole data set, so that no error in its files can surface while it is being stored.

    With `assign_splits`, facts that come without splits are split by `options.seed`; otherwise they are training facts.
    """
    layout = detect_layout(path, options.loader, options.language)
    recipe = layout.recipe
    if "train" not in layout.fact_files:
        raise DataFormatError(
            f"{path} has no training facts: the loader {recipe.name} looks for {', '.join(recipe.facts.train)}. "
            "Add them, or pass the file of facts itself."
        )
    train_files = layout.fact_files["train"]
    builder = GraphBuilder()
    with track_progress("Reading facts"):
        mapped_ids = _read_facts(layout, options.columns, builder)
    if not builder.num_facts:
        source = train_files[0] if len(train_files) == 1 else path
        message = f"{source} contains no facts. Each fact needs a head, a relation and a tail."
        raise DataFormatError(" ".join([message, *describe_unread_files(layout)]))
    builder.resolve_ids()
    builder.undirected_relations.update(recipe.facts.undirected_relations)
    with track_progress("Reading names and texts"):
        read_attributes(layout, builder)
    if recipe.facts.train:  # a single table has no image directory
        add_images(layout, builder)
    # An unusable image gets a separate warning, so it counts as read.
    layout.read_files.update(
        os.path.normpath(layout.root / image) for images in builder.images.values() for image in images
    )
    filter_usable_images(builder, layout.root)

    split_config = SplitConfig(options.seed, options.hold_out, recipe.facts.equivalent_relations)
    graph = builder.build(layout.root, split_config if assign_splits else None)
    if assign_splits and not graph.split_sizes[TRAIN]:
        raise DataFormatError(f"{train_files[0]} contains no training facts.")
    _add_features(layout, graph, mapped_ids)
    if not options.columns:
        graph.warnings.extend(_describe_column_order(graph))
    graph.warnings.extend(describe_unread_files(layout))
    return replace(graph, layout=recipe.name)


def read_triples(path: Path, vocabulary: Vocabulary, errors: list[str] | None = None) -> list[Triple]:
    """Read facts and resolve them in `vocabulary`. If `errors` is not None, invalid rows are reported there."""
    triples = []
    table = Table(path, ColumnSpec(Fact._fields, order=Fact._fields))
    for (line,), cells in table.iter_blocks(block_size=1, errors=errors):
        with collect_errors(errors, f"{path}, line {line}: "):
            triples.append(vocabulary.resolve(*(cells[role][0] for role in Fact._fields)))
    return triples


def _read_facts(layout: Layout, columns: ColumnOption, builder: GraphBuilder) -> list[str] | None:
    """Run the recipe's reader. Return the entity ids in the order of the data set's id map, if it has one."""
    reader = layout.recipe.facts.reader
    if columns and reader != "table":
        raise InvalidArgumentError(
            f"`columns` does not apply to the layout {layout.recipe.name}, whose files define their own structure.",
            hint="Omit --columns.",
        )
    fact_files = layout.fact_files
    mapped_ids = None
    match reader:
        case "table":
            mapped_ids = read_fact_tables(layout, columns, builder)
        case "neo4j-admin":
            fact_files = read_neo4j_admin_files(layout, builder)
        case "rdf":
            from mmxgraph.readers.rdf import RdfReader  # rdflib is slow to import

            RdfReader(layout, builder).read_files()
    builder.warnings += _describe_misnamed_training_files(fact_files)
    return mapped_ids


def _add_features(layout: Layout, graph: KnowledgeGraph, mapped_ids: list[str] | None) -> None:
    """Add precomputed features only for modalities without raw data, since features cannot be masked."""
    has_raw_data: dict[Modality, bool] = {
        "text": any(entity.description for entity in graph.entities),
        "image": any(entity.images for entity in graph.entities),
    }
    for modality, files in layout.recipe.features.items():
        if not has_raw_data[modality] and (features := read_features(layout, files, graph, mapped_ids)):
            graph.features[modality] = features


def _describe_misnamed_training_files(fact_files: Mapping[Split, Sequence[Path]]) -> list[str]:
    return [
        f"{file} is named like the {split} split, but its facts are not held out as one. To hold them out, name the "
        "files consistently, such as train_edges and test_edges, and load their directory."
        for file in fact_files.get("train", ())
        if (split := infer_split(file)) in ("valid", "test")
    ]


def _describe_column_order(graph: KnowledgeGraph) -> list[str]:
    """Warn about a misplaced relation column in a headerless table with too few relations for `find_data_warnings`."""
    if not 3 <= len(graph.relations) < MIN_SUSPICIOUS_RELATIONS or DEFAULT_COLUMN_MAPPING not in graph.columns.values():
        return []
    if not (order := find_relation_column_order(graph)):
        return []
    return [
        f"Column {order.split(',').index('relation') + 1} looks like the relation, since it has far fewer distinct "
        f"values than column 2. If so, load again with --replace --columns {order}."
    ]
