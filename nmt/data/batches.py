"""Cuts a corpus into an endless series of batches, each with about the same number of target tokens.

Each epoch is shuffled and split into pools. A pool is sorted by length and cut into batches, which are shuffled again.
A batch depends only on the seed and its position in the series, so a run can resume at any batch.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nmt.data.store import Store

POOL_PAIRS = 100_000  # So many pairs, at most, are sorted by length together.

IdPair = tuple[np.ndarray, np.ndarray]


class Position(NamedTuple):
    """Where a batch is in the series: its epoch, its pool in that epoch, and its number in that pool."""

    epoch: int = 0
    pool: int = 0
    batch: int = 0


class Draw(NamedTuple):
    """The pairs that were drawn for a batch, before their tokens are read."""

    lines: list[np.ndarray]  # For each training example, the indices of its pairs. `data.join` allows several.
    length_rank: float  # From 0 for the shortest batch of its pool to nearly 1 for the longest.
    next_position: Position
    shape: tuple[int, int, int]  # The number of examples, and the longest source and target in tokens, with EOS.


class Batches:
    """The training batches of a token store."""

    def __init__(self, store: Store, batch_tokens: int, seed: int, join: int = 1, weights: np.ndarray | None = None):
        """An example joins from 1 to `join` pairs. `weights` says how often each pair comes in an epoch."""
        self.store, self.batch_tokens, self.seed, self.join, self.weights = store, batch_tokens, seed, join, weights
        self.epoch_size = len(store) if weights is None else math.ceil(weights.sum(dtype=float))

    def _epoch(self, number: int) -> np.ndarray:
        """Returns the indices of an epoch's pairs, shuffled.

        A pair with a fractional weight such as 0.5 comes in some epochs and not in others.
        """
        rng = np.random.default_rng([self.seed, number])
        order = np.arange(len(self.store), dtype=np.uint32)
        rng.shuffle(order)
        if self.weights is not None:
            # Rounding the running total, and not each weight, keeps the epoch's size exact.
            running_total = np.ceil(self.weights[order].cumsum(dtype=float))
            copies = np.diff(running_total, prepend=0).astype(int)
            order = order.repeat(copies)
            rng.shuffle(order)
        return order

    def draws(self, start: Position) -> Iterator[Draw]:
        """Yields the batches from `start` on, without end."""
        epoch, first_pool, first_batch = start
        while True:
            order = self._epoch(epoch)
            pools = np.array_split(order, math.ceil(len(order) / POOL_PAIRS))
            for pool in range(first_pool, len(pools)):
                yield from self._cut(pools[pool], Position(epoch, pool, first_batch))
                first_batch = 0
            epoch, first_pool = epoch + 1, 0

    def _cut(self, pairs: np.ndarray, start: Position) -> Iterator[Draw]:
        """Cuts one pool into batches of similar lengths, and yields them in random order from `start` on."""
        rng = np.random.default_rng([self.seed, start.epoch, start.pool, 1])
        line_ends = np.cumsum(rng.integers(1, self.join + 1, len(pairs)))
        edges = np.concatenate([[0], line_ends[line_ends < len(pairs)], [len(pairs)]])
        source_lengths, target_lengths = (  # Of each example, with EOS.
            np.add.reduceat(lengths[pairs].astype(np.int64), edges[:-1]) + 1
            for lengths in (self.store.source_lengths, self.store.target_lengths)
        )
        shortest_first = np.lexsort((source_lengths, target_lengths))
        tokens = np.cumsum(target_lengths[shortest_first])
        count = max(1, round(tokens[-1] / self.batch_tokens))
        batch_of_line = (tokens - 1) * count // tokens[-1]
        batches = np.split(shortest_first, np.flatnonzero(np.diff(batch_of_line)) + 1)
        ranks = rng.permutation(len(batches))
        for place, rank in enumerate(ranks[start.batch :], start.batch):
            members = batches[rank]
            lines = [pairs[edges[line] : edges[line + 1]] for line in members]
            shape = (len(lines), int(source_lengths[members].max()), int(target_lengths[members].max()))
            yield Draw(lines, rank / len(batches), start._replace(batch=place + 1), shape)

    def read(self, draw: Draw) -> list[IdPair]:
        """Returns the source ids and the target ids of each example in the batch."""
        return [self._joined(line.tolist()) for line in draw.lines]

    def _joined(self, pairs: list[int]) -> IdPair:
        sources = [self.store.source(pair) for pair in pairs]
        targets = [self.store.target(pair) for pair in pairs]
        if len(pairs) == 1:
            return sources[0], targets[0]
        return np.concatenate(sources), np.concatenate(targets)


def by_length(lengths: list[int], max_sentences: int, max_tokens: int, band: int | None = None) -> Iterator[list[int]]:
    """Groups the indices of `lengths` into batches, shortest first.

    A batch has at most `max_sentences` sentences, and at most `max_tokens` tokens with padding unless one sentence
    alone has more. With `band`, all of its lengths have the same `length // band`.
    """
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        is_full = len(group) == max_sentences or (len(group) + 1) * lengths[index] > max_tokens
        leaves_band = group and band and lengths[index] // band > lengths[group[0]] // band
        if group and (is_full or leaves_band):
            yield group
            group = []
        group.append(index)
    if group:
        yield group
