"""Which two of a table's columns are the sides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from nmt.corpora.formats.labels import code_of, is_code, is_known, listed, recorded_code
from nmt.corpora.formats.reader import OneSideError, Request, shortened
from nmt.corpora.formats.tables.cells import Cells, Kind, columns_of, is_repetitive, kind_of
from nmt.corpora.formats.tables.headers import Label, names_for, places_of, read_label
from nmt.support.errors import NmtError
from nmt.support.languages import Languages, base_language, join_langs

MAX_COLUMNS = 1000
SHOWN_COLUMNS = 20


@dataclass(eq=False)
class Column:
    index: int
    name: str
    values: list[str]
    kind: Kind | None
    label: Label
    wanted_side: int | None
    """Which of the wanted languages its name is."""

    @property
    def is_text(self) -> bool:
        return self.kind is Kind.TEXT

    @property
    def side(self) -> int | None:
        """What its name says: by a wanted language, or by a word such as `source`."""
        if self.label.is_aside:
            return None
        return self.label.side if self.wanted_side is None else self.wanted_side


Sides = tuple[Column, Column]


class Table:
    """A table's first rows, column by column."""

    def __init__(self, path: Path, header: Cells | None, rows: Sequence[Cells], request: Request) -> None:
        self.path, self.header, self.request, self.wanted = path, header, request, request.named_languages
        values, names = columns_of(rows), columns_of([header or ()])
        width = max([*values, *names], default=0) + 1
        if width > MAX_COLUMNS:
            raise NmtError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns")
        self.rows = [[*cells[:width], *[""] * (width - len(cells))] for cells in rows]
        self.all_columns = [self._column(index, "".join(names[index]), values[index]) for index in range(width)]
        self.columns = [column for column in self.all_columns if column.name or column.values]

    def _column(self, index: int, name: str, values: list[str]) -> Column:
        sides = (side for side, language in enumerate(self.wanted or ()) if names_for(language, [name]))
        return Column(index, name, values, kind_of(values), read_label(name), next(sides, None))

    def unclear(self, problem: str = "cannot tell which columns are the source and the target") -> NmtError:
        first = self.header or self.rows[0]
        cells = (f"{number}: {shortened(cell, 40)}" for number, cell in enumerate(first[:SHOWN_COLUMNS], 1))
        advice = "Name the two with --columns SRC,TGT, by their headers or their numbers."
        kind = OneSideError if sum(column.is_text for column in self.columns) < 2 else NmtError
        return kind(f"{self.path}: {problem}. {advice} Its first row:\n  {'  '.join(cells)}")


def narrowed(columns: list[Column], test: Callable[[Column], object], least: int = 2) -> list[Column]:
    """Those that pass, if at least so many do."""
    passed = list(filter(test, columns))
    return passed if len(passed) >= least else columns


def given_sides(table: Table, names: tuple[str, str]) -> Sides:
    by_number = all(name.isdecimal() and len(name) < 10 and int(name) for name in names)
    places = [[int(name) - 1] if by_number else places_of(name, table.header or ()) for name in names]
    for name, found in zip(names, places, strict=True):
        if len(found) != 1 or found[0] >= len(table.all_columns):
            raise table.unclear(f"it has {'more than one' if len(found) > 1 else 'no'} column {shortened(name)}")
    if places[0] == places[1]:
        raise table.unclear("one column cannot be both sides")
    return table.all_columns[places[0][0]], table.all_columns[places[1][0]]


def sides_by_language(table: Table) -> tuple[Languages, Sides] | None:
    """Where the header names both languages. `id` is Indonesian only over text."""
    columns = [column for column in table.columns if column.is_text or not (column.label.is_aside and table.rows)]
    if not (languages := table.wanted if table.request.languages else _two_languages(table, columns)):
        return None
    sides = []
    for language in languages:
        names = names_for(language, [column.name for column in columns])
        sides.append(narrowed([column for column in columns if column.name in names], lambda one: one.is_text, 1))
    if not all(sides) or sides[0] == sides[1]:
        return None
    for language, side in zip(languages, sides, strict=True):
        if len(side) > 1:
            found = listed([column.name for column in side])
            raise table.unclear(f"it has {language} more than once ({found}), and --langs names no region")
    return languages, (sides[0][0], sides[1][0])


def _two_languages(table: Table, columns: list[Column]) -> Languages | None:
    """Without `--langs`."""
    named = narrowed([column for column in columns if column.label.language], lambda one: not one.label.is_aside)
    named = narrowed(named, lambda one: is_known(one.label.language) or is_code(one.label.language))
    by_base = {base_language(one.label.language): one.label.language for one in sorted(named, key=_source_first)}
    if len(by_base) > 2:
        codes = sorted({code_of(column.label.language) for column in named})
        example = f"--langs {join_langs(codes[0], codes[1])}"
        raise table.unclear(f"it has the languages {', '.join(codes)}, and no choice such as {example}")
    codes = list(map(recorded_code, by_base.values()))
    return (codes[0], codes[1]) if len(codes) == 2 else None


def sides_by_content(table: Table) -> Sides:
    """The two that the header calls source and target, or else the two that hold text."""
    texts = narrowed(table.columns, lambda column: column.kind not in (Kind.NUMBER, Kind.IDENTIFIER))
    texts = narrowed(texts, lambda column: not column.label.is_aside)
    texts = narrowed(texts, lambda column: column.is_text)
    texts = narrowed(texts, lambda column: not is_repetitive(column.values))
    sources, targets = (_called(side, table, texts) for side in (0, 1))
    # Beside two columns of text, `source` and `target` may hold their languages or their origin.
    is_text_elsewhere = {*sources, *targets} - {*texts} and sum(column.is_text for column in texts) > 1
    if len(sources) == len(targets) == 1 and not is_text_elsewhere:
        return sources[0], targets[0]
    if len(texts) != 2 or _is_one_side(texts):
        raise table.unclear()
    source, target = sorted(texts, key=_by_side if table.wanted else _source_first)
    return source, target


def _called(side: int, table: Table, texts: list[Column]) -> list[Column]:
    """Beside a `translation`, `English` or `text` is the source too."""
    columns = [column for column in table.columns if column.side == side]
    if side == 0 and any(column.label.side == 1 for column in texts):
        unsided = [column for column in texts if column.side is None and not column.label.is_aside]
        columns += [column for column in unsided if column.label.is_filler or column.label.language]
    columns = narrowed(columns, lambda column: column in texts, 1)
    return narrowed(columns, lambda column: column.wanted_side == side, 1)


def _is_one_side(columns: list[Column]) -> bool:
    """Whether these two are a text and its ids, links or language."""
    others = [column for column in columns if column.values and not column.is_text]
    if len(others) != 1:
        return False
    is_tag = others[0].kind is Kind.LANGUAGE and is_repetitive(others[0].values)
    return is_tag or others[0].kind is Kind.IDENTIFIER or others[0].label.is_aside


def _by_side(column: Column) -> float:
    """Sorts a source first and a target last."""
    return 0.5 if column.side is None else column.side


def _source_first(column: Column) -> tuple[float, bool]:
    """Without `--langs`, the source is the column that is called so, or else English or `text`, or else the first."""
    return _by_side(column), not (column.label.is_filler or base_language(column.label.language) == "en")
