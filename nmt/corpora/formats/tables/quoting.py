"""Tells whether the quotation marks in tab-separated lines are the text's own, or were put there by a program."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import tee

from nmt.corpora.formats.tables.cells import NUMBER

ENOUGH_CELLS = 50  # So many cells quoted by one rule are no chance.
_TWO_SPEAKERS = re.compile(r'[^"]*[.!?…。！？]"\w[^"]*')  # What is left of "Tea?""Yes."

_HABITS = ('"', ",", ";", "")
"""A program also quotes the cells that hold one of these: no further cells, those with a separator, or all."""


def is_quoted_by_a_program(lines: Iterable[str]) -> bool:
    """Tells whether a program with one of the `_HABITS` would have written just these quotes."""
    habits, evidence, width = list(_HABITS), 0, 0
    try:
        for cells, are_quoted in _rows(lines):
            if any("\t" in cell and ("\n" in cell or len(cells) < max(width, 2)) for cell in cells):
                return False  # Speech that opens in one cell and closes in another has swallowed a tab.
            is_header = not width and not any(are_quoted) and all(map(str.isidentifier, filter(None, cells)))
            for cell, is_quoted in zip(cells, are_quoted, strict=True):
                if '"' in cell or "\t" in cell or "\n" in cell:
                    habits = habits if is_quoted else []
                elif cell and len(cells) > 1 and not (is_header or NUMBER.fullmatch(cell.strip()[:40])):
                    habits = [habit for habit in habits if (habit in cell) == is_quoted]
                if is_quoted and cell and len(cells) > 1 and not _TWO_SPEAKERS.fullmatch(cell):
                    evidence += 1
            if not width and len(cells) > 1:
                width = len(cells)
            if not habits or evidence >= ENOUGH_CELLS:
                break
    except csv.Error:  # Where every cell so far was quoted, this is a fault that reading will name.
        return "" in habits and evidence >= ENOUGH_CELLS // 5
    return bool(habits and evidence)


def _rows(lines: Iterable[str]) -> Iterator[tuple[list[str], list[bool]]]:
    """Yields each row's cells, and whether each stood in quotes."""
    ours, theirs = tee(line.replace("\r", " ") + "\n" for line in lines)
    table, taken = csv.reader(theirs, delimiter="\t", strict=True), 0
    for cells in table:
        written = "".join(next(ours) for _ in range(table.line_num - taken))
        taken, position, are_quoted = table.line_num, 0, []
        for cell in cells:
            are_quoted.append(written.startswith('"', position))
            position += len(cell) + 1 + (cell.count('"') + 2) * are_quoted[-1]
        yield cells, are_quoted
