from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from mmxgraph import Settings, Workspace
from mmxgraph.core.errors import FormatVersionError, InvalidArgumentError, StorageError
from mmxgraph.core.types.evidence import (
    Addition,
    AttendedFact,
    Competitor,
    ConversionEntity,
    FactEvidence,
    Gate,
    ImageEvidence,
    Link,
    PathEvidence,
    PhraseEvidence,
    RegionEvidence,
    WhyNot,
)
from mmxgraph.core.types.explanation import ExplanationRecord, Verification
from mmxgraph.storage.tokens import PROPERTY_KEYS, RELATIONSHIP_TYPES
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows

ELEMENT_COUNTS = "RETURN COUNT { () } AS nodes, COUNT { ()-->() } AS relationships"
DOCUMENTED_SCHEMA = """
MATCH (head:Entity)<-[:MMX_HEAD]-(x:MmxExplanation {id: $id})-[:MMX_TAIL]->(tail:Entity), (x)-[:MMX_MODEL]->(model)
MATCH (head)-[predicted:MMX_PREDICTED {explanation: x.id}]->(tail)
RETURN [head.id, predicted.relation, tail.id, predicted.score, predicted.rank] AS prediction,
  [model.name, model.kind] AS model, [x.structure_weight, x.text_weight, x.image_weight] AS weights,
  COLLECT { MATCH (h)-[e:MMX_EVIDENCE {explanation: x.id}]->(t)
            RETURN [h.id, e.relation, t.id, e.relevance] ORDER BY e.position } AS facts,
  COLLECT { MATCH (x)-[p:MMX_PHRASE]->(e)
            RETURN [e.id, substring(e.description, p.start, p.end - p.start), p.relevance] } AS phrases
"""
DESCRIPTION = "Begins the ring."


@pytest.fixture
def model(workspace, tmp_path):
    write_rows(tmp_path / "data" / "train.tsv", generate_ring_facts(12))
    write_rows(tmp_path / "data" / "entity2textlong.txt", [("n0", DESCRIPTION)])
    workspace.load(tmp_path / "data", embeddings=False)
    return workspace.train(name="ring", epochs=1, rank=4).model


@pytest.fixture
def repository(workspace, model):
    return workspace.open_session().explanations


@pytest.fixture
def explanation(workspace, model):
    """An explanation with every type of evidence, which is not stored yet."""
    return ExplanationRecord(
        id="complete",
        head="n0",
        relation="next",
        tail="n1",
        model=model.name,
        model_id=model.id,
        method="default",
        mode="why-not",
        side="head",
        settings=Settings(mode="why-not", side="head", facts=2),
        known="train",
        score=2.5,
        rank=2,
        probability=0.25,
        decisive=True,
        score_without=1.5,
        rank_without=7,
        score_without_phrases=2.25,
        rank_without_phrases=3,
        score_without_regions=2.125,
        rank_without_regions=4,
        rank_curve=[2, 4.5, 7],
        lead_curve=[-0.5, -1, -1.5],
        notes=["A note."],
        seconds=0.125,
        modalities={"structure": 0.5, "text": 0.375, "image": 0.125},
        contributions={"structure": 1.0, "text": 0.75, "image": -0.25},
        rival_contributions={"image": 0.0625},
        model_modalities=model.model_modalities,
        facts=[
            FactEvidence("n1", "next", "n2", 0.75, 5, mirrored=True, source={"origin": "São Tomé"}),
            FactEvidence("n0", "skips", "n2", 0.5, 4.5),
        ],
        paths=[
            PathEvidence([Link("n0", "skips", "n2"), Link("n1", "next", "n2")], "first rule", 12, 11, exact=True),
            PathEvidence([Link("n2", "next", "n1")], "second rule", 9, 3, exact=False),
        ],
        phrases=[PhraseEvidence("n0", "the ring", 7, 15, 0.25, 3)],
        pictures=[ImageEvidence("n1", "n1.png", 0.375, 6)],
        regions=[RegionEvidence("n1", "n1.png", 0.125, 4, box=(1, 2, 3, 4), size=(8, 6))],
        rivals=[Competitor("n3", 3.0, 2.75)],
        carriers=[ConversionEntity("n2", 9, 1)],
        gates=[Gate("n0", 0.625)],
        attention=[AttendedFact("n1", "next", "n2", entity="n1", weight=0.875)],
        why_not=WhyNot(
            winner="n3",
            winner_score=3.0,
            favouring=[FactEvidence("n2", "next", "n3", 0.25, 1.5)],
            rank_without_favouring=1.5,
            additions=[Addition("n0", "skips", "n3", 1.25, 1)],
            rank_with_additions=1,
        ),
        names={name: name for name in ("n0", "n1", "n2", "n3")},
        relation_names={"next": "next", "skips": "skips"},
        descriptions={"n0": DESCRIPTION},
        picture_folder=workspace.open_session().graph.metadata.image_directory,
    )


def test_load_after_save_returns_every_field(repository, explanation, model):
    repository.save(explanation, model)
    assert repository.load([explanation.id]) == [explanation]


def test_save_writes_the_documented_schema(repository, explanation, model, cypher):
    repository.save(explanation, model)
    assert cypher(DOCUMENTED_SCHEMA, id=explanation.id) == [
        {
            "prediction": ["n0", "next", "n1", 2.5, 2],
            "model": ["ring", "complex"],
            "weights": [0.5, 0.375, 0.125],
            "facts": [["n1", "next", "n2", 0.75], ["n0", "skips", "n2", 0.5]],
            "phrases": [["n0", "the ring", 0.25]],
        }
    ]


def test_repository_writes_only_registered_tokens(workspace, repository, explanation, model, cypher):
    repository.save(explanation, model)
    repository.save_verifications({explanation.id: Verification([0], 1, 1.0, 2.0, 3.0, 4.0, [5.0])})
    workspace.review("n0", "next", "n1", "accepted")
    nodes = cypher("MATCH (n:!MmxGraph) RETURN keys(n) AS keys")
    relationships = cypher("MATCH ()-[r]->() WHERE r.split IS NULL RETURN type(r) AS type, keys(r) AS keys")
    assert {record["type"] for record in relationships} == set(RELATIONSHIP_TYPES)
    assert {key for record in nodes + relationships for key in record["keys"]} <= set(PROPERTY_KEYS)


def test_save_verifications_keeps_stored_values_of_none_fields(repository, explanation, model):
    repository.save(explanation, model)
    repository.save_verifications({explanation.id: Verification([0], 1, control_rank=1.0, rank=2.0)})
    repository.save_verifications({explanation.id: Verification([0, 1], 2, rank_phrases=3.0)})
    (stored,) = repository.load([explanation.id])
    assert stored.verification == Verification([0, 1], 2, control_rank=1.0, rank=2.0, rank_phrases=3.0)


def test_save_from_concurrent_threads_stores_explanation_once(repository, explanation, model, cypher):
    for attempt in range(5):
        copy = replace(explanation, id=f"concurrent-{attempt}")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(repository.save, [copy] * 4, [model] * 4))
        (record,) = cypher(DOCUMENTED_SCHEMA, id=copy.id)
        assert len(record["facts"]) == len(explanation.facts)


def test_save_after_graph_was_replaced_raises_and_writes_nothing(repository, explanation, model, cypher):
    cypher("MATCH (graph:MmxGraph) SET graph.fingerprint = 'other'")
    with pytest.raises(StorageError, match="Another command changed the graph"):
        repository.save(explanation, model)
    assert repository.find_existing_ids([explanation.id]) == set()


def test_load_with_later_format_raises(repository, explanation, model, cypher):
    repository.save(explanation, model)
    cypher("MATCH (x:MmxExplanation) SET x.format_version = 99")
    with pytest.raises(FormatVersionError, match="The explanation complete"):
        repository.load([explanation.id])


def test_review_with_overlong_note_raises(workspace, model):
    with pytest.raises(InvalidArgumentError, match="10,001 characters"):
        workspace.review("n0", "next", "n1", "accepted", note="x" * 10_001)


def test_explain_when_repeated_stores_another_explanation_only_for_other_settings(workspace, model, cypher):
    first = workspace.explain("n0", "next", "n1")
    counts = cypher(ELEMENT_COUNTS)
    assert workspace.explain("n0", "next", "n1").id == first.id
    assert cypher(ELEMENT_COUNTS) == counts
    second = workspace.explain("n0", "next", "n1", settings=Settings(facts=1))
    assert workspace.explanation_ids() == [second.id, first.id]


@pytest.mark.parametrize("cache", [True, False])
def test_stored_evidence_is_not_read_as_facts(workspace, repository, explanation, model, cache):
    num_facts = workspace.info().facts
    metrics = workspace.evaluate(split="train").metrics
    repository.save(explanation, model)
    with Workspace(workspace.path, cache=cache) as reopened:
        assert reopened.info().facts == num_facts
        assert reopened.evaluate(split="train").metrics == metrics
