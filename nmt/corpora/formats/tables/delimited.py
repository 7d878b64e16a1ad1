"""The rows of TSV and CSV. The separator, and whether quotes are a spreadsheet's, are decided once for a file."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nmt.corpora.formats.reader import Request, add_note
from nmt.corpora.formats.tables.cells import filled
from nmt.corpora.formats.tables.grid import Grid, NumberedRow, first_rows, usual_width
from nmt.corpora.formats.tables.headers import find_header
from nmt.corpora.formats.tables.quoting import is_quoted_by_a_program
from nmt.support.errors import NmtError
from nmt.support.text import format_of, read_lines, read_text

SEPARATORS = "\t|;,"  # The rarest in text wins a tie.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*")
_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')


@dataclass(frozen=True)
class Dialect:
    separator: str
    has_quotes: bool = True


def open_delimited(path: Path, request: Request) -> Grid:
    def lines() -> Iterator[str]:
        """Those that are no part of the table come blank, so that the others keep their numbers."""
        for number, line in enumerate(read_lines(path, request.encoding)):
            is_frame = (not number and _SEPARATOR_LINE.fullmatch(line)) or _CODE_FENCE.fullmatch(line)
            yield "" if is_frame else line

    head = [line for _, (line,) in first_rows((0, [line]) for line in lines())]
    stated = _SEPARATOR_LINE.fullmatch(next(read_lines(path, request.encoding), ""))
    separator = stated[1] if stated and stated[1] not in '" \r' else _separator(head, format_of(path), request)
    is_csv = separator != "\t" or format_of(path) == ".csv"
    notes: list[str] = []

    @cache
    def dialect(is_whole: bool) -> Dialect:
        if is_csv or _has_quoted_header(head, request):
            return Dialect(separator)
        has_marks = not is_whole or any('"' in text for text in read_text(path, request.encoding))
        has_quotes = has_marks and is_quoted_by_a_program(lines() if is_whole else head)
        if has_quotes and is_whole:
            add_note(notes, f"{path.name} is quoted as a spreadsheet does it, so the quotes around cells are left out.")
        return Dialect(separator, has_quotes)

    def rows(width: int) -> Iterator[NumberedRow]:
        found = _rows(lines(), dialect(True), path)
        return found if dialect(True).has_quotes else _unbroken(found, width, path)

    advice = f"Put text that holds a {separator!r} in quotes." if is_csv else "Is there a tab in the text?"
    kinds = "commas or semicolons" if format_of(path) == ".csv" else "tabs"
    sample = first_rows(_rows(lines(), dialect(False), path))
    return Grid(sample, rows, notes, f", separated by {kinds}", advice)


def _rows(lines: Iterable[str], dialect: Dialect, path: Path) -> Iterator[NumberedRow]:
    """Those that are not empty."""
    if not dialect.has_quotes:
        yield from ((number, line.split("\t")) for number, line in enumerate(lines, 1) if line.strip())
        return
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    table, number = csv.reader(ended, delimiter=dialect.separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in table:
            if filled(cells):
                yield number, cells
            number = table.line_num + 1
    except csv.Error as error:
        problem = f"not valid CSV ({error}). A cell that starts with a quotation mark must end with one, "
        problem += "and double those inside it."
        if "field limit" in str(error):
            problem = f"a cell is longer than the limit of {csv.field_size_limit():,} characters."
            problem += " Is its closing quotation mark missing?" if table.line_num > number else ""
        raise NmtError(f"{path}, line {number}: {problem}") from error


def _readable_rows(head: list[str], dialect: Dialect) -> list[list[str]]:
    """Up to the first fault."""
    rows: list[list[str]] = []
    with suppress(NmtError):
        rows.extend(cells for _, cells in _rows(head, dialect, Path()))
    return rows


def _has_header(rows: list[list[str]], request: Request) -> bool:
    return find_header([cells for cells in rows if filled(cells) > 1], request) is not None


def _separator(head: list[str], suffix: str, request: Request) -> str:
    """The one that finds a header, or else gives the most regular table. A tab if the lines are plain sentences."""
    present = [separator for separator in SEPARATORS if any(separator in line for line in head)]
    if not present or ("\t" in present and suffix != ".csv"):
        return "\t"

    @cache
    def merit(separator: str) -> tuple[bool, int, bool]:
        rows = _readable_rows(head, Dialect(separator))
        # In text, a space follows a comma or a semicolon.
        are_tight = [bool(re.search(f"[{separator}]([^ ]|$)", line)) for line in head if separator in line]
        return _has_header(rows, request), usual_width(rows)[1], 2 * sum(are_tight) > len(are_tight)

    best = max(present, key=merit)
    has_header, regular_rows, is_tight = merit(best)
    is_regular = regular_rows == filled(head)
    if suffix == ".csv":
        return best if has_header or is_tight or is_regular else "\t"
    is_table = (has_header and 2 * regular_rows > filled(head)) or (suffix != ".txt" and is_tight and is_regular)
    return best if is_table else "\t"


def _has_quoted_header(head: list[str], request: Request) -> bool:
    """Whether it shows a header only without its quotes."""
    quoted, plain = (_readable_rows(head, Dialect("\t", has_quotes)) for has_quotes in (True, False))
    return quoted != plain and not _has_header(plain, request) and _has_header(quoted, request)


def _unbroken(rows: Iterable[NumberedRow], width: int, path: Path) -> Iterator[NumberedRow]:
    """Refuses lines that open and close a quoted cell and fit in one row. Speech that spans full rows is text."""
    opened_on = before = 0
    for line, cells in rows:
        if opened_on and before + len(cells) <= width and _QUOTED.fullmatch('"' + cells[0]):
            raise NmtError(f"{path}, line {opened_on}: a line break in a quoted cell. Remove it, or save as CSV.")
        if _QUOTED.fullmatch(cells[-1] + '"'):
            opened_on, before = line, len(cells) - 1
        elif len(cells) > 1:
            opened_on = 0
        yield line, cells
