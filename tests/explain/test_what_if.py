import pytest

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError, UnsupportedOperationError
from mmxgraph.testing.synthetic import write_rows

PERSON = "p204"  # joins g0 in the test split


def get_description(workspace, entity_id):
    return next(entity.description for entity in workspace.graph.entities if entity.id == entity_id)


def test_what_if_with_another_school_predicts_its_guild(structure_workspace, tmp_path):
    workspace, _ = structure_workspace
    added_file = write_rows(tmp_path / "add.tsv", [(PERSON, "attended", "school3")])
    removed = [(PERSON, "attended", "school0")]
    best, previous_best = workspace.what_if(PERSON, "joins", remove=removed, add=added_file, top=1)
    assert (best.tail, best.rank) == ("g3", 1)
    assert (previous_best.tail, previous_best.rank_before) == ("g0", 1)
    assert previous_best.score < previous_best.score_before


def test_what_if_with_another_keyword_predicts_its_guild(text_workspace):
    workspace, _ = text_workspace
    description = get_description(workspace, PERSON).replace("violin", "tiger")
    assert workspace.what_if(PERSON, "joins", describe={PERSON: description})[0].tail == "g3"


def test_what_if_with_the_same_description_changes_no_score(text_workspace):
    workspace, _ = text_workspace
    for prediction in workspace.what_if(PERSON, "joins", describe={PERSON: get_description(workspace, PERSON)}):
        assert prediction.rank == prediction.rank_before
        assert prediction.score == pytest.approx(prediction.score_before, abs=1e-3)


def test_what_if_for_a_head_query_changes_only_the_edited_candidates(structure_workspace):
    workspace, _ = structure_workspace
    predictions = workspace.what_if("?", "joins", "g0", remove=[(PERSON, "attended", "school0")], top=999)
    changed = {prediction.head for prediction in predictions if abs(prediction.score - prediction.score_before) > 1e-3}
    assert changed == {PERSON, "school0"}


def test_what_if_with_a_tail_lists_it_beyond_the_top(structure_workspace):
    workspace, _ = structure_workspace
    predictions = workspace.what_if(PERSON, "joins", "island", add=[(PERSON, "visits", "island")], top=1)
    assert [prediction.tail for prediction in predictions] == ["g0", "island"]


@pytest.mark.parametrize(
    ("edits", "error_type", "message"),
    [
        ({}, InvalidArgumentError, "between 1 and 1,000, not 0"),
        ({"remove": [("p0", "joins", "g1")]}, InvalidArgumentError, "'p0 joins g1' is not a training fact"),
        ({"add": [("p0", "joins", "g0")]}, InvalidArgumentError, "'p0 joins g0' is a training fact already"),
        ({"describe": {"nobody": "text"}}, NotFoundError, "nobody"),
    ],
)
def test_what_if_with_invalid_edits_raises(structure_workspace, edits, error_type, message):
    workspace, _ = structure_workspace
    with pytest.raises(error_type, match=message):
        workspace.what_if("p0", "joins", **edits)


@pytest.mark.parametrize(
    ("trained_modality", "edits", "message"),
    [
        ("text", {"remove": [("p0", "joins", "g0")]}, "does not use structure"),
        ("structure", {"describe": {"p0": "text"}}, "does not use text"),
    ],
)
def test_what_if_with_edits_of_an_unused_modality_raises(tiny_workspace, trained_modality, edits, message):
    workspace, _ = tiny_workspace()
    workspace.train(modalities=[trained_modality], epochs=1, rank=8)
    with pytest.raises(UnsupportedOperationError, match=message):
        workspace.what_if("p0", "joins", **edits)
