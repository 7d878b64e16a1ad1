"""Draws rows of small panels, in each of which every system has a curve of percentages with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nmt.display.curves import CAP_LINE, Y_AXIS_INCHES, add_legend, draw_points, label_points
from nmt.display.pictures import Inches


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
            _draw_panel(axes, panel, (size[0] - Y_AXIS_INCHES) / len(row))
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
    label_points(axes, panel.labels, inches)
    axes.set(xlabel=panel.x_label, xlim=(-0.5, max(len(panel.labels), 1) - 0.5))
    axes.set_title(panel.title, fontsize="medium")
