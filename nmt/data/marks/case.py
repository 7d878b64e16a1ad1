"""Takes the case out of a line, and puts it back.

Only a word whose case is not the expected one gets a mark, or every German noun would cost a step of search.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter

import regex

from nmt.data.marks import AS_IT_STANDS, CAPITAL, CASE_MARKS, LINE_IN_CAPITALS, LINE_IN_TITLE_CASE, UPPER

TITLE_SHARE, TITLE_WORDS = 2 / 3, 3  # The least of both that are capitalised in a line in title case.
SENTENCE_START = "\n"

_WORD = regex.compile(r"[\p{Cased}\p{M}]+")
_MARKED_WORD = regex.compile(rf"({_WORD.pattern})([{''.join(CASE_MARKS)}])?")
_PART = regex.compile(r"\p{Lu}[\p{Lu}\p{M}]*(?=\p{Lu}\p{Ll}{2})|\p{Lu}\p{M}*\p{Lu}[\p{Lu}\p{M}]*|.\P{Lu}*")
"""Of a word such as iPhone, NGOs or XMLParser."""
_STARTS_SENTENCE = regex.compile(r"""(?<=(?:^|[.!?] )[\p{Ps}\p{Pi}"'»¿¡]{0,2})""")
_NO_CAPITAL = regex.compile(r"[\p{Ll}\p{Lo}--ßªº]", regex.V1)
_CAPITAL = regex.compile(r"\p{Lu}")
_PLAIN_WORD = re.compile("[A-Za-zÀ-Öà-ö][a-zß-öø-ÿ]*[.,]?")
_STARTS_IN_LOWER_CASE = re.compile(" (?=[a-z])")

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
            *others, last = map(self._uncased, _PART.findall(word[0]))
            expected = self._expected(last[0], line_mark, not others and _STARTS_SENTENCE.match(line, word.start()))
            is_expected = self.cased(last[0], expected) == self.cased(*last)
            return "".join(map("".join, others)) + last[0] + ("" if is_expected else last[1])

        return _WORD.sub(marked, line)

    def mark_word(self, word: str, line_mark: str) -> str:
        """Marks one of a line's `words_to_mark`, as `mark` would in the line."""
        if not line_mark and _PLAIN_WORD.fullmatch(word):  # Most words, with none of the work of `mark`.
            letters = word.rstrip(".,")
            lower, mark = (letters, AS_IT_STANDS) if letters.islower() else self._uncased(letters)
            if self.usual(lower) == mark:
                return lower + word[len(letters) :]
        starts_sentence = word.startswith(SENTENCE_START)
        return self.mark(word[1:], line_mark) if starts_sentence else self.mark(f"- {word}", line_mark)[2:]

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
        words = Counter(chain.from_iterable(line.split()[1:] for line in lines if not line_mark_of(line)))
        parts: Counter[str] = Counter()
        for word, count in words.items():
            for part in _WORD.findall(word):
                parts[part] += count
        return ((*self._uncased(part), count) for part, count in parts.items())


def words_to_mark(line: str) -> list[str]:
    """The words between spaces, with `SENTENCE_START` before those that start a sentence."""
    for stop in ".!?":
        line = line.replace(f"{stop} ", f"{stop} {SENTENCE_START}")
    return (SENTENCE_START + line).split(" ")


def in_capitals(line: str) -> bool:
    """Chinese with an acronym in it is not."""
    return not _NO_CAPITAL.search(line) and len(_CAPITAL.findall(line)) > 1


def line_mark_of(line: str) -> str:
    if 2 * len(_STARTS_IN_LOWER_CASE.findall(line)) > line.count(" ") + 1:  # As in nearly every line.
        return ""
    if in_capitals(line):
        return LINE_IN_CAPITALS
    initials = list(filter(str.isalpha, map(itemgetter(0), line.split())))
    capitals = sum(map(str.isupper, initials))
    return LINE_IN_TITLE_CASE if capitals >= max(TITLE_WORDS, TITLE_SHARE * len(initials)) else ""
