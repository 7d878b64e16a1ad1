"""Shows reports and training curves in Jupyter. The HTML has no JavaScript, so any notebook viewer shows it."""

from dataclasses import dataclass, field
from typing import Any

from nmt.display.curves import draw_training
from nmt.display.page import html_table, image, remark
from nmt.display.pictures import picture_bytes, picture_style
from nmt.evaluation.curves import FIGURES, description
from nmt.evaluation.labels import Locations, as_strings, label_systems
from nmt.evaluation.page import diagnosis_parts
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.tables import report_tables, signature_lines
from nmt.runs.folder import Run
from nmt.runs.listing import find_runs
from nmt.runs.teacher_record import scored_against


def report_html(report: EvaluationReport) -> str:
    overall, *others = map(html_table, report_tables(report))
    parts = [overall, *map(remark, report.notes + signature_lines(report)), *diagnosis_parts(report)]
    with picture_style():
        parts += [image(FIGURES[kind](report, None), description(report, kind)) for kind in report.pictures]
    # These classes keep MathJax 2 and MathJax 3 from taking dollar signs in a system's name for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join([*parts, *others])}</div>'


@dataclass(frozen=True)
class TrainingCurves:
    logs: dict[str, list[dict[str, Any]]] = field(repr=False)  # The rows of each run's log.jsonl, by its name.

    def _repr_svg_(self) -> str | None:
        with picture_style():
            figure = draw_training(self.logs)
            return picture_bytes(figure, "svg").decode() if figure else None


def training_curves(models: Locations = ()) -> TrainingCurves:
    """Returns the training and validation curves of each `[NAME=]DIR`, by default of all translators in runs/."""
    labelled = label_systems(as_strings(models) or [str(run.path) for run in find_runs()])
    runs = {name: Run.open(path, None) for name, path in labelled.items()}
    return TrainingCurves({name + scored_against(run.teacher): run.log() for name, run in runs.items()})
