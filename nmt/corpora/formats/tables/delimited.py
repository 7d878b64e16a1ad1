"""Reads the rows of TSV and CSV. The separator and the meaning of quotes are decided once for a file."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from nmt.corpora.formats.reader import Reader, Request
from nmt.corpora.formats.tables.cells import filled
from nmt.corpora.formats.tables.grid import NumberedRow, first_rows, read_grid, usual_width
from nmt.corpora.formats.tables.quoting import is_quoted_by_a_program
from nmt.support.errors import NmtError
from nmt.support.text import format_of, read_lines, read_text

_SEPARATOR_LINE = re.compile(r'"?sep=([^" \r])"?[,;\t]*', re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*")
_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')


def open_delimited(path: Path, request: Request) -> Reader:
    def lines() -> Iterator[str]:
        """Yields the file's lines. Those around the table come blank, so that the others keep their numbers."""
        for number, line in enumerate(read_lines(path, request.encoding)):
            yield "" if (not number and _SEPARATOR_LINE.fullmatch(line)) or _CODE_FENCE.fullmatch(line) else line

    head = [line for _, (line,) in first_rows((0, [line]) for line in lines())]
    stated = _SEPARATOR_LINE.fullmatch(next(read_lines(path, request.encoding), ""))
    separator = stated[1] if stated else _separator(head, format_of(path) == ".csv")
    is_csv = separator != "\t" or format_of(path) == ".csv"
    notes: list[str] = []

    @cache
    def is_quoted() -> bool:
        """Reads the whole file, so it waits until the pairs are needed."""
        if any('"' in text for text in read_text(path, request.encoding)) and is_quoted_by_a_program(lines()):
            notes.append(f"{path.name} is quoted as a spreadsheet does it, so the quotes around cells are left out.")
            return True
        return False

    def rows(has_quotes: bool) -> Iterator[NumberedRow]:
        width = max(2, usual_width(line.split("\t") for line in head)[0])
        return _csv_rows(lines(), separator, path) if has_quotes else _plain_rows(lines(), width, path)

    sample = first_rows(rows(is_csv or is_quoted_by_a_program(head)))
    return read_grid(path, request, sample, lambda: rows(is_csv or is_quoted()), notes)


def _separator(head: list[str], is_csv: bool) -> str:
    """Returns the separator that gives the most rows of one width, or a tab if the lines are plain sentences."""
    if not is_csv and any("\t" in line for line in head):
        return "\t"

    def merit(separator: str) -> tuple[int, int, bool]:
        rows: list[list[str]] = []
        with suppress(NmtError):  # Reading will name the fault.
            rows.extend(cells for _, cells in _csv_rows(head, separator, Path()))
        # In text, a space follows a comma or a semicolon.
        are_tight = [bool(re.search(f"[{separator}]([^ ]|$)", line)) for line in head if separator in line]
        return usual_width(rows)[1], -str(rows).count('"'), 2 * sum(are_tight) > len(are_tight)

    present = [separator for separator in "\t|;," if separator in "".join(head)]  # The rarest in text wins a tie.
    best = max(present, key=merit, default="\t")
    regular_rows, _, is_tight = merit(best)
    is_regular = regular_rows == filled(head)
    return best if (is_tight or is_regular if is_csv else is_tight and 2 * regular_rows > filled(head)) else "\t"


def _csv_rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[NumberedRow]:
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    table, number = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True), 1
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


def _plain_rows(lines: Iterable[str], width: int, path: Path) -> Iterator[NumberedRow]:
    """Splits lines at their tabs. Refuses short lines that together make one row, with a quoted cell across them."""
    opened_on = before = 0
    for number, line in enumerate(lines, 1):
        cells = line.split("\t")
        if opened_on and before + len(cells) <= width and _QUOTED.fullmatch('"' + cells[0]):
            raise NmtError(f"{path}, line {opened_on}: a line break in a quoted cell. Remove it, or save as CSV.")
        if _QUOTED.fullmatch(cells[-1] + '"'):
            opened_on, before = number, len(cells) - 1
        elif len(cells) > 1:
            opened_on = 0
        if line.strip():
            yield number, cells
