"""Where a table's two sides stand, and the pairs that follow from that."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from nmt.corpora.formats.labels import lacking, matching
from nmt.corpora.formats.reader import Pair, note_skipped, one_line
from nmt.corpora.formats.tables.cells import Cells, languages_in
from nmt.support.languages import Languages

LANGS_ADVICE = "Check --langs, or name the sides with --columns."

Columns = tuple[int, int]
Tags = tuple[int | None, int | None]


@dataclass(frozen=True)
class Layout:
    path: Path
    languages: Languages
    columns: Columns
    tags: Tags | None = None
    """The columns in which each row states the languages of its two texts. One may state both, as `de-en`."""
    notes: list[str] = field(default_factory=list)

    @property
    def used(self) -> list[int]:
        return [*self.columns, *(tag for tag in self.tags or () if tag is not None)]

    def on_used_columns(self) -> Self:
        """The same, for rows that hold only the `used` columns."""
        source, target = (None if tag is None else self.used.index(tag) for tag in self.tags or (None, None))
        return replace(self, columns=(0, 1), tags=(source, target) if self.tags else None)

    def stated(self, row: Cells) -> Languages:
        """A row's languages, each "" if it is not stated."""
        tags = self.tags or (None, None)
        first, second = ("" if tag is None else row[tag].strip() for tag in tags)
        if tags[0] == tags[1] and len(codes := languages_in(first)) == 2:
            return codes[0], codes[1]
        return first, second

    def pair(self, row: Cells) -> Pair | None:
        """None for a row in other languages."""
        source, target = one_line(row[self.columns[0]]), one_line(row[self.columns[1]])
        if not self.tags or fits(self.stated(row), self.languages):
            return source, target
        return (target, source) if fits(self.stated(row), self.languages[::-1]) else None

    def pairs(self, rows: Iterable[Cells]) -> Iterator[Pair]:
        read = skipped = 0
        for row in rows:
            if pair := self.pair(row):
                read += 1
                yield pair
            else:
                skipped += 1
        if skipped and not read:
            raise lacking(self.languages, self.stated(row), self.path, LANGS_ADVICE)
        note_skipped(self.notes, self.path, skipped, f"without both {' and '.join(self.languages)}")


@lru_cache(maxsize=1024)
def fits(stated: Languages, languages: Languages) -> bool:
    return all(not label or matching(language, [label]) for label, language in zip(stated, languages, strict=True))
