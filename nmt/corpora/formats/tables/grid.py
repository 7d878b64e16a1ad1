"""From rows of cells, wherever they come from, to pairs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import dropwhile, islice
from pathlib import Path

from nmt.corpora.formats.reader import SIDES_ADVICE, OneSideError, Pair, Reader, Request, note_skipped
from nmt.corpora.formats.tables.cells import Cells, filled
from nmt.corpora.formats.tables.headers import find_header
from nmt.corpora.formats.tables.layout import Layout
from nmt.corpora.formats.tables.rule import choose_layout
from nmt.support.errors import NmtError

SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 500_000

NumberedRow = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""


@dataclass(frozen=True)
class Grid:
    """The rows that are not empty."""

    sample: list[NumberedRow]
    rows: Callable[[int], Iterable[NumberedRow]]
    """All of them, given the table's width."""
    notes: list[str] = field(default_factory=list)
    separated: str = ""
    overflow_advice: str = ""
    """For a row with too many cells. Without it, such a row is no fault."""


def first_rows(rows: Iterable[NumberedRow]) -> list[NumberedRow]:
    sample, characters = [], 0
    for row in islice(rows, SAMPLE_ROWS):
        sample.append(row)
        characters += sum(map(len, row[1])) + len(row[1])
        if characters > SAMPLE_CHARACTERS:
            break
    return sample


def usual_width(rows: Iterable[Cells]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it. A title does not count."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(sorted(widths.items()), key=lambda item: item[1], default=(0, 0))


def open_grid(path: Path, grid: Grid, request: Request) -> Reader:
    full = [(line, cells) for line, cells in grid.sample if filled(cells) > 1]  # A title has one cell.
    if not full:
        raise OneSideError(f"{path} has no row with two columns{grid.separated}. {SIDES_ADVICE.format('train')}")
    index = find_header([cells for _, cells in full], request)
    header = None if index is None else full[index][1]
    body = [cells for _, cells in full[0 if index is None else index + 1 :] if cells != header]
    if not header and min(map(filled, body[-2:])) > 2:  # Details of an export, a key and a value, may stand above.
        body = list(dropwhile(lambda cells: filled(cells) == 2, body))
    width = len(header) if header else usual_width(body)[0]
    layout = choose_layout(path, header, [cells[:width] if grid.overflow_advice else cells for cells in body], request)
    grid.notes.extend(layout.notes)
    layout = replace(layout, notes=grid.notes)
    first_line = _first_pair_line(full, layout) if index is None else full[index][0]
    note_skipped(grid.notes, path, sum(line < first_line for line, _ in full), "above the table")
    least_width = max(layout.used) + 1

    def rows() -> Iterator[Cells]:
        for line, cells in grid.rows(width):
            if line < first_line or cells == header:
                continue
            if len(cells) > width and grid.overflow_advice and filled(cells[width:]):
                problem = f"{len(cells)} columns where the table has {width}"
                raise NmtError(f"{path}, line {line}: {problem}. {grid.overflow_advice}")
            yield cells + [""] * (least_width - len(cells))

    def pairs() -> Iterator[Pair]:
        return layout.pairs(rows())

    return Reader(layout.languages, pairs, [path], notes=grid.notes, has_columns=True)


def _first_pair_line(rows: list[NumberedRow], layout: Layout) -> int:
    """Of a table without a header. Rows above it that lack a side are details of the export."""
    for line, cells in rows:
        if all(column < len(cells) and cells[column].strip() for column in layout.columns):
            return line
    return rows[0][0]
