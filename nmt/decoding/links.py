"""Builds the word alignment of a whole line from the alignments of its sentences."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain

import regex

from nmt.alignment.links import Alignment
from nmt.support.text import composed
from nmt.text.spans import TAG
from nmt.text.words import without_invisibles

_TAG = regex.compile(TAG)
SEARCHED_CHARACTERS = 3000  # How far ahead to look for the next word: more than any markup between two words.


def line_links(source: str, translation: str, alignments: Sequence[Alignment]) -> list[tuple[int, int]]:
    """Returns a link (source word, target word) for each word of the translation.

    A word that was copied past the model, such as a bullet, is linked to its original.
    """
    source_words, target_words = source.split(), translation.split()
    if not source_words:
        return []
    sources = _word_numbers(source_words, chain.from_iterable(one.source_words for one in alignments))
    targets = _word_numbers(target_words, chain.from_iterable(one.target_words for one in alignments))
    source_of: dict[int, int] = {}
    source_offset = target_offset = 0
    for alignment in alignments:
        for word, target in alignment.links:
            source_of[targets[target_offset + target]] = sources[source_offset + word]
        source_offset += len(alignment.source_words)
        target_offset += len(alignment.target_words)
    copied = iter(sorted(set(range(len(source_words))) - set(sources)))
    previous = 0
    for target in range(len(target_words)):
        if target not in source_of:
            source_of[target] = next(copied, previous)
        previous = source_of[target]
    return sorted((word, target) for target, word in source_of.items())


def _word_numbers(line_words: list[str], words: Iterable[str]) -> list[int]:
    """Returns, for each of the `words` that a model read or wrote, the index of the line's word that holds it."""
    plain = [composed(without_invisibles(word)) for word in line_words]
    text = _TAG.sub(lambda tag: "\0" * len(tag[0]), " ".join(plain))
    ends = list(accumulate(len(word) + 1 for word in plain))
    position, numbers = 0, []
    for word in words:
        first_token = regex.match(r"\w+|.", word)[0]  # Markup may stand inside the word.
        start = text.find(first_token, position, position + SEARCHED_CHARACTERS)
        if start < 0:
            start = position
        else:
            position = start + len(word)
        numbers.append(min(bisect_right(ends, start), len(plain) - 1))
    return numbers
