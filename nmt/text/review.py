"""Finds signs that a translated sentence is wrong, so that a person can check it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex

from nmt.support.languages import FIRST_UNSPACED, LOGOGRAPH, text_length
from nmt.text.numbers import digits_of
from nmt.text.spans import Span, find_spans, has_words, may_be_reworded, outside
from nmt.text.translation import Sentence, TextRules, Translation
from nmt.text.words import is_unseen, tokens

SPAN = "number or span differs"
LOOP = "loop"
SHORT = "too short"
UNKNOWN = "unknown character"
LONG_SOURCE = "source too long"
LANGUAGE = "other language"
CONFIDENCE = "low confidence"

UNKNOWN_SIGN = "\u2047"  # What SentencePiece writes for an unknown token.
LEAST_LENGTH_RATIO = 0.55  # Output characters per source character. Below this, an output is too short.
LEAST_SIZE = 25  # A source with fewer characters is not judged by that ratio.
LOGOGRAPH_SIZE = 3  # A Chinese character counts as this many letters.
LEAST_COPIED_WORDS = 6  # A source with fewer different words is never taken to be copied.
SHORTEST_LOOP = 3  # Repeated words.
LONGEST_LOOP = 8  # Tokens in the phrase that is repeated.

_DIGIT, _WORD = re.compile(r"\d"), re.compile(r"\w+")
_NUMBER = regex.compile(r"\d+(?:[.,]\d+| \d{3}(?!\d))*")
_MAY_BE_UNSPACED = re.compile(f"[^\0-{chr(ord(FIRST_UNSPACED) - 1)}]")
_LOGOGRAPH = regex.compile(LOGOGRAPH)


class Doubt(NamedTuple):
    """A line that a person should check, with the reasons."""

    line: int
    reasons: list[str]
    source: str
    translation: str


@dataclass(frozen=True)
class Reviewer:
    rules: TextRules
    least_log_prob: float
    """A lower mean log-probability per subword counts as low confidence."""
    longest_source: int
    """The length of the longest source sentence that the model was trained on."""
    is_foreign: Callable[[str, str], bool]
    """Says whether a source or its translation is in the wrong language."""

    def reasons(self, sentence: Sentence, translation: Translation, identifies: bool = True) -> list[str]:
        """Returns the reasons to distrust a translation, if there are any.

        With `identifies=False`, languages are identified only if the output copies most of the source.
        """
        source, output = sentence.text, translation.text
        spans = self.rules.spans(source)
        if not has_words(source, spans):
            return [LANGUAGE] if is_unseen(source, self.rules.scripts) else []
        mean_log_prob = translation.log_prob / (len(translation.ids) + 1)
        findings = {
            SPAN: bool(translation.unplaced) or _spans_differ(source, spans, output),
            LOOP: translation.hit_limit or _is_loop(source, output),
            SHORT: _is_too_short(source, output),
            UNKNOWN: UNKNOWN_SIGN in output and UNKNOWN_SIGN not in source,
            LONG_SOURCE: len(source) > self.longest_source and self._length(source) > self.longest_source,
            LANGUAGE: (identifies or _is_copied(source, output)) and self._is_foreign(source, spans, output),
            CONFIDENCE: mean_log_prob < self.least_log_prob,
        }
        return [reason for reason, is_found in findings.items() if is_found]

    def _is_foreign(self, source: str, spans: list[Span], output: str) -> bool:
        return self.is_foreign(outside(source, spans), outside(output, find_spans(output, self.rules.scripts)))

    def _length(self, source: str) -> int:
        # `text_length` loads language tables, a tenth of an export's start-up time. ASCII text does not need them.
        return len(source.split()) if source.isascii() else text_length(source, self.rules.language)


def _spans_differ(source: str, spans: list[Span], output: str) -> bool:
    """Returns whether the output lacks a span of the source, or has other numbers than the source.

    Numbers are compared by their digits alone, since languages differ in their separators.
    """
    if not spans:
        return bool(_DIGIT.search(output))
    # A glossary term is replaced by its translation, and so are any numbers in it.
    terms = [span for span in spans if source[span.start : span.end] != span.output]
    with_translations = source + "".join(f" {term.output} " for term in terms)
    replaced = " ; ".join(source[term.start : term.end] for term in terms)
    if _numbers(with_translations) - _numbers(replaced) != _numbers(output):
        return True
    shape = _NUMBER.sub("0", output).replace(" ", "")
    lacking = (span for span in spans if _NUMBER.sub("0", span.output).replace(" ", "") not in shape)
    return not all(may_be_reworded(source, span) for span in lacking)


def _numbers(text: str) -> Counter[str]:
    return Counter(map(digits_of, _NUMBER.findall(text)))


def _is_loop(source: str, output: str) -> bool:
    repeats = _repeats(output)
    return repeats >= SHORTEST_LOOP and repeats > _repeats(source)


def _repeats(text: str) -> int:
    """Returns the length of the longest run of words that repeat the words just before: 2 in `a b a b` or `a a a`."""
    is_spaced = not _MAY_BE_UNSPACED.search(text)
    words = _WORD.findall(text.lower()) if is_spaced else list(filter(_WORD.match, tokens(text.lower())))
    if len(words) - len(set(words)) < SHORTEST_LOOP:  # Too few repeated words for any loop.
        return 0
    return max(_repeated_runs(words), default=0)


def _repeated_runs(words: list[str]) -> Iterator[int]:
    for period in range(1, LONGEST_LOOP + 1):
        run = 0
        for earlier, word in zip(words, words[period:], strict=False):
            run = run + 1 if earlier == word else 0
            if run >= period:
                yield run


def _is_copied(source: str, output: str) -> bool:
    """Returns whether more than two thirds of the source's different words are also in the output."""
    words = set(source.split())
    return len(words) >= LEAST_COPIED_WORDS and 3 * len(words.intersection(output.split())) > 2 * len(words)


def _is_too_short(source: str, output: str) -> bool:
    if not any(map(str.isalnum, output)):
        return True
    size = _size(source)
    return size >= LEAST_SIZE and _size(output) < LEAST_LENGTH_RATIO * size


def _size(text: str) -> int:
    """Returns the length in characters, in which a logograph counts as several."""
    logographs = len(_LOGOGRAPH.findall(text)) if _MAY_BE_UNSPACED.search(text) else 0
    return len(text) + (LOGOGRAPH_SIZE - 1) * logographs
