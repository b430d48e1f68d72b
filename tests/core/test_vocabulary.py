import pytest

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError
from mmxgraph.core.graph.vocabulary import LabelIndex

LABELS = LabelIndex("entity", ["Q1", "Q2", "Q3", "Q4", "Q5"], ["Georgia", "Georgia", "New York", "Q1", "Portugal"])


@pytest.mark.parametrize(("text", "expected"), [("Q2", 1), ("Portugal", 4), ("new_york", 2), ("q5", 4), ("Q1", 0)])
def test_resolve_prefers_id_to_name(text, expected):
    assert LABELS.resolve(text) == expected


def test_resolve_with_ambiguous_name_lists_ids():
    with pytest.raises(InvalidArgumentError, match=r"ambiguous.*Q1 \(Georgia\), Q2 \(Georgia\)"):
        LABELS.resolve("Georgia")


@pytest.mark.parametrize(("text", "suggestion"), [("Portgual", "Portugal"), ("york", "New York")])
def test_resolve_with_unknown_name_suggests_nearest(text, suggestion):
    with pytest.raises(NotFoundError, match=f"Nearest: .*{suggestion}"):
        LABELS.resolve(text)


def test_resolve_without_similar_name_lists_first_labels():
    ids = [f"r{index}" for index in range(10)]
    with pytest.raises(NotFoundError, match=r"The graph has: r0, .*, r7 and 2 more\.$"):
        LabelIndex("relation", ids, ids).resolve("unknown")
