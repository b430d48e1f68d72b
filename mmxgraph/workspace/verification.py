"""Verifying explanations by retraining."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from mmxgraph.core.errors import NotFoundError, UnsupportedOperationError
from mmxgraph.core.graph.triples import Split, Triple
from mmxgraph.core.types.repository import ExplanationRepository
from mmxgraph.core.types.settings import Settings
from mmxgraph.core.types.verification import Plan, Verdict
from mmxgraph.verification.cases import VerificationCase, load_cases
from mmxgraph.verification.verifier import Verifier
from mmxgraph.workspace.explanation import ExplanationService
from mmxgraph.workspace.model_session import ModelSession


class VerificationService:
    """Runs `plan` on explanations of one model. The constructor raises if the model does not support the plan."""

    def __init__(self, session: ModelSession, repository: ExplanationRepository, plan: Plan) -> None:
        record = session.record
        if record.origin and record.origin.no_retraining:
            raise UnsupportedOperationError(
                f"The model '{record.name}' cannot be retrained: {record.origin.no_retraining}."
            )
        plan.check_modalities(record.settings.modalities)
        self._session = session
        self._repository = repository
        self._plan = plan
        self._explanation_service = ExplanationService(session, repository)

    def verify_triples(self, triples: Sequence[Triple], variants: Sequence[Settings]) -> list[Verdict]:
        """Explain `triples` with each of `variants`, and verify the explanations."""
        ids = []
        for settings in variants:
            ids += self._explain_missing(triples, settings)
        return self.verify_stored(ids)

    def verify_sample(self, count: int, seed: int, split: Split, variants: Sequence[Settings]) -> list[Verdict]:
        """Explain a sample of correct predictions with each of `variants`, and verify the explanations."""
        ids = []
        for settings in variants:
            triples = self._explanation_service.sample_correct_predictions(count, seed, split, settings)
            ids += self._explain_missing(triples, settings)
        return self.verify_stored(ids)

    def verify_stored(self, ids: Sequence[str] | None) -> list[Verdict]:
        """Verify the explanations with these ids, or all explanations of the model."""
        session = self._session
        cases = self._load_cases(ids)
        if missing_ids := [explanation_id for explanation_id in ids or [] if explanation_id not in cases]:
            raise NotFoundError(
                f"The model '{session.record.name}' has no explanation '{missing_ids[0]}'.",
                hint="See `mmxgraph explanations list`.",
            )
        verifier = Verifier(session.explainer, session.retrainer, session.triple_store, self._repository, self._plan)
        return verifier.verify([cases[explanation_id] for explanation_id in dict.fromkeys(ids or cases)])

    def _explain_missing(self, triples: Sequence[Triple], settings: Settings) -> list[str]:
        """Return the ids of explanations that have at least the planned levels, computing those that are missing."""
        settings = replace(settings, levels=self._plan.levels)
        explainer = self._session.explainer
        usable_ids = {
            triple: [explainer.compute_id(triple, superset) for superset in resolved.list_level_supersets()]
            for triple, resolved in self._explanation_service.resolve_settings(triples, settings).items()
        }
        stored = self._load_cases(list(chain.from_iterable(usable_ids.values())))
        missing = [triple for triple, ids in usable_ids.items() if stored.keys().isdisjoint(ids)]
        computed = self._explanation_service.explain_batch(missing, settings)
        return [*stored, *(explanation.id for explanation in computed)]

    def _load_cases(self, ids: Sequence[str] | None) -> dict[str, VerificationCase]:
        return load_cases(self._repository, self._session.graph.vocabulary, self._session.record.id, ids)
