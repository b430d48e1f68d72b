"""The regions of a graph in which a patch in one of each person's images determines their guild."""

import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pytest
from PIL import Image

from mmxgraph import Plan, Settings
from mmxgraph.core.errors import DataFormatError, StaleModelError
from mmxgraph.testing.synthetic import PATCH_IMAGE_SIZE, write_patch_graph
from mmxgraph.testing.workspace import InMemoryWorkspace

REGIONS = Settings(levels=("regions",), regions=1)


@pytest.fixture(scope="module")
def patch_workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("patches")
    ground_truth = write_patch_graph(directory / "data", "shape", person_count=120, images_per_person=2)
    workspace = InMemoryWorkspace.from_files(directory / "workspace", ground_truth.directory, image_size=84)
    workspace.train(modalities=["image"])
    return workspace, ground_truth


@pytest.fixture(scope="module")
def explanations(patch_workspace):
    workspace, _ = patch_workspace
    return workspace.explain_sample(10, settings=REGIONS)


@pytest.fixture
def copied_workspace(image_workspace, tmp_path):
    """A workspace on a copy of the images, which a test may modify."""
    template, ground_truth = image_workspace
    directory = shutil.copytree(ground_truth.directory, tmp_path / "data")
    graph = replace(template.graph, image_directory=directory)
    workspace = InMemoryWorkspace(tmp_path / "workspace", graph, template.embeddings)
    shutil.copytree(template.paths.models, workspace.paths.models)
    return workspace, ground_truth


def overwrite_image(path):
    Image.new("RGB", (9, 9), "pink").save(path)


def test_top_region_contains_the_planted_patch(patch_workspace, explanations):
    _, ground_truth = patch_workspace
    assert len(list(filter(ground_truth.is_patch_found, explanations))) >= 8
    for explanation in explanations:
        assert all(region.entity == explanation.head for region in explanation.regions)
        assert all(region.size == PATCH_IMAGE_SIZE for region in explanation.regions)


def test_top_image_is_the_one_with_the_planted_patch(patch_workspace, explanations):
    _, ground_truth = patch_workspace
    patch_images = {image for image, _ in ground_truth.patches.values()}
    assert len({explanation.pictures[0].image for explanation in explanations} & patch_images) >= 8


def test_retraining_without_the_regions_lowers_the_predictions_more_than_random_boxes(patch_workspace, explanations):
    workspace, _ = patch_workspace
    ids = [explanation.id for explanation in explanations]
    default, control, *_ = workspace.verify_stored(ids, plan=Plan(("regions",), seeds=1))
    assert (default.method, control.method) == ("default", "random")
    assert default.size == control.size
    assert default.net_mrr < min(-0.1, 2 * control.net_mrr)
    verifications = [workspace.explanation(explanation_id).verification for explanation_id in ids]
    assert fmean(verification.rank_regions - verification.control_rank for verification in verifications) > 0.2


@pytest.mark.parametrize(
    ("damage_image", "error_type", "message"),
    [(overwrite_image, StaleModelError, "have changed"), (Path.unlink, DataFormatError, "p239.png")],
    ids=["changed", "deleted"],
)
def test_explain_with_a_damaged_image_omits_only_the_regions(copied_workspace, damage_image, error_type, message):
    workspace, ground_truth = copied_workspace
    triple = ground_truth.test_facts[-1]
    settings = Settings(levels=("modalities", "regions"))
    complete = workspace.explain(*triple, settings=settings)
    damage_image(Path(complete.picture_folder) / complete.regions[0].image)

    partial = workspace.explain(*triple, settings=settings)
    assert partial.regions == []
    assert partial.modalities == complete.modalities
    assert partial.settings.levels == ("modalities",)
    assert partial.id != complete.id
    assert message in partial.notes[-1]
    with pytest.raises(error_type, match=message):
        workspace.explain(*triple, settings=REGIONS)


def test_report_with_a_deleted_image_says_that_it_is_unreadable(copied_workspace):
    workspace, ground_truth = copied_workspace
    explanation = workspace.explain(*ground_truth.test_facts[0], settings=REGIONS)
    (Path(explanation.picture_folder) / explanation.regions[0].image).unlink()
    assert "could not be read" in workspace.report().html()


def test_explain_gives_image_evidence_only_for_entities_with_images(image_workspace):
    workspace, ground_truth = image_workspace
    facts = [*ground_truth.test_facts[:4], ("hermit", "visits", "island")]
    for explanation in workspace.explain_many(facts, settings=REGIONS):
        entities = {evidence.entity for evidence in (*explanation.regions, *explanation.pictures)}
        assert entities == {explanation.head} - {"hermit"}
