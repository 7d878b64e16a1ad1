"""A study's results on one test set, and the files of its report."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from nmt.display.pictures import picture_style, save_picture
from nmt.display.tables import Table, as_text, write_tables
from nmt.evaluation.curves import length_figure
from nmt.evaluation.measures import USUAL_KEYS
from nmt.evaluation.page import render_page
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.tables import length_table, report_tables
from nmt.studies.controls import Panel, controls_figure
from nmt.studies.scores import csv_rows
from nmt.support.files import JSON_FORMAT, write_atomic

REPORT_FILES = ["report.html", "tables.md", "tables.tex", "scores.csv", "scores.json", "controls.json"]
REPORT_FILES += ["bleu-by-length.png", "bleu-by-length.pdf", "controls.png", "controls.pdf"]


def delete_report(folder: Path) -> None:
    """Deletes a report's files, so that none of them is mistaken for a result of the present runs."""
    for name in REPORT_FILES:
        (folder / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class Findings:
    """A study's results on one test set."""

    title: str
    runs: EvaluationReport
    """A system for each run, as `nmt eval` would score it. The controls' runs are not among them."""
    variants: EvaluationReport
    """A system for each variant: the mean over its seeds."""
    figure: EvaluationReport
    """The variants that the figure of BLEU by length shows."""
    scores: dict[str, Any]
    """The scores of the runs and of the variants, as `--json` prints them."""
    summary: Table
    panels: list[Panel]

    @property
    def control_tables(self) -> list[Table]:
        return [table for panel in self.panels for table in (panel.scores, panel.table()) if table]

    def as_text(self) -> str:
        return "\n\n".join(map(as_text, [self.summary, length_table(self.figure, "bleu"), *self.control_tables]))

    def save(self, folder: Path) -> None:
        delete_report(folder)
        with picture_style():
            figures = {"bleu-by-length": length_figure(self.figure)}
            if self.panels:
                figures["controls"] = controls_figure(self.panels)
            for name, figure in figures.items():
                for suffix in ("png", "pdf"):
                    save_picture(figure, folder / f"{name}.{suffix}")
        tables = [self.summary, *self.control_tables, *report_tables(self.variants, USUAL_KEYS)]
        for name in ("tables.md", "tables.tex", "scores.csv"):
            write_tables(folder / name, tables, csv_rows(self.scores))
        write_atomic(folder / "scores.json", json.dumps(self.scores, ensure_ascii=False) + "\n")
        if self.panels:
            controls = {"format": JSON_FORMAT, "panels": [panel.as_dict() for panel in self.panels]}
            write_atomic(folder / "controls.json", json.dumps(controls, ensure_ascii=False) + "\n")
        lead: list[Table | Figure] = [self.summary, *figures.values(), *self.control_tables]
        write_atomic(folder / "report.html", render_page(self.variants, self.title, lead, self.figure))
