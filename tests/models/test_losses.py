"""Each loss matches its textbook form, for one query with two answers and five negatives."""

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, softplus
from torch.testing import assert_close

from mmxgraph.models.losses import BCEWithLogitsLoss, CrossEntropyLoss, LossInput, MarginRankingLoss, SoftplusLoss

POSITIVES = torch.tensor([1.5, -0.3])
NEGATIVES = torch.tensor([-2.0, 0.6, -0.8, 1.1, 0.1])
ALL_SCORES = torch.cat([POSITIVES, NEGATIVES])
DIFFERENCES = NEGATIVES - POSITIVES[:, None]
LOSS_INPUT = LossInput(
    positive_scores=POSITIVES[:, None],
    negative_scores=NEGATIVES[None, None],
    negative_log_weights=torch.zeros(1, 1, 5),
    query_indices=torch.zeros(2, dtype=torch.long),
    sample_weights=torch.ones(2),
)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (CrossEntropyLoss(), -ALL_SCORES.log_softmax(0)[:2]),
        (CrossEntropyLoss(inverse_temperature=2.0), -(2 * ALL_SCORES).log_softmax(0)[:2]),
        (MarginRankingLoss(1.0), (1 + DIFFERENCES).relu().mean(1)),
        (MarginRankingLoss(1.0, use_softplus=True), softplus(1 + DIFFERENCES).mean(1)),
        (MarginRankingLoss(1.0, adversarial_temperature=2.0), (1 + DIFFERENCES).relu() @ (2 * NEGATIVES).softmax(0)),
        (SoftplusLoss(), softplus(-POSITIVES) + softplus(NEGATIVES).mean()),
        (SoftplusLoss(margin=3.0), softplus(-POSITIVES - 3) + softplus(NEGATIVES + 3).mean()),
    ],
)
def test_loss_per_triple_equals_textbook_form(loss, expected):
    assert_close(loss(LOSS_INPUT)[:, 0], expected)


def test_bce_loss_summed_over_answers_equals_torch():
    labels = torch.tensor([0.9, 0.9, 0, 0, 0, 0, 0])
    expected = binary_cross_entropy_with_logits(ALL_SCORES, labels, reduction="sum")
    assert_close(BCEWithLogitsLoss(positive_label=0.9)(LOSS_INPUT).sum(), expected)
