"""Computing and storing explanations, one at a time or in batches."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mmxgraph.core.errors import (
    BatchError,
    DivergenceError,
    InvalidArgumentError,
    MmxError,
    NotFoundError,
    StorageError,
)
from mmxgraph.core.graph.staleness import check_entities_exist, check_facts_exist, check_prediction_is_current
from mmxgraph.core.graph.triples import ANY_TYPE, Split, Triple
from mmxgraph.core.types.repository import ExplanationRepository
from mmxgraph.core.types.settings import Settings
from mmxgraph.core.utils.distributed import SINGLE_PROCESS, ProcessGroup
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.core.utils.tensors import invert_triples, sample_rows
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.data.transforms import stack_triples
from mmxgraph.evaluation.ranks import compute_filtered_ranks, iter_evaluation_batches
from mmxgraph.reporting.explanation import Explanation
from mmxgraph.workspace.model_session import ModelSession

logger = logging.getLogger(__name__)


class ExplanationService:
    """Explains the predictions of a model, and stores each explanation as soon as it is computed."""

    def __init__(self, session: ModelSession, repository: ExplanationRepository) -> None:
        self._session = session
        self._repository = repository
        self._graph = session.graph
        self._triple_store = session.triple_store

    def explain(self, triple: Triple, settings: Settings) -> Explanation:
        """Compute an explanation, even if it is stored already."""
        return self._compute_and_save(triple, self.resolve_settings([triple], settings)[triple])

    def explain_batch(
        self,
        triples: Sequence[Triple],
        settings: Settings,
        *,
        input_errors: Sequence[str] = (),
        process_group: ProcessGroup = SINGLE_PROCESS,
    ) -> list[Explanation]:
        """Load the stored explanations of `triples`, and compute the others, sharded over `process_group`.

        Raises:
            BatchError: At the end, if a triple could not be explained or there are `input_errors`.
        """
        resolved = self.resolve_settings(triples, settings)
        ids = {triple: self._session.explainer.compute_id(triple, resolved[triple]) for triple in triples}
        stored_ids = process_group.run_on_main(lambda: self._repository.find_existing_ids(list(ids.values())))
        shard = [triple for triple in ids if ids[triple] not in stored_ids][process_group.shard]
        shard_result = self._explain_shard({triple: resolved[triple] for triple in shard})

        stored = {record.id: record for record in self._repository.load(list(stored_ids))} if stored_ids else {}
        results = {triple: Explanation.from_record(stored[ids[triple]]) for triple in ids if ids[triple] in stored}
        errors = list(input_errors)
        for shard_explanations, shard_errors in process_group.all_gather_object(shard_result):
            results |= shard_explanations
            errors += shard_errors
        explanations = [results[triple] for triple in triples if triple in results]
        if errors:
            raise BatchError(errors, explanations)
        return explanations

    def explain_sample(
        self, count: int, seed: int, split: Split, settings: Settings, process_group: ProcessGroup
    ) -> list[Explanation]:
        """Explain the result of `sample_correct_predictions`, which only the main process computes."""
        triples = process_group.run_on_main(lambda: self.sample_correct_predictions(count, seed, split, settings))
        return self.explain_batch(triples, settings, process_group=process_group)

    def sample_correct_predictions(self, count: int, seed: int, split: Split, settings: Settings) -> list[Triple]:
        """Sample up to `count` facts of `split` whose predicted entity is a candidate and has rank 1."""
        settings = self._resolve_type(settings)
        rule = CandidateRule.from_among(settings.among)
        model = self._session.model
        num_relations = self._triple_store.num_relations
        triples = self._triple_store.get_triples(split)
        is_head_prediction = self._get_head_prediction_mask(triples, settings)
        queries = torch.where(is_head_prediction[:, None], invert_triples(triples, num_relations), triples)
        queries = sample_rows(queries, len(queries), int(seed))
        if rule.type_name is not None:  # avoids scoring queries that cannot be sampled
            queries = queries[self._triple_store.candidates.get_member_mask(rule.type_name)[queries[:, 2]]]

        correct: list[Triple] = []
        with track_progress(f"Sampling {split} predictions"):
            for batch in iter_evaluation_batches(self._triple_store, queries, model.device, rule=rule):
                batch_triples = torch.stack([batch.anchors, batch.relations, batch.targets], dim=1).cpu()
                is_correct = (compute_filtered_ranks(model, batch) == 1) & batch.get_candidate_target_mask().cpu()
                correct += map(Triple._make, batch_triples[is_correct].tolist())
                if len(correct) >= count:
                    break
        if not correct:
            raise NotFoundError(
                f"The model ranks no {split} fact first, so there is nothing to sample.", hint="Name the triples."
            )
        return [triple.to_forward(num_relations) for triple in correct[:count]]

    def resolve_settings(self, triples: Sequence[Triple], settings: Settings) -> dict[Triple, Settings]:
        """Return `settings` for each triple, with the stored spelling of `among` and the side that is predicted."""
        settings = self._resolve_type(settings)
        head_settings = replace(settings, side="head")
        head_prediction_mask = self._get_head_prediction_mask(stack_triples(triples), settings).tolist()
        return {
            triple: head_settings if is_head_prediction else settings
            for triple, is_head_prediction in zip(triples, head_prediction_mask, strict=True)
        }

    def _explain_shard(self, shard: dict[Triple, Settings]) -> tuple[dict[Triple, Explanation], list[str]]:
        """Return the explanations, and the error messages of the triples that were skipped."""
        explanations = {}
        errors = []
        with track_progress("Explaining", len(shard)) as advance:
            for triple, settings in shard.items():
                try:
                    explanations[triple] = self._compute_and_save(triple, settings)
                except StorageError, DivergenceError:  # these would fail every further triple too
                    raise
                except MmxError as error:
                    errors.append(f"{' → '.join(self._graph.vocabulary.get_ids(triple))}: {error.full_message}")
                advance(1)
        return explanations, errors

    def _compute_and_save(self, triple: Triple, settings: Settings) -> Explanation:
        graph = self._graph
        vocabulary = graph.vocabulary
        self._session.check_triples([triple])
        self._check_target_type(triple, settings)
        check_prediction_is_current(graph, triple)
        logger.debug("Explaining %s", " ".join(vocabulary.get_ids(triple)))
        record = self._session.explainer.explain(triple, settings)
        if graph.changes:
            check_entities_exist(graph, map(vocabulary.entities.resolve, record.names))
            cited = (vocabulary.resolve(link.head, link.relation, link.tail) for link in record.cited_facts)
            check_facts_exist(graph, cited)
            record = replace(record, stale=True)
        self._repository.save(record, self._session.record)
        return Explanation.from_record(record)

    def _check_target_type(self, triple: Triple, settings: Settings) -> None:
        type_name = CandidateRule.from_among(settings.among).type_name
        target = triple.head if settings.side == "head" else triple.tail
        if type_name is not None and not self._triple_store.candidates.get_member_mask(type_name)[target]:
            name = self._graph.vocabulary.entities.names[target]
            raise InvalidArgumentError(f"The {settings.side}, {name}, is not of the type {settings.among}.")

    def _resolve_type(self, settings: Settings) -> Settings:
        """Replace `settings.among` by its stored spelling."""
        if settings.among is None:
            return settings
        return replace(settings, among=self._graph.resolve_type(settings.among))

    def _get_head_prediction_mask(self, triples: Tensor, settings: Settings) -> Tensor:
        """Return the shape `(num_triples,)`: true if `side` is "head", or if only the head has the type `among`."""
        if settings.side == "head" or settings.among is None or settings.among == ANY_TYPE:
            return torch.full([len(triples)], settings.side == "head")
        has_type = self._triple_store.candidates.get_member_mask(settings.among)
        return has_type[triples[:, 0]] & ~has_type[triples[:, 2]]
