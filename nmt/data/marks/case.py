"""Truecasing with marks: lower-cases a line so that its case can be restored exactly.

Only a word whose case differs from the expected one gets a mark. Otherwise every German noun would cost an extra step
of search.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from operator import itemgetter

import regex

from nmt.data.marks import AS_IT_STANDS, CAPITAL, CASE_MARKS, LINE_IN_CAPITALS, LINE_IN_TITLE_CASE, UPPER

# A line is in title case if at least this fraction of its words, and at least so many, begin with a capital.
TITLE_FRACTION, TITLE_WORDS = 2 / 3, 3
SENTENCE_START = "\n"  # `words_to_mark` puts it before a word that starts a sentence.
MAX_CACHED_WORDS = 300_000

_WITHOUT_MARKS = dict.fromkeys(map(ord, CASE_MARKS))
_WORD = regex.compile(r"[\p{Cased}\p{M}]+")
_MARKED_WORD = regex.compile(rf"({_WORD.pattern})([{''.join(CASE_MARKS)}])?")
_PART = regex.compile(r"\p{Lu}[\p{Lu}\p{M}]*(?=\p{Lu}\p{Ll}{2})|\p{Lu}\p{M}*\p{Lu}[\p{Lu}\p{M}]*|.\P{Lu}*")
"""Splits a word of mixed case, such as iPhone, NGOs or XMLParser, into parts that each take one case mark."""
_STARTS_SENTENCE = regex.compile(r"""(?<=(?:^|[.!?] )[\p{Ps}\p{Pi}"'»¿¡]{0,2})""")
_NO_CAPITAL = regex.compile(r"[\p{Ll}\p{Lo}--ßªº]", regex.V1)
_CAPITAL = regex.compile(r"\p{Lu}")
_PLAIN_WORD = re.compile("[A-Za-zÀ-Öà-ö][a-zß-öø-ÿ]*[.,]?")
_STARTS_IN_LOWER_CASE = re.compile(" (?=[a-z])")

Expectation = Callable[[str], str]
"""Given a word in lower case, returns the mark of the case that the word usually has."""


@dataclass(frozen=True)
class Casing:
    """One language's rules of case. Turkish and Azerbaijani have a dotless i."""

    usual: Expectation
    has_dotless_i: bool = False

    def lower(self, text: str) -> str:
        return (text.replace("I", "ı").replace("İ", "i") if self.has_dotless_i else text).lower()

    def upper(self, text: str) -> str:
        """Returns the text in capitals. ß becomes ẞ, since SS would come back as another spelling."""
        return (text.replace("i", "İ") if self.has_dotless_i else text).replace("ß", "ẞ").upper()

    def cased(self, word: str, mark: str) -> str:
        """Returns a lower-case word in the case that `mark` stands for."""
        if mark == CAPITAL:
            return self.upper(word[0]) + word[1:]
        return self.upper(word) if mark == UPPER else word

    def mark(self, line: str, line_mark: str = "") -> str:
        """Returns the line in lower case, with marks where the case is unexpected. `restore` is the exact inverse."""

        def marked(word: regex.Match) -> str:
            # Each part but the last keeps its mark, which also shows where the part ends.
            *first_parts, (last, last_mark) = map(self._uncased, _PART.findall(word[0]))
            starts_sentence = not first_parts and _STARTS_SENTENCE.match(line, word.start())
            expected = self._expected(last, line_mark, starts_sentence)
            if self.cased(last, expected) == self.cased(last, last_mark):
                last_mark = ""
            return "".join(part + mark for part, mark in first_parts) + last + last_mark

        return _WORD.sub(marked, line)

    def mark_word(self, word: str, line_mark: str) -> str:
        """Marks one of a line's `words_to_mark`, as `mark` would in the line."""
        if not line_mark and _PLAIN_WORD.fullmatch(word):  # A fast path, which most words take.
            letters = word.rstrip(".,")
            lower, mark = (letters, AS_IT_STANDS) if letters.islower() else self._uncased(letters)
            if self.usual(lower) == mark:
                return lower + word[len(letters) :]
        if word.startswith(SENTENCE_START):
            return self.mark(word[1:], line_mark)
        return self.mark(f"- {word}", line_mark)[2:]  # The dash keeps the word from starting a sentence.

    def restore(self, line: str, line_mark: str = "") -> str:
        """Returns a marked line in its real case, without marks. A case mark that follows no word is dropped."""
        if line_mark or SENTENCE_START in line:
            return self._restore(line, line_mark)
        return " ".join(map(self._restored_word, words_to_mark(line)))

    @cached_property
    def _restored_word(self) -> Callable[[str], str]:
        """Restores one of a line's `words_to_mark`. Most words recur, so the results are cached."""

        def restored(word: str) -> str:
            return self._restore(word[1:]) if word.startswith(SENTENCE_START) else self._restore(f"- {word}")[2:]

        return lru_cache(MAX_CACHED_WORDS)(restored)

    def _restore(self, line: str, line_mark: str = "") -> str:
        def restored(word: regex.Match) -> str:
            mark = word[2] or self._expected(word[1], line_mark, _STARTS_SENTENCE.match(line, word.start()))
            return self.cased(word[1], mark)

        return _MARKED_WORD.sub(restored, line).translate(_WITHOUT_MARKS)

    def _uncased(self, word: str) -> tuple[str, str]:
        """Returns the word in lower case, and the mark that restores it.

        A word that no mark would restore, such as İstanbul in English, keeps its capitals.
        """
        lower = self.lower(word)
        if lower != word and _WORD.fullmatch(lower):
            for mark in (CAPITAL, UPPER):
                if self.cased(lower, mark) == word:
                    return lower, mark
        return word, AS_IT_STANDS

    def _expected(self, word: str, line_mark: str, starts_sentence: object) -> str:
        """Returns the case that a word is given if it has no mark."""
        if line_mark == LINE_IN_CAPITALS:
            return UPPER
        usual = self.usual(word)
        return CAPITAL if usual == AS_IT_STANDS and (starts_sentence or line_mark) else usual

    def count_cases(self, lines: Iterable[str]) -> Iterator[tuple[str, str, int]]:
        """Yields a word in lower case, a case mark, and how often the word has that case.

        A line's first word does not count, nor does a line in capitals or in title case.
        """
        words = Counter(chain.from_iterable(line.split()[1:] for line in lines if not line_mark_of(line)))
        parts: Counter[str] = Counter()
        for word, count in words.items():
            for part in _WORD.findall(word):
                parts[part] += count
        return ((*self._uncased(part), count) for part, count in parts.items())


def words_to_mark(line: str) -> list[str]:
    """Splits a line at its spaces, and puts `SENTENCE_START` before each word that starts a sentence."""
    for stop in ".!?":
        line = line.replace(f"{stop} ", f"{stop} {SENTENCE_START}")
    return (SENTENCE_START + line).split(" ")


def in_capitals(line: str) -> bool:
    """Tells whether a line is written in capitals. Text in a script without case, with an acronym in it, is not."""
    return not _NO_CAPITAL.search(line) and len(_CAPITAL.findall(line)) > 1


def line_mark_of(line: str) -> str:
    """Returns the mark for a line in capitals or in title case, and an empty string for any other line."""
    if 2 * len(_STARTS_IN_LOWER_CASE.findall(line)) > line.count(" ") + 1:  # Most words begin in lower case.
        return ""
    if in_capitals(line):
        return LINE_IN_CAPITALS
    initials = list(filter(str.isalpha, map(itemgetter(0), line.split())))
    capitals = sum(map(str.isupper, initials))
    return LINE_IN_TITLE_CASE if capitals >= max(TITLE_WORDS, TITLE_FRACTION * len(initials)) else ""
