"""Verification of each level of stored explanations against its controls."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import torch

from mmxgraph.core.errors import NotFoundError
from mmxgraph.core.types.explanation import Verification
from mmxgraph.core.types.repository import ExplanationRepository
from mmxgraph.core.types.settings import Level, Method
from mmxgraph.core.types.verification import Plan, Verdict
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.explain.explainer import Explainer
from mmxgraph.verification.cases import VerificationCase, group_cases
from mmxgraph.verification.experiment import RetrainingExperiment, get_level_mode
from mmxgraph.verification.interventions import MASKING_STRATEGIES, Intervention, remove_facts, transfer_facts
from mmxgraph.verification.metrics import compute_spearman_correlation
from mmxgraph.verification.ranking import PredictionRanks
from mmxgraph.verification.retrainer import Retrainer

type CaseGroup = Sequence[VerificationCase]  # one method and variant, distinct predictions
type Cohort = list[CaseGroup]  # groups with the same predictions, which share the baseline and the controls

# A retrained model can learn a masked entity from its remaining words. Masking at inference shows instead whether
# models of other seeds depend on the same evidence.
INFERENCE_MASKING_LABEL = "masked after training"


class Verifier:
    """Runs the retrainings of a `Plan`, and stores the measured ranks with the explanations."""

    def __init__(
        self,
        explainer: Explainer,
        retrainer: Retrainer,
        triple_store: TripleStore,
        repository: ExplanationRepository,
        plan: Plan,
    ) -> None:
        self._explainer = explainer
        self._retrainer = retrainer
        self._triple_store = triple_store
        self._repository = repository
        self._plan = plan

    def verify(self, cases: Sequence[VerificationCase]) -> list[Verdict]:
        """Return the verdicts on `cases`. The evidence of all cases with equal settings is removed together."""
        cohorts: dict[tuple[Level, Hashable], Cohort] = defaultdict(list)
        for level in self._plan.levels:
            for group in group_cases(cases, level):
                cohorts[level, _get_cohort_key(level, group)].append(group)
        if not cohorts:
            raise NotFoundError(
                f"No explanation of this model is stored with the level {' or '.join(self._plan.levels)} to verify."
            )
        level_verifiers = {
            "facts": self._verify_facts,
            "phrases": self._verify_masked_evidence,
            "regions": self._verify_masked_evidence,
            "modalities": self._verify_modalities,
        }
        seeds = self._retrainer.select_seeds(self._plan.seeds)
        verdicts: list[Verdict] = []
        for (level, _), cohort in cohorts.items():
            verdicts += level_verifiers[level](RetrainingExperiment(self._retrainer, seeds, level, cohort[0]), cohort)
        return verdicts

    def _verify_facts(self, experiment: RetrainingExperiment, cohort: Cohort) -> Iterator[Verdict]:
        for cases in cohort:
            retrained = self._retrain_with_fact_edits(experiment, cases)
            if experiment.mode == "sufficient":
                estimated_ranks = [rank for case in cases for rank in case.conversion_ranks.values()]
                self._save_verifications(cases, _build_conversion_verifications(experiment, cases, retrained))
            else:
                estimated_ranks = [case.estimated_ranks["facts"] for case in cases]
                self._save_verifications(cases, _build_removal_verifications(experiment, retrained))
            size = fmean(len(case.facts) for case in cases)
            yield from experiment.build_case_verdicts(cases, retrained, size, estimated_ranks)
        yield from experiment.build_baseline_verdicts()

        # Controls get the largest fact limit in the cohort, and are skipped where a group already is that control.
        reference_cases = max(cohort, key=lambda cases: cases[0].settings.facts)
        verified_methods = {(cases[0].settings.method, cases[0].settings.facts) for cases in cohort}
        for method in self._plan.controls:
            if (method, reference_cases[0].settings.facts) not in verified_methods:
                cases = [self._build_control_case(case, method) for case in reference_cases]
                yield from experiment.build_verdicts(
                    method,
                    self._retrain_with_fact_edits(experiment, cases),
                    is_control=True,
                    size=fmean(len(case.facts) for case in cases),
                    seconds=fmean(case.seconds for case in cases),
                )

    def _retrain_with_fact_edits(self, experiment: RetrainingExperiment, cases: CaseGroup) -> PredictionRanks:
        build_intervention = transfer_facts if experiment.mode == "sufficient" else remove_facts
        return experiment.run_intervention(build_intervention(cases, self._triple_store), _format_label("facts", cases))

    def _build_control_case(self, case: VerificationCase, method: Method) -> VerificationCase:
        start_time = time.perf_counter()
        mode = "necessary" if case.settings.mode == "why-not" else case.settings.mode
        settings = replace(case.settings, method=method, mode=mode)
        facts = self._explainer.select_facts(case.triple, case.candidate_rule, settings)
        return replace(case, settings=settings, facts=facts, seconds=time.perf_counter() - start_time)

    def _verify_masked_evidence(self, experiment: RetrainingExperiment, cohort: Cohort) -> Iterator[Verdict]:
        """Compare phrases or regions with random ones of the same size, masked before and after training."""
        level = experiment.level
        strategy = MASKING_STRATEGIES[level]
        for cases in cohort:
            method = cases[0].settings.method
            size = fmean(map(strategy.measure_size, cases))
            intervention = strategy.build_intervention(cases)
            retrained = experiment.run_intervention(intervention, _format_label(level, cases))
            self._save_verifications(cases, _build_removal_verifications(experiment, retrained))
            estimated_ranks = [case.estimated_ranks[level] for case in cases]
            yield from experiment.build_case_verdicts(cases, retrained, size, estimated_ranks)

            random_cases = [strategy.randomize_evidence(case, self._triple_store.graph) for case in cases]
            random_intervention = strategy.build_intervention(random_cases)
            random_variant = f"like {method} {cases[0].variant}".strip() if len(cohort) > 1 else ""
            retrained = experiment.run_intervention(random_intervention, f"random {level}")
            yield from experiment.build_verdicts(
                "random", retrained, is_control=True, variant=random_variant, size=size
            )

            for name, masking, variant, is_control in (
                (method, intervention, cases[0].variant, False),
                ("random", random_intervention, random_variant, True),
            ):
                masked = experiment.run_intervention(replace(masking, after_training=True), INFERENCE_MASKING_LABEL)
                full_variant = f"{variant} {INFERENCE_MASKING_LABEL}".strip()
                yield from experiment.build_verdicts(
                    name, masked, is_control=is_control, variant=full_variant, size=size
                )
        yield from experiment.build_baseline_verdicts()

    def _verify_modalities(self, experiment: RetrainingExperiment, cohort: Cohort) -> Iterator[Verdict]:
        """Drop each modality in turn. A prediction should lose most without the modality with its largest share."""
        cases = cohort[0]  # the shares do not depend on the method
        modalities = self._retrainer.modalities
        runs = [
            experiment.run_intervention(Intervention(dropped=modality), f"no {modality}") for modality in modalities
        ]
        for modality, retrained in zip(modalities, runs, strict=True):
            contributions = torch.tensor([case.modality_contributions[modality] for case in cases])
            log_odds_drops = (experiment.baseline.log_odds - retrained.log_odds).mean(0)
            yield from experiment.build_verdicts(
                modality,
                retrained,
                is_control=False,
                size=fmean(case.modality_shares[modality] for case in cases),
                correlation=compute_spearman_correlation(contributions, log_odds_drops),
            )

        shares = torch.tensor([[case.modality_shares[modality] for modality in modalities] for case in cases])
        for name, extremes, is_control in (("heaviest", shares.max(1), False), ("lightest", shares.min(1), True)):
            retrained = _gather_runs(runs, extremes.indices)
            size = float(extremes.values.mean())
            yield from experiment.build_verdicts(name, retrained, is_control=is_control, size=size)
        yield from experiment.build_baseline_verdicts()

    def _save_verifications(self, cases: CaseGroup, verifications: Sequence[Verification]) -> None:
        pairs = zip(cases, verifications, strict=True)
        self._repository.save_verifications(
            {id_: verification for case, verification in pairs for id_ in case.explanation_ids}
        )


def _get_cohort_key(level: Level, cases: CaseGroup) -> Hashable:
    predictions = tuple((case.triple, *(case.conversion_ranks if level == "facts" else ())) for case in cases)
    return get_level_mode(level, cases[0]), cases[0].candidate_rule, predictions


def _build_removal_verifications(experiment: RetrainingExperiment, retrained: PredictionRanks) -> list[Verification]:
    mean_ranks = retrained.strict_rank.double().mean(0).tolist()
    baseline_ranks = experiment.baseline.strict_rank.double().mean(0).tolist()
    return [
        Verification(
            seeds=experiment.seeds,
            together=len(mean_ranks),
            control_rank=baseline_rank,
            rank=rank if experiment.level == "facts" else None,
            rank_phrases=rank if experiment.level == "phrases" else None,
            rank_regions=rank if experiment.level == "regions" else None,
        )
        for rank, baseline_rank in zip(mean_ranks, baseline_ranks, strict=True)
    ]


def _build_conversion_verifications(
    experiment: RetrainingExperiment, cases: CaseGroup, retrained: PredictionRanks
) -> list[Verification]:
    ranks_by_case = retrained.strict_rank.mean(0).split([len(case.conversion_ranks) for case in cases])
    return [
        Verification(seeds=experiment.seeds, together=len(cases), carrier_ranks=ranks.tolist())
        for ranks in ranks_by_case
    ]


def _gather_runs(runs: Sequence[PredictionRanks], run_indices: torch.Tensor) -> PredictionRanks:
    """Take the results of prediction `i` from `runs[run_indices[i]]`, shape `(num_seeds, num_predictions)`."""
    prediction_indices = torch.arange(len(run_indices))
    columns = (torch.stack(column, 2) for column in zip(*runs, strict=True))
    return PredictionRanks(*(column[:, prediction_indices, run_indices] for column in columns))


def _format_label(level: Level, cases: CaseGroup) -> str:
    return f"testing the {level} of {cases[0].settings.method} {cases[0].variant}".strip()
