"""Says which translations to distrust, and why."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex

from nmt.support.languages import FIRST_UNSPACED, LOGOGRAPH, text_length
from nmt.text.numbers import digits_of
from nmt.text.spans import Span, has_words, outside
from nmt.text.translation import Rules, Sentence, Translation
from nmt.text.words import is_unseen, tokens

SPAN, LOOP, SHORT, LONG_SOURCE, LANGUAGE, CONFIDENCE = (
    "number or span differs",
    "loop",
    "too short",
    "source too long",
    "other language",
    "low confidence",
)
SHORTEST_SHARE = 0.55  # Of the source's size.
LEAST_SIZE = 25  # Of a source that can be judged by its size.
LOGOGRAPH_SIZE = 3  # In letters.
LEAST_COPIED_WORDS = 6
SHORTEST_LOOP = 3  # Repeated words.
LONGEST_LOOP = 8  # Tokens in the phrase that is repeated.

_DIGIT, _WORD = re.compile(r"\d"), re.compile(r"\w+")
_NUMBER = regex.compile(r"\d+(?:[.,]\d+| \d{3}(?!\d))*")
_LOGOGRAPH = regex.compile(LOGOGRAPH)


class Doubt(NamedTuple):
    line: int
    reasons: list[str]
    source: str
    translation: str


@dataclass(frozen=True)
class Reviewer:
    rules: Rules
    least_log_prob: float
    """For each subword, on average."""
    longest_source: int
    """What the model was trained on."""
    is_foreign: Callable[[str], bool]

    def reasons(self, sentence: Sentence, translation: Translation, identifies: bool = True) -> list[str]:
        """Why to distrust a translation, if at all.

        With `identifies=False`, the language is checked only where the output copies most of the source.
        """
        source, output, spans = sentence.text, translation.text, self.rules.spans(sentence.text)
        if not has_words(source, spans):
            return [LANGUAGE] if is_unseen(source, self.rules.scripts) else []
        mean_log_prob = translation.log_prob / (len(translation.ids) + 1)
        findings = {
            SPAN: bool(translation.unplaced) or _spans_differ(source, spans, output),
            LOOP: translation.hit_limit or _is_loop(source, output),
            SHORT: _is_too_short(source, output),
            LONG_SOURCE: len(source) > self.longest_source and self._length(source) > self.longest_source,
            LANGUAGE: (identifies or _is_copied(source, output)) and self.is_foreign(outside(source, spans)),
            CONFIDENCE: mean_log_prob < self.least_log_prob,
        }
        return [reason for reason, is_found in findings.items() if is_found]

    def _length(self, source: str) -> int:
        # The tables of languages take a tenth of an export's start, and only a script without spaces needs them.
        return len(source.split()) if source.isascii() else text_length(source, self.rules.language)


def _spans_differ(source: str, spans: list[Span], output: str) -> bool:
    """Numbers are compared by their digits, since each language parts them in its own way."""
    if not spans:
        return bool(_DIGIT.search(output))
    is_term = [source[span.start : span.end] != span.output for span in spans]
    expected = source + "".join(f" {span.output} " for span, term in zip(spans, is_term, strict=True) if term)
    in_terms = _numbers(" ; ".join(source[a:b] for (a, b, *_), term in zip(spans, is_term, strict=True) if term))
    if _numbers(expected) - in_terms != _numbers(output):
        return True
    shape = _NUMBER.sub("0", output).replace(" ", "")
    return any(_NUMBER.sub("0", span.output).replace(" ", "") not in shape for span in spans)


def _numbers(text: str) -> Counter[str]:
    return Counter(map(digits_of, _NUMBER.findall(text)))


def _is_loop(source: str, output: str) -> bool:
    repeats = _repeats(output)
    return repeats >= SHORTEST_LOOP and repeats > _repeats(source)


def _repeats(text: str) -> int:
    """The most words that repeat what stands right before them: 2 in `a b a b` and in `a a a`."""
    is_spaced = max(text, default="") < FIRST_UNSPACED
    words = _WORD.findall(text.lower()) if is_spaced else list(filter(_WORD.match, tokens(text.lower())))
    return max(_repeated_runs(words), default=0) if len(words) - len(set(words)) >= SHORTEST_LOOP else 0


def _repeated_runs(words: list[str]) -> Iterator[int]:
    for period in range(1, LONGEST_LOOP + 1):
        run = 0
        for earlier, word in zip(words, words[period:], strict=False):
            run = run + 1 if earlier == word else 0
            if run >= period:
                yield run


def _is_copied(source: str, output: str) -> bool:
    words = set(source.split())
    return len(words) >= LEAST_COPIED_WORDS and 3 * len(words.intersection(output.split())) > 2 * len(words)


def _is_too_short(source: str, output: str) -> bool:
    if not any(map(str.isalnum, output)):
        return True
    size = _size(source)
    return size >= LEAST_SIZE and _size(output) < SHORTEST_SHARE * size


def _size(text: str) -> int:
    logographs = 0 if max(text) < FIRST_UNSPACED else len(_LOGOGRAPH.findall(text))
    return len(text) + (LOGOGRAPH_SIZE - 1) * logographs
