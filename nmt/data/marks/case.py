"""Takes the case out of a line, and puts it back.

Only a word whose case is not the expected one gets a mark, or every German noun would cost a step of search.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import regex

from nmt.data.marks import AS_IT_STANDS, CAPITAL, CASE_MARKS, LINE_IN_CAPITALS, LINE_IN_TITLE_CASE, UPPER

REMEMBERED_WORDS = 100_000
TITLE_SHARE, TITLE_WORDS = 2 / 3, 3  # The least of both that are capitalised in a line in title case.

_WORD = regex.compile(r"[\p{Cased}\p{M}]+")
_MARKED_WORD = regex.compile(rf"({_WORD.pattern})([{''.join(CASE_MARKS)}])?")
_PART = regex.compile(r"\p{Lu}[\p{Lu}\p{M}]*(?=\p{Lu}\p{Ll}{2})|\p{Lu}\p{M}*\p{Lu}[\p{Lu}\p{M}]*|.\P{Lu}*")
"""Of a word such as iPhone, NGOs or XMLParser."""
_STARTS_SENTENCE = regex.compile(r"""(?<=(?:^|[.!?] )[\p{Ps}\p{Pi}"'»¿¡]{0,2})""")
_NO_CAPITAL = regex.compile(r"[\p{Ll}\p{Lo}--ßªº]", regex.V1)
_CAPITAL = regex.compile(r"\p{Lu}")

Expectation = Callable[[str], str]
"""The case mark that a word in lower case would usually get."""


@dataclass(frozen=True)
class Casing:
    """One language's."""

    usual: Expectation
    has_dotless_i: bool = False

    def lower(self, text: str) -> str:
        return (text.replace("I", "ı").replace("İ", "i") if self.has_dotless_i else text).lower()

    def upper(self, text: str) -> str:
        """With ẞ, since SS would be another spelling."""
        return (text.replace("i", "İ") if self.has_dotless_i else text).replace("ß", "ẞ").upper()

    def cased(self, word: str, mark: str) -> str:
        if mark == CAPITAL:
            return self.upper(word[0]) + word[1:]
        return self.upper(word) if mark == UPPER else word

    def mark(self, line: str, line_mark: str = "") -> str:
        """`restore` gives any line back from this."""

        def marked(word: regex.Match) -> str:
            inside, at_start = self._marked_forms(word[0], line_mark)
            return at_start if inside != at_start and _STARTS_SENTENCE.match(line, word.start()) else inside

        return _WORD.sub(marked, line)

    @cached_property
    def _marked_forms(self) -> Callable[[str, str], tuple[str, str]]:
        """Gives a word with its marks, inside a sentence and at its start. Most words come again and again."""

        @lru_cache(REMEMBERED_WORDS)
        def forms(word: str, line_mark: str) -> tuple[str, str]:
            return self._marked(word, line_mark, False), self._marked(word, line_mark, True)

        return forms

    def _marked(self, word: str, line_mark: str, starts_sentence: bool) -> str:
        *others, last = map(self._uncased, _PART.findall(word))
        expected = self._expected(last[0], line_mark, not others and starts_sentence)
        is_expected = self.cased(last[0], expected) == self.cased(*last)
        return "".join(map("".join, others)) + last[0] + ("" if is_expected else last[1])

    def restore(self, line: str, line_mark: str = "") -> str:
        """A case mark that follows no word is dropped."""

        def restored(word: regex.Match) -> str:
            mark = word[2] or self._expected(word[1], line_mark, _STARTS_SENTENCE.match(line, word.start()))
            return self.cased(word[1], mark)

        return _MARKED_WORD.sub(restored, line).translate(dict.fromkeys(map(ord, CASE_MARKS)))

    def _uncased(self, word: str) -> tuple[str, str]:
        """A word that no mark would give back, such as İstanbul in English, keeps its capitals."""
        lower = self.lower(word)
        if lower != word and _WORD.fullmatch(lower):
            for mark in (CAPITAL, UPPER):
                if self.cased(lower, mark) == word:
                    return lower, mark
        return word, AS_IT_STANDS

    def _expected(self, word: str, line_mark: str, starts_sentence: object) -> str:
        if line_mark == LINE_IN_CAPITALS:
            return UPPER
        usual = self.usual(word)
        return CAPITAL if usual == AS_IT_STANDS and (starts_sentence or line_mark) else usual

    def count_cases(self, lines: Iterable[str]) -> Iterator[tuple[str, str, int]]:
        """Each word in lower case, a case that it has inside a sentence, and how often."""
        words = Counter(word for line in lines if not line_mark_of(line) for word in line.split()[1:])
        for word, count in words.items():
            for part in _WORD.findall(word):
                yield (*self._uncased(part), count)


def in_capitals(line: str) -> bool:
    """Chinese with an acronym in it is not."""
    return not _NO_CAPITAL.search(line) and len(_CAPITAL.findall(line)) > 1


def line_mark_of(line: str) -> str:
    if in_capitals(line):
        return LINE_IN_CAPITALS
    initials = [word[0] for word in line.split() if word[0].isalpha()]
    capitals = sum(map(str.isupper, initials))
    return LINE_IN_TITLE_CASE if capitals >= max(TITLE_WORDS, TITLE_SHARE * len(initials)) else ""
