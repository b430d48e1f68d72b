"""Exports of explanations and predictions to pandas, CSV and PyG."""

import csv
import json
import os
import warnings
from collections import UserList
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.graph.triples import Fact
from mmxgraph.core.types.evidence import Link
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.core.types.prediction import Prediction
from mmxgraph.core.utils.files import atomic_write

if TYPE_CHECKING:
    from pandas import DataFrame

type Row = dict[str, Any]

BOX_COLUMNS = ("left", "top", "right", "bottom")
EXPLANATION_COLUMNS = (
    *("explanation", "prediction", "model", "kind", "position", "evidence", "relevance", "rank", "rank_without"),
    *("head", "relation", "tail", "entity", "start", "end", "image", *BOX_COLUMNS),
    *("score", "probability", "review", "note", "mirrored", "source", "stale"),
)
PREDICTION_COLUMNS = (
    *("rank", "head_name", "relation_name", "tail_name", "score", "probability", "known", "filtered_rank"),
    *("head", "relation", "tail"),
)
FORMULA_PREFIXES = ("=", "+", "-", "@")


def build_frame(explanations: Iterable[ExplanationRecord]) -> DataFrame:
    from pandas import DataFrame

    frame = DataFrame(list(_iter_rows(explanations)), columns=list(EXPLANATION_COLUMNS))
    return frame.astype(dict.fromkeys(("position", "start", "end", *BOX_COLUMNS), "Int64"))


def write_explanations_csv(explanations: Iterable[ExplanationRecord], path: Path) -> None:
    _write_csv(path, EXPLANATION_COLUMNS, _iter_rows(explanations))


def save_predictions(predictions: Iterable[Prediction], path: str | os.PathLike[str]) -> None:
    """Write `predictions` to a .csv file, escaping text that a spreadsheet would evaluate as a formula."""
    if Path(path).suffix.lower() != ".csv" or Path(path).is_dir():
        raise InvalidArgumentError(f"Predictions cannot be saved as {path}: the path must be a file that ends in .csv.")
    _write_csv(Path(path), PREDICTION_COLUMNS, map(asdict, predictions))


def build_pyg_explanation(explanation: ExplanationRecord) -> Any:
    """Convert the facts and paths to edges. Node 0 is the head; `entities` and `relations` map indices to ids."""
    import torch

    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # PyG calls torch.jit.script at import
        from torch_geometric.explain import Explanation

    relevances = {_to_fact(fact): float(fact.relevance) for fact in explanation.facts}
    for path in explanation.paths:
        for step in path.facts:
            relevances.setdefault(_to_fact(step), 0.0)
    facts = list(relevances)
    endpoints = (entity for fact in facts for entity in (fact.head, fact.tail))
    entities = list(dict.fromkeys([explanation.head, explanation.tail, *endpoints]))
    relations = list(dict.fromkeys([explanation.relation, *(fact.relation for fact in facts)]))
    head_indices = [entities.index(fact.head) for fact in facts]
    tail_indices = [entities.index(fact.tail) for fact in facts]
    edge_relevance = torch.tensor(list(relevances.values()))
    result = Explanation(
        edge_index=torch.tensor([head_indices, tail_indices], dtype=torch.long),
        edge_type=torch.tensor([relations.index(fact.relation) for fact in facts], dtype=torch.long),
        edge_mask=edge_relevance.clamp(min=0) / max([1e-9, *relevances.values()]),
        edge_relevance=edge_relevance,
        edge_label_index=torch.tensor([[0], [entities.index(explanation.tail)]]),
        prediction=torch.tensor([float(explanation.score)]),
        num_nodes=len(entities),
        entities=entities,
        relations=UserList(relations),
    )
    # PyG takes any list with one item per edge for an edge attribute, and then fails to mask it. It ignores a UserList,
    # and it caches the first classification of an attribute.
    result.is_node_attr("entities")
    return result


def _to_fact(link: Link) -> Fact:
    return Fact(link.head, link.relation, link.tail)


def _iter_rows(explanations: Iterable[ExplanationRecord]) -> Iterator[Row]:
    for explanation in explanations:
        common_cells = {
            "explanation": explanation.id,
            "prediction": explanation.name,
            "model": explanation.model,
            "stale": explanation.stale,
        }
        yield common_cells | _build_prediction_row(explanation)
        for evidence_type, rows in _build_evidence_rows(explanation).items():
            for position, row in enumerate(rows, 1):
                yield common_cells | {"kind": evidence_type, "position": position} | row


def _build_prediction_row(explanation: ExplanationRecord) -> Row:
    row = {
        "kind": "prediction",
        "head": explanation.head,
        "relation": explanation.relation,
        "tail": explanation.tail,
        "rank": explanation.rank,
        "rank_without": explanation.rank_without,
        "score": explanation.score,
        "probability": explanation.probability,
    }
    if explanation.review:
        row |= {"review": explanation.review.status, "note": explanation.review.note}
    return row


def _build_evidence_rows(explanation: ExplanationRecord) -> dict[str, list[Row]]:
    """Return the rows for each value of the column `kind`. Keys that are not columns are ignored later."""

    def build_fact_row(link: Link) -> Row:
        row = asdict(link)
        source = json.dumps(row["source"], ensure_ascii=False) if row.get("source") else None
        return row | {"evidence": " → ".join(explanation.wording(link)), "source": source}

    shares = explanation.modalities or {}
    names = explanation.names
    why_not = explanation.why_not
    return {
        "modality": [{"evidence": modality, "relevance": share} for modality, share in shares.items()],
        "fact": [build_fact_row(fact) for fact in explanation.facts],
        "for the winner": [build_fact_row(fact) for fact in why_not.favouring] if why_not else [],
        "missing fact": [build_fact_row(fact) for fact in why_not.additions] if why_not else [],
        "rule": [{"evidence": path.rule} for path in explanation.paths],
        "phrase": [asdict(phrase) | {"evidence": phrase.text} for phrase in explanation.phrases],
        "picture": [asdict(image) | {"evidence": names[image.entity]} for image in explanation.pictures],
        "region": [
            asdict(region) | {"evidence": names[region.entity]} | dict(zip(BOX_COLUMNS, region.box, strict=True))
            for region in explanation.regions
        ],
    }


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    # Spreadsheets detect UTF-8 by the byte order mark.
    with atomic_write(path) as temporary_path, temporary_path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_escape_formula(row.get(column)) for column in columns] for row in rows)


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_PREFIXES) else cell
