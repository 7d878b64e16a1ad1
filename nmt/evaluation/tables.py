"""Lays out a report's scores as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from nmt.display.tables import DIFFERS, THIN, Table
from nmt.evaluation.buckets import THIN_BELOW
from nmt.evaluation.measures import LENGTH_RATIO, Estimate, Measure, MetricScores
from nmt.evaluation.metrics import PRECISIONS
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.significance import SIGNIFICANCE_LEVEL
from nmt.evaluation.words import ERRORS, POSITIONS
from nmt.support.console import counted

MOST_SYSTEM_COLUMNS = 4  # With more, each system gets a row, and the intervals shrink to one row.
MOST_METRICS_WITH_P = 2  # With more, the table has no room for p-values, and keeps only the marks.
SEEDS_NOTE = "Runs that differ only in their seed are averaged, and their interval also covers the choice of seed"


class Row(NamedTuple):
    """A row of a table that compares the systems: one measure on one of the report's parts."""

    label: str
    size: int  # Of sentences or words.
    place: int
    measure: Measure


def overall_table(report: EvaluationReport) -> Table:
    metrics = [measure for measure in report.metrics if measure.has_interval]
    is_tested = any(result.overall["bleu"].p is not None for result in report.results)
    columns = [["system", *report.names]]
    if report.has_seeds:
        columns.append(["seeds", *(str(len(result.members)) for result in report.results)])
    bold = set()
    for measure in metrics:
        scores = [result.overall for result in report.results]
        bold |= {(system, len(columns)) for system in _best(scores, measure, max(measure.decimals, 2))}
        columns.append([measure.title, *(score_cell(each, measure, max(measure.decimals, 2)) for each in scores)])
        if is_tested and len(metrics) <= MOST_METRICS_WITH_P:
            p_values = (each[measure.key].p for each in scores)
            columns.append(["p", *("-" if p is None else f"{p:.3f}" for p in p_values)])
    columns.append(["length ratio", *(score_cell(result.overall, LENGTH_RATIO) for result in report.results)])
    header, *rows = map(list, zip(*columns, strict=True))
    title = f"Scores on {counted(report.sentences, 'sentence')}, with 95% intervals"
    footnotes = [*_test_footnotes(report, rows), *([SEEDS_NOTE] if report.has_seeds else []), *_meanings(metrics)]
    return Table(title, header, rows, footnotes, "scores", bold, signature_lines(report))


def length_table(report: EvaluationReport, key: str) -> Table:
    measure = report.measures[key]
    rows = [Row(bucket.label, bucket.sentences, place, measure) for place, bucket in enumerate(report.buckets, 1)]
    table = _comparison(report, f"{measure.title} by source length", [report.length_unit, "sentences"], rows)
    footnotes = [*table.footnotes, *_meanings([measure])]
    return replace(table, footnotes=footnotes, label=f"{key}-by-length", signatures=signature_lines(report, [key]))


def error_tables(report: EvaluationReport) -> list[Table]:
    """Returns a table for each kind of error."""
    unit, tables = report.test_set.word_unit, []
    for measure in ERRORS:
        title = f"{measure.title} {unit}: % of {measure.meaning.format(unit=unit)}"
        tables.append(_by_length(report, title, measure))
    caution = "A synonym or another inflection counts as missing and as invented, so on real text no system gets near 0"
    tables[-1] = replace(tables[-1], footnotes=[*tables[-1].footnotes, caution])
    return tables


def precision_tables(report: EvaluationReport, in_one: bool = False) -> list[Table]:
    """Returns a table for each of BLEU's precisions, or if they fit `in_one`, a single one without intervals."""
    meaning = "% of the output's n-grams that the reference has"
    tables = [_by_length(report, f"{one.title}: {meaning}", one) for one in PRECISIONS]
    if not in_one or len(report.results) > MOST_SYSTEM_COLUMNS:
        return tables
    rows = []
    for (_, _, place, _), cells in zip(_length_rows(report, PRECISIONS[0]), tables[0].rows, strict=True):
        by_system = [[result.parts[place][one.key] for one in PRECISIONS] for result in report.results]
        joined = (" ".join(_value_text(each, PRECISIONS[0]).rjust(5) for each in four) for four in by_system)
        rows.append([*cells[:2], *(text.strip() for text in joined)])
    title = f"BLEU's 1- to 4-gram precisions: {meaning}"
    footnotes = list(dict.fromkeys(text for table in tables for text in table.footnotes))
    return [Table(title, tables[0].header, rows, footnotes)]


def position_tables(report: EvaluationReport) -> list[Table]:
    """Returns a table for the short sentences, and one for the long ones."""
    unit, tables = report.test_set.word_unit, []
    for place, name, quarter in report.named_quarters:
        rows = [Row(one.measure.title, report.words_in(one, quarter), place, one.measure) for one in POSITIONS]
        which = f"{name} sentences ({quarter.label} {report.test_set.length_side} {report.length_unit})"
        title = f"Recall along {which}: % of the reference's {unit} that the output has"
        tables.append(replace(_comparison(report, title, ["fifth", unit], rows), label=f"position-{name}"))
    return tables


def frequency_table(report: EvaluationReport) -> Table:
    unit = report.test_set.word_unit
    rows = [Row(band.measure.title, report.words_in(band), 0, band.measure) for band in report.frequency_bands]
    title = f"Recall by frequency in {report.frequency_source}: % of the reference's {unit} that the output has"
    return replace(_comparison(report, title, ["occurrences", unit], rows), label="frequency")


def analysis_tables(report: EvaluationReport, kinds: Sequence[str], for_terminal: bool = False) -> Iterator[Table]:
    """Yields the tables of some of the report's `analyses`."""
    if "errors" in kinds:
        yield from [*error_tables(report), *precision_tables(report, in_one=for_terminal)]
    if "position" in kinds:
        yield from position_tables(report)
    if "frequency" in kinds:
        yield frequency_table(report)


def report_tables(report: EvaluationReport, measures: Sequence[str] | None = None) -> list[Table]:
    """Returns the overall table, one by length for each of the `measures`, and those of the analyses."""
    by_length = [length_table(report, key) for key in measures or report.shown if report.buckets]
    return [overall_table(report), *by_length, *analysis_tables(report, report.analyses)]


def signature_lines(report: EvaluationReport, keys: Sequence[str] | None = None) -> list[str]:
    signatures = report.signatures.items()
    return [f"{report.measures[key].title}: {text}" for key, text in signatures if keys is None or key in keys]


def score_cell(scores: MetricScores, measure: Measure, decimals: int | None = None) -> str:
    """Formats a score with its interval, and marks it if it differs significantly from the baseline's."""
    estimate = scores[measure.key]
    text = _value_text(estimate, measure, decimals)
    if estimate.low is None or estimate.high is None:
        return text
    low, high = (f"{measure.scale * bound:.{measure.decimals}f}" for bound in (estimate.low, estimate.high))
    return f"{text} ({low}{' to ' if estimate.low < 0 else '-'}{high})"


def differs(estimate: Estimate) -> bool:
    """Tells whether a score differs significantly from the baseline's."""
    return estimate.p is not None and estimate.p < SIGNIFICANCE_LEVEL


def _value_text(estimate: Estimate, measure: Measure, decimals: int | None = None) -> str:
    if estimate.value is None:
        return "-"
    return f"{DIFFERS * differs(estimate)}{measure.scale * estimate.value:.{decimals or measure.decimals}f}"


def _length_rows(report: EvaluationReport, measure: Measure) -> list[Row]:
    """Returns a row for each bucket that has sentences, or else for each quarter, and one for all sentences."""
    parts = enumerate(report.buckets or report.quarters, start=1)
    rows = [Row(part.label, part.sentences, place, measure) for place, part in parts if part.sentences]
    return [*rows, Row("all", report.sentences, 0, measure)]


def _by_length(report: EvaluationReport, title: str, measure: Measure) -> Table:
    corner = [f"{report.test_set.length_side} {report.length_unit}", "sentences"]
    return replace(_comparison(report, title, corner, _length_rows(report, measure)), label=measure.key)


def _comparison(report: EvaluationReport, title: str, corner: list[str], rows: Sequence[Row]) -> Table:
    """Returns a table of every system's score in each row. `corner` names the rows' labels and their counts."""
    thin = [report.is_thin(row.place, row.measure) for row in rows]
    scores = [[result.parts[row.place] for result in report.results] for row in rows]
    best = [(index, system) for index, row in enumerate(rows) for system in _best(scores[index], row.measure)]
    is_turned = len(report.results) > MOST_SYSTEM_COLUMNS
    grid = [[*corner, *report.names]]
    for row, by_system, is_thin in zip(rows, scores, thin, strict=True):
        measure = row.measure
        cells = [_value_text(one[measure.key], measure) if is_turned else score_cell(one, measure) for one in by_system]
        grid.append([f"{row.label} {THIN}" if is_thin else row.label, f"{row.size:,}", *cells])
    footnotes = _test_footnotes(report, grid[1:])
    if any(thin):
        footnotes.append(f"{THIN} thin: fewer than {THIN_BELOW} sentences")
    has_intervals = all(row.measure.has_interval for row in rows)
    if not is_turned:
        bold = {(index, 2 + system) for index, system in best}
        caption = "95% intervals are in parentheses." if has_intervals else ""
        return Table(title, grid[0], grid[1:], footnotes, bold=bold, caption=caption)
    header, *turned = map(list, zip(*grid, strict=True))
    if has_intervals:
        turned.append(["± at most", *map(_widest_margin, scores, (row.measure for row in rows))])
        footnotes.append("± at most: no 95% interval in the column reaches further from its score")
    return Table(title, header, turned, footnotes, bold={(1 + system, 1 + index) for index, system in best})


def _widest_margin(by_system: Sequence[MetricScores], measure: Measure) -> str:
    estimates = [scores[measure.key] for scores in by_system]
    margins = [
        abs(bound - one.value)
        for one in estimates
        for bound in (one.low, one.high)
        if bound is not None and one.value is not None
    ]
    return _value_text(Estimate(max(margins, default=None)), measure)


def _best(by_system: Sequence[MetricScores], measure: Measure, decimals: int | None = None) -> list[int]:
    """Returns the systems with the best score as it is printed, or none if no system is worse."""
    sign = {"highest": 1, "lowest": -1, None: 0}[measure.best]
    values = {
        system: sign * round(measure.scale * value, decimals or measure.decimals)
        for system, scores in enumerate(by_system)
        if (value := scores[measure.key].value) is not None
    }
    best = [system for system, value in values.items() if value == max(values.values())]
    return best if len(best) < len(values) else []


def _test_footnotes(report: EvaluationReport, rows: list[list[str]]) -> list[str]:
    """Explains the mark of a difference, and names the systems that cannot get it."""
    baseline, footnotes = report.baseline, []
    if any(cell.startswith(DIFFERS) for row in rows for cell in row[1:]):
        footnotes += [f"{DIFFERS} differs from {baseline.system.name} ({baseline.test_name}, p < {SIGNIFICANCE_LEVEL})"]
    if untested := [result.system.name for result in report.results if result.has_seeds != baseline.has_seeds]:
        footnotes += [f"One seed is not tested against several, so there is no test of {', '.join(untested)}"]
    return footnotes


def _meanings(measures: Sequence[Measure]) -> list[str]:
    return [f"{measure.title}: {measure.meaning}" for measure in measures if measure.meaning]
