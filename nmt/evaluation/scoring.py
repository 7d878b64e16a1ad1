"""Scores each system on each part of the test set, with intervals, and tests it against a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nmt.evaluation.buckets import THIN_BELOW, Bucket
from nmt.evaluation.measures import Estimate, Measure, MetricScores
from nmt.evaluation.metrics import Scorer
from nmt.evaluation.significance import interval, p_value, resampled_sums
from nmt.evaluation.systems import System


@dataclass(frozen=True)
class SystemResult:
    system: System
    overall: MetricScores
    by_length: list[MetricScores]  # One for each of the report's buckets.
    by_quarter: list[MetricScores]  # One for each of the report's quarters.
    statistics: np.ndarray  # A row for each sentence, as `Scorer` counts them.
    members: Sequence["SystemResult"] = ()  # For a mean over seeds, each seed's result. `system` is the first seed's.

    @property
    def parts(self) -> list[MetricScores]:
        """The scores on each of the report's `parts`."""
        return [self.overall, *self.by_length, *self.by_quarter]

    def with_parts(self, parts: Sequence[MetricScores]) -> Self:
        end = 1 + len(self.by_length)
        return replace(self, overall=parts[0], by_length=list(parts[1:end]), by_quarter=list(parts[end:]))

    @property
    def has_seeds(self) -> bool:
        """Whether this is a mean over several seeds."""
        return len(self.members) > 1

    @property
    def test_name(self) -> str:
        return "t-test over seeds and sentences" if self.has_seeds else "paired bootstrap"

    def tested_against(self, baseline: "SystemResult | None") -> Self:
        """Returns a copy with p-values against `baseline`, or without p-values if that is None.

        The baseline must have been scored on the same sentences.
        """
        parts = []
        for place, scores in enumerate(self.parts):
            parts.append(MetricScores())
            for key, own in scores.items():
                is_tested = baseline and _can_be_tested(own) and _can_be_tested(baseline.parts[place][key])
                p = self.p_against(baseline, place, key) if baseline and is_tested else None
                parts[-1][key] = replace(own, p=p)
        return self.with_parts(parts)

    def p_against(self, baseline: "SystemResult", place: int, key: str) -> float | None:
        """Returns the p-value of the difference in one measure, on the part at `place`."""
        own, other = self.parts[place][key], baseline.parts[place][key]
        return p_value((own.value or 0) - (other.value or 0), own.resampled - other.resampled)


def _can_be_tested(estimate: Estimate) -> bool:
    """Resamples of a handful of sentences vary too little: any difference would pass the test."""
    return estimate.low is not None and not estimate.thin


def score_systems(
    scorer: Scorer,
    systems: Sequence[System],
    statistics: np.ndarray,
    buckets: Sequence[Bucket],
    quarters: Sequence[Bucket],
) -> list[SystemResult]:
    """Returns each system's scores, overall and in each bucket and quarter, still without p-values."""
    parts = [_score(scorer, statistics), *(_score(scorer, statistics[part.lines]) for part in (*buckets, *quarters))]
    results = []
    for index, system in enumerate(systems):
        overall, *others = (part[index] for part in parts)
        by_length, by_quarter = others[: len(buckets)], others[len(buckets) :]
        results.append(SystemResult(system, overall, by_length, by_quarter, statistics[:, index]))
    return results


def _score(scorer: Scorer, statistics: np.ndarray) -> list[MetricScores]:
    """Returns each system's scores, given `statistics` (sentences, systems, columns)."""
    sentences, systems, _ = statistics.shape
    if not sentences:
        return [MetricScores()] * systems
    by_system = zip(statistics.swapaxes(0, 1), resampled_sums(statistics).swapaxes(0, 1), strict=True)
    return [
        MetricScores({key: _estimate(scorer, measure, own, resamples) for key, measure in scorer.measures.items()})
        for own, resamples in by_system
    ]


def _estimate(scorer: Scorer, measure: Measure, statistics: np.ndarray, resamples: np.ndarray) -> Estimate:
    """Scores one system, given its `statistics` (sentences, columns) and their sums (RESAMPLES, columns)."""
    counted_sentences = np.count_nonzero(scorer.denominators(measure, statistics))
    if not counted_sentences:
        return Estimate()
    value = scorer.score(measure, statistics.sum(0)[None]).item()
    if not measure.has_interval:
        return Estimate(value)
    resampled = np.nan_to_num(scorer.score(measure, resamples), nan=value)  # A resample may have nothing to count.
    return Estimate(value, *interval(resampled), thin=bool(counted_sentences < THIN_BELOW), resampled=resampled)
