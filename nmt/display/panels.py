"""Draws rows of small panels, in each of which every system has a curve of percentages with their intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nmt.display.curves import CAP_LINE, add_legend, draw_points
from nmt.display.pictures import Inches, characters_per_inch


@dataclass(frozen=True)
class Panel:
    """The numbers for one panel. Point i is drawn at x = i."""

    title: str
    x_label: str
    y_label: str
    labels: list[str]  # One for each point.
    figures: np.ndarray  # (systems, 3, points): the value and its interval's bounds, NaN where absent.
    thin: np.ndarray  # (points,) Whether each rests on few sentences, and is drawn hollow.
    caps: Sequence[float] = ()  # The x of each training cap.


def draw_panels(rows: Sequence[Sequence[Panel]], systems: Sequence[str], thin_below: int, size: Inches) -> Figure:
    """Draws the panels of each row side by side, on one scale."""
    figure = Figure(figsize=size, layout="constrained")
    for place, row in zip(figure.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True):
        row_axes = place.subplots(1, len(row), sharey=True, squeeze=False)[0]
        for axes, panel in zip(row_axes, row, strict=True):
            _draw_panel(axes, panel, (size[0] - 0.7) / len(row))
        top = max(np.nan_to_num(panel.figures).max(initial=1) for panel in row)
        row_axes[0].set(ylim=(0, 1.04 * top), ylabel=row[0].y_label)
        row_axes[0].yaxis.set_major_formatter(PercentFormatter(decimals=None if top < 10 else 0))
    panels = [panel for row in rows for panel in row]
    thin = f"thin: under {thin_below} sentences" if any(panel.thin.any() for panel in panels) else None
    add_legend(figure, dict(enumerate(systems)), thin, "training cap" if any(one.caps for one in panels) else None)
    return figure


def _draw_panel(axes: Axes, panel: Panel, inches: float) -> None:
    draw_points(axes, panel.figures, panel.thin)
    for place in panel.caps:
        axes.axvline(place, **CAP_LINE)
    labels = [label.replace("-", "–") for label in panel.labels]
    room = characters_per_inch() * inches
    widths = [max(map(len, label.split("\n"))) for label in labels]
    spacing = 1 + max(map(fmean, pairwise(widths)), default=0)  # The characters between two neighbours' centres.
    step = math.ceil(3 * len(labels) / room) or 1  # Even a slanted label is about three characters wide.
    is_crowded = spacing * len(labels) > room
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(0, len(labels), step), labels[::step], **slant)
    axes.set(xlabel=panel.x_label, xlim=(-0.5, max(len(labels), 1) - 0.5))
    axes.set_title(panel.title, fontsize="medium")
