"""The controls of a study. They test other explanations for a fixed vector's loss of BLEU on long sentences.

Besides the bottleneck, the cause could be lengths unseen in training, outputs that end early, harder text, or too
little training. Each control asks whether the ratio of the fixed vector's BLEU to attention's still falls with length
when one of these is ruled out.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nmt.display.pictures import line_style
from nmt.display.tables import THIN, Table
from nmt.evaluation.buckets import THIN_BELOW, Bucket
from nmt.evaluation.ratios import BleuRatio, bleu_ratio
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.scoring import SystemResult
from nmt.evaluation.seeds import SeedSample

FLOOR = 10.0  # Below this BLEU on short sentences, a system has little to lose.
HIGHEST_DRAWN_RATIO = 2.0  # A ratio to a BLEU near 0 has no bound, and would flatten every other curve.
QUESTIONS = {
    "cap": "Does the BLEU ratio fall within the training cap?",
    "ending": "Do the outputs merely end early?",
    "join": "Are long sentences merely harder?",
    "budget": "Is the model only undertrained?",
}
EXPLANATIONS = {
    "cap": "Each figure is a model's BLEU over attention's on the same sentences, with a 95% interval. The ratio falls "
    "if it is clearly lower at the longest length within the training cap than at the shortest. Lengths unseen in "
    f"training cannot explain such a fall. Near the floor means under {FLOOR:.0f} BLEU on the shortest sentences, "
    "which is too weak to show much.",
    "ending": "If the ratio still falls without the brevity penalty, outputs that end early do not explain the fall.",
    "join": "Every row holds the same sentences. If the ratio still falls, harder text does not explain the fall.",
    "budget": "If the fall fades as the budget grows, it came from too little training. The columns for attention "
    "compare its smaller budgets with its whole budget, and so show the fall of a model that is merely weaker.",
}


Ratio = BleuRatio | SeedSample  # For one seed, or for several.


@dataclass(frozen=True)
class Curve:
    """The ratio of a fixed-vector model's BLEU to an attention model's, in each length bucket."""

    name: str
    by_seed: list[list[BleuRatio | None]]
    fixed: SystemResult
    attention: SystemResult
    brevity_penalty: bool

    @classmethod
    def of(
        cls, name: str, report: EvaluationReport, fixed: SystemResult, over: SystemResult, brevity_penalty: bool = True
    ) -> Self:
        seeds = zip(fixed.members or [fixed], over.members or [over], strict=False)
        by_seed = [list(_ratios_by_bucket(report, *pair, brevity_penalty)) for pair in seeds]
        return cls(name, by_seed, fixed, over, brevity_penalty)

    @cached_property
    def ratios(self) -> list[Ratio | None]:
        """Each bucket's ratio, as the mean over the seeds."""
        return [_mean(seeds) for seeds in zip(*self.by_seed, strict=True)]


def _ratios_by_bucket(
    report: EvaluationReport, numerator: SystemResult, denominator: SystemResult, brevity_penalty: bool
) -> Iterator[BleuRatio | None]:
    """Yields the ratio of two systems' BLEU in each bucket, or None where it is undefined."""

    def resampled_bleu(result: SystemResult, place: int) -> BleuRatio:
        return BleuRatio(result.by_length[place].bleu or 0.0, result.by_length[place]["bleu"].resampled)

    for place, bucket in enumerate(report.buckets):
        if brevity_penalty and bucket.sentences >= THIN_BELOW:  # The report has resampled these already.
            yield resampled_bleu(numerator, place).over(resampled_bleu(denominator, place))
        else:
            statistics = numerator.statistics[bucket.lines], denominator.statistics[bucket.lines]
            yield bleu_ratio(report.scorer, *statistics, brevity_penalty)


def _mean(seeds: Sequence[BleuRatio | None]) -> Ratio | None:
    """Returns the mean over the seeds, or None if any seed has no ratio: the mean of the others would be biased."""
    ratios = [ratio for ratio in seeds if ratio]
    if len(ratios) < len(seeds):
        return None
    if len(ratios) == 1:
        return ratios[0]
    values = np.array([ratio.value for ratio in ratios])
    resampled = np.array([ratio.resampled for ratio in ratios])
    return SeedSample(values, resampled, (0.0, math.inf))


@dataclass(frozen=True)
class Panel:
    """One control: the curves, over the same buckets, that together answer its question."""

    control: str  # A key of QUESTIONS.
    subject: str
    curves: list[Curve]
    unit: str
    buckets: list[Bucket]
    cap: int | None = None  # The training cap: the length of the longest source trained on.
    scores: Table | None = None  # The scores behind the curves, if no other table has them.

    @property
    def title(self) -> str:
        return f"{QUESTIONS[self.control]} {self.subject}"

    @property
    def filled(self) -> dict[int, Bucket]:
        """The buckets that have sentences, by their index."""
        return {place: bucket for place, bucket in enumerate(self.buckets) if bucket.sentences}

    @property
    def ends(self) -> tuple[int, int] | None:
        """The indices of the shortest and the longest bucket that are within the cap and have enough sentences."""
        usable = [place for place, bucket in self.filled.items() if not (bucket.thin or self.is_past_cap(bucket))]
        return (usable[0], usable[-1]) if len(usable) > 1 else None

    def is_past_cap(self, bucket: Bucket) -> bool:
        return self.cap is not None and (bucket.max is None or bucket.max > self.cap)

    def long_over_short_by_seed(self, curve: Curve) -> list[BleuRatio | None]:
        """Returns each seed's ratio on long sentences over that on short ones. It is 1 if length has no effect."""
        if not self.ends:
            return [None for _ in curve.by_seed]
        at_ends = ([ratios[place] for place in self.ends] for ratios in curve.by_seed)
        return [long.over(short) if short and long else None for short, long in at_ends]

    def long_over_short(self, curve: Curve) -> Ratio | None:
        return _mean(self.long_over_short_by_seed(curve))

    def trend(self, curve: Curve) -> str:
        """Says whether the ratio changes with length, judged by the 95% interval of `long_over_short`."""
        if (change := self.long_over_short(curve)) is None:
            return "cannot tell"
        low, high = change.interval
        if high < 1:
            return "falls"
        return "rises" if low > 1 else "no clear fall"

    def is_near_floor(self, curve: Curve) -> bool:
        return self.ends is not None and (curve.fixed.by_length[self.ends[0]].bleu or 0) < FLOOR

    def verdict(self, curve: Curve) -> str:
        trend = self.trend(curve)
        return f"{trend}, near the floor" if self.is_near_floor(curve) else trend

    def table(self) -> Table:
        def each_seed(curve: Curve) -> str:
            return ", ".join(f"{one.value:.0%}" if one else "-" for one in self.long_over_short_by_seed(curve))

        rows = []
        for place, bucket in self.filled.items():
            label = bucket.label
            if self.is_past_cap(bucket):
                label += ", past the cap"
            if bucket.thin:
                label += f" {THIN}"
            rows.append([label, *(_percent(curve.ratios[place]) for curve in self.curves)])
        if self.ends:
            short, long = (self.buckets[place].label for place in self.ends)
            rows.append([f"{long} over {short}", *(_percent(self.long_over_short(curve)) for curve in self.curves)])
            if any(len(curve.by_seed) > 1 for curve in self.curves):
                rows.append(["the same, by seed", *map(each_seed, self.curves)])
        rows.append(["with length, the ratio", *map(self.verdict, self.curves)])
        header = [self.unit, *(curve.name for curve in self.curves)]
        return Table(self.title, header, rows, [EXPLANATIONS[self.control]])

    def as_dict(self) -> dict[str, Any]:
        heading = {name: getattr(self, name) for name in ("control", "title", "unit", "cap")}
        return heading | {"curves": [*map(self._curve_dict, self.curves)]}

    def _curve_dict(self, curve: Curve) -> dict[str, Any]:
        buckets = [
            {"min": bucket.min, "max": bucket.max, "share": _as_dict(ratio), "bleu": scores.bleu}
            for bucket, ratio, scores in zip(self.buckets, curve.ratios, curve.fixed.by_length, strict=True)
        ]
        return {
            "name": curve.name,
            "system": curve.fixed.system.name,
            "over": curve.attention.system.name,
            "brevity_penalty": curve.brevity_penalty,
            "buckets": buckets,
            "long_over_short": _as_dict(self.long_over_short(curve)),
            "trend": self.trend(curve),
            "near_floor": self.is_near_floor(curve),
        }


def _as_dict(ratio: Ratio | None) -> dict[str, float] | None:
    if ratio is None:
        return None
    return dict(zip(("value", "low", "high"), (ratio.value, *ratio.interval), strict=True))


def _percent(ratio: Ratio | None) -> str:
    if ratio is None:
        return "-"
    low, high = ratio.interval
    return f"{ratio.value:.0%} ({100 * low:.0f}-{100 * high:.0f})"


def controls_figure(panels: Sequence[Panel]) -> Figure:
    columns = min(2, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(5.6, 4.6 * columns), 3.3 * rows), layout="constrained")
    for number, panel in enumerate(panels, start=1):
        _draw_panel(figure.add_subplot(rows, columns, number), panel)
    return figure


def _draw_panel(axes: Axes, panel: Panel) -> None:
    buckets, highest = list(panel.filled.values()), 1.0
    for index, curve in enumerate(panel.curves):
        offset = 0.05 * (index - (len(panel.curves) - 1) / 2)
        ratios = {x + offset: ratio for x, place in enumerate(panel.filled) if (ratio := curve.ratios[place])}
        if ratios:
            axes.plot([*ratios], [ratio.value for ratio in ratios.values()], **line_style(index), label=curve.name)
            lows, highs = zip(*(ratio.interval for ratio in ratios.values()), strict=True)
            axes.vlines([*ratios], lows, highs, line_style(index)["color"], linewidth=1)
            highest = max(highest, *highs)
    if past := [x for x, bucket in enumerate(buckets) if panel.is_past_cap(bucket)]:
        axes.axvspan(past[0] - 0.5, len(buckets) - 0.5, color="0.94", zorder=0, label="past the training cap")
    axes.set_xticks(range(len(buckets)), [bucket.label for bucket in buckets], fontsize=8)
    axes.set(xlabel=panel.unit, ylabel="BLEU over attention's", xlim=(-0.5, len(buckets) - 0.5))
    axes.set_ylim(0, 1.05 * min(highest, HIGHEST_DRAWN_RATIO))
    axes.set_title(QUESTIONS[panel.control], fontsize=9)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=7.5, ncols=2 if len(panel.curves) > 4 else 1)
