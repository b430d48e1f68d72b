"""The commands from load to verify, on one graph in Neo4j that the command line has loaded and trained on."""

import csv
from types import SimpleNamespace

import pytest

from mmxgraph import BatchError, InvalidArgumentError, MmxError, NotFoundError
from mmxgraph.testing.synthetic import write_planted_graph, write_rows
from tests.cli.invocation import invoke_command, invoke_json
from tests.conftest import use_empty_database

PERSON_NAME = "Ada [b]Lovelace"  # contains Rich markup
FACTS_QUERY = "MATCH (h)-[f]->(t) WHERE f.split IS NOT NULL RETURN h {.*}, f, t.id ORDER BY h.id, f.relation, t.id"


@pytest.fixture(scope="module", autouse=True)
def pipeline(neo4j_server, tiny_encoders, tmp_path_factory):
    """Run load, train and explain in the default workspace, and provide their JSON results."""
    directory = tmp_path_factory.mktemp("commands")
    ground_truth = write_planted_graph(directory / "data", "structure", person_count=80)
    head, relation, tail = ground_truth.test_facts[0]
    write_rows(ground_truth.directory / "entity2text.txt", [(head, PERSON_NAME)])
    encoder_options = [f"--{name.replace('_', '-')}={value}" for name, value in tiny_encoders.items()]
    with use_empty_database(neo4j_server), pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        info = invoke_json("load", "data", *encoder_options)
        with pytest.raises(NotFoundError) as missing_model:
            invoke_command("predict", head, relation)
        yield SimpleNamespace(
            ground_truth=ground_truth,
            head=head,
            relation=relation,
            tail=tail,
            info=info,
            missing_model_error=missing_model.value,
            training=invoke_json("train", "--modalities", "Structure", "--rank", 16),
            explanation=invoke_json("explain", head, relation),
        )


def test_load_prints_the_counts(pipeline):
    expected = {"entities": 96, "relations": 3, "facts": 241, "descriptions": 80, "images": 80}
    assert pipeline.info.items() >= expected.items()


def test_load_with_replace_and_no_terminal_requires_yes():
    with pytest.raises(InvalidArgumentError, match=r"(?s)241 facts.*--yes"):
        invoke_command("load", "data", "--replace")


def test_info_prints_the_graph_and_its_model(pipeline):
    output = invoke_command("info").stdout
    assert "83% of entities" in output
    assert pipeline.training["id"] in output


def test_evaluate_after_train_prints_the_same_metrics(pipeline):
    evaluation = invoke_json("evaluate")
    for name in ("mrr", "mean_rank", "hits_at_1", "hits_at_3", "hits_at_10"):
        assert evaluation[name] == pipeline.training[name] > 0


def test_evaluate_with_filters_names_them_in_the_heading():
    output = invoke_command("evaluate", "--relation", "joins", "--among", "guild", "--sample", 5).stdout
    assert "on the test facts of joins, among guild" in output
    assert "sample of 5 queries" in output


def test_predict_before_train_raises(pipeline):
    assert "no model yet" in str(pipeline.missing_model_error)


def test_predict_by_name_among_a_type_ranks_the_known_tail_first(pipeline):
    predictions = invoke_json("predict", PERSON_NAME.lower(), pipeline.relation, "--among", "guild")
    assert [prediction["rank"] for prediction in predictions] == [1, 2, 3, 4]
    assert [prediction["known"] for prediction in predictions] == [True, False, False, False]
    assert predictions[0]["tail"] == pipeline.tail


def test_predict_with_output_writes_csv(pipeline, tmp_path):
    invoke_command("predict", pipeline.head, pipeline.relation, "--top", 2, "-o", tmp_path / "predictions.csv")
    with (tmp_path / "predictions.csv").open(encoding="utf-8-sig") as file:
        assert [row["head_name"] for row in csv.DictReader(file)] == [PERSON_NAME, PERSON_NAME]


def test_predict_with_fact_treats_the_head_as_a_new_entity():
    (prediction,) = invoke_json("predict", "Bo", "joins", "--fact", "Bo|attended|school2", "--among=guild", "--top=1")
    assert (prediction["head_name"], prediction["tail"]) == ("Bo", "g2")


def test_what_if_with_file_of_removals_lowers_the_score(pipeline, tmp_path):
    cause = (pipeline.head, "attended", pipeline.ground_truth.schools[pipeline.head])
    path = write_rows(tmp_path / "removals.tsv", [cause])
    predictions = invoke_json("what-if", pipeline.head, pipeline.relation, "--remove", path)
    (target,) = (prediction for prediction in predictions if prediction["tail"] == pipeline.tail)
    assert target["score"] < target["score_before"]


def test_explain_without_tail_explains_the_top_prediction_by_its_cause(pipeline):
    assert pipeline.explanation["tail"] == pipeline.tail
    assert pipeline.explanation["facts"][0]["tail"] == pipeline.ground_truth.schools[pipeline.head]


def test_explain_with_misspelled_relation_suggests_the_nearest(pipeline):
    with pytest.raises(NotFoundError, match="Nearest: joins"):
        invoke_command("explain", pipeline.head, "jions")


def test_explain_from_file_returns_the_stored_explanation_and_stores_the_others(pipeline, tmp_path):
    path = write_rows(tmp_path / "triples.tsv", pipeline.ground_truth.test_facts[:3])
    explanations = invoke_json("explain", "--from", path)
    variable_fields = {"seconds": 0, "verification": None}
    assert explanations[0] | variable_fields == pipeline.explanation | variable_fields
    stored_ids = {explanation["id"] for explanation in invoke_json("explanations", "list")}
    assert len(stored_ids & {explanation["id"] for explanation in explanations}) == 3


def test_explain_from_file_with_invalid_row_raises_after_the_valid_rows(pipeline, tmp_path):
    path = write_rows(tmp_path / "triples.tsv", [("nobody", "joins", "g0"), pipeline.ground_truth.test_facts[0]])
    with pytest.raises(BatchError, match="1 of 2 rows failed"):
        invoke_command("explain", "--from", path)


def test_explain_with_sample_above_the_correct_predictions_says_so():
    result = invoke_command("explain", "--sample", 1000, "--levels", "modalities")
    assert "The model ranks only" in result.stderr
    assert "explained and stored" in result.stdout


def test_verify_by_id_stores_the_result_and_keeps_the_facts(pipeline):
    facts = invoke_json("query", FACTS_QUERY)
    id_ = pipeline.explanation["id"]
    verdicts = invoke_json("verify", "--id", id_, "--seeds", 1, "--controls", "none")
    assert [(verdict["method"], verdict["predictions"]) for verdict in verdicts if verdict["protocol"] == "strict"] == [
        ("default", 1),
        ("nothing", 1),
    ]
    assert invoke_json("explanations", "show", id_)["verification"]["together"] == 1
    assert invoke_json("query", FACTS_QUERY) == facts


def test_verify_with_repeated_options_runs_every_combination():
    options = ["--method", "k1,dp", "--facts", 1, "--facts", 0, "--seeds", 1, "--controls", "none"]
    verdicts = invoke_json("verify", "--sample", 1, *options)
    variants = {(verdict["method"], verdict["variant"]) for verdict in verdicts if not verdict["control"]}
    assert variants == {("k1", "facts=1"), ("k1", "facts=0"), ("dp", "facts=1"), ("dp", "facts=0")}


def test_query_by_name_prints_markup_literally(pipeline):
    output = invoke_command("query", "evidence", "--param", f"id={pipeline.explanation['id']}").stdout
    assert f"{PERSON_NAME} → attended" in output


def test_query_with_show_prints_the_cypher_with_its_parameter():
    assert '"42" /* $id */' in invoke_command("query", "evidence", "--show", "--param", "id=42").stdout


@pytest.mark.parametrize(("value", "expected"), [("1", 2), ("n", "n1")], ids=["JSON", "string"])
def test_query_with_cypher_decodes_only_valid_json_parameters(value, expected):
    assert invoke_json("query", "RETURN $n + 1 AS n", "--param", f"n={value}") == [{"n": expected}]


def test_query_with_numeric_parameter_and_no_rows_suggests_quotes():
    result = invoke_command("query", "MATCH (n {id: $id}) RETURN n", "--param", "id=42")
    assert "$id was passed as a number" in result.stderr


def test_query_with_write_clause_raises():
    with pytest.raises(MmxError, match="read-only"):
        invoke_command("query", "MATCH (n) DETACH DELETE n")
