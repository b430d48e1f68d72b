from hypothesis import given
from hypothesis import strategies as st

from mmxgraph.storage.graph.identifiers import assign_identifiers

COLLIDING_NAMES = ["a b", "a_b", "a/b", "a_b_2", "MMX_EVIDENCE", "MmxGraph", "Entity", "_Entity", "1", "`"]


@given(st.sets(st.sampled_from(COLLIDING_NAMES) | st.text(min_size=1, max_size=4)))
def test_assign_identifiers_for_any_names_returns_unique_unreserved_identifiers(names):
    identifiers = set(assign_identifiers(names).values())
    assert len(identifiers) == len(names)
    assert not any(name == "Entity" or name.lower().startswith("mmx") or "`" in name for name in identifiers)


def test_assign_identifiers_on_collision_keeps_the_valid_name():
    assert assign_identifiers(["a b", "a_b"]) == {"a_b": "a_b", "a b": "a_b_2"}


def test_assign_identifiers_on_collision_keeps_existing_identifiers():
    assert assign_identifiers(["a b", "a_b"], {"a b": "a_b"}) == {"a b": "a_b", "a_b": "a_b_2"}
