"""Reads the rows of an Excel workbook."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from nmt.corpora.formats.archives import open_archive
from nmt.corpora.formats.labels import listed
from nmt.corpora.formats.reader import Reader, Request, shortened
from nmt.corpora.formats.tables.cells import filled
from nmt.corpora.formats.tables.grid import NumberedRow, first_rows, read_grid
from nmt.corpora.formats.tables.headers import is_header
from nmt.support.errors import NmtError
from nmt.support.text import read_whole

MAX_MEGABYTES = 100  # Unpacked.
MAX_OTHER_MEGABYTES = 10  # Of the parts that are held as a tree, such as the styles.
LAST_ROW = 1_048_576
_HELD_AS_A_TREE = re.compile(r"(styles|workbook|])\.xml$|\.rels$|theme|^docProps")


def open_spreadsheet(path: Path, request: Request) -> Reader:
    """Reads the sheet with a header, or else the longest. Other visible sheets with that header continue it."""
    content = read_whole(path, MAX_MEGABYTES)
    _check_size(path, content)
    with _workbook(path, content) as book:
        samples = {sheet.title: first_rows(_rows(sheet)) for sheet in book.worksheets}
        visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    full = {title: [cells for _, cells in rows if filled(cells) > 1] for title, rows in samples.items()}
    tops = {title: "\t".join(rows[0]).rstrip().split("\t") for title, rows in full.items() if rows}

    def merit(title: str) -> tuple[bool, int]:
        first, *below = full[title] or [[]]
        return bool(below and is_header(first, below, request.named_languages)), len(full[title])

    best = max(visible, key=merit, default="")
    has_header = best in tops and (merit(best)[0] or any(name in tops[best] for name in request.columns or ()))
    chosen = [title for title in visible if title == best or (has_header and tops.get(title) == tops[best])]
    others = [title for title in tops if title not in chosen]
    notes = [f"{path.name}: of its sheets, nmt reads {listed(chosen)}, and not {listed(others)}."] if others else []
    sample = [row for title in chosen for row in samples[title]]
    widest = max((place + 1 for _, cells in sample for place, cell in enumerate(cells) if cell.strip()), default=1)

    @cache  # A workbook is slow to read.
    def rows() -> list[NumberedRow]:
        with _workbook(path, content) as book:
            return [row for title in chosen for row in _rows(book[title], widest)]

    sample = first_rows((number, (cells + [""] * widest)[:widest]) for number, cells in sample)
    return read_grid(path, request, sample, rows, notes)


def _check_size(path: Path, content: bytes) -> None:
    with open_archive(path, io.BytesIO(content)) as archive:
        parts = {member.filename: member.file_size for member in archive.infolist() if "/media/" not in member.filename}
    if sum(parts.values()) > MAX_MEGABYTES * 10**6:
        raise NmtError(f"{path} unpacks to more than the limit of {MAX_MEGABYTES} MB. Save the sheet as CSV.")
    if sum(size for name, size in parts.items() if _HELD_AS_A_TREE.search(name)) > MAX_OTHER_MEGABYTES * 10**6:
        raise NmtError(f"{path} has more than the limit of {MAX_OTHER_MEGABYTES} MB of styles. Save the sheet as CSV.")


@contextmanager
def _workbook(path: Path, content: bytes) -> Iterator[Any]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # About formatting that it would not keep.
            yield load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    except (NmtError, MemoryError):
        raise
    except Exception as error:  # The library passes on whatever its zip and XML layers raise.
        raise NmtError(f"{path} is damaged, or not an Excel workbook: {shortened(str(error))}") from error


def _rows(sheet: Any, width: int | None = None) -> Iterator[NumberedRow]:
    sheet.reset_dimensions()  # Programs state them wrongly.
    for number, values in enumerate(sheet.iter_rows(max_col=width, values_only=True), 1):
        if number > LAST_ROW:
            raise ValueError("a row lies past Excel's last")
        cells = ["" if value is None else _text(value) for value in values] if values.count(None) < len(values) else []
        if filled(cells):
            yield number, cells


def _text(value: Any) -> str:
    """Returns a cell's value as text. A formula's error, such as #N/A, is blank."""
    from openpyxl.cell.cell import ERROR_CODES
    from openpyxl.utils.escape import unescape

    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    text = "" if value in ERROR_CODES else str(value)
    if "_x" in text:  # As a carriage return is stored. The halves of a surrogate pair come one by one.
        text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text if isinstance(value, str) else text.removesuffix(" 00:00:00")
