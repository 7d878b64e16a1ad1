"""What the probes found, as pictures."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from nmt.display.pictures import COLORS, line_style
from nmt.probes import associate, capacity, recall
from nmt.probes.sweep import Row
from nmt.probes.tables import METHOD_NAMES, association_accuracies, cell_name, copy_accuracies, grouped, numbers_held
from nmt.probes.vector.picture import vector_figure
from nmt.support.text import printable

DASHES = ("-", "--", ":", "-.")
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 1}
DECADES_IN_HEATMAP = 2
MOST_LABELS, MOST_PANELS = 70, 16


def gradient_figure(rows: Sequence[Row]) -> Figure:
    figure = Figure(figsize=(7.2, 3.8), layout="constrained")
    axes = figure.subplots()
    for index, group in enumerate(grouped(rows, itemgetter("cell")).values()):
        for variation, row in enumerate(group):
            end, color = row["end"], COLORS[index % len(COLORS)]
            powers = np.log10(row["sizes"][: end["step"] if end else None])  # A log axis overflows near 1e38.
            name = cell_name(row) + (f": x{row['factor']:.2f} a step" if row["factor"] else "")
            axes.plot(powers, color=color, linestyle=DASHES[variation % len(DASHES)], label=name)
            if end:
                last = (len(powers) - 1, powers[-1])
                axes.plot(*last, color=color, marker="x")
                axes.annotate(end["cause"], last, (4, -2), textcoords="offset points", color=color, fontsize=7.5)
    axes.axhline(0, **GUIDE)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda power, _: f"1e{power:g}" if power else "1"))
    axes.set(xlabel="steps back", ylabel="gradient norm (log scale)", xlim=(0, len(rows[0]["sizes"]) - 1))
    axes.grid(axis="y")
    figure.legend(loc="outside right center")
    return figure


def influence_figure(rows: Sequence[Row]) -> Figure:
    """Above, one sentence; below, the mean over all. Each row of panels has one scale."""
    figure = Figure(figsize=(4.0 * len(rows) + 0.8, 7.6), layout="constrained")
    above, below = figure.subplots(2, len(rows), squeeze=False, height_ratios=[5, 3])
    examples, means = [row["example"]["sizes"] for row in rows], [row["mean_sizes"] for row in rows]
    for panels, matrices, extent in ((above, examples, None), (below, means, (0, 100, 100, 0))):
        top = max(1e-30, *map(np.max, matrices))
        ticks = [top / 10**decade for decade in range(DECADES_IN_HEATMAP + 1)]
        scale = LogNorm(ticks[-1], top)
        for axes, matrix in zip(panels, matrices, strict=True):
            image = axes.imshow(np.maximum(matrix, ticks[-1]), "magma", scale, aspect="auto", extent=extent)
        bar = figure.colorbar(image, ax=panels, label="gradient norm", extend="min", ticks=ticks, format="%.2g")
        bar.minorticks_off()
    for row, one, mean in zip(rows, above, below, strict=True):
        one.set_title(row["name"])
        for axis, pieces in ((one.xaxis, row["example"]["source"]), (one.yaxis, row["example"]["target"])):
            if len(pieces) <= MOST_LABELS:
                labels = [piece.replace("\u2581", "") for piece in pieces]
                axis.set_ticks(range(len(pieces)), labels, fontsize=min(7, 230 / len(pieces)))
        one.tick_params("x", labelrotation=90)
        mean.set(title="mean over sentences", xlabel="place in the source (%)", ylabel="place in the output (%)")
    return figure


def recall_figure(rows: Sequence[Row]) -> Figure:
    """A panel for each cell and width, and a line for each truncation."""
    names = list(grouped(rows, cell_name))
    widths, cuts = (list(grouped(rows, itemgetter(key))) for key in ("width", "truncation"))
    figure = Figure(figsize=(max(5.6, 2.3 * len(names)), 1.9 * len(widths) + 1), layout="constrained")
    panels = figure.subplots(len(widths), len(names), sharex=True, sharey=True, squeeze=False)
    tried = sorted({rung["distance"] for row in rows for rung in row["distances"]})
    for row in rows:
        axes = panels[widths.index(row["width"]), names.index(cell_name(row))]
        index = cuts.index(row["truncation"])
        shift = 1.05 ** (index - (len(cuts) - 1) / 2)
        distances = [shift * rung["distance"] for rung in row["distances"]]
        _draw_seeds(axes, distances, [rung["accuracy"] for rung in row["distances"]], index)
        if row["truncation"]:
            axes.axvline(row["truncation"], color=line_style(index)["color"], linewidth=0.7, alpha=0.5, zorder=1)
        axes.set_title(f"{cell_name(row)}, width {row['width']}", fontsize=9)
    for axes in panels.flat:
        _accuracy_axes(axes, tried, recall.CHANCE)
    figure.supxlabel("distance to the item (steps)", fontsize=9)
    figure.supylabel("accuracy", fontsize=9)
    _add_legend(figure, [f"gradient cut at {cut}" if cut else "no cut" for cut in cuts])
    return figure


def capacity_figure(rows: Sequence[Row]) -> Figure:
    kinds, widths = grouped(rows, itemgetter("attention")), list(grouped(rows, itemgetter("width")))
    lengths = [copy["length"] for copy in rows[0]["copies"]]
    figure = Figure(figsize=(max(5.6, 3.6 * len(kinds)), 3.1), layout="constrained")
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for axes, (attention, group) in zip(panels, kinds.items(), strict=True):
        for width, seeds in grouped(group, itemgetter("width")).items():
            accuracies = copy_accuracies(seeds)
            _draw_seeds(axes, lengths, accuracies, widths.index(width))
            unseen = np.array(lengths) > max(row["trained_up_to"] for row in seeds)
            hollow = line_style(widths.index(width)) | {"linestyle": "none", "markerfacecolor": "white"}
            axes.plot(np.array(lengths)[unseen], np.median(accuracies, axis=1)[unseen], **hollow)
        _accuracy_axes(axes, lengths, capacity.CHANCE)
        axes.set_title("no attention" if attention == "none" else attention)
        axes.set_xlabel("length (hollow: longer than any in training)")
    panels[0].set_ylabel("share of symbols copied rightly")
    _add_legend(figure, [f"width {width}" for width in widths])
    return figure


def association_figure(rows: Sequence[Row]) -> Figure:
    figure = Figure(figsize=(7.0, 3.4), layout="constrained")
    axes, kinds = figure.subplots(), grouped(rows, itemgetter("kind"))
    pairs = [test["pairs"] for test in rows[0]["tests"]]
    for index, seeds in enumerate(kinds.values()):
        _draw_seeds(axes, pairs, association_accuracies(seeds), index)
    _accuracy_axes(axes, pairs, associate.CHANCE)
    axes.set(xlabel="pairs to hold", ylabel="share of values recalled rightly")
    handles = [*(Line2D([], [], **line_style(index)) for index in range(len(kinds))), Line2D([], [], **GUIDE)]
    names = [f"{kind}: {numbers_held(seeds[0])}" for kind, seeds in kinds.items()]
    figure.legend(handles, [*names, "chance"], loc="outside right center", title="numbers held")
    return figure


def context_figure(rows: Sequence[Row]) -> Figure:
    """Above, the loss by the length of context. Below, a heatmap for each gate, over one passage."""
    (row,) = rows
    panels = row["gates"][:MOST_PANELS]
    figure = Figure(figsize=(9, 4 + 0.85 * len(panels)), layout="constrained")
    above, below = figure.subfigures(2, squeeze=False, height_ratios=[3, 1 + 0.85 * len(panels)])[:, 0]
    curve = above.subplots()
    lengths, losses, errors = ([one[key] for one in row["contexts"]] for key in ("length", "loss", "error"))
    curve.errorbar(lengths, losses, errors, **line_style(1), label="given the last k tokens")
    curve.axhline(row["loss"], **GUIDE, label="given all the text")
    _log_ticks(curve, lengths)
    curve.set(title=row["name"], xlabel="k", ylabel="loss (nats a token)")
    curve.legend()
    for axes, panel in zip(below.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels, strict=True):
        top = max(1e-9, np.abs(panel["values"]).max())
        scale = ("RdBu_r", Normalize(-top, top)) if panel["gate"] == "output" else ("viridis", Normalize(0, 1))
        below.colorbar(axes.imshow(panel["values"], *scale, aspect="auto"), ax=axes, pad=0.01, aspect=6)
        axes.set_yticks([])
        axes.set_ylabel(f"layer {panel['layer']}\n{panel['gate']}", rotation=0, ha="right", va="center")
        axes.tick_params(length=0)
    labels = [printable(piece.replace("\n", "↵")) for piece in row["passage"]]
    axes.set_xticks(range(len(labels)), labels, fontsize=8, rotation=90 if max(map(len, labels)) > 1 else 0)
    axes.set_xlabel("the token just read; a row for each of the units that vary most")
    return figure


def speed_figure(rows: Sequence[Row]) -> Figure:
    figure = Figure(figsize=(5.6, 3.3), layout="constrained")
    axes, lengths = figure.subplots(), [row["length"] for row in rows]
    for index, method in enumerate(rows[0]["seconds"]):
        axes.plot(
            lengths, [1000 * row["seconds"][method] for row in rows], **line_style(index), label=METHOD_NAMES[method]
        )
    axes.set(xlabel="sequence length, at equal tokens", ylabel="milliseconds, forward and backward", yscale="log")
    for set_formatter in (axes.yaxis.set_major_formatter, axes.yaxis.set_minor_formatter):
        set_formatter(FuncFormatter(lambda value, _: f"{value:,g}" if f"{value:e}"[0] in "125" else ""))
    _log_ticks(axes, lengths)
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


FIGURES = {
    "gradient": gradient_figure,
    "influence": influence_figure,
    "recall": recall_figure,
    "capacity": capacity_figure,
    "associate": association_figure,
    "context": context_figure,
    "speed": speed_figure,
    "vector": vector_figure,
}


def _draw_seeds(axes: Axes, places: Any, values: Any, index: int) -> None:
    """(places, seeds): a line through the medians, and a dot for each seed."""
    axes.plot(places, np.median(values, axis=1), **line_style(index), linewidth=1.3)
    axes.plot(places, values, ".", color=line_style(index)["color"], markersize=3, alpha=0.6)


def _accuracy_axes(axes: Axes, ticks: Sequence[int], chance: float) -> None:
    axes.axhline(chance, **GUIDE)
    axes.set_ylim(0, 1.05)
    _log_ticks(axes, ticks)


def _log_ticks(axes: Axes, ticks: Sequence[int]) -> None:
    """Labels as many of the ticks as there is room for."""
    labels, last = [], 0.0
    for tick in ticks:
        has_room = tick >= last * (ticks[-1] / ticks[0]) ** (1 / 10)
        labels.append((f"{tick // 1000}k" if tick % 1000 == 0 else f"{tick:,}") if has_room else "")
        last = tick if has_room else last
    axes.set_xscale("log")
    axes.set_xticks(ticks, labels, fontsize=8)
    axes.set_xticks([], minor=True)


def _add_legend(figure: Figure, names: Sequence[str]) -> None:
    handles = [*(Line2D([], [], **line_style(index)) for index in range(len(names))), Line2D([], [], **GUIDE)]
    figure.legend(handles, [*names, "chance"], loc="outside upper center", ncols=min(5, len(handles)))
