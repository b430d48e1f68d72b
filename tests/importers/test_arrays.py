import numpy as np
import pytest
import torch

from mmxgraph.core.errors import (
    DataFormatError,
    DivergenceError,
    InvalidArgumentError,
    NotFoundError,
    UnsupportedOperationError,
)
from mmxgraph.importers.validation import MAX_ENTITY_DIM
from tests.importers.ring import ENTITY_IDS, RELATION_IDS, TRAIN_FACTS, assert_scores, write_id_maps

ENTITIES = np.ones((12, 4))
RELATIONS = np.ones((3, 4))


def write_arrays(directory, entities=ENTITIES, relations=RELATIONS, entity_ids=ENTITY_IDS):
    write_id_maps(directory, entity_ids)
    np.save(directory / "entities.npy", entities)
    np.save(directory / "relations.npy", relations)
    return directory


def test_import_complex_arrays_with_reciprocals_ranks_heads_by_them(ring_workspace, tmp_path):
    entities = torch.randn(12, 4, dtype=torch.complex128)
    relations = torch.randn(6, 4, dtype=torch.complex128)
    ring_workspace.import_model(write_arrays(tmp_path, entities, relations), score="ComplEx")
    relation = RELATION_IDS.index("next")
    assert_scores(
        ring_workspace,
        ENTITY_IDS,
        tail_scores=(entities.conj() @ (entities[ENTITY_IDS.index("007")] * relations[relation])).real,
        head_scores=(entities.conj() @ (entities[ENTITY_IDS.index("NA")] * relations[relation + 3])).real,
    )


def test_explain_arrays_without_loss_notes_the_fallback_loss(ring_workspace, tmp_path):
    ring_workspace.import_model(write_arrays(tmp_path, torch.randn(12, 4), torch.randn(3, 4)), score="distmult")
    assert "loss is not known" in " ".join(ring_workspace.explain(*TRAIN_FACTS[0]).notes)


def test_verify_arrays_is_unsupported(ring_workspace, tmp_path):
    ring_workspace.import_model(write_arrays(tmp_path), score="distmult")
    with pytest.raises(UnsupportedOperationError, match="cannot be retrained: its weights do not say"):
        ring_workspace.verify(TRAIN_FACTS[:1])


def test_import_arrays_that_lack_an_entity_ranks_it_last_at_any_scale(ring_workspace, tmp_path):
    entity_ids = [entity_id for entity_id in ENTITY_IDS if entity_id != "n11"]
    entities = torch.randn(11, 4)

    def compute_mean_rank(scale):
        write_arrays(tmp_path, scale * entities, scale * entities[:3], entity_ids)
        return ring_workspace.import_model(tmp_path, score="transe-l1").metrics.mean_rank

    assert compute_mean_rank(1) == compute_mean_rank(2**30)


@pytest.mark.parametrize(
    ("files", "error_class", "message"),
    [
        ({"entities": np.ones((11, 4))}, DataFormatError, "12 entity ids, but vectors of the shape"),
        ({"entities": np.ones((12, 6))}, DataFormatError, "do not fit distmult"),
        ({"entities": np.ones((12, 4), complex)}, DataFormatError, "takes real numbers"),
        ({"entities": np.full((12, 4), np.nan)}, DivergenceError, "not all finite"),
        ({"entities": np.array([{}] * 12)}, DataFormatError, "not a matrix of real or complex numbers"),
        ({"entities": np.ones(12)}, DataFormatError, r"has the shape \(12,\)"),
        ({"relations": np.ones((4, 4))}, DataFormatError, "4 relation vectors for 3 ids"),
        ({"entity_ids": [f"x{id_}" for id_ in ENTITY_IDS]}, DataFormatError, "none of its entity ids"),
        (
            {"entities": np.ones((12, MAX_ENTITY_DIM + 1)), "relations": np.ones((3, MAX_ENTITY_DIM + 1))},
            DataFormatError,
            "exceeds the limit",
        ),
    ],
)
def test_import_invalid_arrays_stores_nothing(ring_workspace, tmp_path, files, error_class, message):
    with pytest.raises(error_class, match=message):
        ring_workspace.import_model(write_arrays(tmp_path, **files), score="distmult")
    assert ring_workspace.open_session().models.is_empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--score: one of transe-l1"),
        ({"score": "tucker"}, "no score function 'tucker'"),
        ({"score": "distmult", "loss": "hinge"}, "no loss 'hinge'"),
        ({"score": "distmult", "loss": "margin"}, "Pass --margin"),
        ({"score": "distmult", "loss": "margin", "margin": np.inf}, "finite number, not inf"),
        ({"score": "distmult", "training": {"epochs": 3}}, "only to a PyKEEN result"),
    ],
)
def test_import_arrays_with_invalid_options_stores_nothing(ring_workspace, tmp_path, options, message):
    with pytest.raises(InvalidArgumentError, match=message):
        ring_workspace.import_model(write_arrays(tmp_path), **options)
    assert ring_workspace.open_session().models.is_empty


def test_import_missing_path_raises_not_found(ring_workspace, tmp_path):
    with pytest.raises(NotFoundError, match="missing does not exist"):
        ring_workspace.import_model(tmp_path / "missing")
