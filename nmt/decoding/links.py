"""The word links of a whole line, from those of its sentences."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain

import regex

from nmt.alignment.links import Alignment
from nmt.support.text import composed
from nmt.text.spans import TAG
from nmt.text.words import without_invisibles

_TAG = regex.compile(TAG)
SEARCHED_CHARACTERS = 3000  # More than any markup between two words.


def line_links(source: str, translation: str, alignments: Sequence[Alignment]) -> list[tuple[int, int]]:
    """A link for each word of the translation. What was copied, such as a bullet, links to itself."""
    source_words, target_words = source.split(), translation.split()
    if not source_words:
        return []
    sources = _word_numbers(source_words, chain.from_iterable(one.source_words for one in alignments))
    targets = _word_numbers(target_words, chain.from_iterable(one.target_words for one in alignments))
    linked: dict[int, int] = {}
    read = written = 0
    for alignment in alignments:
        linked |= {targets[written + target]: sources[read + word] for word, target in alignment.links}
        read, written = read + len(alignment.source_words), written + len(alignment.target_words)
    copied, last = iter(sorted(set(range(len(source_words))) - set(sources))), 0
    for target in range(len(target_words)):
        last = linked[target] if target in linked else linked.setdefault(target, next(copied, last))
    return sorted((word, target) for target, word in linked.items())


def _word_numbers(line_words: list[str], words: Iterable[str]) -> list[int]:
    """For each word that a model read or wrote, the number of the word of the line that it lies in."""
    plain = [composed(without_invisibles(word)) for word in line_words]
    text = _TAG.sub(lambda tag: "\0" * len(tag[0]), " ".join(plain))
    ends, position, numbers = list(accumulate(len(word) + 1 for word in plain)), 0, []
    for word in words:
        first_token = regex.match(r"\w+|.", word)[0]  # Markup may stand inside the word.
        start = text.find(first_token, position, position + SEARCHED_CHARACTERS)
        numbers.append(min(bisect_right(ends, position if start < 0 else start), len(plain) - 1))
        position = position if start < 0 else start + len(word)
    return numbers
