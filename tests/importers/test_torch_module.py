import pytest
from torch import nn

from mmxgraph import Workspace
from mmxgraph.core.errors import DataFormatError, InvalidArgumentError, UnsupportedOperationError
from mmxgraph.testing.workspace import InMemoryWorkspace
from tests.importers.custom_model import CustomDistMult, import_custom_model
from tests.importers.ring import ENTITY_IDS, RELATION_IDS, TRAIN_FACTS, write_graph

IDS = {"entity_ids": ENTITY_IDS, "relation_ids": RELATION_IDS}


def test_predict_in_workspace_without_the_module_is_unsupported(ring_workspace):
    import_custom_model(ring_workspace, "custom")
    reopened = InMemoryWorkspace(ring_workspace.path, ring_workspace.graph)
    with pytest.raises(UnsupportedOperationError, match="Python module, whose code is not stored"):
        reopened.predict("n1", "next")


def test_import_same_module_again_keeps_model_and_stored_explanations(workspace, tmp_path):
    workspace.load(write_graph(tmp_path / "data"), embeddings=False)
    model_id = import_custom_model(workspace, "custom").model.id
    explanation = workspace.explain(*TRAIN_FACTS[0])
    with Workspace(workspace.path) as reopened:
        assert import_custom_model(reopened, "custom").model.id == model_id
        assert reopened.explanation(explanation.id) == explanation
        assert reopened.explain(*TRAIN_FACTS[0]).id == explanation.id


@pytest.mark.parametrize(
    ("module", "options", "error_class", "message"),
    [
        (CustomDistMult(12, 3), {}, InvalidArgumentError, "needs entity_ids and relation_ids"),
        (nn.Linear(2, 2), IDS, InvalidArgumentError, "a tensor `entities` and a method `score`"),
        (CustomDistMult(12, 2), IDS, DataFormatError, "cannot score"),
        (CustomDistMult(12, 3), IDS | {"relation_ids": ["next"] * 3}, DataFormatError, "relation ids are not distinct"),
    ],
)
def test_import_invalid_module_is_rejected(ring_workspace, module, options, error_class, message):
    with pytest.raises(error_class, match=message):
        ring_workspace.import_model(module, **options)
