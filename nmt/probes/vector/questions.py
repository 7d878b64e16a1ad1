"""Tests the probes on choices between two sentences, which only their vectors can tell apart.

Each question is about the same word, or the same two words, in both sentences. So it does not help to know how common
a word is, where it usually stands, or which of two usually comes first. Without the vectors, the score is exactly 50%.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmt.evaluation.buckets import THIN_BELOW
from nmt.probes.sweep import Row
from nmt.probes.vector.readout import Guesses
from nmt.probes.vector.sentences import Facts

TASKS = ("length", "words", "place", "order")
CHANCE = 0.5
LENGTH_GAP = 5  # The most by which two compared lengths differ. The last bucket, with no limit, would else be easier.
PLACE_GAP = 0.2  # The least by which two compared places differ. A word's third place of 9 or of 10 is much the same.
PARTNERS = {"length": 40, "words": 4, "place": 4, "order": 2}  # How often another sentence is drawn for each example.
MOST_WORD_PAIRS = 200  # From one sentence.
NORMAL_QUANTILE = 1.96


class Pairs(NamedTuple):
    """Q questions of one task. The right answer to each is the sentence `first`."""

    first: np.ndarray  # (Q,)
    second: np.ndarray  # (Q,)
    words: np.ndarray  # (Q, K), the K words that the question is about: none, one or two


@dataclass(frozen=True)
class Questions:
    """Questions on pairs of test sentences. The two sentences of a pair are in the same length bucket."""

    length: Pairs  # Which is longer?
    words: Pairs  # Which has this word? Both have the same length.
    place: Pairs  # Both have this word. In which does it come later?
    order: Pairs  # Both have these two words. In which does the first follow the second?

    @classmethod
    def draw(cls, facts: Facts, edges: Sequence[int], random: np.random.Generator) -> "Questions":
        buckets = np.searchsorted(edges, facts.lengths)
        return cls(
            _length_pairs(facts, buckets, random),
            _word_pairs(facts, random),
            _place_pairs(facts, buckets, random),
            _order_pairs(facts, buckets, random),
        )

    def mark(self, guesses: Guesses) -> dict[str, np.ndarray]:
        """Returns each task's marks (Q,): 1 for a right answer, 0 for a wrong one, and a half for a tie."""

        def margin(values: np.ndarray, pairs: Pairs, word: int = 0) -> np.ndarray:
            return values[pairs.first, pairs.words[:, word]] - values[pairs.second, pairs.words[:, word]]

        margins = {
            "length": guesses.lengths[self.length.first] - guesses.lengths[self.length.second],
            "words": margin(guesses.has_word, self.words),
            "place": margin(guesses.places, self.place),
            "order": margin(guesses.places, self.order, 0) - margin(guesses.places, self.order, 1),
        }
        return {task: (np.sign(margins[task]) + 1) / 2 for task in TASKS}


def accuracy(pairs: Pairs, marks: np.ndarray, is_counted: np.ndarray) -> Row:
    """Returns the mean mark of the counted questions with its 95% interval, or None if they have too few sentences.

    Questions that share a sentence are not independent, so the standard error is clustered by sentence.
    """
    marks = marks[is_counted]
    sentences = np.concatenate([pairs.first[is_counted], pairs.second[is_counted]])
    if len(np.unique(sentences)) < THIN_BELOW:
        return {"questions": len(marks), "accuracy": None, "low": None, "high": None}
    mean = float(marks.mean())
    by_sentence = np.bincount(sentences, np.tile(marks - mean, 2))
    margin = NORMAL_QUANTILE * float(np.linalg.norm(by_sentence)) / len(marks)
    return {"questions": len(marks), "accuracy": mean, "low": max(0.0, mean - margin), "high": min(1.0, mean + margin)}


def _length_pairs(facts: Facts, buckets: np.ndarray, random: np.random.Generator) -> Pairs:
    first, second = _ranked_pairs(buckets[:, None], facts.lengths, PARTNERS["length"], random)
    is_close = facts.lengths[first] - facts.lengths[second] <= LENGTH_GAP
    return Pairs(first[is_close], second[is_close], np.zeros((is_close.sum(), 0), int))


def _word_pairs(facts: Facts, random: np.random.Generator) -> Pairs:
    sentences, words = (part.repeat(PARTNERS["words"]) for part in np.nonzero(~np.isnan(facts.places)))
    partners = _partners(facts.lengths[:, None], sentences, random)
    lacks_word = ~facts.has_word[partners, words]
    return Pairs(sentences[lacks_word], partners[lacks_word], words[lacks_word, None])


def _place_pairs(facts: Facts, buckets: np.ndarray, random: np.random.Generator) -> Pairs:
    sentences, words = np.nonzero(~np.isnan(facts.places))
    keys, places = np.column_stack([buckets[sentences], words]), facts.places[sentences, words]
    first, second = _ranked_pairs(keys, places, PARTNERS["place"], random)
    are_apart = places[first] - places[second] >= PLACE_GAP
    first, second = first[are_apart], second[are_apart]
    return Pairs(sentences[first], sentences[second], words[first, None])


def _order_pairs(facts: Facts, buckets: np.ndarray, random: np.random.Generator) -> Pairs:
    word_pairs = []
    for places in facts.places:
        own = np.flatnonzero(~np.isnan(places))
        word_pairs.append(random.permutation(own[np.column_stack(np.triu_indices(len(own), 1))])[:MOST_WORD_PAIRS])
    sentences, words = np.repeat(np.arange(len(buckets)), [*map(len, word_pairs)]), np.concatenate(word_pairs)
    follows = facts.places[sentences, words[:, 0]] > facts.places[sentences, words[:, 1]]
    first, second = _ranked_pairs(np.column_stack([buckets[sentences], words]), follows, PARTNERS["order"], random)
    return Pairs(sentences[first], sentences[second], words[first])


def _ranked_pairs(
    keys: np.ndarray, values: np.ndarray, draws: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns different pairs of examples with equal `keys` (X, K), of which the first has the higher value (X,)."""
    examples = np.arange(len(keys)).repeat(draws)
    pairs = np.stack([examples, _partners(keys, examples, random)])
    pairs = pairs[:, values[pairs[0]] != values[pairs[1]]]
    higher, lower = np.where(values[pairs[0]] > values[pairs[1]], pairs, pairs[::-1])
    return np.divmod(np.unique(higher * len(keys) + lower), max(1, len(keys)))


def _partners(keys: np.ndarray, chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draws for each of the `chosen` rows of `keys` (X, K) a row with the same keys, which may be itself."""
    _, groups, sizes = np.unique(np.ravel_multi_index(tuple(keys.T), keys.max(0, initial=0) + 1), False, True, True)
    by_group, starts = np.argsort(groups, kind="stable"), sizes.cumsum() - sizes
    return by_group[starts[groups[chosen]] + random.integers(sizes[groups[chosen]])]
