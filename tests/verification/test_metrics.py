import pytest
import torch

from mmxgraph.verification.metrics import compute_rank_changes, compute_spearman_correlation
from mmxgraph.verification.ranking import PredictionRanks


def build_ranks(values):
    ranks = torch.tensor(values, dtype=torch.float32)
    return PredictionRanks(score=-ranks, log_odds=-ranks, strict_rank=ranks, published_rank=ranks + 1)


ORIGINAL = build_ranks([1, 1])
BASELINE = build_ranks([[1, 2], [1, 2]])
RETRAINED = build_ranks([[2, 2], [4, 2]])


def test_rank_changes_with_two_seeds_are_paired_by_prediction():
    expected = {
        "delta_hits_at_1": -1,
        "delta_mrr": -0.5625,
        "net_hits_at_1": -0.5,
        "net_mrr": -0.3125,
        "stderr": 0.3125,
        "net_score": -1,
        "score_stderr": 1,
    }
    assert compute_rank_changes(ORIGINAL, BASELINE, RETRAINED, "strict") == pytest.approx(expected)


def test_rank_changes_under_published_protocol_use_published_ranks():
    changes = compute_rank_changes(ORIGINAL, BASELINE, RETRAINED, "published")
    assert changes["delta_mrr"] == pytest.approx((3 / 3 + 1 / 5) / 4 - 1 / 2)


def test_rank_changes_of_baseline_have_standard_error_of_delta():
    assert compute_rank_changes(ORIGINAL, BASELINE, BASELINE, "strict")["stderr"] == pytest.approx(0.25)


def test_rank_changes_of_one_prediction_have_no_standard_error():
    changes = compute_rank_changes(build_ranks([1]), build_ranks([[1]]), build_ranks([[2]]), "strict")
    assert changes["stderr"] is None


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        pytest.param([1, 5, 900], [3, 2, 1], -1, id="reversed"),
        pytest.param([1, 1, 2], [1, 2, 3], 3**0.5 / 2, id="tie"),
    ],
)
def test_spearman_correlation_of_varying_values_uses_mean_ranks(first, second, expected):
    assert compute_spearman_correlation(torch.tensor(first), torch.tensor(second)) == pytest.approx(expected)


def test_spearman_correlation_of_constant_values_is_none():
    assert compute_spearman_correlation(torch.ones(3), torch.arange(3.0)) is None
