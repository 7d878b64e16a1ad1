"""TSV and CSV, as spreadsheets, Anki and Tatoeba write them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from nmt.data.languages import UNNAMED, choose_labels, code_of, find_labels, is_known, is_language
from nmt.data.reader import Languages, Pair, Reader, one_line, shortened, uncompressed
from nmt.errors import NmtError
from nmt.text import base_language, read_lines

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 10
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\s*")

Row = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""


def open_table(path: Path, wanted: Languages | None, encoding: str | None) -> Reader:
    delimiter = _delimiter(path, encoding)
    sample = list(islice(_rows(path, encoding, delimiter), SAMPLE_ROWS))
    full = [(line, cells) for line, cells in sample if _filled(cells) > 1]  # A title has one cell.
    if not full:
        separator = "commas or semicolons" if delimiter else "tabs"
        raise NmtError(f"{path} has no row with two columns. Expected a source and a target, separated by {separator}.")
    first_line, header = _find_header(full, wanted) or (full[0][0], None)
    note = None
    if header:
        languages, source, target = choose_labels(header, wanted, f"{path}, line {first_line}")
        columns, width = (header.index(source), header.index(target)), len(header)
    else:
        languages, width = wanted or UNNAMED, _usual_width(full)[0]
        columns = _text_columns([cells for _, cells in full if len(cells) == width])
        first = " -> ".join(shortened("".join(full[0][1][column : column + 1])) for column in columns)
        note = f"{path.name} has no header, so column {columns[0] + 1} is the source. Its first pair: {first}"

    def pairs() -> Iterator[Pair]:
        for line, cells in _rows(path, encoding, delimiter):
            if line < first_line or cells == header:
                continue
            if len(cells) > width and _filled(cells[width:]):
                advice = (
                    f"Put text that holds a {delimiter!r} in quotes." if delimiter else "Is there a tab in the text?"
                )
                raise NmtError(f"{path}, line {line}: {len(cells)} columns where the table has {width}. {advice}")
            cells += [""] * (width - len(cells))
            yield one_line(cells[columns[0]]), one_line(cells[columns[1]])

    return Reader(languages, pairs, [path], note=note)


def _filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _rows(path: Path, encoding: str | None, delimiter: str | None, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty. Without a `delimiter` the file is TSV, in which a quotation mark is text."""
    lines = read_lines(path, encoding)
    if delimiter is None:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield number, list(map(_unescaped, line.split("\t")))
        return
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    table, number = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in table:
            if _filled(cells):
                yield number, cells
            number = table.line_num + 1
    except csv.Error as error:
        if strict:
            raise NmtError(
                f"{path}, line {number}: not valid CSV ({error}). "
                "A cell that starts with a quotation mark must end with one, and double those inside it."
            ) from error


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(sorted(widths.items()), key=lambda item: item[1], default=(0, 0))


def _delimiter(path: Path, encoding: str | None) -> str | None:
    """The one that finds a header, or else gives the most regular table. None for plain TSV."""

    def merit(delimiter: str | None) -> tuple[bool, int]:
        rows = list(islice(_rows(path, encoding, delimiter, strict=False), SAMPLE_ROWS))
        return _find_header(rows, None) is not None, _usual_width(rows)[1]

    if uncompressed(path).suffix.lower() == ".csv":
        return max("\t;,", key=merit)  # Text is full of commas, so they lose a tie.
    has_quoted_header = merit("\t")[0] and not merit(None)[0]
    return "\t" if has_quoted_header else None


def _unescaped(cell: str) -> str:
    """A TSV cell as written, unless it is plainly a spreadsheet's escape: in quotes, with doubled quotes inside."""
    inside = cell[1:-1]
    is_escaped = '""' in inside and cell[0] == cell[-1] == '"' and '"' not in inside.replace('""', "")
    return inside.replace('""', '"') if is_escaped else cell


def _find_header(rows: list[Row], wanted: Languages | None) -> Row | None:
    """An early row that names the wanted languages, or else two known ones."""
    for row in rows[:MAX_TITLE_ROWS]:
        is_label = is_language if "en" in row[1] else is_known
        codes = {base_language(code_of(cell)) for cell in row[1] if is_label(cell)}
        # Below the first row, two codes alone prove nothing: "it" and "es" are an English-German pair.
        if find_labels(row[1], wanted or UNNAMED) or (len(codes) > 1 and (row is rows[0] or "en" in codes)):
            return row
    return None


def _text_columns(rows: list[list[str]]) -> tuple[int, int]:
    """The first two columns that hold more than numbers, such as ids and scores."""
    text = [index for index, column in enumerate(zip(*rows, strict=True)) if not all(map(_NUMBER.fullmatch, column))]
    return (text[0], text[1]) if len(text) > 1 else (0, 1)
