"""Bilingual lexicon induction: learns from sentence pairs which tokens translate each other.

A token is a number, which may stand for a word or a subword. There are two methods. Counting co-occurrences is quick,
and finds every candidate. IBM Model 1 also weighs the candidates against each other.

A stopped run can only resume with the lexicon that it began with, so the results here must not change.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

BAND = 3  # Model 1 looks for a token's translation within this many places of the diagonal.
BAND_DECAY = 0.2
EM_ROUNDS = 4

Lines = Sequence[Sequence[int] | np.ndarray]


class Lexicon(NamedTuple):
    """Pairs of a source token and a target token, each with a count, ordered by source and then by target."""

    sources: np.ndarray
    targets: np.ndarray
    counts: np.ndarray

    def where(self, entries: np.ndarray) -> Self:
        """Returns the entries that a mask or a list of indices picks."""
        return type(self)(*(column[entries] for column in self))

    def best(self, scores: np.ndarray, most: int) -> tuple[Self, np.ndarray]:
        """Returns the `most` highest-scoring entries of each source token, and their ranks from 0.

        Of entries with equal scores, the earlier one wins.
        """
        groups = np.split(np.arange(len(scores)), np.flatnonzero(np.diff(self.sources)) + 1)
        chosen = [group[np.argsort(-scores[group], kind="stable")[:most]] for group in groups]
        return self.where(np.concatenate(chosen)), np.concatenate([np.arange(len(group)) for group in chosen])


class Side(NamedTuple):
    """The source lines or the target lines of some pairs."""

    tokens: np.ndarray  # (N,), line after line
    lengths: np.ndarray  # (L,)

    @classmethod
    def of(cls, lines: Lines, end_mark: int | None = None) -> Self:
        """Joins the lines, with `end_mark` after each if one is given."""
        lengths = np.array([len(line) for line in lines], np.int64)
        tokens = np.fromiter(chain.from_iterable(lines), np.int64)
        if end_mark is None:
            return cls(tokens, lengths)
        return cls(np.insert(tokens, lengths.cumsum(), end_mark), lengths + 1)

    @property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    @property
    def line_numbers(self) -> np.ndarray:
        """(N,): the line that each token is in."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


def cooccurrences(source: Side, target: Side, size: int) -> tuple[Lexicon, np.ndarray, np.ndarray]:
    """Counts the sentence pairs that hold each source token together with each target token. Tokens are below `size`.

    Returns those counts, and for each side how many lines hold each token (size,).
    """
    in_source, in_target = _occurrences(source, size), _occurrences(target, size)
    together = (in_source.T @ in_target).tocsr().sorted_indices().tocoo()
    return Lexicon(together.row, together.col, together.data), in_source.sum(0), in_target.sum(0)


def _occurrences(side: Side, size: int) -> Any:
    """Returns a sparse (L, size) matrix with a 1 where a line holds a token."""
    from scipy.sparse import csr_array

    ones = np.ones(len(side.tokens), np.float32)
    return csr_array((ones, (side.line_numbers, side.tokens)), (len(side.lengths), size)).sign()


def ibm_model_1(source: Side, target: Side, size: int, smoothing: float) -> Lexicon:
    """Returns how often each source token is expected to be aligned with each target token (Brown et al. 1993).

    Alignments have a prior for the diagonal. `smoothing` is added to each source token's count. No line may be empty.
    """
    offsets, line = np.arange(-BAND, BAND + 1), target.line_numbers
    relative_place = (np.arange(len(line)) - target.starts[line] + 0.5) / target.lengths[line]
    length = source.lengths[line, None]
    places = (relative_place[:, None] * length).astype(int) + offsets
    prior = ((places >= 0) & (places < length)) * np.exp(-BAND_DECAY * np.abs(offsets), dtype=np.float32)
    candidates = source.tokens.take(source.starts[line, None] + places, mode="clip")
    token_pairs, entries = np.unique(candidates * size + target.tokens[:, None], return_inverse=True)
    sources, targets = np.divmod(token_pairs, size)
    probabilities = np.ones(len(token_pairs), np.float32)
    for _ in range(EM_ROUNDS):
        weights = prior * probabilities[entries.reshape(prior.shape)]
        counts = np.bincount(entries.ravel(), (weights / weights.sum(1, keepdims=True)).ravel())
        probabilities = (counts / (np.bincount(sources, counts, size)[sources] + smoothing)).astype(np.float32)
    return Lexicon(sources, targets, counts)
