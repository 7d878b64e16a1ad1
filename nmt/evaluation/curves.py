"""Plots a report's scores against source length."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from nmt.display.curves import LengthCurves, draw_lengths
from nmt.display.pictures import picture_style, save_picture
from nmt.evaluation.buckets import THIN_BELOW
from nmt.evaluation.report import MEASURES, EvaluationReport


def length_curves(report: EvaluationReport, measures: Sequence[str] = ("bleu",)) -> LengthCurves:
    """Returns the numbers to plot for each measure. Empty buckets at the long end are left out."""
    drawn = 1 + max(place for place, bucket in enumerate(report.buckets) if bucket.sentences)
    buckets, figures = report.buckets[:drawn], {}
    for measure in measures:
        cells = [[scores.figures(measure) for scores in result.by_length[:drawn]] for result in report.results]
        figures[MEASURES[measure]] = np.array(cells, dtype=float).swapaxes(1, 2)
    bounds = [0, *(bucket.max or max(report.test_set.lengths) for bucket in buckets)]
    # Bucket i is drawn at x = i, so its lengths run from i - 0.5 to i + 0.5. Each training cap is placed on that scale.
    caps = {cap: float(np.interp(cap, bounds, np.arange(len(bounds)) - 0.5)) for cap in report.training_caps}
    labels, counts = [bucket.label for bucket in buckets], [bucket.sentences for bucket in buckets]
    return LengthCurves(report.names, figures, report.length_unit, labels, counts, THIN_BELOW, caps)


def length_figure(report: EvaluationReport, measures: Sequence[str] = ("bleu",)) -> Figure:
    return draw_lengths(length_curves(report, measures))


def save_length_plot(report: EvaluationReport, path: Path, measures: Sequence[str] = ("bleu",)) -> None:
    with picture_style():
        save_picture(length_figure(report, measures), path)
