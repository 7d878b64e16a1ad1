"""Averages scores over training seeds, with intervals and tests that allow for chance in both seeds and sentences.

The variance of a mean score has two parts. That of the test sentences comes from the bootstrap, and that of the seeds
from the spread of their scores. A few seeds give only a rough estimate of that spread, so the test uses Student's t
with Satterthwaite's degrees of freedom. If the sentences add no variance, this is Welch's t-test.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from nmt.evaluation.measures import Estimate, Measure, MetricScores
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.scoring import SystemResult
from nmt.evaluation.significance import SIGNIFICANCE_LEVEL


@dataclass(frozen=True, eq=False)
class SeedSample:
    """A figure, such as a score or a ratio of scores, for each of two or more seeds."""

    values: np.ndarray  # (seeds,)
    resampled: np.ndarray  # (seeds, resamples), on resamples of the sentences that all seeds share.
    bounds: tuple[float, float] = (-math.inf, math.inf)  # The figure's possible range. The interval is clipped to it.

    @property
    def value(self) -> float:
        return float(self.values.mean())

    @property
    def interval(self) -> tuple[float, float]:
        error, freedom = _standard_error([self])
        margin = float(stdtrit(freedom, 1 - SIGNIFICANCE_LEVEL / 2)) * error
        return max(self.value - margin, self.bounds[0]), min(self.value + margin, self.bounds[1])

    def p_value(self, other: Self, paired: bool = False) -> float:
        """Returns how often chance alone would set the two means this far apart.

        `paired` says that both figures come from the same trained runs, seed by seed.
        """
        if paired:
            parts = [SeedSample(self.values - other.values, self.resampled - other.resampled)]
        else:
            parts = [self, SeedSample(-other.values, -other.resampled)]
        error, freedom = _standard_error(parts)
        difference = abs(self.value - other.value)
        if not error:
            return 0.0 if difference else 1.0
        return float(2 * stdtr(freedom, -difference / error))


def _standard_error(parts: Sequence[SeedSample]) -> tuple[float, float]:
    """Returns the standard error of the sum of these means, and its degrees of freedom. Their seeds are independent."""
    sentence_variance = np.sum([part.resampled.mean(0) for part in parts], axis=0).var()
    seed_variance = 0.0
    satterthwaite_sum = 0.0
    for part in parts:
        count = len(part.values)
        between_seeds = part.values.var(ddof=1) / count
        # The interaction of seed and sentence is part of both variances, and must count only once.
        shifts = part.resampled - part.resampled.mean(1, keepdims=True)
        interaction = shifts.var(0, ddof=1).mean() / count
        seed_variance = seed_variance + between_seeds
        sentence_variance = sentence_variance - interaction
        satterthwaite_sum += max(between_seeds, interaction) ** 2 / (count - 1)
    variance = float(seed_variance + max(sentence_variance, 0))
    freedom = float(variance**2 / satterthwaite_sum) if satterthwaite_sum else math.inf
    fewest_seeds = min(len(part.values) for part in parts)
    return math.sqrt(variance), max(freedom, fewest_seeds - 1)


@dataclass(frozen=True)
class VariantResult(SystemResult):
    """The mean scores of runs that differ only in their seed, whose results are its `members`.

    With one seed, these are that run's own scores.
    """

    runs: Sequence[set[str]] = ()  # For each seed, the trained runs that wrote its outputs.

    def p_against(self, baseline: SystemResult, place: int, key: str) -> float | None:
        """One seed against several gets no p-value, because the single seed's variance is unknown."""
        own, other = (_sample(result.members, place, key) for result in (self, baseline))
        if not (own or other):
            return super().p_against(baseline, place, key)
        if not (own and other and isinstance(baseline, VariantResult)):
            return None
        paired = len(self.runs) == len(baseline.runs) > 0 and all(map(set.intersection, self.runs, baseline.runs))
        return own.p_value(other, paired)

    def spread(self, key: str, place: int = 0) -> float | None:
        """Returns the standard deviation between seeds: overall if `place` is 0, or else in bucket number `place`."""
        sample = _sample(self.members, place, key)
        return float(sample.values.std(ddof=1)) if sample else None


def over_seeds(
    report: EvaluationReport, name: str, seeds: Sequence[SystemResult], runs: Sequence[set[str]] = ()
) -> VariantResult:
    """Returns the mean of some of `report`'s results, still without p-values. Its outputs are the first seed's."""
    first = seeds[0].tested_against(None)
    system = replace(first.system, name=name)
    single = VariantResult(system, first.overall, first.by_length, first.by_quarter, first.statistics, seeds, runs)
    if len(seeds) == 1:
        return single
    means = [
        MetricScores({key: _mean(seeds, place, report.measures[key]) for key in scores})
        for place, scores in enumerate(first.parts)
    ]
    return single.with_parts(means)


def _sample(seeds: Sequence[SystemResult], place: int, key: str) -> SeedSample | None:
    """Returns a measure's scores by seed on one part, or None unless there are several seeds and each has a score."""
    estimates = [seed.parts[place][key] for seed in seeds]
    if len(estimates) < 2 or any(estimate.value is None for estimate in estimates):
        return None
    return SeedSample(np.array([one.value for one in estimates]), np.array([one.resampled for one in estimates]))


def _mean(seeds: Sequence[SystemResult], place: int, measure: Measure) -> Estimate:
    if not (sample := _sample(seeds, place, measure.key)):
        return Estimate()
    if not measure.has_interval:
        return Estimate(sample.value)
    is_thin = any(seed.parts[place][measure.key].thin for seed in seeds)
    low, high = replace(sample, bounds=measure.bounds).interval
    return Estimate(sample.value, low, high, thin=is_thin, resampled=sample.resampled.mean(0))
