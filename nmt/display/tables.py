"""Formats tables for the terminal, and as CSV, Markdown or LaTeX."""

import csv
import io
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tabulate

from nmt.support.errors import UsageError
from nmt.support.files import write_atomic

DIFFERS, THIN = "*", "†"  # The marks for a significant difference, and for a bucket with few sentences.
NOTE_WIDTH = 120
COLUMN_CHARACTERS = 64  # A wider table would be too small to read in one column of two.
_FIGURE = re.compile(r"(\*?)(\S+)(.*)")  # A cell's mark, its figure, and its interval.
tabulate.MIN_PADDING = 0  # Or else every column is two wider than its header.
_TERMINAL_ROW = tabulate.DataRow("", "  ", "")
_TERMINAL = tabulate.TableFormat(
    None, tabulate.Line("", "─", "  ", ""), None, None, _TERMINAL_ROW, _TERMINAL_ROW, 0, None
)
_BOOKTABS = tabulate.simple_separated_format("")._replace(
    lineabove=lambda widths, _: rf"\begin{{tabular}}{{l{'r' * (len(widths) - 1)}}}" + "\n\\toprule",
    linebelowheader=tabulate.Line(r"\midrule", "", "", ""),
    linebelow=tabulate.Line("\\bottomrule\n\\end{tabular}", "", "", ""),
    headerrow=tabulate.DataRow("", " & ", r" \\"),
    datarow=tabulate.DataRow("", " & ", r" \\"),
)
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", DIFFERS: "{*}", THIN: r"$\dagger$"}
    | {"±": r"$\pm$", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "\ufffd": "?"}
)
# These do nothing if the document loads booktabs and graphicx. Without them, it still compiles.
_LATEX_FALLBACKS = (
    "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))
    + r"\providecommand{\resizebox}[3]{#3}"
)


@dataclass(frozen=True)
class Table:
    """A table whose cells are plain text. The first column names the rows, and the others hold figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    footnotes: Sequence[str] = ()
    label: str = ""  # For LaTeX's \ref. By default it is made from the title.
    bold: Collection[tuple[int, int]] = ()  # The row and the column of each best score.
    signatures: Sequence[str] = ()  # The metrics' settings, which a file puts under the table.
    caption: str = ""  # What LaTeX's caption adds to the title, since a float is read on its own.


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

    grid = draw_grid(_styled_cells(table, escape, "**{}**"), "pipe")
    return "\n\n".join([f"**{escape(table.title)}**", grid, *map(escape, [*table.footnotes, *table.signatures])])


def as_latex(table: Table, label: str) -> str:
    """Returns the table as a LaTeX float with booktabs' rules.

    A wide table spans both columns of a page that has two. If it is still wider than the line, it is scaled to fit.
    """
    width = max(map(len, draw_grid([table.header, *table.rows], _TERMINAL).splitlines()))
    environment = "table*" if width > COLUMN_CHARACTERS else "table"
    caption = " ".join(
        filter(None, [f"{table.title}.", table.caption, "The best score is bold." if table.bold else ""])
    )
    header, *rows = _styled_cells(table, _latex_text, r"\textbf{{{}}}")
    ranged = [[re.sub(r"^([\d,]+)-(?=[\d,]+( |$))", r"\1--", cell) for cell in row] for row in (header, *rows)]
    ranged[1:] = [[name, *map(_latex_figure, figures)] for name, *figures in ranged[1:]]
    notes = [_latex_text(text.removesuffix(".") + ".") for text in table.footnotes]
    notes += [_latex_text(text).replace(r"\textbar{}", r"\textbar\allowbreak{}") for text in table.signatures]
    lines = [rf"\begin{{{environment}}}[htbp]", _LATEX_FALLBACKS, r"\centering\small"]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
    lines += [draw_grid(ranged, _BOOKTABS) + "}"]
    if notes:
        lines += [r"\par\smallskip{\footnotesize\raggedright", *(rf"{text}\par" for text in notes), "}"]
    lines += [rf"\caption{{{_latex_text(caption)}}}", rf"\label{{{label}}}", rf"\end{{{environment}}}"]
    return "\n".join(lines)


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX_ESCAPES))  # Two hyphens would become a dash.


def _latex_figure(cell: str) -> str:
    """Sets a range's hyphen as a dash, and a negative number's as a minus."""
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", re.sub(r"(?<=\d)-(?=\d)", "--", cell))


def _styled_cells(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """Returns the escaped header and rows. Each best figure is put into the format string `bold`."""
    rows = [list(map(escape, row)) for row in table.rows]
    for row, column in table.bold:
        if parts := _FIGURE.fullmatch(table.rows[row][column]):
            mark, figure, interval = map(escape, parts.groups())
            rows[row][column] = mark + bold.format(figure) + interval
    return [list(map(escape, table.header)), *rows]


def _latex_document(tables: Sequence[Table], name: str) -> str:
    """Returns the floats of the file `name`. Their labels hold that name, so that a paper can take several files."""
    floats, labels = [r"% Best with \usepackage{booktabs,graphicx}"], Counter[str]()
    for table in tables:
        label = "tab:" + "-".join(re.findall("[a-z0-9]+", f"{name} {table.label or table.title}".lower()))
        labels[label] += 1
        floats.append(as_latex(table, label if labels[label] == 1 else f"{label}-{labels[label]}"))
    return "\n\n".join(floats)


def as_csv(records: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    for record in records:
        # A spreadsheet would run text that starts with =, +, @ or - as a formula. An apostrophe prevents that.
        writer.writerow(re.sub(r"^(?=[=+@-])", "'", cell) if isinstance(cell, str) else cell for cell in record)
    return text.getvalue()


def check_table_path(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".md", ".tex"):
        raise UsageError(f"{path}: a table's name must end in .csv, .md or .tex")


def write_tables(path: Path, tables: Sequence[Table], records: Iterable[Sequence[object]]) -> None:
    """Writes the tables as Markdown or LaTeX, or the records behind them as CSV, by the file's extension."""
    check_table_path(path)
    match path.suffix.lower():
        case ".md":
            write_atomic(path, "\n\n".join(map(as_markdown, tables)) + "\n")
        case ".tex":
            write_atomic(path, _latex_document(tables, path.stem) + "\n")
        case _:
            write_atomic(path, as_csv(records))
