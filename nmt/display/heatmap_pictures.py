"""Draws heatmaps of attention as a picture."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from rich.cells import cell_len

from nmt.display.heatmaps import Heatmap, word_labels
from nmt.display.names import shortened
from nmt.display.pictures import picture_style, save_picture

INCHES_PER_WORD = 0.19
LONGEST_LABEL = 24
WINDOW_COLOR, GOLD_COLOR = "#D55E00", "#E69F00"


def save_heatmaps(rows: Sequence[Sequence[Heatmap]], path: Path) -> None:
    with picture_style():
        save_picture(heatmap_figure(rows), path)


def heatmap_figure(rows: Sequence[Sequence[Heatmap]]) -> Figure:
    """Draws a grid of heatmaps, with a row for each sentence and a column for each model.

    Panels are placed by hand, in inches, since a layout engine would give each panel a different cell size.
    """
    heatmaps = [heatmap for row in rows for heatmap in row]
    left = 0.35 + max(_label_inches(heatmap.target_words) for heatmap in heatmaps)
    column = left + max(map(_width, heatmaps))
    headings = [0.5 + 0.87 * _label_inches(row[0].source_words) for row in rows]
    bodies = [INCHES_PER_WORD * max(len(heatmap.target_words) for heatmap in row) for row in rows]
    size = np.array([column * len(rows[0]), sum(headings) + sum(bodies)])
    figure = Figure(figsize=tuple(size))  # Saving grows the page to hold the legend below it.

    def add_axes(*inches: float) -> Axes:
        return figure.add_axes(tuple(inches / np.tile(size, 2)))

    legend_entries: dict[str, Artist] = {}
    for row, body, bottom in zip(rows, bodies, accumulate(np.add(headings, bodies)), strict=True):
        top = size[1] - bottom + body
        for place, heatmap in enumerate(row):
            height, width = INCHES_PER_WORD * np.array(heatmap.weights.shape)
            axes = add_axes(place * column + left, top - height, width, height)
            image = _draw_weights(axes, heatmap)
            legend_entries |= _draw_marks(axes, heatmap)
    bar = figure.colorbar(image, add_axes(left, -0.25, 1.3, 0.08), orientation="horizontal")
    bar.set_label("attention weight", fontsize=8)
    bar.ax.tick_params(labelsize=7, length=2)
    if legend_entries:
        corner = tuple((left + 1.45, -0.1) / size)
        figure.legend(
            legend_entries.values(), legend_entries.keys(), loc="upper left", bbox_to_anchor=corner, ncols=3, fontsize=8
        )
    return figure


def _width(heatmap: Heatmap) -> float:
    return max(INCHES_PER_WORD * len(heatmap.source_words), 0.075 * len(shortened(heatmap.title)))


def _label_inches(words: list[str]) -> float:
    return 0.07 * max(map(cell_len, word_labels(words, LONGEST_LABEL)))


def _draw_weights(axes: Axes, heatmap: Heatmap) -> AxesImage:
    image = axes.imshow(heatmap.weights, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    axes.set(xticks=[], yticks=[])  # Words are drawn as text, since tick labels are several times slower.
    for place, word in enumerate(word_labels(heatmap.source_words, LONGEST_LABEL)):
        axes.text(place, -0.75, word, fontsize=8, rotation=60, ha="left", va="center", rotation_mode="anchor")
    for place, word in enumerate(word_labels(heatmap.target_words, LONGEST_LABEL)):
        axes.text(-0.75, place, word, fontsize=8, ha="right", va="center_baseline")
    axes.spines[:].set(visible=True, color="0.7", linewidth=0.6)
    above_words = 72 * (0.15 + 0.87 * _label_inches(heatmap.source_words))
    axes.set_title(shortened(heatmap.title), loc="left", fontsize=9, y=1, pad=above_words)
    return image


def _draw_marks(axes: Axes, heatmap: Heatmap) -> dict[str, Artist]:
    """Draws local attention's window and the gold links, and returns them by their names in the legend."""
    marks: dict[str, Artist] = {}
    if heatmap.window is not None:
        outline = LineCollection(_outline(heatmap.window), colors=WINDOW_COLOR, linewidths=1, clip_on=False, zorder=3)
        marks["window"] = axes.add_collection(outline, autolim=False)
    only_possible = heatmap.possible - heatmap.sure
    for name, links, fill in (("sure", heatmap.sure, GOLD_COLOR), ("possible", only_possible, "none")):
        if links:
            x, y = zip(*sorted(links), strict=True)
            marks[f"{name} link"] = axes.scatter(x, y, s=12, facecolors=fill, edgecolors=GOLD_COLOR, lw=0.8)
    return marks


def _outline(inside: np.ndarray) -> list[list[tuple[float, float]]]:
    """Returns the cell edges around a mask (target words, source words), as line segments."""
    framed = np.pad(inside, 1)
    vertical = np.argwhere(np.diff(framed, axis=1)[1:-1]) - 0.5
    horizontal = np.argwhere(np.diff(framed, axis=0)[:, 1:-1]) - 0.5
    return [[(x, y), (x, y + 1)] for y, x in vertical] + [[(x, y), (x + 1, y)] for y, x in horizontal]
