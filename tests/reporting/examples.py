"""Explanations with fixed values, for tests of presentation that need no model."""

from dataclasses import replace

from mmxgraph import Explanation, Settings
from mmxgraph.core.types.evidence import (
    Addition,
    Competitor,
    ConversionEntity,
    FactEvidence,
    ImageEvidence,
    Link,
    PathEvidence,
    PhraseEvidence,
    RegionEvidence,
    WhyNot,
)

NECESSARY = Explanation(
    id="0123456789abcdef",
    head="ada",
    relation="lives_in",
    tail="uk",
    score=4.0,
    rank=1,
    known="test",
    probability=0.5,
    model="complex",
    model_id="complex-01234567",
    settings=Settings(),
    method="default",
    mode="necessary",
    side="tail",
    seconds=0.1,
    notes=[],
    names={"ada": "Ada", "uk": "Britain", "london": "London", "fr": "France"},
    relation_names={"lives_in": "lives in", "born_in": "born in", "capital_of": "capital of"},
    modalities={"structure": 0.6, "text": 0.3, "image": 0.1},
    contributions={"structure": 1.2, "text": 0.6, "image": 0.2},
    rival_contributions={},
    model_modalities={"structure": 0.5, "text": 0.3, "image": 0.2},
    facts=[
        FactEvidence("ada", "born_in", "london", relevance=2.0, rank_without=3, source={"year": "1815"}),
        FactEvidence("london", "lives_in", "ada", relevance=-0.5, rank_without=1),
    ],
    rank_without=7,
    score_without=1.0,
    decisive=True,
    rank_curve=[1, 3, 7],
    lead_curve=[1.0, -0.5, -2.0],
    rivals=[Competitor("fr", score=3.0, score_without=3.0)],
    paths=[
        PathEvidence(
            facts=[Link("ada", "born_in", "london"), Link("london", "capital_of", "uk")],
            rule="born in(X, A), capital of(A, Y) → lives in(X, Y)",
            groundings=10,
            support=9,
            exact=True,
        )
    ],
    carriers=[],
    why_not=None,
    gates=[],
    attention=[],
    descriptions={"ada": "An English mathematician."},
    phrases=[PhraseEvidence("ada", "English", start=3, end=10, relevance=0.8, rank_without=2)],
    rank_without_phrases=2,
    score_without_phrases=2.5,
    pictures=[ImageEvidence("ada", "ada.png", relevance=0.3, rank_without=1)],
    regions=[RegionEvidence("ada", "ada.png", relevance=0.2, rank_without=1, box=(1, 2, 30, 20), size=(60, 40))],
    rank_without_regions=1,
    score_without_regions=3.8,
    picture_folder="images",
)
SUFFICIENT = replace(
    NECESSARY,
    mode="sufficient",
    carriers=[ConversionEntity("fr", rank=9, rank_with=1), ConversionEntity("london", rank=8, rank_with=2)],
)
WHY_NOT = replace(
    NECESSARY,
    mode="why-not",
    rank=5,
    rank_without=2,
    why_not=WhyNot(
        winner="fr",
        winner_score=6.0,
        favouring=[FactEvidence("london", "capital_of", "fr", relevance=0.1, rank_without=5)],
        rank_without_favouring=5,
        additions=[Addition("ada", "born_in", "uk", relevance=1.5, rank_with=1)],
        rank_with_additions=1,
    ),
)
