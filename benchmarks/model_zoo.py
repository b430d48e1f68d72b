"""Measures the accuracy, calibration and faithfulness of every model type, and of its main variants."""

from dataclasses import asdict
from statistics import fmean

from common import create_parser, save_result
from in_memory import ensure_model, open_data_set

from mmxgraph import Plan, Settings
from mmxgraph.core.types.prediction import Query
from mmxgraph.core.utils.tensors import add_inverse_triples, sample_rows
from mmxgraph.inference.candidate_scorer import score_query
from mmxgraph.inference.ranked_list import RankedList
from mmxgraph.models.registry import MODEL_TYPES

VERIFIED_COUNT = 60
CALIBRATION_QUERY_COUNT = 1_500
CALIBRATION_BIN_COUNT = 5


def configure_xai_cnn(modalities, *components):
    design = {name: name in components for name in ("types", "attention", "decoder")}
    return {"model_type": "xai-cnn", "modalities": modalities, "design": design}


VARIANTS = {
    "mose-ai": {"model_type": "mose", "design": {"ensemble": "ai"}},
    "mose-bi": {"model_type": "mose", "design": {"ensemble": "bi"}},
    "xai-cnn-transe": configure_xai_cnn(["structure"]),
    "xai-cnn-tkrl": configure_xai_cnn(["structure"], "types"),
    "xai-cnn-attention": configure_xai_cnn(["structure"], "attention"),
    "xai-cnn-convkb": configure_xai_cnn(["structure"], "decoder"),
    "xai-cnn-jointly": configure_xai_cnn(["structure", "text"]),
}
MODELS = {model_type: {"model_type": model_type} for model_type in MODEL_TYPES} | VARIANTS


def measure_accuracy(_workspace, record):
    return asdict(record.test)


def measure_calibration(workspace, record):
    """Bin the best candidate of each filtered test query by its probability, and count how often it is the answer."""
    session = workspace.open_model(record.id)
    triple_store = session.triple_store
    queries = add_inverse_triples(triple_store.get_triples("test"), triple_store.num_relations)
    bins = [[] for _ in range(CALIBRATION_BIN_COUNT)]
    for anchor, relation, answer in sample_rows(queries, CALIBRATION_QUERY_COUNT, 0).tolist():
        scores = score_query(session.model, triple_store, Query(anchor, relation, new=True))
        scores = scores._replace(known_answers=scores.known_answers[scores.known_answers != answer])
        ranking = RankedList(session.model, triple_store, scores)
        top_entities = ranking.get_top_entities(1)
        for prediction in ranking.get_predictions(top_entities, record.calibration):
            bin_index = min(int(prediction.probability * CALIBRATION_BIN_COUNT), CALIBRATION_BIN_COUNT - 1)
            bins[bin_index].append((prediction.probability, top_entities == [answer]))
    rows = [(len(pairs), *map(fmean, zip(*pairs, strict=True))) for pairs in bins if pairs]
    errors = [abs(probability - accuracy) for _, probability, accuracy in rows]
    return {"count, probability, accuracy": rows, "error": fmean(errors, weights=[row[0] for row in rows])}


def measure_faithfulness(workspace, record):
    methods = ["default", "kelpie"]
    if record.name == "xai-cnn":
        methods.append("attention")
    settings = [Settings(method=method) for method in methods]
    plan = Plan(seeds=2, controls=("random",))
    verdicts = workspace.verify(sample=VERIFIED_COUNT, settings=settings, plan=plan, name=record.id)
    return [verdict.to_json() for verdict in verdicts if verdict.protocol == "strict"]


STEPS = {"accuracy": measure_accuracy, "calibration": measure_calibration, "faithfulness": measure_faithfulness}


def main():
    parser = create_parser(__doc__, list(STEPS))
    parser.add_argument("--data-set", default="countries", help="a directory in DATA")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODEL_TYPES)
    options = parser.parse_args()
    workspace = open_data_set(options, options.data_set)
    for name in options.models:
        record = ensure_model(workspace, name, **MODELS[name])
        for step in options.only:
            save_result(options.output, f"{options.data_set}: {name} {step}", STEPS[step](workspace, record))


if __name__ == "__main__":
    main()
