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
    """Reads the sheet with a header, or else the one with the most rows, and names the others."""
    content = read_whole(path, MAX_MEGABYTES)
    _check_size(path, content)
    with _workbook(path, content) as book:
        samples = {sheet.title: first_rows(_rows(sheet)) for sheet in book.worksheets}
        visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]

    def merit(title: str) -> tuple[bool, int]:
        full = [cells for _, cells in samples[title] if filled(cells) > 1]
        return len(full) > 1 and bool(is_header(full[0], full[1:], request.named_languages)), len(full)

    chosen = max(visible, key=merit, default="")
    others = ", ".join(shortened(title) for title in samples if title != chosen and merit(title)[1])
    notes = [f"{path.name}: the sheet {shortened(chosen)} is read, and not {others}."] if others else []
    sample = samples.get(chosen, [])
    widest = max((place + 1 for _, cells in sample for place, cell in enumerate(cells) if cell.strip()), default=1)

    @cache  # A workbook is slow to read.
    def rows() -> list[NumberedRow]:
        with _workbook(path, content) as book:
            return list(_rows(book[chosen], widest))

    return read_grid(
        path, request, [(number, (cells + [""] * widest)[:widest]) for number, cells in sample], rows, notes
    )


def _check_size(path: Path, content: bytes) -> None:
    with open_archive(path, io.BytesIO(content)) as archive:
        parts = {member.filename: member.file_size for member in archive.infolist() if "/media/" not in member.filename}
    others = [size for name, size in parts.items() if _HELD_AS_A_TREE.search(name)]
    if sum(parts.values()) > MAX_MEGABYTES * 10**6:
        raise NmtError(f"{path} unpacks to more than the limit of {MAX_MEGABYTES} MB. Save the sheet as CSV.")
    if sum(others) > MAX_OTHER_MEGABYTES * 10**6:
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
        if values.count(None) < len(values):
            cells = ["" if value is None else _text(value) for value in values]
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
