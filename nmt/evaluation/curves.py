"""Plots a report: its scores and its errors against source length, and its recall by position and by frequency."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from nmt.display.curves import LengthCurves, draw_lengths
from nmt.display.panels import Panel, draw_panels
from nmt.display.pictures import Inches, picture_style, save_picture
from nmt.evaluation.buckets import THIN_BELOW
from nmt.evaluation.measures import Measure
from nmt.evaluation.metrics import PRECISIONS
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.words import ERRORS, POSITIONS

Point = tuple[int, Measure]  # The index of one of a report's parts, and what is measured on it.


def length_curves(report: EvaluationReport, measures: Sequence[str] = ("bleu",)) -> LengthCurves:
    """Returns the numbers to plot for each measure. Empty buckets at the long end are left out."""
    drawn = 1 + max(place for place, bucket in enumerate(report.buckets) if bucket.sentences)
    buckets, chosen = report.buckets[:drawn], [report.measures[key] for key in measures]
    figures = {one.title: _figures(report, [(1 + place, one) for place in range(drawn)]) for one in chosen}
    bounds = [0, *(bucket.max or max(report.test_set.lengths) for bucket in buckets)]
    # Bucket i is drawn at x = i, so its lengths run from i - 0.5 to i + 0.5. Each training cap is placed on that scale.
    caps = {cap: float(np.interp(cap, bounds, np.arange(len(bounds)) - 0.5)) for cap in report.training_caps}
    labels, counts = [bucket.label for bucket in buckets], [bucket.sentences for bucket in buckets]
    signed = [measure.title for measure in chosen if measure.bounds[0] < 0]
    return LengthCurves(report.names, figures, report.length_unit, labels, counts, THIN_BELOW, caps, signed)


def length_figure(report: EvaluationReport, size: Inches | None = None) -> Figure:
    return draw_lengths(length_curves(report, report.shown), size=size)


def save_length_plot(report: EvaluationReport, path: Path, measures: Sequence[str] = ("bleu",)) -> None:
    with picture_style():
        save_picture(draw_lengths(length_curves(report, measures)), path)


def errors_figure(report: EvaluationReport, size: Inches | None = None) -> Figure:
    """Draws the kinds of error above BLEU's precisions: by bucket, or without buckets for the two quarters."""
    if report.buckets:
        curves = length_curves(report, [])
        labels, caps = curves.labels, list(curves.caps.values())
    else:
        labels, caps = [quarter.label for quarter in report.quarters], []
    x_label = f"{report.test_set.length_side} length ({report.length_unit})"

    def panel(measure: Measure, title: str, y_label: str) -> Panel:
        points = [(1 + place, measure) for place in range(len(labels))]
        return Panel(title, x_label, y_label, labels, _figures(report, points), _thin(report, points), caps)

    unit = report.test_set.word_unit
    errors = [panel(one, f"{one.title} {unit}", "share (lower is better)") for one in ERRORS]
    precisions = [panel(one, one.title, "precision (higher is better)") for one in PRECISIONS]
    return draw_panels([errors, precisions], report.names, THIN_BELOW, size or (8.6, 5.4 + _legend_inches(report)))


def position_figure(report: EvaluationReport, size: Inches | None = None) -> Figure:
    panels, labels = [], [band.measure.title for band in POSITIONS]
    axes = "fifth of the reference", f"recall of {report.test_set.word_unit}"
    for place, name, quarter in report.named_quarters:
        points = [(place, band.measure) for band in POSITIONS]
        title = f"{name} sentences ({quarter.label.replace('-', '–')} {report.length_unit})"
        panels.append(Panel(title, *axes, labels, _figures(report, points), _thin(report, points)))
    return draw_panels([panels], report.names, THIN_BELOW, size or (6.4, 3.0 + _legend_inches(report)))


def frequency_figure(report: EvaluationReport, size: Inches | None = None) -> Figure:
    bands, unit = report.frequency_bands, report.test_set.word_unit
    points = [(0, band.measure) for band in bands]
    labels = [f"{band.measure.title}\n({report.words_in(band):,})" for band in bands]
    x_label = f"occurrences in {report.frequency_source}\n(number of reference {unit})"
    panel = Panel("", x_label, f"recall of {unit}", labels, _figures(report, points), _thin(report, points))
    return draw_panels([[panel]], report.names, THIN_BELOW, size or (5.8, 3.3 + _legend_inches(report)))


FIGURES: dict[str, Callable[[EvaluationReport, Inches | None], Figure]] = {
    "length": length_figure,
    "errors": errors_figure,
    "position": position_figure,
    "frequency": frequency_figure,
}


def description(report: EvaluationReport, kind: str) -> str:
    """Says what a kind of picture shows, for those who cannot see it."""
    if kind == "length":
        return f"{', '.join(report.measures[key].title for key in report.shown)} by source length"
    return "Errors and precisions by length" if kind == "errors" else f"Recall by {kind}"


def _figures(report: EvaluationReport, points: Sequence[Point]) -> np.ndarray:
    """Returns the values and their bounds (systems, 3, points) as they are shown. A length ratio has no bounds."""
    rows = 3 if all(measure.has_interval for _, measure in points) else 1
    figures = np.empty((len(report.results), 3, len(points)))
    for system, result in enumerate(report.results):
        for index, (place, measure) in enumerate(points):
            estimate = result.parts[place][measure.key]
            figures[system, :, index] = np.array([estimate.value, estimate.low, estimate.high], float) * measure.scale
    return figures[:, :rows]


def _thin(report: EvaluationReport, points: Sequence[Point]) -> np.ndarray:
    return np.array([report.is_thin(place, measure) for place, measure in points], bool)


def _legend_inches(report: EvaluationReport) -> float:
    return 0.1 * len(report.results)
