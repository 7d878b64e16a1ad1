"""Plots scores against source length, as a picture or as a chart in the terminal, and plots training curves."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from statistics import fmean
from typing import Any

import numpy as np
import plotext
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from nmt.display.names import shortened
from nmt.display.pictures import Inches, characters_per_inch, line_style

TERMINAL_MARKERS = "●■▲◆▼+x○□△"
TERMINAL_COLORS = ("red", "blue", "green", "magenta", "orange", "cyan")
TICK_STEPS = (0.25, 0.5, 1, 2, 4, 6, 8, 10, 15, 20)
CAP_LINE: dict[str, Any] = {"color": "0.45", "linestyle": (0, (4, 3)), "linewidth": 0.9, "zorder": 1}
HOLLOW: dict[str, Any] = {"linestyle": "none", "markerfacecolor": "white"}
Y_AXIS_INCHES = 0.75  # The width of its label and numbers.
LOW_FIGURE = 50  # A height in characters, below which the bar chart has no room for the word "sentences".
TRAINING_CURVES = {"loss": "training loss", "valid_loss": "validation loss", "valid_bleu": "validation BLEU"}


@dataclass(frozen=True)
class LengthCurves:
    """The numbers for a plot of scores against source length. Bucket i is drawn at x = i."""

    systems: list[str]
    measures: dict[str, np.ndarray]
    """(systems, 3, buckets): the value and its interval's bounds, NaN where absent. A length ratio has only values."""
    unit: str  # Of length: words or characters.
    labels: list[str]  # One for each bucket.
    counts: list[int]  # The number of sentences in each bucket.
    thin_below: int  # A bucket with fewer sentences is drawn with hollow markers.
    caps: dict[int, float]  # The x of each training cap, which is the longest source that a system was trained on.
    signed: Sequence[str] = ()  # The measures that may be negative. Their axis need not begin at zero.

    @property
    def thin(self) -> np.ndarray:
        return np.array([0 < count < self.thin_below for count in self.counts])


def draw_lengths(curves: LengthCurves, least_inches: float = 5.6, size: Inches | None = None) -> Figure:
    """Draws a panel for each measure, above a bar chart of the number of sentences in each bucket."""
    panel_height = 2.8 if len(curves.measures) == 1 else 2.0
    heights = [panel_height] * len(curves.measures) + [0.45]
    size = size or (max(least_inches, 0.5 * len(curves.labels)), sum(heights) + 0.8 + 0.1 * len(curves.systems))
    figure = Figure(figsize=size, layout="constrained")
    *panels, counts = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    for axes, measure in zip(panels, curves.measures, strict=True):
        _draw_measure(axes, curves, measure)
    _draw_counts(counts, curves, size)
    if curves.caps:
        _draw_caps(panels, curves)
    thin = f"thin: under {curves.thin_below} sentences" if curves.thin.any() else None
    add_legend(figure, dict(enumerate(curves.systems)), thin)
    figure.align_ylabels()
    return figure


def draw_training(
    logs: Mapping[str, Sequence[Mapping[str, float]]], keys: Iterable[str] = TRAINING_CURVES
) -> Figure | None:
    """Draws a panel for each of the `keys` that a system has logged. The legend names only the systems drawn."""
    shown = [key for key in keys if any(_logged(log, key) for log in logs.values())]
    if not shown:
        return None
    figure = Figure(figsize=(3.4 * len(shown), 2.9), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        for index, log in enumerate(logs.values()):
            if points := _logged(log, key):
                axes.plot(*zip(*points, strict=True), **line_style(index), markevery=max(1, len(points) // 8))
        axes.set(xlabel="target tokens", ylabel=TRAINING_CURVES[key])
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(axis="y")
    drawn = {index: name for index, name in enumerate(logs) if any(_logged(logs[name], key) for key in shown)}
    add_legend(figure, drawn)
    return figure


def terminal_chart(curves: LengthCurves, measure: str, width: int, color: bool = False) -> str:
    buckets, values = len(curves.labels), curves.measures[measure][:, 0]
    plotext.terminal.limit(False, False)
    chart = plotext.figure
    chart.clear()
    chart.theme("colorless")
    chart.plot_size(width, 20)
    for place in curves.caps.values():
        chart.line(place, "vertical", style="dotted")
    legend, marks = [], []
    for index, name in enumerate(curves.systems):
        symbol = TERMINAL_MARKERS[index % len(TERMINAL_MARKERS)]
        ink = TERMINAL_COLORS[index % len(TERMINAL_COLORS)]
        legend.append(f"{plotext.colorize(symbol, ink).string(not color)} {name}")
        if (present := ~np.isnan(values[index])).any():
            places = _places(index, len(values), buckets, 2 * buckets / width)
            points = places[present].tolist(), values[index, present].tolist()
            chart.draw(chart.signal(*points, marker=plotext.marker("·", ink)).lines())
            marks.append(chart.signal(*points, marker=plotext.marker(symbol, ink)))
    for signal in marks:  # Last, so that no line hides them.
        chart.draw(signal)
    ticks = _terminal_ticks(values, measure in curves.signed)
    chart.ruler("y").lim(ticks[0], ticks[-1]).ticks(ticks, [f"{tick:g}" for tick in ticks])
    chart.ruler("x").lim(-0.5, buckets - 0.5).ticks(list(range(buckets)), curves.labels)
    chart.label(f"{measure} by source length ({curves.unit})")
    lines = [line.rstrip() for line in chart.build().string(not color).splitlines()]
    legend += [f"┊ training cap: {cap}" for cap in curves.caps]
    return "\n".join([*lines, *(f"    {entry}" for entry in legend)])


def _terminal_ticks(values: np.ndarray, is_signed: bool) -> list[float]:
    if is_signed and not np.isnan(values).all():
        lowest, highest = np.nanmin(values), np.nanmax(values)
        margin = 0.01 * max(abs(highest), 1) if lowest == highest else 0
        return list(np.round(MaxNLocator(5).tick_values(lowest - margin, highest + margin), 12))
    top = round(np.nan_to_num(values).max(), 6)
    step = next((step for step in TICK_STEPS if 5 * step >= top), math.ceil(top / 5))
    return [step * count for count in range(6)]


def _places(system: int, systems: int, points: int, gap: float) -> np.ndarray:
    """Returns a system's x at each point. Systems are up to `gap` apart, so that their markers do not overlap."""
    return np.arange(points) + (system - (systems - 1) / 2) * min(gap, 0.6 / systems)


def _logged(log: Sequence[Mapping[str, float]], key: str) -> list[tuple[float, float]]:
    points = [(row.get("target_tokens"), row.get(key)) for row in log]
    return [(x, y) for x, y in points if isinstance(x, int | float) and isinstance(y, int | float)]


def draw_points(axes: Axes, figures: np.ndarray, thin: np.ndarray) -> None:
    """Draws each system's curve from `figures` (systems, 3 or 1, points). The `thin` (points,) are hollow."""
    for index, (values, *bounds) in enumerate(figures):
        places, style = _places(index, len(figures), len(values), 0.07), line_style(index)
        if bounds:
            middle, reach = np.mean(bounds, axis=0), np.ptp(bounds, axis=0) / 2
            axes.errorbar(places, middle, reach, fmt="none", color=style["color"], lw=1, capsize=2)
        style |= {"clip_on": False, "in_layout": False, "zorder": 3}  # A score of zero lies on the axis.
        axes.plot(places, values, **style, linewidth=1.5)
        axes.plot(places[thin], values[thin], **style, **HOLLOW)
    axes.grid(axis="y")
    axes.tick_params(axis="x", length=0)


def label_points(axes: Axes, labels: Sequence[str], inches: float) -> None:
    """Labels an x axis that is `inches` wide. Labels that would touch are slanted, and if need be thinned out."""
    labels = [label.replace("-", "–") for label in labels]
    room = characters_per_inch() * inches
    widths = [max(map(len, label.split("\n"))) for label in labels]
    spacing = 1 + max(map(fmean, pairwise(widths)), default=0)  # The characters between two neighbours' centres.
    step = math.ceil(3 * len(labels) / room) or 1  # Even a slanted label is about three characters wide.
    is_crowded = spacing * len(labels) > room
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(0, len(labels), step), labels[::step], **slant)


def _draw_measure(axes: Axes, curves: LengthCurves, measure: str) -> None:
    draw_points(axes, curves.measures[measure], curves.thin)
    is_ratio = curves.measures[measure].shape[1] == 1
    if is_ratio:
        axes.axhline(1, color="0.45", linewidth=0.8, zorder=1)
        axes.update_datalim([(0, 0.9), (0, 1.1)])
        axes.autoscale_view()
    elif measure not in curves.signed:
        axes.set_ylim(0, max(1, 1.04 * axes.dataLim.ymax))
    axes.set_ylabel("output / reference length" if is_ratio else f"{measure} (95% interval)")


def _draw_caps(panels: Sequence[Axes], curves: LengthCurves) -> None:
    """Draws a dashed line at each training cap. The lines share one label, since they may lie close together."""
    places = sorted(set(curves.caps.values()))
    for axes, place in product(panels, places):
        axes.axvline(place, **CAP_LINE)
    text = f"training cap: {', '.join(map(str, sorted(curves.caps)))}"
    middle = (places[0] + places[-1]) / 2
    side = "right" if middle > len(curves.labels) - 1 else "center"
    label = panels[0].annotate(text, (middle, 1), (0, 3), ("data", "axes fraction"), "offset points")
    label.set(ha=side, color="0.35", fontsize="small")


def _draw_counts(axes: Axes, curves: LengthCurves, size: Inches) -> None:
    places, fills = range(len(curves.counts)), ["white" if thin else "0.8" for thin in curves.thin]
    bars = axes.bar(places, curves.counts, width=0.6, color=fills, edgecolor="0.7", linewidth=0.6)
    axes.bar_label(bars, [f"{count:,}" for count in curves.counts], fontsize="small", color="0.3", padding=1)
    label_points(axes, curves.labels, size[0] - Y_AXIS_INCHES)
    axes.set(xlabel=f"source length ({curves.unit})", xlim=(-0.55, len(places) - 0.45))
    axes.set(yticks=[], ylim=(0, 1.5 * max(curves.counts)))
    is_low = size[1] * characters_per_inch() < LOW_FIGURE
    axes.set_ylabel("n" if is_low else "sentences", fontsize="small", color="0.3")
    axes.spines["left"].set_visible(False)


def add_legend(
    figure: Figure, systems: Mapping[int, str], hollow_means: str | None = None, dashed_means: str | None = None
) -> None:
    """Adds a legend of the `systems`, whose keys choose their colours and markers."""
    handles, names = [Line2D([], [], **line_style(index)) for index in systems], list(systems.values())
    if hollow_means:
        hollow = Line2D([], [], color="0.35", marker="o", markersize=4.5, **HOLLOW)
        handles, names = [*handles, hollow], [*names, hollow_means]
    if dashed_means:
        handles, names = [*handles, Line2D([], [], **CAP_LINE)], [*names, dashed_means]
    names = list(map(shortened, names))
    widths, room = [len(name) + 7 for name in names], characters_per_inch() * figure.get_figwidth()
    fitting = (count for count in range(1, len(names) + 1) if sum(map(max, np.array_split(widths, count))) <= room)
    columns = max(fitting, default=1)
    figure.legend(handles, names, loc="outside upper center", ncols=columns, columnspacing=1.4)
