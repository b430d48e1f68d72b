"""Small graphs for the tests of `mmxgraph.core.graph`."""

from pathlib import Path

from mmxgraph.core.graph.builder import GraphBuilder
from mmxgraph.core.graph.knowledge_graph import SplitConfig
from mmxgraph.core.graph.triples import SPLITS

DEFAULT_SPLIT_CONFIG = SplitConfig()


def add_facts(builder, facts, split="train", **options):
    heads, relations, tails = zip(*facts, strict=True)
    columns = [builder.entities.encode(heads), builder.relations.encode(relations), builder.entities.encode(tails)]
    builder.add_facts([*columns, SPLITS.index(split)], **options)


def build_split_graph(facts, config=DEFAULT_SPLIT_CONFIG):
    """Build a graph whose splits are assigned according to `config`."""
    builder = GraphBuilder()
    add_facts(builder, facts)
    return builder.build(Path(), config)


def build_graph(*, entities=(), relations=(), **facts_by_split):
    """Build a graph with the supplied splits. An endpoint is an id, or a pair of a type and an id."""
    builder = GraphBuilder()
    builder.has_splits = True
    builder.add_entities(entities)
    builder.add_relations(relations)
    for split, facts in facts_by_split.items():
        add_facts(builder, facts, split)
    for key, index in builder.entities.items():
        if isinstance(key, tuple):
            builder.types[index].add(key[0])
    builder.resolve_ids()
    return builder.build(Path(), None)


def get_split_by_fact(graph):
    return {
        (graph.entities[head].id, graph.relations[relation].id, graph.entities[tail].id): SPLITS[split]
        for head, relation, tail, split in graph.facts
    }
