"""Chooses the two columns of a table that are its source and its target."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nmt.corpora.formats.labels import is_known, lacking, listed
from nmt.corpora.formats.reader import OneSideError, Request, shortened
from nmt.corpora.formats.tables.cells import Cells, Kind, is_repetitive, is_sentence, kind_of, narrowed, values_of
from nmt.corpora.formats.tables.headers import are_numbered, names_for, read_name
from nmt.support.errors import NmtError
from nmt.support.languages import base_language

LANGS_ADVICE = "Check --langs, or name the sides with --columns."
SIDE_OF_ROLE = {"source": 0, "input": 0, "target": 1, "output": 1}
UNSTATED = 0.5  # Sorts between a source and a target.


class Column(NamedTuple):
    place: int
    name: str
    values: list[str]
    kind: Kind
    role: str
    language: str


def ask_for_columns(path: Path, problem: str, row: Cells, is_header: bool = False) -> str:
    """Returns the message for a table that has more than one reading."""
    how = "names or numbers" if is_header else "names if this row is the header, or by their numbers if it is not"
    cells = "  ".join(f"{number}: {shortened(cell, 60)}" for number, cell in enumerate(row[:20], 1))
    return f"{path}: {problem}. Give the two sides with --columns SRC,TGT, by their {how}:\n  {cells}"


def places_of(names: Cells, row: Cells) -> list[int]:
    """Returns the columns that `--columns` gives by number or by name, leaving out what the row does not have."""
    places: list[int] = []
    for name in names:
        found = [place for place, cell in enumerate(row) if cell.strip().casefold() == name.casefold()]
        found.sort(key=lambda place: row[place].strip() != name)
        found = [int(name) - 1] if name.isdecimal() and 0 < int(name) <= len(row) else found
        places += [place for place in found if place not in places][:1]
    return places


class TableSample:
    """A table's header, if it has one, and its first rows, all of one width."""

    def __init__(self, path: Path, header: Cells | None, rows: Sequence[Cells], request: Request) -> None:
        self.path, self.header, self.rows, self.request = path, header, rows, request
        self.wanted, self.columns = request.named_languages, list[Column]()
        for place, name in enumerate(map(str.strip, header or [""] * len(rows[0]))):
            values, (role, language) = values_of(rows, place), read_name(name)
            language = "" if role == "aside" and kind_of(values) != "text" else language  # `id` is also Indonesian.
            self.columns.append(Column(place, name, values, kind_of(values), role, language))
        names = [column.name for column in self.columns if column.role != "aside" or column.language]
        self.wanted_sides = {name: side for side, one in enumerate(self.wanted or ()) for name in names_for(one, names)}

    def unclear(self, problem: str, error: type[NmtError] = NmtError) -> NmtError:
        return error(ask_for_columns(self.path, problem, self.header or self.rows[0], bool(self.header)))

    def sides(self) -> list[Column]:
        """Returns the source and the target: as given, or else the two columns that a series of tests leaves."""
        if given := self.request.columns:
            if len(places := places_of(given, [column.name for column in self.columns])) < 2:
                raise self.unclear(f"--columns {shortened(','.join(given))} does not name two of its columns")
            return [self.columns[place] for place in places]
        sides = [column for column in self.columns if column.name or column.values]
        sides = narrowed(sides, lambda column: column.name in self.wanted_sides)
        sides = narrowed(sides, lambda column: column.kind != "data")
        sides = narrowed(sides, lambda column: column.kind == "text")
        sides = narrowed(sides, lambda column: column.role != "aside")
        sides = narrowed(sides, lambda column: is_known(column.language))
        sides = narrowed(sides, lambda column: column.values and not is_repetitive(column.values))
        sides = narrowed(sides, lambda column: column.role or column.language)
        unwanted = [one for one in sides if is_known(one.language) and one.name not in self.wanted_sides]
        if self.request.languages and any(self.wanted or one.role not in SIDE_OF_ROLE for one in unwanted):
            raise lacking(self.request.languages, [column.name for column in self.columns], self.path, LANGS_ADVICE)
        if len(unwanted) > 2:
            raise self.unclear(f"it has {listed([one.name for one in unwanted])}, and no --langs to choose two")
        if are_numbered([column.name for column in sides]):
            return sorted(sides, key=lambda column: column.name)
        if len(sides) != 2 or not self._belong_together(sides):
            error = NmtError if sum(one.kind == "text" for one in self.columns if one.values) > 1 else OneSideError
            raise self.unclear("cannot tell which columns are the source and the target", error)
        return sorted(sides, key=self._source_first)

    def _belong_together(self, two: list[Column]) -> bool:
        """Tells a source and a target from a text beside its comments, its ids or its language."""
        has_sentences = any(is_sentence(value) for one in two for value in one.values)
        tags = [one.values for one in two if one.kind == "language"]  # Or a short list of words such as `cat`.
        if any(has_sentences or (len(values) > 2 and is_repetitive(values)) for values in tags):
            return False
        if all(one.name in self.wanted_sides for one in two):
            return len({self.wanted_sides[one.name] for one in two}) == 2
        if not self.header:
            return sum(one.kind == "data" for one in two) != 1
        # The header must name two languages, or a target and something to translate.
        named = {one.name if one.language or one.name in self.wanted_sides else one.role for one in two}
        return len(named) == 2 and not named & {"", "aside", "gloss"} and not named <= {"source", "input", "text"}

    def _source_first(self, column: Column) -> tuple[float, float, bool]:
        is_usual_source = base_language(column.language) == "en" if column.language else column.role == "text"
        stated = SIDE_OF_ROLE.get(column.role, UNSTATED)
        return self.wanted_sides.get(column.name, UNSTATED), stated, not is_usual_source
