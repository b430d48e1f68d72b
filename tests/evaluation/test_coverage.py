import pytest

from mmxgraph.evaluation.coverage import count_untrained, describe_untrained
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from mmxgraph.testing.workspace import InMemoryWorkspace


@pytest.fixture
def triple_store(tmp_path):
    """The test split has seven untrained entities, one untrained relation, and one fully trained triple."""
    test_facts = [*((f"new{index}", "next", "n0") for index in range(7)), ("n0", "likes", "n1"), ("n0", "next", "n5")]
    write_rows(tmp_path / "data" / "train.tsv", generate_ring_facts())
    write_rows(tmp_path / "data" / "test.tsv", test_facts)
    write_rows(tmp_path / "data" / "entity2text.txt", [("new0", "Zero")])
    return InMemoryWorkspace.from_files(tmp_path, tmp_path / "data", embeddings=False).open_session().triple_store


def test_describe_untrained_lists_five_entities_and_the_relation(triple_store):
    entities, relations = describe_untrained(triple_store, triple_store.get_triples("test"))
    assert entities.startswith("The entities 'new0' (Zero), 'new1', 'new2', 'new3', 'new4' and 2 more have no training")
    assert relations.startswith("The relation 'likes' has no training facts")


def test_count_untrained_counts_triples_with_an_untrained_entity_or_relation(triple_store):
    assert count_untrained(triple_store, triple_store.get_triples("test")) == 8
