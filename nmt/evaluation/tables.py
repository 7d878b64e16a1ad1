"""Lays out a report's scores as tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from nmt.display.tables import DIFFERS, THIN, Table, write_tables
from nmt.evaluation.buckets import THIN_BELOW
from nmt.evaluation.report import MEASURES, EvaluationReport, MetricScores
from nmt.evaluation.significance import SIGNIFICANCE_LEVEL
from nmt.support.console import counted


def overall_table(report: EvaluationReport) -> Table:
    tested = any(result.overall.bleu_p is not None for result in report.results)
    p_column = ["p"] if tested else []
    rows = []
    for result in report.results:
        row, scores = [result.system.name], result.overall
        for metric, p in (("bleu", scores.bleu_p), ("chrf", scores.chrf_p)):
            row.append(score_cell(scores, metric, decimals=2))
            if tested:
                row.append("-" if p is None else f"{p:.3f}")
        rows.append([*row, score_cell(scores, "length_ratio")])
    header = ["system", "BLEU", *p_column, "chrF", *p_column, "length ratio"]
    title = f"Scores on {counted(report.sentences, 'sentence')}, with 95% intervals"
    return Table(title, header, rows, _footnotes(report, rows))


def length_table(report: EvaluationReport, measure: str) -> Table:
    rows = []
    for place, bucket in enumerate(report.buckets):
        label = f"{bucket.label} {THIN}" if bucket.thin else bucket.label
        cells = [score_cell(result.by_length[place], measure) for result in report.results]
        rows.append([label, f"{bucket.sentences:,}", *cells])
    footnotes = _footnotes(report, rows)
    if any(bucket.thin for bucket in report.buckets):
        footnotes.append(f"{THIN} thin: fewer than {THIN_BELOW} sentences")
    header = [report.length_unit, "sentences", *report.names]
    return Table(f"{MEASURES[measure]} by source length", header, rows, footnotes)


def report_tables(report: EvaluationReport, measures: Sequence[str] = ("bleu",)) -> list[Table]:
    return [overall_table(report), *(length_table(report, measure) for measure in measures if report.buckets)]


def signature_lines(report: EvaluationReport) -> list[str]:
    return [f"{MEASURES[metric]}: {text}" for metric, text in report.signatures.items()]


def score_records(report: EvaluationReport) -> Iterator[list[object]]:
    """Yields the CSV's header and its unrounded rows: for each system, one overall and one for each bucket."""
    records = report.records()
    yield [*records[0]]
    yield from ([*record.values()] for record in records)


def save_tables(report: EvaluationReport, path: Path, tables: Sequence[Table]) -> None:
    """Writes the tables as Markdown or LaTeX, or all the scores as CSV, by the file's extension."""
    write_tables(path, tables, score_records(report))


def score_cell(scores: MetricScores, measure: str, decimals: int = 1) -> str:
    """Formats a score with its interval, and marks it if it differs significantly from the baseline's."""
    value, *bounds = scores.figures(measure)
    if value is None:
        return "-"
    if not bounds:
        return f"{value:.2f}"
    low, high = bounds
    p = getattr(scores, f"{measure}_p")
    mark = DIFFERS if p is not None and p < SIGNIFICANCE_LEVEL else ""
    return f"{mark}{value:.{decimals}f} ({low:.1f}-{high:.1f})"


def _footnotes(report: EvaluationReport, rows: list[list[str]]) -> list[str]:
    if not any(cell.startswith(DIFFERS) for row in rows for cell in row[1:]):
        return []
    baseline = report.baseline
    return [f"{DIFFERS} differs from {baseline.system.name} ({baseline.test_name}, p < {SIGNIFICANCE_LEVEL})"]
