"""What a column's name says, and which row of a table holds the names."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from nmt.corpora.formats.labels import SIDE_WORDS, code_of, is_code, is_known, matching
from nmt.corpora.formats.reader import Request
from nmt.corpora.formats.tables.cells import (
    Cells,
    Kind,
    columns_of,
    is_number,
    is_sentence,
    is_sentence_end,
    kind_of,
    languages_in,
)
from nmt.support.languages import LONGEST_LABEL, Languages, base_language, canonical
from nmt.support.text import normalize

MAX_TITLE_ROWS = 10
ROWS_BELOW = 30
_WORD = re.compile(r"[^\W\d_]+|\d+")


def _words(text: str) -> set[str]:
    return set(text.split())


_SIDES = (
    _words("""src source input inputs inp original from front question prompt msgid before noisy quelle quelltext
        ausgangstext ausgangssprache origen fuente origine originale bron 原文"""),
    _words("""tgt trg tar target targets output outputs out translation translations translated reference ref back
        answer response completion msgstr after clean meaning definition ziel zieltext zielsprache übersetzung cible
        traduction destino traducción traduzione tradução vertaling перевод 译文 訳文"""),
)
_ORDINALS = (_words("0 1 a x first left"), _words("2 3 4 5 6 7 8 9 b c d y z second right"))
_FILLERS = _words("""text texts txt sentence sentences sent segment seg word words phrase term string content column col
    field side l satz texte texto wort version fassung""")
_ASIDES = _words("""id ids idx index no nr num number key uid uuid url uri link score label tag tags pos lang language
    locale date time note notes comment comments context domain category topic license licence attribution author
    status file unnamed""")


class Label(NamedTuple):
    """What a column's name says. `source_text_de` has a side and a language."""

    language: str = ""
    """As it is spelled."""
    side: int | None = None
    is_aside: bool = False
    """As `id` and `notes` are."""
    is_filler: bool = False
    """A word such as `sentence`, and no more."""


@lru_cache(maxsize=4096)
def read_label(name: str) -> Label:
    if len(name) > LONGEST_LABEL:
        return Label()
    name = normalize(name).strip(" .:#")
    words = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    is_aside = not _ASIDES.isdisjoint(words) and not re.fullmatch(r"[a-z]{2,3}[-_]([A-Z]{2}|[A-Z][a-z]{3})", name)
    sides = [side for side, names in enumerate(_SIDES) if not names.isdisjoint(words)]
    if not sides and canonical(name) and _FILLERS.isdisjoint(words):
        return Label(name, is_aside=is_aside)
    rest = [word for word in words if word not in _FILLERS | _SIDES[0] | _SIDES[1]]
    spelled = [word for word in rest if not word.isdigit()]
    language = next(filter(canonical, [" ".join(spelled), "" if " " in name else "-".join(spelled)]), "")
    if not language and len(rest) < len(words) <= 4:
        language = _language_among(spelled)
    if spelled and not (language or is_aside) and SIDE_WORDS.keys().isdisjoint(words):
        sides = []  # "Come back" names nothing.
    if not sides and len(rest) == 1:
        sides = [side for side, names in enumerate(_ORDINALS) if rest[0] in names]
    # A translated source is a target.
    return Label(language, max(sides, default=None), is_aside, is_filler=bool(words) and not rest and not sides)


def _language_among(words: list[str]) -> str:
    """The one that is named beside a filler or a side, as in "Sentence in German" or "Deutscher Satz"."""
    stems = {stem for word in words for stem in (word, re.sub("(?<=sch)e[rs]?$", "", word))}
    names = [stem for stem in stems if len(stem) > 3 and is_known(stem)]
    return min(names) if len(set(map(base_language, names))) == 1 else ""


def names_for(language: str, names: Cells) -> list[str]:
    """Those that come nearest to naming this language."""
    return matching(language, names, lambda name: code_of(read_label(name).language))


def places_of(name: str, cells: Cells) -> list[int]:
    """The columns of this name: as it is spelled, or else in any case."""
    exact = [index for index, cell in enumerate(cells) if cell.strip() == name]
    return exact or [index for index, cell in enumerate(cells) if cell.strip().casefold() == name.casefold()]


def find_header(rows: Sequence[Cells], request: Request) -> int | None:
    """Among rows of two cells or more: the first that names the sides, or else the first that is unlike the rest."""
    early = rows[:MAX_TITLE_ROWS]
    if request.columns and not all(map(str.isdecimal, request.columns)):
        for index, cells in enumerate(early):
            if all(places_of(name, cells) for name in request.columns):
                return index
    candidates = [_Candidate(rows, index, request.named_languages) for index in range(len(early))]
    naming = [index for index, candidate in enumerate(candidates) if candidate.names_sides()]
    if not naming:
        return next((index for index, candidate in enumerate(candidates) if candidate.stands_out()), None)
    first, lower = naming[0], naming[0] + 1
    # "Source, Target" may stand over the languages.
    is_group = lower in naming and candidates[lower].languages and not candidates[first].languages
    return lower if is_group and lower + 1 < len(rows) else first


class _Candidate:
    """A row that may be the header, or a pair of short words."""

    def __init__(self, rows: Sequence[Cells], index: int, wanted: Languages | None) -> None:
        self.wanted, self.above = wanted or (), rows[:index]
        self.cells = {column: cell.strip() for column, cell in enumerate(rows[index]) if cell.strip()}
        self.neighbours = rows[index + 1 : index + 1 + ROWS_BELOW] or self.above[-1:]
        self.is_short = all(map(_is_name_shaped, self.cells.values()))
        tags = self._language_tags()
        self.names = [cell for column, cell in self.cells.items() if column not in tags]
        self.labels = [read_label(name) for name in self.names if not is_number(name)]
        self.languages = {base_language(label.language) for label in self.labels if is_known(label.language)}

    @cached_property
    def others(self) -> dict[int, list[str]]:
        return columns_of(self.neighbours)

    @cached_property
    def texts(self) -> set[int]:
        return {column for column, values in self.others.items() if kind_of(values) is Kind.TEXT}

    @property
    def is_over_sentences(self) -> bool:
        return sum(2 * sum(map(is_sentence, values)) > len(values) for values in self.others.values()) > 1

    def _language_tags(self) -> list[int]:
        """In `de, en, Hund, dog` the codes are like those of the other rows, and name no column."""
        tags = [column for column, cell in self.cells.items() if languages_in(cell)]
        if not (tags and self.others):
            return [] if self.is_short else tags
        tags = [column for column in tags if kind_of(self.others.get(column, [])) is Kind.LANGUAGE]
        return tags if 1 < len(tags) < len(self.cells) or len(self.texts) > 1 else []

    def names_sides(self) -> bool:
        """Whether it names the wanted languages, two well-known ones, or a source and a target."""
        found = [names_for(language, self.names) for language in self.wanted]
        if found and all(found) and found[0] != found[1]:
            return True
        if any(sum(map(is_sentence, cells)) > 1 for cells in self.above):
            return False
        sides = {0 if label.is_filler else label.side for label in self.labels}  # As in "text, translation".
        if {0, 1} <= sides or (self.languages and any(name.lower() in SIDE_WORDS for name in self.names)):
            return self.is_short
        # "it" and "es" are codes, and also an English-German pair.
        may_be_words = self.above or (self.wanted and not any(found) and all(map(is_code, self.names)))
        return len(self.languages) > 1 and (not may_be_words or "en" in self.languages or self.is_over_sentences)

    def stands_out(self) -> bool:
        """Whether it is a row of short names that is unlike the rows below."""
        if not self.is_short or len(set(self.names)) < len(self.cells) or self.texts - self.cells.keys():
            return False
        if (len(self.texts) > 1 and _are_numbered(self.names)) or (self.texts and self._names_a_column_of_data()):
            return True
        meanings = {(label.side, base_language(label.language)) for label in self.labels}
        if self.above or (len(meanings) == 1 and meanings != {(None, "")}):
            return False  # "English" and "Englisch" are a pair.
        long_names = [name for name in self.names if len(name) > 3]
        if any(names_for(language, long_names) for language in self.wanted):
            return True
        if "en" in self.names and not self.wanted and sum(map(is_code, self.names)) > 1:
            return True
        is_plain = "en" in self.names or any(name.lower() in SIDE_WORDS or is_known(name) for name in long_names)
        # "Yes" is a code too.
        are_languages = all(canonical(name) and not (is_code(name) and name.istitle()) for name in self.names)
        are_technical = all(map(_is_technical, self.names))
        return self.is_over_sentences and (is_plain or are_technical or (are_languages and not self.wanted))

    def _names_a_column_of_data(self) -> bool:
        """A word over numbers, or one such as `id` or `url` over those."""
        words = {column: name for column, name in self.cells.items() if kind_of([name]) in (Kind.TEXT, Kind.LANGUAGE)}
        return any(
            all(map(is_number, values)) or (kind_of(values) is Kind.IDENTIFIER and read_label(words[column]).is_aside)
            for column, values in self.others.items()
            if column in words
        )


def _is_name_shaped(cell: str) -> bool:
    is_short = len(cell) <= LONGEST_LABEL and len(cell.split()) <= 4
    return is_short and (not is_sentence_end(cell) or cell.lower() in ("no.", "nr."))


def _are_numbered(names: Cells) -> bool:
    """As programs name columns: `0, 1`, or `V1, V2`."""
    stem = names[0][:-1]
    return any(names == [f"{stem}{start + place}" for place in range(len(names))] for start in (0, 1))


def _is_technical(name: str) -> bool:
    label = read_label(name)
    is_identifier = re.fullmatch(r"[a-z]+(_[a-z0-9]+)+|[a-z]+\d", name, re.IGNORECASE) is not None
    return is_identifier or label.is_aside or label.is_filler or label.side is not None
