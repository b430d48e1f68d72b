from statistics import mean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmxgraph.core.errors import DivergenceError
from mmxgraph.evaluation.ranks import compute_realistic_ranks


@given(st.integers(0, 3), st.lists(st.integers(0, 3), max_size=8))
def test_realistic_rank_with_ties_is_the_mean_of_the_tied_ranks(true_score, competitor_scores):
    sorted_scores = sorted([true_score, *competitor_scores], reverse=True)
    expected = mean(rank for rank, score in enumerate(sorted_scores, 1) if score == true_score)
    assert compute_realistic_ranks(torch.tensor([true_score]), torch.tensor([competitor_scores])) == expected


@pytest.mark.parametrize("scale", [1e-20, 1.0, -1.0, 1e20])
def test_realistic_rank_tolerance_scales_with_the_score(scale):
    true_scores = torch.tensor([scale])
    competitor_scores = torch.tensor([[1 + 2e-7, 1.001, 0.999]]) * scale
    assert compute_realistic_ranks(true_scores, competitor_scores, relative_tolerance=1e-6) == 2.5
    assert compute_realistic_ranks(true_scores, competitor_scores) == (3 if scale > 0 else 2)


def test_realistic_rank_of_a_nan_score_raises():
    with pytest.raises(DivergenceError, match="diverged"):
        compute_realistic_ranks(torch.tensor([torch.nan]), torch.zeros(1, 3))
