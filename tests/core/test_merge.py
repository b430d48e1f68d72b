import pytest

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.graph.merge import merge_graphs
from mmxgraph.core.graph.triples import Entity
from tests.core.graphs import build_graph, get_split_by_fact

PREFIXED_GRAPH = build_graph(train=[(("Gene", "1"), "r", ("Disease", "1"))])
UNPREFIXED_GRAPH = build_graph(train=[(("Gene", "1"), "r", ("Gene", "2"))])


@pytest.mark.parametrize(
    ("stored", "new", "gene_id"),
    [(PREFIXED_GRAPH, UNPREFIXED_GRAPH, "Gene::1"), (UNPREFIXED_GRAPH, PREFIXED_GRAPH, "1")],
)
def test_merge_with_type_prefix_on_one_side_keeps_stored_id(stored, new, gene_id):
    assert list(get_split_by_fact(merge_graphs(stored, new))) == [(gene_id, "r", "2"), (gene_id, "r", "Disease::1")]


def test_merge_with_conflicting_type_raises():
    new = build_graph(train=[(("Drug", "2"), "r", ("Gene", "1"))])
    with pytest.raises(DataFormatError, match="'2' is stored as a Gene, and the new data has it as a Drug"):
        merge_graphs(UNPREFIXED_GRAPH, new)


def test_merge_keeps_stored_splits_and_puts_new_twin_in_same_split():
    stored = build_graph(train=[("a", "r", "b")], test=[("b", "r", "c")])
    new = build_graph(train=[("b", "r", "c"), ("c", "r", "b"), ("c", "r", "d")])
    assert get_split_by_fact(merge_graphs(stored, new)) == {
        ("a", "r", "b"): "train",
        ("c", "r", "d"): "train",
        ("b", "r", "c"): "test",
        ("c", "r", "b"): "test",
    }


def test_merge_with_conflicting_name_keeps_stored_name_and_warns():
    stored = build_graph(entities=[Entity("a", "Stored")], train=[("a", "r", "b")])
    new = build_graph(entities=[Entity("a", "New", "A description.")], train=[("a", "r", "c")])
    merged = merge_graphs(stored, new)
    assert merged.entities[0] == Entity("a", "Stored", "A description.")
    (warning,) = merged.warnings
    assert warning.endswith("1, such as 'a'.")
