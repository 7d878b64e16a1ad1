"""Settles a table's languages and direction, and turns its rows into pairs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from nmt.corpora.formats.labels import direction_in, distinct_codes, is_known, lacking, listed, matching
from nmt.corpora.formats.reader import Pair, note_skipped, one_line, shortened
from nmt.corpora.formats.tables.cells import Cells, languages_in, narrowed
from nmt.corpora.formats.tables.sides import LANGS_ADVICE, SIDE_OF_ROLE, UNSTATED, Column, TableSample
from nmt.corpora.identify import look_swapped, shared_language
from nmt.support.errors import NmtError
from nmt.support.languages import UNNAMED, Languages, base_language
from nmt.support.text import uncompressed

_UNFINISHED = dict.fromkeys(("state", "status"), "fuzzy|draft|rejected|needs.*") | {"fuzzy": "true|yes|1|fuzzy"}


@dataclass(frozen=True)
class Layout:
    path: Path
    languages: Languages
    columns: tuple[int, int]
    notes: list[str]
    states: dict[int, str]
    """The columns that can mark a row as unfinished, each with a pattern of the values that do so."""
    tags: tuple[int, ...] = ()
    """The columns in which each row states its languages."""

    def stated(self, row: Cells) -> tuple[str, ...]:
        return tuple(label for tag in self.tags for label in languages_in(row[tag].strip()) or row[tag].split()[:1])

    def pair(self, row: Cells) -> Pair | None:
        """Returns a row's source and target, or None for a row in other languages."""
        source, target = one_line(row[self.columns[0]]), one_line(row[self.columns[1]])
        if not self.tags or _fits(self.stated(row), self.languages):
            return source, target
        return (target, source) if _fits(self.stated(row), self.languages[::-1]) else None

    def pairs(self, rows: Iterable[Cells]) -> Iterator[Pair]:
        read = skipped = unfinished = 0
        for row in rows:
            if self.states and any(re.fullmatch(marks, row[at].strip().lower()) for at, marks in self.states.items()):
                unfinished += 1
            elif pair := self.pair(row):
                read += 1
                yield pair
            else:
                skipped += 1
        if skipped and not read:
            raise lacking(self.languages, self.stated(row), self.path, LANGS_ADVICE)
        note_skipped(self.notes, self.path, skipped, f"without both {' and '.join(self.languages)}")
        note_skipped(self.notes, self.path, unfinished, "marked as fuzzy, unfinished or rejected")


@lru_cache(maxsize=1024)
def _fits(stated: tuple[str, ...], languages: Languages) -> bool:
    """Tells whether two stated languages are these, in order. A single one may be either of them."""
    if len(stated) == 2:
        return all(matching(language, [label]) for label, language in zip(stated, languages, strict=True))
    return not stated or any(matching(language, stated) for language in languages)


def choose_layout(table: TableSample, notes: list[str]) -> Layout:
    """Takes the direction from the header, or else from language columns, or else from the file's name."""
    sides, request = table.sides(), table.request
    named = distinct_codes((sides[0].language or UNNAMED[0], sides[1].language or UNNAMED[1]))
    others = [column for column in table.columns if column not in sides]
    states = {one.place: _UNFINISHED[name] for one in others if (name := one.name.lower()) in _UNFINISHED}
    layout = Layout(table.path, request.languages or named, (sides[0].place, sides[1].place), notes, states)
    is_named = any(is_known(one.language) or one.name in table.wanted_sides for one in sides)
    if request.languages == UNNAMED or (is_named and all(one.language for one in sides)):
        return layout
    layout = layout if is_named else _with_tags(table, layout, sides)
    if table.wanted and not request.columns and (only := shared_language(_first_pairs(table, layout), table.wanted)):
        raise table.unclear(f"both of its columns of text look like {only}")
    stated = direction_in(uncompressed(table.path).stem, table.wanted)
    if is_named or len(layout.stated(table.rows[0]) if table.rows else ()) == 2 or request.columns or not stated:
        return layout
    if look_swapped(_first_pairs(table, layout), stated):  # Many a file named `de-en` starts with its English.
        stated = stated[::-1]
    if not table.wanted:
        return replace(layout, languages=distinct_codes(stated))
    return layout if _fits(stated, table.wanted) else replace(layout, columns=layout.columns[::-1])


def _with_tags(table: TableSample, layout: Layout, sides: list[Column]) -> Layout:
    """Adds the columns in which the rows state their languages, if there are any."""
    tags = [one for one in table.columns if one.kind == "language" and not (one in sides or one.place in layout.states)]
    tags = sorted(narrowed(tags, lambda tag: _stated_order(tag)[0] != UNSTATED), key=_stated_order)
    tags = tags if sorted(sides, key=_stated_order) == sides else tags[::-1]
    tagged = replace(layout, tags=tuple(tag.place for tag in tags))
    directions = list(dict.fromkeys(tuple(map(base_language, tagged.stated(row))) for row in table.rows))
    languages = list(dict.fromkeys(code for direction in directions for code in direction))
    if len(languages) < 2 or (table.request.columns and table.wanted and len(directions) == 1):
        return layout
    if not table.request.columns and max(map(len, directions)) != 2:
        raise table.unclear("its rows are in several languages, and it does not say which side is in which")
    if not table.wanted:
        if len(languages) > 2:
            raise NmtError(f"{table.path} has rows in {listed(languages)}. Choose two with --langs SRC-TGT.")
        source, target = sorted(languages, key=lambda code: len(directions) > 1 and code != "en")
        tagged = replace(tagged, languages=distinct_codes((source, target)))
    if not table.request.columns and look_swapped(_first_pairs(table, tagged), tagged.languages):
        raise table.unclear("its language columns do not fit the text")
    return tagged


def _stated_order(column: Column) -> tuple[float, int]:
    """Sorts `source_lang` before `target_lang`, and other columns from left to right."""
    return SIDE_OF_ROLE.get(column.role, UNSTATED), column.place


def _first_pairs(table: TableSample, layout: Layout) -> list[Pair]:
    return list(filter(None, map(layout.pair, table.rows)))


def describe(table: TableSample, layout: Layout) -> str:
    source, target = (shortened(table.columns[place].name or str(place + 1), 30) for place in layout.columns)
    unless = ", unless a row states otherwise" if layout.tags else ""
    choice = f"column {source} is the source, and {target} the target{unless}"
    shown = "".join(f" Its first pair: {' -> '.join(map(shortened, pair))}" for pair in _first_pairs(table, layout)[:1])
    return f"{table.path.name} has {'a' if table.header else 'no'} header: {choice}.{shown}"
