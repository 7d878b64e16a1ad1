"""Whether the quotation marks in tab-separated lines are the text's own, or were put there by a program."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import tee

from nmt.corpora.formats.tables.cells import is_number

ENOUGH_CELLS = 50
"""So many quoted by one rule are no chance."""
_TWO_SPEAKERS = re.compile(r'[^"]*[.!?…。！？]"\w[^"]*')  # What is left of "Tea?""Yes."

Writer = Callable[[str], bool]
"""Whether a program quotes a cell that could do without."""


def _all_text(cell: str) -> bool:
    return True


WRITERS: list[Writer] = [lambda cell: False, lambda cell: "," in cell, lambda cell: ";" in cell, _all_text]


def is_quoted_by_a_program(lines: Iterable[str]) -> bool:
    """Whether one of the `WRITERS` would have written just these quotes."""
    writers, evidence, width = WRITERS, 0, 0
    try:
        for cells, are_quoted in _rows(lines):
            if _is_speech_across_cells(cells, width):
                return False
            is_header = not width and not any(are_quoted) and all(map(str.isidentifier, filter(None, cells)))
            for cell, is_quoted in zip(cells, are_quoted, strict=True):
                if '"' in cell or "\t" in cell or "\n" in cell:
                    writers = writers if is_quoted else []
                elif cell and len(cells) > 1 and not (is_header or is_number(cell)):
                    writers = [writer for writer in writers if writer(cell) == is_quoted]
                if is_quoted and cell and len(cells) > 1 and not _TWO_SPEAKERS.fullmatch(cell):
                    evidence += 1
            if not width and len(cells) > 1:
                width = len(cells)
            if not writers or evidence >= ENOUGH_CELLS:
                break
    except csv.Error:  # Where every cell so far was quoted, this is a fault that reading will name.
        return _all_text in writers and evidence >= ENOUGH_CELLS // 5
    return bool(writers and evidence)


def _is_speech_across_cells(cells: list[str], width: int) -> bool:
    """Taken for a quoted cell, it would swallow the end of a row, or leave its row short."""
    with_tabs = [cell for cell in cells if "\t" in cell]
    return bool(with_tabs) and (len(cells) < max(width, 2) or any("\n" in cell for cell in with_tabs))


def _rows(lines: Iterable[str]) -> Iterator[tuple[list[str], list[bool]]]:
    """Each row's cells, and whether each stood in quotes."""
    ours, theirs = tee(line.replace("\r", " ") + "\n" for line in lines)
    table, taken = csv.reader(theirs, delimiter="\t", strict=True), 0
    for cells in table:
        written = "".join(next(ours) for _ in range(table.line_num - taken))
        taken, position, are_quoted = table.line_num, 0, []
        for cell in cells:
            are_quoted.append(written.startswith('"', position))
            position += len(cell) + 1 + (cell.count('"') + 2) * are_quoted[-1]
        yield cells, are_quoted
