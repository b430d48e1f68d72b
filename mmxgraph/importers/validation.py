"""Checks an external model, and compares its graph with the stored one."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from mmxgraph.core.errors import DataFormatError, DivergenceError
from mmxgraph.core.graph.triples import Split, TripleCodec
from mmxgraph.core.graph.vocabulary import LabelIndex
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.importers.adapter import MISSING_INDEX, ImportedModel
from mmxgraph.importers.base import ImportedWeights

MAX_ENTITY_DIM = 8_192


def check_weights(weights: ImportedWeights) -> None:
    """Check that there is one real vector per entity id, and that all weights are finite."""
    vectors: Tensor = weights.module.entities  # type: ignore[assignment]
    if vectors.dim() != 2 or vectors.is_complex() or len(vectors) != len(weights.entity_ids):
        raise DataFormatError(
            f"The model has {len(weights.entity_ids):,} entity ids, but vectors of the shape {tuple(vectors.shape)}. "
            "It needs one row of real numbers per id."
        )
    if vectors.shape[1] > MAX_ENTITY_DIM:
        raise DataFormatError(f"The entity dimension {vectors.shape[1]:,} exceeds the limit of {MAX_ENTITY_DIM:,}.")
    if not all(tensor.isfinite().all() for tensor in (vectors, *weights.tensors.values())):
        raise DivergenceError("The model's weights are not all finite: its training diverged.")


def check_scoring(model: ImportedModel) -> None:
    """Check that the module can score a few entities under every relation, in both directions."""
    scorer = model.structure
    relations = torch.arange(2 * model.config.num_relations, device=model.device)
    try:
        queries = scorer.encode_queries(scorer.entity_embeddings[:2], relations[:, None])
        scorer.score_candidates(queries, scorer.entity_embeddings[None, :3])
    except (RuntimeError, IndexError, TypeError) as error:
        raise DataFormatError(
            f"The model cannot score: {error}. It needs a vector for each relation id, and a `score` that broadcasts."
        ) from error


def map_indices(labels: LabelIndex, external_ids: Sequence[str]) -> Tensor:
    """Return the index in `external_ids` of each stored id, or `MISSING_INDEX`, shape `(len(labels),)`."""
    external_indices = {str(external_id): index for index, external_id in enumerate(external_ids)}
    if len(external_indices) != len(external_ids):
        raise DataFormatError(f"The model's {labels.noun} ids are not distinct.")
    if external_indices.keys().isdisjoint(labels.ids):
        raise DataFormatError(
            f"The model was trained on another graph: none of its {labels.noun} ids, such as "
            f"'{next(iter(external_indices), '')}', is among the stored ones, such as '{labels.ids[0]}'.",
            hint="Load its graph.",
        )
    return torch.tensor([external_indices.get(stored_id, MISSING_INDEX) for stored_id in labels.ids])


def iter_graph_differences(model: ImportedModel, weights: ImportedWeights, triple_store: TripleStore) -> Iterator[str]:
    """Yield a warning for each way in which the model's training graph differs from the stored graph."""
    vocabulary = triple_store.graph.vocabulary
    yield from _iter_id_differences(vocabulary.entities, weights.entity_ids, "entities")
    yield from _iter_id_differences(vocabulary.relations, weights.relation_ids, "relations")
    if weights.training_triples is None:
        return
    codec = TripleCodec(len(weights.entity_ids), len(weights.relation_ids))
    external_keys = codec.encode(*weights.training_triples.T).unique()

    def count_shared_triples(split: Split) -> int:
        stored_keys = codec.encode(*model.convert_to_external(triple_store.get_triples(split)).T)
        return int(torch.isin(stored_keys, external_keys).sum())

    shared_count = count_shared_triples("train")
    stored_count = len(triple_store.get_triples("train"))
    if not shared_count == len(external_keys) == stored_count:
        yield (
            f"The model was trained on another graph: it had {len(external_keys):,} facts, of which {shared_count:,} "
            f"are among the {stored_count:,} stored training facts. Explanations and `verify` use the stored ones."
        )
    if leaked_count := count_shared_triples("valid") + count_shared_triples("test"):
        yield (
            f"The model was trained on {leaked_count:,} held-out facts, so its metrics and probabilities are too good."
        )


def _iter_id_differences(labels: LabelIndex, external_ids: Sequence[str], plural_noun: str) -> Iterator[str]:
    stored_ids = set(labels.ids)
    model_ids = set(map(str, external_ids))
    if missing_ids := stored_ids - model_ids:
        yield (
            f"The model lacks {len(missing_ids):,} of the stored {plural_noun}, such as '{min(missing_ids)}'. "
            "They rank last, and cannot be asked about."
        )
    if extra_ids := model_ids - stored_ids:
        yield (
            f"The model was trained on another graph: {len(extra_ids):,} of its {plural_noun}, "
            f"such as '{min(extra_ids)}', are not stored."
        )
