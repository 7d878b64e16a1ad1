"""The rule for tables: which columns are the two sides, and which way round.

`--columns` wins, then a header of languages. Otherwise the sides are the two columns of text, and their direction is
what the header, the language columns or the file's name state, or else left to right.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nmt.corpora.formats.labels import (
    direction_in,
    distinct_codes,
    is_code,
    is_known,
    lacking,
    listed,
    matching,
    recorded_code,
)
from nmt.corpora.formats.reader import Pair, Request, shortened
from nmt.corpora.formats.tables.cells import Cells, Kind, languages_in
from nmt.corpora.formats.tables.columns import (
    Column,
    Sides,
    Table,
    given_sides,
    narrowed,
    sides_by_content,
    sides_by_language,
)
from nmt.corpora.formats.tables.layout import LANGS_ADVICE, Layout, Tags, fits
from nmt.corpora.identify import look_swapped
from nmt.support.languages import UNNAMED, Languages, base_language
from nmt.support.text import uncompressed


def choose_layout(path: Path, header: Cells | None, rows: Sequence[Cells], request: Request) -> Layout:
    """From a table's first rows."""
    table = Table(path, header, rows, request)
    if request.columns:
        layout = _as_given(table, given_sides(table, request.columns))
    elif named := sides_by_language(table):
        return _layout(table, named[1], named[0])
    else:
        layout = _as_stated(table, sides_by_content(table))
    if [column.label.side for column in table.columns] != [0, 1] or layout.columns != (0, 1):
        layout.notes.append(_describe(table, layout))
    return layout


def _layout(table: Table, sides: Sides, languages: Languages | None = None) -> Layout:
    languages = languages or table.request.languages or _header_languages(sides)
    return Layout(table.path, languages, (sides[0].index, sides[1].index))


def _as_given(table: Table, sides: Sides) -> Layout:
    """Only a table whose rows go both ways is still turned."""
    layout = _layout(table, sides)
    tagged = replace(layout, tags=_language_columns(table, sides))
    directions = set(filter(all, map(tagged.stated, table.rows)))
    if len(directions) > 1 or (directions and not table.request.languages):
        return _by_tags(table, tagged)
    return layout


def _as_stated(table: Table, sides: Sides) -> Layout:
    """In the direction of the header, the language columns or the file's name."""
    layout = _layout(table, sides)
    named = [side for side in sides if is_known(side.label.language) and not side.label.is_aside]
    # Sides that are called source and target serve for unnamed languages.
    others = [side for side in named if side.wanted_side is None and (table.wanted or side.label.side is None)]
    if table.request.languages and others:
        raise lacking(table.request.languages, [column.name for column in table.columns], table.path, LANGS_ADVICE)
    if named or table.request.languages == UNNAMED or any(side.wanted_side is not None for side in sides):
        return layout
    if tags := _language_columns(table, sides):
        layout = _by_tags(table, replace(layout, tags=tags))
    if not layout.tags and (stated := direction_in(uncompressed(table.path).stem, table.wanted)):
        layout = _by_name(table, layout, stated)
    return layout


def _header_languages(sides: Sides) -> Languages:
    """Beside a language, an unregistered code is one too."""
    names = ["" if side.label.is_aside else side.label.language for side in sides]
    if any(names):
        codes = [side.name if side.label.side is None and is_code(side.name) else "" for side in sides]
        names = [code or name for code, name in zip(codes, names, strict=True)]
    return distinct_codes((names[0] or UNNAMED[0], names[1] or UNNAMED[1]))


def _language_columns(table: Table, sides: Sides) -> Tags | None:
    """For each side, the column that states its language."""

    def languages(column: Column) -> set[str]:
        wanted = [label for language in table.wanted or () for label in matching(language, set(column.values))]
        return set(map(base_language, [*filter(is_known, column.values), *wanted]))

    def order(column: Column) -> tuple[float, int]:
        return 0.5 if column.label.side is None else column.label.side, column.index

    tags = [column for column in table.columns if column.kind is Kind.LANGUAGE and column not in sides]
    tags = sorted(narrowed(tags, lambda column: column.label.side is not None), key=order)
    is_in_order = order(sides[0]) < order(sides[1])
    if len(tags) == 1 and len(languages_in(tags[0].values[0])) == 2:
        return (tags[0].index, tags[0].index) if is_in_order else None
    places: list[int | None] = [tag.index for tag in tags]
    if len(tags) == 1 and tags[0].label.side is not None:
        places.insert(1 - tags[0].label.side, None)
    if len(places) == 2 and any(languages(tag) or tag.label.side is not None for tag in tags):
        return (places[0], places[1]) if is_in_order else (places[1], places[0])
    if not table.request.columns and any(len(languages(tag)) > 1 for tag in tags):
        raise table.unclear("its rows are in several languages, and it does not say which side is in which")
    return None


def _by_tags(table: Table, layout: Layout) -> Layout:
    """Without `--langs`, the direction is that of the rows, or from English if they go both ways."""
    if not table.wanted:
        directions = {tuple(map(base_language, layout.stated(row))) for row in table.rows} - {("", "")}
        named = {base_language(label): label for row in table.rows for label in layout.stated(row) if label}
        if len(named) > 2 or (len(directions) > 1 and not any(map(all, directions))):
            raise table.unclear(f"it has the languages {listed(list(named))}, and no --langs to choose two")
        if len(named) < 2:
            return replace(layout, tags=None)
        source, target = map(recorded_code, named.values())
        is_turned = target == "en" and len(directions) > 1
        layout = replace(layout, languages=(target, source) if is_turned else (source, target))
    if not table.request.columns and look_swapped(_first_pairs(table, layout), layout.languages):
        raise table.unclear("its language columns do not fit the text")
    return layout


def _by_name(table: Table, layout: Layout, stated: Languages) -> Layout:
    """Many a file named `de-en` starts with its English, so the text has the last word."""
    if look_swapped(_first_pairs(table, layout), stated):
        stated = stated[::-1]
    if not table.wanted:
        return replace(layout, languages=distinct_codes(stated))
    if fits(stated, table.wanted):
        return layout
    return replace(layout, columns=layout.columns[::-1])


def _first_pairs(table: Table, layout: Layout) -> list[Pair]:
    return list(filter(None, map(layout.pair, table.rows)))


def _describe(table: Table, layout: Layout) -> str:
    source, target = (shortened(table.all_columns[index].name or str(index + 1), 30) for index in layout.columns)
    if layout.tags:
        choice = f": columns {source} and {target} are read in the direction that each row states"
    elif table.header or table.request.columns:
        choice = f": column {source} is the source, and {target} the target"
    else:
        choice = f" has no header, so column {source} is the source"
    shown = [f" Its first pair: {' -> '.join(map(shortened, pair))}" for pair in _first_pairs(table, layout)[:1]]
    return f"{table.path.name}{choice}.{''.join(shown)}"
