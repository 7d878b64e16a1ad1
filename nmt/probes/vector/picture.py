"""What `nmt probe vector` found, as a picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from nmt.display.names import shortened
from nmt.display.pictures import line_style
from nmt.probes.sweep import Row
from nmt.probes.vector.questions import CHANCE
from nmt.probes.vector.tables import VECTOR_NAMES, lengths_label

TITLES = {
    "length": "Length: which sentence is longer?",
    "words": "Words: which has this word?",
    "place": "Place: where does it come later?",
    "order": "Order: which has A before B?",
}
LINES: dict[str, dict[str, Any]] = {
    "trained": {"linewidth": 1.8},
    "untrained": {"linewidth": 1.1, "linestyle": "--", "marker": "x", "markersize": 3.5},
    "embeddings": {"linewidth": 1.3, "linestyle": ":", "marker": "+", "markersize": 4.5},
}
CHANCE_LINE: dict[str, Any] = {"color": "0.45", "linewidth": 0.8}
MOST_LABELS = 8


def vector_figure(rows: Sequence[Row]) -> Figure:
    """Draws each task by length, and on the right the words by position. A run has a colour, and a vector a dash."""
    names, unit = list(dict.fromkeys(row["name"] for row in rows)), rows[0]["unit"]
    figure = Figure(figsize=(10, 5.8), layout="constrained")
    panels = figure.subplots(2, 3, sharey=True)
    shown = [index for index, bucket in enumerate(rows[0]["buckets"]) if bucket["sentences"]]
    labels = [lengths_label(rows[0]["buckets"][index]) for index in shown]
    for axes, (task, title) in zip(panels[:, :2].flat, TITLES.items(), strict=True):
        for row in rows:
            scores = [row["buckets"][index][task] for index in shown]
            _draw(axes, np.arange(len(shown)), scores, line_style(names.index(row["name"])) | LINES[row["vector"]])
        step = -(-len(shown) // MOST_LABELS)
        axes.set_xticks(range(0, len(shown), step), labels[::step], fontsize=7.5)
        axes.set(title=title, xlabel=f"source {unit}", xlim=(-0.4, len(shown) - 0.6))
    for axes, half in zip(panels[:, 2], dict.fromkeys(map(lengths_label, rows[0]["positions"])), strict=True):
        for row in rows:
            parts = [part for part in row["positions"] if lengths_label(part) == half]
            middles = np.array([(part["from"] + part["to"]) / 2 for part in parts])
            style = line_style(names.index(row["name"])) | LINES[row["vector"]]
            _draw(axes, middles, [part["words"] for part in parts], style)
        axes.set(title=f"Words, in sentences of {half} {unit}", xlabel="the word's position", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    for axes in panels.flat:
        axes.axhline(CHANCE, **CHANCE_LINE, zorder=1)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(axis="y")
    panels[0, 0].set_ylim(top=1.02)
    figure.supylabel("right answers, with 95% intervals", fontsize=9)
    _add_legend(figure, names)
    return figure


def _draw(axes: Axes, places: np.ndarray, scores: Sequence[Row], style: dict[str, Any]) -> None:
    """Draws a line and a band for its interval, with a gap where there is no score."""
    accuracies, lows, highs = (np.array([score[key] for score in scores], float) for key in ("accuracy", "low", "high"))
    axes.fill_between(places, lows, highs, color=style["color"], alpha=0.13, linewidth=0)
    axes.plot(places, accuracies, **style)


def _add_legend(figure: Figure, names: Sequence[str]) -> None:
    entries = [
        (f"{shortened(name, 40)}: final state", line_style(index) | LINES["trained"])
        for index, name in enumerate(names)
    ]
    control_color = line_style(0)["color"] if len(names) == 1 else "0.2"
    entries += [(VECTOR_NAMES[kind], LINES[kind] | {"color": control_color}) for kind in ("untrained", "embeddings")]
    entries.append(("chance", CHANCE_LINE))
    handles = [Line2D([], [], **style) for _, style in entries]
    figure.legend(
        handles, [label for label, _ in entries], loc="outside upper center", ncols=5 if len(names) < 3 else 3
    )
