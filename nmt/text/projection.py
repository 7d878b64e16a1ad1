"""Maps positions and ranges in a passage to its translation, by attention. This is known as markup projection."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex

from nmt.text.spans import STAND_IN, STAND_IN_PATTERN
from nmt.text.words import find_tokens

LEAST_ATTENTION = 0.1  # Added to each source token's total attention, so that an ignored token wins no link.
OBJECT_WEIGHT = 100  # So large that an object stays inside or outside its markup, whatever the words around it do.
PUNCTUATION_WEIGHT = 0.3
LEAST_SHARED_LETTERS = 4  # A shorter word that both sides have may be a coincidence.

_WORD_LIKE = regex.compile(rf"\w|{STAND_IN}")


class Stretch(NamedTuple):
    """A range of the source and its range in the target: a sentence, or text that is copied between two sentences."""

    source: range
    target: range
    is_copy: bool
    attention: np.ndarray | None = None
    """(target tokens, source tokens), without any stand-ins that the model was not shown."""


def link_weights(source: Sequence[str], target: Sequence[str], attention: np.ndarray | None) -> np.ndarray:
    """Returns how much of each target token comes from each source token: (target, source), with rows that sum to 1.

    Words are linked to words, and punctuation to punctuation. A token that was copied, such as a number or a name, is
    linked to its original. Without attention, the tokens are assumed to keep their order.
    """
    source_places, target_places = ((np.arange(len(side)) + 0.5) / len(side) for side in (source, target))
    diagonal = np.exp(-np.abs(target_places[:, None] - source_places) * min(len(source), 30) * 2)
    weights = diagonal if attention is None else _fitted(attention, source, target) + 1e-6 * diagonal
    source_words, target_words = (
        np.array([bool(_WORD_LIKE.match(token)) for token in side]) for side in (source, target)
    )
    weights = weights / (weights.sum(0) + LEAST_ATTENTION)
    weights *= np.where(target_words[:, None] == source_words, 1, 1e-3)
    for row, column in _copies(source, target, in_order=attention is None):
        weights[:, column] *= 0.1
        weights[row] = 0
        weights[row, column] = 1
    return weights / weights.sum(1, keepdims=True)


def _token_weight(token: str) -> float:
    if STAND_IN_PATTERN.match(token):
        return OBJECT_WEIGHT
    return 1 if _WORD_LIKE.match(token) else PUNCTUATION_WEIGHT


def _fitted(attention: np.ndarray, source: Sequence[str], target: Sequence[str]) -> np.ndarray:
    """Returns the attention resized to (target, source). A stand-in that the model did not see gets zeros."""
    rows, columns = [*range(len(target))], [*range(len(source))]
    if attention.shape[1] != len(source):
        rows, columns = (
            [n for n, token in enumerate(side) if not STAND_IN_PATTERN.match(token)] for side in (target, source)
        )
    weights = np.zeros((len(target), len(source)))
    if attention.shape[1] == len(columns):
        rows = rows[: len(attention)]  # The target's ending may have been changed since.
        weights[np.ix_(rows, columns)] = attention[: len(rows)]
    return weights


def _copies(source: Sequence[str], target: Sequence[str], in_order: bool) -> Iterable[tuple[int, int]]:
    """Yields (target index, source index) for each token that seems to be copied.

    Such a token occurs once on each side, or with `in_order` equally often on each.
    """
    places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, tokens in enumerate((target, source)):
        for place, token in enumerate(tokens):
            places[token][side].append(place)
    for token, (rows, columns) in places.items():
        is_distinctive = source == target or not token.isalpha() or len(token) >= LEAST_SHARED_LETTERS
        if len(rows) == len(columns) and is_distinctive and (in_order or len(rows) == 1):
            yield from zip(rows, columns, strict=True)


class Projection:
    """A passage's text and its translation, with the map between them.

    A *place* is a character offset. Tokens are numbered through the whole passage.
    """

    def __init__(self, source: str, target: str, stretches: Sequence[Stretch]) -> None:
        self.source, self.target, self.stretches = source, target, stretches
        self._starts = [stretch.source.start for stretch in stretches]
        self._links: dict[int, np.ndarray] = {}

    @cached_property
    def source_tokens(self) -> "Tokens":
        return Tokens(self.source, [stretch.source for stretch in self.stretches])

    @cached_property
    def target_tokens(self) -> "Tokens":
        return Tokens(self.target, [stretch.target for stretch in self.stretches])

    @cached_property
    def _factors(self) -> np.ndarray:
        return np.array([_token_weight(token) for token in self.target_tokens.texts])

    def stretch_at(self, place: int) -> int:
        """Returns the index of the stretch that holds this place in the source."""
        return bisect_right(self._starts, place) - 1

    def exact(self, place: int) -> int | None:
        """Returns the matching place in the translation, or None for a place inside a sentence."""
        stretch = self.stretches[self.stretch_at(place)]
        if place == stretch.source.start and not stretch.is_copy:
            return stretch.target.start
        if not stretch.is_copy:
            return None
        return min(stretch.target.start + place - stretch.source.start, stretch.target.stop)

    def copied(self, start: int, end: int) -> range | None:
        """Returns the matching range of the translation, or None unless the whole source range was copied."""
        stretch = self.stretches[self.stretch_at(start)]
        shift = stretch.target.start - stretch.source.start
        return range(start + shift, end + shift) if stretch.is_copy and end <= stretch.source.stop else None

    def gains(self, start: int, end: int) -> tuple[int, np.ndarray]:
        """Scores how well each target token belongs to a source range: its link weight to that range, minus 0.5.

        Returns the number of the first target token, and the scores from there on. They cover only the sentences that
        the range touches.
        """
        sources, targets = self.source_tokens, self.target_tokens
        inside = sources.overlapping(start, end)
        if not inside:
            return 0, np.zeros(0)
        first, last = (self.stretch_at(sources.starts[token]) for token in (inside[0], inside[-1]))
        gains = []
        for number in range(first, last + 1):
            source_range, target_range = sources.of_stretch[number], targets.of_stretch[number]
            columns = slice(max(inside.start - source_range.start, 0), inside.stop - source_range.start)
            if inside.start <= source_range.start and source_range.stop <= inside.stop:
                gains.append(np.full(len(target_range), 0.5))
            elif self.stretches[number].is_copy:
                gains.append(np.array([0.5 if token in inside else -0.5 for token in source_range]))
            else:
                sentence_gains = self._weights(number)[:, columns].sum(1) - 0.5
                gains.append(sentence_gains * self._factors[target_range.start : target_range.stop])
        return targets.of_stretch[first].start, np.concatenate(gains)

    def beside(self, place: int, follows_word: bool) -> int:
        """Maps a place inside a sentence to the translation.

        The place moves with the token before it if `follows_word`, and otherwise with the token after it.
        """
        sources, targets = self.source_tokens, self.target_tokens
        number = self.stretch_at(place)
        source_range, target_range = sources.of_stretch[number], targets.of_stretch[number]
        token = bisect_left(sources.starts, place)
        if follows_word:
            token -= 1
        token = min(max(token, source_range.start), source_range.stop - 1)
        column = self._weights(number)[:, token - source_range.start]
        best = target_range[int(column.argmax())]
        return self._word_edge(best, target_range, 1 if follows_word else -1)

    def _word_edge(self, token: int, sentence: range, step: int) -> int:
        """Returns the end (`step` 1) or start (-1) of the word or value around a token, so that `9:30` stays whole."""
        targets = self.target_tokens
        while token + 2 * step in sentence and _WORD_LIKE.match(targets.texts[token + 2 * step]):
            first, last = sorted((token, token + 2 * step))
            joint = self.target[targets.ends[first] : targets.starts[last]]
            if len(joint) != 1 or joint.isspace() or not joint.isascii():
                break
            token += 2 * step
        return targets.ends[token] if step > 0 else targets.starts[token]

    def _weights(self, number: int) -> np.ndarray:
        if number not in self._links:
            source, target = (
                side.texts[side.of_stretch[number].start : side.of_stretch[number].stop]
                for side in (self.source_tokens, self.target_tokens)
            )
            self._links[number] = link_weights(source, target, self.stretches[number].attention)
        return self._links[number]


class Tokens:
    """The tokens of the source or of the target, with their places. No token reaches across two stretches."""

    def __init__(self, text: str, stretches: Iterable[range]) -> None:
        self.texts: list[str] = []
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.of_stretch: list[range] = []
        for stretch in stretches:
            found = find_tokens(text[stretch.start : stretch.stop])
            self.of_stretch.append(range(len(self.texts), len(self.texts) + len(found)))
            self.texts += [token[0] for token in found]
            self.starts += [stretch.start + token.start() for token in found]
            self.ends += [stretch.start + token.end() for token in found]

    def overlapping(self, start: int, end: int) -> range:
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end)) if start < end else range(0)
