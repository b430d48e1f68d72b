"""A set of predictions that is ranked after several interventions, with the same seeds and the same baseline."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import torch

from mmxgraph.core.errors import UnsupportedOperationError
from mmxgraph.core.types.settings import PROTOCOLS, Level, Mode, RankingProtocol
from mmxgraph.core.types.verification import CONTROLS, Verdict
from mmxgraph.verification.cases import VerificationCase
from mmxgraph.verification.interventions import NO_INTERVENTION, Intervention
from mmxgraph.verification.metrics import compute_rank_changes, compute_spearman_correlation
from mmxgraph.verification.ranking import PredictionRanks, RankingTargets
from mmxgraph.verification.retrainer import Retrainer


def get_level_mode(level: Level, case: VerificationCase) -> Mode:
    """Return the mode in which the evidence of `level` was selected; `Settings.mode` applies only to facts."""
    return case.settings.mode if level == "facts" else "necessary"


class RetrainingExperiment:
    """Compares retrainings under interventions with `baseline`, the retrainings on the unchanged data.

    In the mode sufficient, the predictions are those of the cases with each conversion entity as the head.
    """

    def __init__(self, retrainer: Retrainer, seeds: list[int], level: Level, cases: Sequence[VerificationCase]) -> None:
        self.seeds = seeds
        self.level = level
        self.mode = get_level_mode(level, cases[0])
        self._retrainer = retrainer
        triples = [case.triple for case in cases]
        if self.mode == "sufficient":
            triples = [case.triple._replace(head=entity) for case in cases for entity in case.conversion_ranks]
        if not triples:
            raise UnsupportedOperationError(
                "No other entity can receive the facts of these sufficient explanations, so there is nothing to verify."
            )
        self._targets = RankingTargets(triples, cases[0].candidate_rule)
        self._original = retrainer.compute_original_ranks(self._targets)
        self.baseline = self.run_intervention(NO_INTERVENTION, "nothing removed")

    def run_intervention(self, intervention: Intervention, label: str) -> PredictionRanks:
        """Retrain once per seed, and return tensors of shape `(num_seeds, num_predictions)`."""
        runs = [
            self._retrainer.compute_retrained_ranks(intervention, seed, self._targets, label) for seed in self.seeds
        ]
        return PredictionRanks(*map(torch.stack, zip(*runs, strict=True)))

    def build_verdicts(
        self,
        method: str,
        retrained: PredictionRanks,
        *,
        is_control: bool,
        variant: str = "",
        size: float = 0.0,
        correlation: float | None = None,
        seconds: float = 0.0,
    ) -> Iterator[Verdict]:
        """Yield one verdict per protocol. The protocols differ only where facts are edited."""
        protocols: Sequence[RankingProtocol] = PROTOCOLS if self.level == "facts" else ["strict"]
        for protocol in protocols:
            yield Verdict(
                method=method,
                variant=variant,
                level=self.level,
                mode=self.mode,
                protocol=protocol,
                control=is_control,
                **compute_rank_changes(self._original, self.baseline, retrained, protocol),
                size=size,
                spearman=correlation if protocol == "strict" else None,
                seconds_per_explanation=seconds,
                predictions=len(self._targets.triples),
                seeds=self.seeds,
            )

    def build_case_verdicts(
        self, cases: Sequence[VerificationCase], retrained: PredictionRanks, size: float, estimated_ranks: list[float]
    ) -> Iterator[Verdict]:
        """Yield the verdicts on the evidence of `cases`, with the correlation of estimated and measured ranks."""
        method = cases[0].settings.method
        return self.build_verdicts(
            method,
            retrained,
            is_control=method in CONTROLS,
            variant=cases[0].variant,
            size=size,
            correlation=compute_spearman_correlation(torch.tensor(estimated_ranks), retrained.strict_rank.mean(0)),
            seconds=fmean(case.seconds for case in cases),
        )

    def build_baseline_verdicts(self) -> Iterator[Verdict]:
        return self.build_verdicts("nothing", self.baseline, is_control=True)
