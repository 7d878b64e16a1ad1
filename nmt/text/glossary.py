"""A user's glossary of terms with their translations, and the search for those terms in a line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from nmt.support.errors import NmtError
from nmt.support.text import normalize
from nmt.text.spans import Span
from nmt.text.words import find_tokens, tokens, without_invisibles

LONGEST_TERM = 200  # Characters, on each side.

_NO_TEXT = regex.compile(r"[\p{Cc}\p{Cs}--\s]", regex.V1)
_PLAIN_SIGNS = str.maketrans("’‘ʼ“”‐‑", "'''\"\"--")
_INSIDE_A_WORD = regex.compile(
    r"""
    (?<= \w ) (?= ' (?! s\b ) \w ) (?<! \p{Lu}\w{2,30} (?= ' (?! t\b ) ) )
    | (?<= \w ' ) (?= \w ) (?<! \b (?i: [cdjlmnst] | \w{0,5}qu | \w{1,3}ll | un ) ' (?! t\b ) )
    """,
    regex.VERBOSE,
)
"""Matches beside an apostrophe inside a word, as in can't. In dog's, Ankara'da and l'eau a term may end or start."""


class Glossary:
    """Terms, each with the translation that it must get.

    A term matches whole words, as written or with more capitals: `apple` matches `Apple`, but not the reverse.
    """

    def __init__(self, entries: Iterable[tuple[str, str]], name: str = "the glossary") -> None:
        self.entries: dict[str, dict[str, str]] = defaultdict(dict)  # Casefolded term -> term -> translation.
        self.sizes: dict[str, set[int]] = defaultdict(set)  # First token -> the terms' lengths in tokens.
        for number, entry in enumerate(entries, 1):
            if not all(isinstance(side, str) and not _NO_TEXT.search(side) for side in entry):
                raise NmtError(f"entry {number:,} of {name} is not plain text: {entry!r:.100}")
            term = normalize(without_invisibles(entry[0])).translate(_PLAIN_SIGNS)
            self._add(term, normalize(entry[1]), f"entry {number:,} of {name}")

    def _add(self, term: str, translation: str, where: str) -> None:
        if not term and not translation:
            return
        if not (term and translation):
            raise NmtError(f"{where} lacks its {'translation' if term else 'term'}: {term or translation!r:.100}")
        if max(len(term), len(translation)) > LONGEST_TERM:
            raise NmtError(f"{where} is longer than the limit of {LONGEST_TERM} characters a side")
        if (known := self.entries[term.casefold()].setdefault(term, translation)) != translation:
            raise NmtError(f"{where} translates {term!r} as {translation!r}, and an earlier one as {known!r}")
        parts = tokens(term)
        self.sizes[parts[0].casefold()].add(len(parts))

    def find(self, line: str) -> list[Span]:
        """Returns all matches of whole words, even overlapping ones. Curly and straight quotes count as equal."""
        line = line.translate(_PLAIN_SIGNS)
        matches = self.find_anywhere(line)
        return [term for term in matches if not any(_INSIDE_A_WORD.match(line, edge) for edge in term[:2])]

    def find_anywhere(self, line: str) -> Iterator[Span]:
        """Yields all matches of whole tokens, which includes `can` in `can't`."""
        found = find_tokens(line)
        for first, token in enumerate(found):
            for size in self.sizes.get(token[0].casefold(), ()):
                if first + size <= len(found):
                    start, end = token.start(), found[first + size - 1].end()
                    if translation := self._translation(line[start:end]):
                        yield Span(start, end, translation, translation)

    def _translation(self, text: str) -> str | None:
        spellings = self.entries.get(text.casefold(), {})
        fitting = (translation for term, translation in spellings.items() if _has_capitals_of(term, text))
        return spellings.get(text) or next(fitting, None)


def _has_capitals_of(term: str, text: str) -> bool:
    return text.isupper() or all(ours == theirs for ours, theirs in zip(term, text, strict=False) if ours.isupper())
