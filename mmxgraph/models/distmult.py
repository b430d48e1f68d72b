"""DistMult (Yang et al. 2015), with reciprocal relations and N3 regularization."""

from typing import ClassVar

from mmxgraph.core.graph.triples import Modality
from mmxgraph.models.base import Hyperparameters, LinkPredictor
from mmxgraph.models.nn.trilinear import DistMultScorer
from mmxgraph.models.scorer import Scorer, TrainingSchedule

SCHEDULE = TrainingSchedule(num_epochs=14, batch_size=1000, num_negatives=2048)


class DistMult(LinkPredictor):
    """`score = Σ h · r · t`."""

    default_hyperparameters: ClassVar[Hyperparameters] = {"rank": 320, "n3": 0.06, "relation_loss": 0.0}
    supported_modalities = ("structure",)
    outputs_logits = True

    def build_scorers(self) -> dict[Modality, Scorer]:
        return {"structure": DistMultScorer(self.config, self.config.get_int("rank"), SCHEDULE)}
