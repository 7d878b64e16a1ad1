"""Averages scores over training seeds, with intervals and tests that allow for chance in both seeds and sentences.

The variance of a mean score has two parts. That of the test sentences comes from the bootstrap, and that of the seeds
from the spread of their scores. A few seeds give only a rough estimate of that spread, so the test uses Student's t
with Satterthwaite's degrees of freedom. If the sentences add no variance, this is Welch's t-test.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from nmt.evaluation.report import EvaluationReport, MetricScores, SystemResult
from nmt.evaluation.significance import SIGNIFICANCE_LEVEL, resampled_sums

METRICS = ("bleu", "chrf")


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
    """The mean scores of one variant of a study over its seeds, whose results are its `members`.

    With one seed, these are that run's own scores.
    """

    samples: Sequence[dict[str, SeedSample]] = ()  # Overall, then for each bucket. Empty for one seed.
    runs: Sequence[set[str]] = ()  # For each seed, the trained runs that wrote its outputs.

    def tested_against(self, baseline: SystemResult | None) -> SystemResult:
        """Returns a copy with p-values against `baseline`.

        One seed against several gets none, because the single seed's variance is unknown.
        """
        if not isinstance(baseline, VariantResult) or not (self.samples or baseline.samples):
            return super().tested_against(baseline)
        scores = [replace(each, bleu_p=None, chrf_p=None) for each in (self.overall, *self.by_length)]
        paired = len(self.runs) == len(baseline.runs) and all(map(set.intersection, self.runs, baseline.runs))
        for place, baseline_samples in enumerate(baseline.samples if self.samples else []):
            for metric in self.resampled[place]:  # Empty where there are too few sentences to test.
                p = self.samples[place][metric].p_value(baseline_samples[metric], paired)
                scores[place] = replace(scores[place], **{f"{metric}_p": p})
        return replace(self, overall=scores[0], by_length=scores[1:])

    def spread(self, metric: str, place: int = 0) -> float | None:
        """Returns the standard deviation between seeds: overall if `place` is 0, or else in bucket number `place`."""
        sample = self.samples[place].get(metric) if self.samples else None
        return float(sample.values.std(ddof=1)) if sample else None


def over_seeds(
    report: EvaluationReport, name: str, seeds: Sequence[SystemResult], runs: Sequence[set[str]] = ()
) -> VariantResult:
    """Returns the mean of some of `report`'s results, still without p-values. Its outputs are the first seed's."""
    first = seeds[0].tested_against(None)
    system = replace(first.system, name=name)
    single = VariantResult(system, first.overall, first.by_length, first.statistics, first.resampled, seeds, runs=runs)
    if len(seeds) == 1:
        return single
    samples = list(_samples(report, seeds))
    by_place = zip(*([seed.overall, *seed.by_length] for seed in seeds), strict=True)
    overall, *by_length = map(_mean_scores, by_place, samples)
    return replace(single, overall=overall, by_length=by_length, samples=samples)


def _samples(report: EvaluationReport, seeds: Sequence[SystemResult]) -> Iterator[dict[str, SeedSample]]:
    """Yields each metric's scores by seed: overall, then for each bucket."""
    statistics = np.stack([seed.statistics for seed in seeds], axis=1)
    for place, part in enumerate([statistics, *(statistics[bucket.lines] for bucket in report.buckets)]):
        if not len(part):
            yield {}
            continue
        scorers = {metric: getattr(report.scorer, metric) for metric in METRICS}
        resampled = [seed.resampled[place] for seed in seeds]
        if not resampled[0]:  # A result keeps no bootstrap scores for a thin bucket.
            by_seed = resampled_sums(part).swapaxes(0, 1)
            resampled = [{metric: score(sums) for metric, score in scorers.items()} for sums in by_seed]
        yield {
            metric: SeedSample(score(part.sum(0)), np.array([seed[metric] for seed in resampled]), (0.0, 100.0))
            for metric, score in scorers.items()
        }


def _mean_scores(seeds: Sequence[MetricScores], samples: dict[str, SeedSample]) -> MetricScores:
    scores = {}
    for metric, sample in samples.items():
        scores[metric] = sample.value
        scores[f"{metric}_low"], scores[f"{metric}_high"] = sample.interval
    if ratios := [seed.length_ratio for seed in seeds if seed.length_ratio is not None]:
        scores["length_ratio"] = fmean(ratios)
    return MetricScores(**scores)
