"""Prints and writes the results of `nmt eval`. Matplotlib takes a second to import, so it is imported late."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from nmt.display.tables import as_text
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.tables import report_tables, save_tables, signature_lines
from nmt.support.files import write_atomic


def report_text(report: EvaluationReport, measures: Sequence[str]) -> str:
    """Returns the report for a terminal: the overall table, then each table by length with its chart."""
    overall, *by_length = report_tables(report, measures)
    parts = [as_text(overall), "\n".join(signature_lines(report))]
    if by_length:
        from nmt.display.curves import terminal_chart
        from nmt.evaluation.curves import length_curves

        curves = length_curves(report, measures)
        width = max(40, min(shutil.get_terminal_size().columns, 100))
        color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        for table, measure in zip(by_length, curves.measures, strict=True):
            parts += [as_text(table), terminal_chart(curves, measure, width, color)]
    return "\n\n".join(parts)


def write_report(
    report: EvaluationReport, measures: Sequence[str], plot: Path | None, tables: Sequence[Path], page: Path | None
) -> None:
    if plot:
        from nmt.evaluation.curves import save_length_plot

        save_length_plot(report, plot, measures)
    for path in tables:
        save_tables(report, path, report_tables(report, measures))
    if page:
        from nmt.evaluation.page import render_page

        write_atomic(page, render_page(report))
