import pytest

from mmxgraph.core.utils.formatting import format_caption, format_cell


@pytest.mark.parametrize(
    ("relation_id", "name", "expected"),
    [
        ("/award/award_category/winners./award/award_honor/ceremony", None, "winners · ceremony"),
        ("/people/person/place_of_birth", "people person place of birth", "place of birth"),
        ("http://example.org/onto#part_of", None, "part of"),
        ("http://example.org/prop/P31", "instance of", "instance of"),
        ("and/or", None, "and/or"),
        ("r", "x" * 50, "x" * 35 + "…"),
    ],
)
def test_format_caption_keeps_most_specific_part(relation_id, name, expected):
    assert format_caption(relation_id, name or relation_id) == expected


@pytest.mark.parametrize(
    ("value", "expected"), [(None, ""), (float("nan"), ""), (7.0, "7"), (b"text", "text"), (["a", 1.5], "a|1.5")]
)
def test_format_cell_matches_csv_text(value, expected):
    assert format_cell(value) == expected
