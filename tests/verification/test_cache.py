"""The literals in these tests are stored formats: existing workspaces have files with these names and columns."""

from mmxgraph.core.graph.triples import Triple
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.explain.image.grid import Region
from mmxgraph.explain.text.spans import Phrase
from mmxgraph.verification.cache import compute_cache_key, decode_ranks, encode_ranks
from mmxgraph.verification.interventions import Intervention
from mmxgraph.verification.ranking import RankingTargets


def test_cache_key_with_all_fields_matches_stored_file_names():
    intervention = Intervention(
        removed=(Triple(head=1, relation=2, tail=3),),
        added=(Triple(head=4, relation=5, tail=6),),
        masked=(Phrase(entity=7, start=8, end=20, word_count=2),),
        dropped="text",
        occluded=(Region(entity=9, image="a.png", box=(1, 2, 3, 4), size=(60, 40)),),
    )
    targets = RankingTargets([Triple(1, 0, 2)], CandidateRule("city", is_constrained=False))
    assert compute_cache_key(intervention, 3, targets, 1.5) == "163ecbf09b81875339548425"


def test_ranks_codec_with_stored_columns_keeps_their_order():
    columns = [[0.5], [-1.5], [2.0], [3.0]]
    ranks = decode_ranks(columns)
    assert (ranks.score, ranks.log_odds, ranks.strict_rank, ranks.published_rank) == (0.5, -1.5, 2, 3)
    assert encode_ranks(ranks) == columns
