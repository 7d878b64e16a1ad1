"""Lays out a report for the terminal, and names its pictures. Matplotlib is slow to import, so that is done late."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from nmt.display.tables import NOTE_WIDTH, as_text
from nmt.evaluation.diagnosis import TITLE, diagnoses
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.tables import analysis_tables, length_table, overall_table, signature_lines

DEFAULT_PICTURES = {
    "length": "bleu-by-length.png",
    "errors": "errors-by-length.png",
    "position": "recall-by-position.png",
    "frequency": "recall-by-frequency.png",
}


def report_text(report: EvaluationReport) -> str:
    """Returns the report for a terminal: the overall table, each table by length with its chart, and the analyses."""
    parts = [as_text(overall_table(report)), "\n".join(signature_lines(report))]
    if "length" in report.pictures:
        from nmt.display.curves import terminal_chart
        from nmt.evaluation.curves import length_curves

        curves = length_curves(report, report.shown)
        width = max(40, min(shutil.get_terminal_size().columns, 100))
        color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        for key, title in zip(report.shown, curves.measures, strict=True):
            parts += [as_text(length_table(report, key)), terminal_chart(curves, title, width, color)]
    parts += map(as_text, analysis_tables(report, report.analyses, for_terminal=True))
    wrapper = textwrap.TextWrapper(NOTE_WIDTH, "  - ", "    ", break_long_words=False, break_on_hyphens=False)
    for name, sentences in diagnoses(report).items():
        parts.append("\n".join([f"{TITLE} in {name}", *map(wrapper.fill, sentences)]))
    return "\n\n".join(parts)


def picture_paths(pictures: Sequence[str], plot: Path | None) -> dict[str, Path]:
    """Returns each picture's file. The first is `plot`, and the others add their kind to its name."""
    if plot is None:
        return {kind: Path(DEFAULT_PICTURES[kind]) for kind in pictures}
    return {kind: plot if kind == pictures[0] else plot.with_stem(f"{plot.stem}-{kind}") for kind in pictures}
