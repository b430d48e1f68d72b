import pytest

from mmxgraph import NewEntity
from mmxgraph.core.errors import DataFormatError, InvalidArgumentError, UnsupportedOperationError


def test_predict_for_a_new_entity_uses_its_description(text_workspace):
    workspace, ground_truth = text_workspace
    for person, relation, guild in ground_truth.test_facts[:2]:
        new_entity = NewEntity("Ada", description=f"Someone who talks about the {ground_truth.keywords[person]}.")
        assert workspace.predict(new_entity, relation)[0].tail == guild


def test_predict_for_a_new_entity_uses_its_image(image_workspace):
    workspace, ground_truth = image_workspace
    for person, relation, guild in ground_truth.test_facts[:2]:
        new_entity = NewEntity("Ada", pictures=[ground_truth.directory / "images" / f"{person}.png"])
        assert workspace.predict(new_entity, relation)[0].tail == guild


@pytest.mark.parametrize(("school", "guild"), [("school1", "g1"), ("school2", "g2")])
def test_predict_for_a_new_entity_uses_its_outgoing_facts(structure_workspace, school, guild):
    workspace, _ = structure_workspace
    assert workspace.predict(NewEntity("Ada", facts=[("Ada", "attended", school)]), "joins")[0].tail == guild


def test_predict_heads_for_a_new_entity_uses_its_incoming_facts(structure_workspace):
    workspace, ground_truth = structure_workspace
    new_school = NewEntity("Academy", facts=[(f"p{index}", "attended", "Academy") for index in range(1, 40, 4)])
    predictions = workspace.predict("?", "attended", new_school, top=3, new=True)
    assert {ground_truth.schools.get(prediction.head) for prediction in predictions} == {"school1"}


@pytest.mark.parametrize(
    ("new_entity", "error_type", "message"),
    [
        (NewEntity("Ada"), InvalidArgumentError, "some of: facts, a description, images"),
        (NewEntity("Ada", facts=[("p0", "joins", "g0")]), InvalidArgumentError, "'Ada' at exactly one endpoint"),
        (NewEntity("Ada", pictures=["absent.png"] * 201), InvalidArgumentError, "200 images.* 201"),
        (NewEntity("Ada", pictures=["absent.png"]), DataFormatError, "absent.png"),
    ],
)
def test_predict_for_an_invalid_new_entity_raises(structure_workspace, new_entity, error_type, message):
    workspace, _ = structure_workspace
    with pytest.raises(error_type, match=message):
        workspace.predict("?", "attended", new_entity)


def test_predict_for_a_new_entity_with_an_unused_modality_raises(tiny_workspace):
    workspace, _ = tiny_workspace()
    workspace.train(modalities=["structure"], epochs=1, rank=8)
    with pytest.raises(UnsupportedOperationError, match=r"cannot use a description\. It takes: facts\."):
        workspace.predict(NewEntity("Ada", description="Someone."), "joins")
