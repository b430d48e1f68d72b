"""Arrays with the config.json of DGL-KE or of the RotatE authors' code."""

import json

import numpy as np
import pytest
import torch

from mmxgraph.core.errors import DataFormatError, InvalidArgumentError
from mmxgraph.importers.arrays import read_arrays
from mmxgraph.importers.base import ImportOptions
from mmxgraph.testing.synthetic import write_rows

DIMENSION = 64
GAMMA = 9.0
HALF_TURN = (GAMMA + 2) / DIMENSION
CONFIG = {"model": "RotatE", "gamma": GAMMA, "hidden_dim": DIMENSION}
RADIANS = np.random.default_rng(0).uniform(-np.pi, np.pi, (2, DIMENSION))
SCALED_PHASES = RADIANS * HALF_TURN / np.pi
ENTITIES = np.random.default_rng(1).normal(size=(5, DIMENSION, 2)) @ [1, 1j]


def import_arrays(directory, relations, config, score_name="rotate-l1"):
    write_rows(directory / "entities.dict", [(str(index), f"e{index}") for index in range(5)])
    write_rows(directory / "relations.dict", [("0", "first"), ("1", "second")])
    np.save(directory / "entity_embedding.npy", np.concatenate([ENTITIES.real, ENTITIES.imag], 1))
    np.save(directory / "relation_embedding.npy", relations)
    if config is not None:
        (directory / "config.json").write_text(json.dumps(config))
    return read_arrays(directory, ImportOptions(score=score_name)).module


@pytest.mark.parametrize(
    ("relations", "config"),
    [
        (SCALED_PHASES, CONFIG),
        (SCALED_PHASES, {"model_name": "RotatE", "gamma": 9, "emb_size": DIMENSION}),
        (SCALED_PHASES, {"model": "RotatE", "gamma": GAMMA}),
        (np.exp(1j * RADIANS), CONFIG),
        (RADIANS, None),
        (RADIANS, {"unrelated": 1}),
        (RADIANS, []),
    ],
)
def test_read_arrays_with_rotate_phases_converts_them_to_radians(tmp_path, relations, config):
    module = import_arrays(tmp_path, relations, config)
    scores = module.score(module.entities[:1], torch.tensor([1]), module.entities)
    expected = -np.abs(ENTITIES[0] * np.exp(1j * RADIANS[1]) - ENTITIES).sum(1)
    assert scores.tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("relations", "config", "message"),
    [
        (SCALED_PHASES, None, "within 0.17 rad"),
        (SCALED_PHASES, {"model": "RotatE"}, "with its gamma"),
        (SCALED_PHASES, CONFIG | {"gamma": "nine"}, "must be a number"),
        (SCALED_PHASES, CONFIG | {"hidden_dim": 500}, "dimension 500"),
        (RADIANS, CONFIG | {"gamma": 1}, "radians already"),
    ],
)
def test_read_arrays_with_ambiguous_phase_unit_is_rejected(tmp_path, relations, config, message):
    with pytest.raises(DataFormatError, match=message):
        import_arrays(tmp_path, relations, config)


@pytest.mark.parametrize(
    ("model_name", "score_name", "error_class", "message"),
    [
        ("RotatE", "rotate-l2", InvalidArgumentError, "Pass --score rotate-l1"),
        ("TransE_l2", "transe-l1", InvalidArgumentError, "Pass --score transe-l2"),
        ("pRotatE", "rotate-l1", DataFormatError, "not supported for arrays"),
    ],
)
def test_read_arrays_with_score_of_another_model_is_rejected(tmp_path, model_name, score_name, error_class, message):
    with pytest.raises(error_class, match=message):
        import_arrays(tmp_path, SCALED_PHASES, CONFIG | {"model": model_name}, score_name)
