"""The labels, relationship types and property keys that mmxgraph writes.

Neo4j commits each new token in a separate transaction, which looks like a user's edit. They are therefore all created
with the schema. The keys also distinguish mmxgraph's properties from those that a user added.
"""

from mmxgraph.core.graph.triples import MODALITIES


def _split_words(text: str) -> list[str]:
    return text.split()


LABELS = _split_words("MmxEntity MmxExplanation MmxGraph MmxModel MmxRelation")
RELATIONSHIP_TYPES = _split_words("""
    MMX_ADDITION MMX_ATTENTION MMX_CARRIER MMX_EVIDENCE MMX_FAVOURING MMX_GATE MMX_HEAD MMX_MODEL MMX_PHRASE
    MMX_PICTURE MMX_PREDICTED MMX_REGION MMX_REVIEW MMX_RIVAL MMX_STEP MMX_TAIL MMX_WINNER
""")
PROPERTY_KEYS = [
    *_split_words("id name description types images row picture_digest text_embedding image_embedding node key value"),
    *_split_words("""
        attender box caption changed created decisive design digest end epochs exact explanation format_version graph
        groundings head hits_at_1 hits_at_10 hits_at_3 image kind known lead_curve mean_rank method method_version
        mirrored modalities mode model model_id mrr note notes path position probability rank rank_curve rank_with
        rank_with_additions rank_without rank_without_favouring rank_without_phrases rank_without_regions relation
        relevance reviewed rule rules sample score score_without score_without_phrases score_without_regions seconds
        seed settings side size source start status structure support tail text type undirected verified
        verified_carrier_ranks verified_control_rank verified_rank verified_rank_phrases verified_rank_regions
        verified_seeds verified_together weight winner winner_score write_count
    """),
    *(f"{modality}_{suffix}" for modality in MODALITIES for suffix in ("weight", "contribution", "rival_contribution")),
]
