"""Finds the table among a file's rows, below any titles, and reads it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path

from nmt.corpora.formats.reader import SIDES_ADVICE, OneSideError, Reader, Request, note_skipped
from nmt.corpora.formats.tables.cells import Cells, filled, is_sentence, kind_of, mostly, values_of
from nmt.corpora.formats.tables.headers import is_header
from nmt.corpora.formats.tables.layout import choose_layout, describe
from nmt.corpora.formats.tables.sides import TableSample, ask_for_columns, places_of
from nmt.support.errors import NmtError

MAX_COLUMNS = 1000
SAMPLE_ROWS, SAMPLE_CHARACTERS = 200, 500_000
TITLE_ROWS = 10

NumberedRow = tuple[int, list[str]]
"""A row that is not empty: the number of its first line, and its cells."""


def first_rows(rows: Iterable[NumberedRow]) -> list[NumberedRow]:
    sample, characters = [], 0
    for row in islice(rows, SAMPLE_ROWS):
        sample.append(row)
        if (characters := characters + sum(map(len, row[1])) + len(row[1])) > SAMPLE_CHARACTERS:
            break
    return sample


def usual_width(rows: Iterable[Cells]) -> tuple[int, int]:
    """Returns the commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(sorted(widths.items()), key=lambda item: item[1], default=(0, 0))


def read_grid(
    path: Path, request: Request, sample: list[NumberedRow], rows: Callable[[], Iterable[NumberedRow]], notes: list[str]
) -> Reader:
    """Settles how to read a table from the `sample` of its first rows. `rows` reads all of them."""
    full = [(line, cells) for line, cells in sample if filled(cells) > 1]
    if not full:
        raise OneSideError(f"{path} has no row with two columns. {SIDES_ADVICE.format('train')}")
    if max(len(cells) for _, cells in full) > MAX_COLUMNS:
        raise NmtError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns")
    start, has_header = _find_start(path, [cells for _, cells in full], request)
    header = full[start][1] if has_header else None
    body = [cells for _, cells in full[start:] if cells != header]
    width = len(header) if header else usual_width(body)[0]
    table = TableSample(path, header, [(cells + [""] * width)[:width] for cells in body], request)
    layout = choose_layout(table, notes)
    note_skipped(notes, path, sample.index(full[start]), "of its rows, as titles above the table")
    notes.append(describe(table, layout))

    def table_rows() -> Iterator[Cells]:
        copies = -has_header  # The header itself is no copy.
        for line, cells in dropwhile(lambda row: row[0] < full[start][0], rows()):
            if cells == header:
                copies += 1
            elif len(cells) > width and filled(cells[width:]):
                advice = "Does its text hold the separator? In CSV, put such text in quotes."
                raise NmtError(f"{path}, line {line}: {len(cells)} columns where the table has {width}. {advice}")
            else:
                yield cells + [""] * (width - len(cells))
        note_skipped(notes, path, copies, "of its rows, as copies of the header")

    return Reader(layout.languages, lambda: layout.pairs(table_rows()), [path], notes=notes, has_columns=True)


def _find_start(path: Path, rows: Sequence[Cells], request: Request) -> tuple[int, bool]:
    """Returns which of the rows is the table's first, and whether it is a header."""
    given, wanted, width = request.columns or (), request.named_languages, usual_width(rows)[0]
    places = places_of(given, [""] * width)
    if len(places) < len(given):  # Columns that are given by name say which row is the header.
        for start, cells in enumerate(rows[: 2 * TITLE_ROWS]):
            if len(places_of(given, cells)) == 2:
                return start, True
    if len(places) < 2:
        lower = rows[len(rows) // 2 :]
        places = [place for place in range(width) if (values := values_of(lower, place)) and kind_of(values) == "text"]
    # A title such as "Date, 3 May" above a wider table does not reach the columns of the sides.
    start = next((index for index, row in enumerate(rows) if sum(bool(values_of([row], at)) for at in places) > 1), 0)
    verdict = is_header(rows[start], rows[start + 1 :], wanted)
    for index in range(start + 1, 0 if given else min(start + TITLE_ROWS, len(rows) - 1)):
        above, below = rows[start:index], rows[index + 1 :]
        is_under_titles = rows[index] != rows[start] and _may_be_titles(above, below, bool(verdict))
        if is_under_titles and is_header(rows[index], below, wanted):
            raise NmtError(ask_for_columns(path, "a row below the first may be the header", rows[index]))
    if verdict is None and not given:
        doubt = ", though it does not name the languages of --langs" if wanted else ""
        raise NmtError(ask_for_columns(path, f"its first row may be a header{doubt}", rows[start]))
    return start, bool(verdict)


def _may_be_titles(above: Sequence[Cells], below: Sequence[Cells], has_header: bool) -> bool:
    """Tells whether rows may be titles: a single row, narrower or shorter rows, or details such as "Date:, 3 May"."""
    is_prose_above, is_prose_below = (mostly(lambda row: any(map(is_sentence, row)), rows) for rows in (above, below))
    if max(map(filled, above)) < filled(below[0]) or (is_prose_below and not is_prose_above):
        return True
    has_details = [bool(re.search(r"[\d:]", "".join(cells))) for cells in (*above, *below[:1])]
    return not has_header and (len(above) == 1 or (any(has_details) and not has_details[-1]))
