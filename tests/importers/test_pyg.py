import pytest
import torch
from torch_geometric.nn import kge

from mmxgraph.core.errors import DataFormatError
from tests.importers.ring import ENTITY_IDS, RELATION_IDS, assert_scores, write_id_maps


@pytest.mark.parametrize("source_type", ["pickle", "state dict", "module"])
@pytest.mark.parametrize(
    ("model_class", "score_name", "expected_loss"),
    [
        (kge.TransE, "transe-l1", "margin"),
        (kge.DistMult, "distmult", "margin"),
        (kge.ComplEx, "complex", "logistic"),
        (kge.RotatE, "rotate-l2", "logistic"),
    ],
)
def test_import_pyg_model_scores_as_pyg(ring_workspace, tmp_path, source_type, model_class, score_name, expected_loss):
    model = model_class(num_nodes=12, num_relations=3, hidden_channels=8)
    write_id_maps(tmp_path)
    if source_type == "pickle":
        torch.save(model, tmp_path / "model.pt")
        evaluation = ring_workspace.import_model(tmp_path)
    elif source_type == "state dict":
        torch.save(model.state_dict(), tmp_path / "state.pth")
        evaluation = ring_workspace.import_model(tmp_path / "state.pth", score=score_name)
    else:
        evaluation = ring_workspace.import_model(model, entity_ids=ENTITY_IDS, relation_ids=RELATION_IDS)

    assert evaluation.model.origin.loss == expected_loss
    candidates = torch.arange(12)
    relations = torch.full_like(candidates, RELATION_IDS.index("next"))
    assert_scores(
        ring_workspace,
        ENTITY_IDS,
        tail_scores=model(torch.full_like(candidates, ENTITY_IDS.index("007")), relations, candidates),
        head_scores=model(candidates, relations, torch.full_like(candidates, ENTITY_IDS.index("NA"))),
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"weight": torch.ones(2, 2)}, "is not PyG's TransE"),
        (kge.DistMult(12, 3, 8).state_dict(), "not those of PyG's complex"),
    ],
)
def test_import_state_dict_of_another_model_is_rejected(ring_workspace, tmp_path, content, message):
    write_id_maps(tmp_path)
    torch.save(content, tmp_path / "state.pt")
    with pytest.raises(DataFormatError, match=message):
        ring_workspace.import_model(tmp_path, score="complex")
