"""Tells the bottleneck from its look-alikes: unseen lengths, early endings, harder text, too little training."""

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
from nmt.evaluation.report import EvaluationReport, SystemResult
from nmt.evaluation.seeds import SeedSample

FLOOR = 10.0  # Below this BLEU on short sentences, a system has little to lose.
HIGHEST_DRAWN = 2.0  # A share of a BLEU near 0 has no bound, and would flatten every other curve.
QUESTIONS = {
    "cap": "Does it fall within the training cap?",
    "ending": "Do its outputs merely end early?",
    "join": "Are long sentences merely harder?",
    "budget": "Is it only undertrained?",
}
READINGS = {
    "cap": "Shares are BLEU over attention's on the same sentences, with 95% intervals. A share falls if "
    "that at the longest length within the training cap, over that at the shortest, lies clearly below "
    f"100%: then unseen lengths do not explain it. Near the floor is under {FLOOR:.0f} BLEU on the "
    "shortest sentences, which shows little.",
    "ending": "If it still falls without the brevity penalty, outputs that end early do not explain it.",
    "join": "Every row holds the same sentences. If it still falls, harder text does not explain it.",
    "budget": "A fall that fades as the budget grows was undertraining. The columns for attention set its "
    "smaller runs against its whole one, and so show the fall that comes from being weaker alone.",
}


Ratio = BleuRatio | SeedSample


@dataclass(frozen=True)
class Curve:
    """A fixed vector's BLEU as a share of attention's, in each bucket."""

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
        by_seed = [list(_shares(report, *pair, brevity_penalty)) for pair in seeds]
        return cls(name, by_seed, fixed, over, brevity_penalty)

    @cached_property
    def shares(self) -> list[Ratio | None]:
        return [_mean(seeds) for seeds in zip(*self.by_seed, strict=True)]


def _shares(
    report: EvaluationReport, part: SystemResult, whole: SystemResult, brevity_penalty: bool
) -> Iterator[BleuRatio | None]:
    def resampled_bleu(result: SystemResult, place: int) -> BleuRatio:
        return BleuRatio(result.by_length[place].bleu or 0.0, result.resampled[1 + place]["bleu"])

    for place, bucket in enumerate(report.buckets):
        if brevity_penalty and bucket.sentences >= THIN_BELOW:  # The report has resampled these already.
            yield resampled_bleu(part, place).over(resampled_bleu(whole, place))
        else:
            statistics = part.statistics[bucket.lines], whole.statistics[bucket.lines]
            yield bleu_ratio(report.scorer, *statistics, brevity_penalty)


def _mean(seeds: Sequence[BleuRatio | None]) -> Ratio | None:
    """None unless every seed has a share: the rest alone would flatter the mean."""
    shares = [share for share in seeds if share]
    if len(shares) < len(seeds):
        return None
    values, resampled = np.array([share.value for share in shares]), np.array([share.resampled for share in shares])
    return SeedSample(values, resampled, (0.0, math.inf)) if len(shares) > 1 else shares[0]


@dataclass(frozen=True)
class Panel:
    """Curves over the same buckets that together answer one question."""

    control: str  # A key of QUESTIONS.
    subject: str
    curves: list[Curve]
    unit: str
    buckets: list[Bucket]
    cap: int | None = None
    scores: Table | None = None  # Those behind the curves, if no other table has them.

    @property
    def title(self) -> str:
        return f"{QUESTIONS[self.control]} {self.subject}"

    @property
    def filled(self) -> dict[int, Bucket]:
        return {place: bucket for place, bucket in enumerate(self.buckets) if bucket.sentences}

    @property
    def ends(self) -> tuple[int, int] | None:
        """The shortest and the longest bucket that is within the cap and not thin."""
        usable = [place for place, bucket in self.filled.items() if not (bucket.thin or self.is_past_cap(bucket))]
        return (usable[0], usable[-1]) if len(usable) > 1 else None

    def is_past_cap(self, bucket: Bucket) -> bool:
        return self.cap is not None and (bucket.max is None or bucket.max > self.cap)

    def kept_by_seed(self, curve: Curve) -> list[BleuRatio | None]:
        """The share at the long end over that at the short end: 1 if length costs nothing extra."""
        ends = [[shares[place] for place in self.ends] if self.ends else [None, None] for shares in curve.by_seed]
        return [long.over(short) if short and long else None for short, long in ends]

    def kept(self, curve: Curve) -> Ratio | None:
        return _mean(self.kept_by_seed(curve))

    def trend(self, curve: Curve) -> str:
        if (kept := self.kept(curve)) is None:
            return "cannot tell"
        low, high = kept.interval
        return "falls" if high < 1 else "rises" if low > 1 else "no clear fall"

    def is_near_floor(self, curve: Curve) -> bool:
        return self.ends is not None and (curve.fixed.by_length[self.ends[0]].bleu or 0) < FLOOR

    def verdict(self, curve: Curve) -> str:
        return self.trend(curve) + ", near the floor" * self.is_near_floor(curve)

    def table(self) -> Table:
        def each_seed(curve: Curve) -> str:
            return ", ".join(f"{kept.value:.0%}" if kept else "-" for kept in self.kept_by_seed(curve))

        rows = []
        for place, bucket in self.filled.items():
            label = bucket.label + ", past the cap" * self.is_past_cap(bucket) + f" {THIN}" * bucket.thin
            rows.append([label, *(_percent(curve.shares[place]) for curve in self.curves)])
        if self.ends:
            short, long = (self.buckets[place].label for place in self.ends)
            rows.append([f"{long} over {short}", *(_percent(self.kept(curve)) for curve in self.curves)])
            if any(len(curve.by_seed) > 1 for curve in self.curves):
                rows.append(["that, by seed", *map(each_seed, self.curves)])
        rows.append(["with length, the share", *map(self.verdict, self.curves)])
        header = [self.unit, *(curve.name for curve in self.curves)]
        return Table(self.title, header, rows, [READINGS[self.control]])

    def as_dict(self) -> dict[str, Any]:
        heading = {name: getattr(self, name) for name in ("control", "title", "unit", "cap")}
        return heading | {"curves": [*map(self._curve_dict, self.curves)]}

    def _curve_dict(self, curve: Curve) -> dict[str, Any]:
        buckets = [
            {"min": bucket.min, "max": bucket.max, "share": _as_dict(share), "bleu": scores.bleu}
            for bucket, share, scores in zip(self.buckets, curve.shares, curve.fixed.by_length, strict=True)
        ]
        return {
            "name": curve.name,
            "system": curve.fixed.system.name,
            "over": curve.attention.system.name,
            "brevity_penalty": curve.brevity_penalty,
            "buckets": buckets,
            "long_over_short": _as_dict(self.kept(curve)),
            "trend": self.trend(curve),
            "near_floor": self.is_near_floor(curve),
        }


def _as_dict(share: Ratio | None) -> dict[str, float] | None:
    if share is None:
        return None
    return dict(zip(("value", "low", "high"), (share.value, *share.interval), strict=True))


def _percent(share: Ratio | None) -> str:
    if share is None:
        return "-"
    low, high = share.interval
    return f"{share.value:.0%} ({100 * low:.0f}-{100 * high:.0f})"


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
        shares = {x + offset: share for x, place in enumerate(panel.filled) if (share := curve.shares[place])}
        if shares:
            axes.plot([*shares], [share.value for share in shares.values()], **line_style(index), label=curve.name)
            lows, highs = zip(*(share.interval for share in shares.values()), strict=True)
            axes.vlines([*shares], lows, highs, line_style(index)["color"], linewidth=1)
            highest = max(highest, *highs)
    if past := [x for x, bucket in enumerate(buckets) if panel.is_past_cap(bucket)]:
        axes.axvspan(past[0] - 0.5, len(buckets) - 0.5, color="0.94", zorder=0, label="past the training cap")
    axes.set_xticks(range(len(buckets)), [bucket.label for bucket in buckets], fontsize=8)
    axes.set(xlabel=panel.unit, ylabel="share of attention's BLEU", xlim=(-0.5, len(buckets) - 0.5))
    axes.set_ylim(0, 1.05 * min(highest, HIGHEST_DRAWN))
    axes.set_title(QUESTIONS[panel.control], fontsize=9)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=7.5, ncols=2 if len(panel.curves) > 4 else 1)
