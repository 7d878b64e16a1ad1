"""Finds where a place or a stretch of a passage has gone in its translation, by attention between their tokens."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex

from nmt.text.spans import STAND_IN, STAND_IN_PATTERN
from nmt.text.words import find_tokens

LEAST_ATTENTION = 0.1  # Added to each source token's total, so that a token that nothing looks at wins no link.
OBJECT_WEIGHT = 100  # An object stays inside or outside its markup, whatever the words around it say.
PUNCTUATION_WEIGHT = 0.3
LEAST_SHARED_LETTERS = 4  # A shorter word that both sides have may be a coincidence.

_WORD_LIKE = regex.compile(rf"\w|{STAND_IN}")


class Stretch(NamedTuple):
    """A sentence and its translation, or what is copied between two sentences."""

    source: range
    target: range
    is_copy: bool
    attention: np.ndarray | None = None
    """(target tokens, source tokens), without any stand-ins that the model was not shown."""


def link_weights(source: Sequence[str], target: Sequence[str], attention: np.ndarray | None) -> np.ndarray:
    """(target, source): how much of each target token comes from each source token. Each row sums to 1.

    Words come from words, and punctuation from punctuation. A number or a name comes from its copy.
    Without attention, tokens are taken to keep their order.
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


def _weight_of(token: str) -> float:
    return OBJECT_WEIGHT if STAND_IN_PATTERN.match(token) else 1 if _WORD_LIKE.match(token) else PUNCTUATION_WEIGHT


def _fitted(attention: np.ndarray, source: Sequence[str], target: Sequence[str]) -> np.ndarray:
    """Attention for the tokens as they now are: a stand-in that the model did not see has none."""
    rows, columns = [*range(len(target))], [*range(len(source))]
    if attention.shape[1] != len(source):
        rows, columns = (
            [n for n, token in enumerate(side) if not STAND_IN_PATTERN.match(token)] for side in (target, source)
        )
    weights = np.zeros((len(target), len(source)))
    if attention.shape[1] == len(columns):
        rows = rows[: len(attention)]  # Its last stop may have been taken off.
        weights[np.ix_(rows, columns)] = attention[: len(rows)]
    return weights


def _copies(source: Sequence[str], target: Sequence[str], in_order: bool) -> Iterable[tuple[int, int]]:
    """The places in target and source of the tokens that both sides have once, or if `in_order` equally often."""
    places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, tokens in enumerate((target, source)):
        for place, token in enumerate(tokens):
            places[token][side].append(place)
    for token, (rows, columns) in places.items():
        is_telling = source == target or not token.isalpha() or len(token) >= LEAST_SHARED_LETTERS
        if len(rows) == len(columns) and is_telling and (in_order or len(rows) == 1):
            yield from zip(rows, columns, strict=True)


class Projection:
    """A passage's text and its translation. Places count characters, and tokens are numbered through the passage."""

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
        return np.array([_weight_of(token) for token in self.target_tokens.texts])

    def stretch_at(self, place: int) -> int:
        return bisect_right(self._starts, place) - 1

    def exact(self, place: int) -> int | None:
        """The same place in the translation, unless it lies inside a sentence."""
        stretch = self.stretches[self.stretch_at(place)]
        if place == stretch.source.start and not stretch.is_copy:
            return stretch.target.start
        if not stretch.is_copy:
            return None
        return min(stretch.target.start + place - stretch.source.start, stretch.target.stop)

    def copied(self, start: int, end: int) -> range | None:
        """The same part of the translation, if all of it was copied."""
        stretch = self.stretches[self.stretch_at(start)]
        shift = stretch.target.start - stretch.source.start
        return range(start + shift, end + shift) if stretch.is_copy and end <= stretch.source.stop else None

    def gains(self, start: int, end: int) -> tuple[int, np.ndarray]:
        """What each target token gains from lying in this part of the source: its attention to that part, less a half.

        They are given only for the sentences that it touches, with the number of their first token.
        """
        sources, targets = self.source_tokens, self.target_tokens
        inside = sources.overlapping(start, end)
        if not inside:
            return 0, np.zeros(0)
        first, last = (self.stretch_at(sources.starts[token]) for token in (inside[0], inside[-1]))
        gains = []
        for number in range(first, last + 1):
            own, theirs = sources.of_stretch[number], targets.of_stretch[number]
            columns = slice(max(inside.start - own.start, 0), inside.stop - own.start)
            if inside.start <= own.start and own.stop <= inside.stop:
                gains.append(np.full(len(theirs), 0.5))
            elif self.stretches[number].is_copy:
                gains.append(np.array([(token in inside) - 0.5 for token in own]))
            else:
                own_gains = self._weights(number)[:, columns].sum(1) - 0.5
                gains.append(own_gains * self._factors[theirs.start : theirs.stop])
        return targets.of_stretch[first].start, np.concatenate(gains)

    def beside(self, place: int, follows_word: bool) -> int:
        """Moves a place inside a sentence along with the token before it, or else with the one after it."""
        sources, targets, number = self.source_tokens, self.target_tokens, self.stretch_at(place)
        own, theirs = sources.of_stretch[number], targets.of_stretch[number]
        token = bisect_left(sources.starts, place) - follows_word
        column = self._weights(number)[:, min(max(token, own.start), own.stop - 1) - own.start]
        best = theirs[int(column.argmax())]
        return self._word_edge(best, theirs, 1 if follows_word else -1)

    def _word_edge(self, token: int, sentence: range, step: int) -> int:
        """Steps over the rest of a word or a value, such as `9:30`, so that nothing is put inside one."""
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
    """The tokens of one side. None reaches across two stretches."""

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
