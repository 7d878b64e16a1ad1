"""Formats tables for the terminal, and as CSV, Markdown or LaTeX."""

import csv
import io
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tabulate

from nmt.support.errors import UsageError
from nmt.support.files import write_atomic

DIFFERS, THIN = "*", "†"  # The marks for a significant difference, and for a bucket with few sentences.
NOTE_WIDTH = 120
tabulate.MIN_PADDING = 0  # Or else every column is two wider than its header.
_TERMINAL_ROW = tabulate.DataRow("", "  ", "")
_TERMINAL = tabulate.TableFormat(
    None, tabulate.Line("", "─", "  ", ""), None, None, _TERMINAL_ROW, _TERMINAL_ROW, 0, None
)
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", DIFFERS: "{*}", THIN: r"\dag{}"}
)


@dataclass(frozen=True)
class Table:
    """A table whose cells are plain text. The first column names the rows, and the others hold figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    footnotes: Sequence[str] = ()


def draw_grid(cells: list[list[str]], style: str | tabulate.TableFormat, aligned: bool = True) -> str:
    """Lays out cells whose first row is the header. No cell is reformatted, even if it looks like a number."""
    header, *rows = cells
    sides = ["left", *["right"] * (len(header) - 1)] if aligned and rows else None
    return tabulate.tabulate(rows, header, style, stralign=None, colalign=sides, disable_numparse=True)


def as_text(table: Table) -> str:
    """Returns the table for the terminal. Rows are never wrapped or cut, so that `grep` finds any name or figure."""
    wrapper = textwrap.TextWrapper(NOTE_WIDTH, break_long_words=False, break_on_hyphens=False)
    grid = draw_grid([table.header, *table.rows], _TERMINAL)
    return "\n".join([table.title, grid, *map(wrapper.fill, table.footnotes)])


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", text)

    grid = draw_grid([list(map(escape, row)) for row in (table.header, *table.rows)], "pipe")
    return "\n\n".join([f"**{escape(table.title)}**", grid, *map(escape, table.footnotes)])


def as_latex(table: Table) -> str:
    """Returns the table as a LaTeX float that needs no package."""
    cells = [[cell.translate(_LATEX_ESCAPES) for cell in row] for row in (table.header, *table.rows)]
    caption = " ".join(f"{text}." for text in [table.title, *table.footnotes]).translate(_LATEX_ESCAPES)
    tabular = draw_grid(cells, "latex_raw")
    return "\n".join([r"\begin{table}", r"\centering", tabular, rf"\caption{{{caption}}}", r"\end{table}"])


def as_csv(records: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    for record in records:
        # A spreadsheet would run text that starts with =, +, @ or - as a formula. An apostrophe prevents that.
        writer.writerow(re.sub(r"^(?=[=+@-])", "'", cell) if isinstance(cell, str) else cell for cell in record)
    return text.getvalue()


_DOCUMENT_FORMATS: dict[str, Callable[[Table], str]] = {".md": as_markdown, ".tex": as_latex}


def check_table_path(path: Path) -> None:
    if path.suffix.lower() not in (".csv", *_DOCUMENT_FORMATS):
        raise UsageError(f"{path}: a table's name must end in .csv, .md or .tex")


def write_tables(path: Path, tables: Sequence[Table], records: Iterable[Sequence[object]]) -> None:
    """Writes the tables as Markdown or LaTeX, or the records behind them as CSV, by the file's extension."""
    check_table_path(path)
    render = _DOCUMENT_FORMATS.get(path.suffix.lower())
    if render:
        write_atomic(path, "\n\n".join(map(render, tables)) + "\n")
    else:
        write_atomic(path, as_csv(records))
