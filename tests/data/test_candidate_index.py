import torch
from torch.testing import assert_close

from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.data.candidate_index import CandidateIndex

GENERATOR = torch.Generator().manual_seed(0)
EMBEDDINGS = torch.randn(30_000, 16, generator=GENERATOR) * torch.rand(30_000, 1, generator=GENERATOR)
QUERIES = 2 * torch.randn(8, 16, generator=GENERATOR)


def sample_candidates(path):
    index = CandidateIndex(EMBEDDINGS.split([9, 7], dim=1), path, ScalingConfig())
    return index.sample_candidates(QUERIES, 256, torch.empty(0, dtype=torch.long))


def test_sample_candidates_has_the_top_entities_and_estimates_the_log_partition(tmp_path):
    entities, log_weights = sample_candidates(tmp_path / "index")
    scores = QUERIES @ EMBEDDINGS.T
    assert len(entities) < 10_000
    assert torch.isin(scores.topk(10).indices, entities).all()
    assert_close((scores[:, entities] + log_weights).logsumexp(1), scores.logsumexp(1), atol=0.05, rtol=0)


def test_sample_candidates_with_a_cached_file_reuses_the_file(tmp_path):
    path = tmp_path / "index"
    expected = sample_candidates(path)
    inode = path.stat().st_ino
    assert_close(sample_candidates(path), expected)
    assert path.stat().st_ino == inode
