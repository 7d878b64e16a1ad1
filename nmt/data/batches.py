"""Endless batches of about equal token counts. Each follows from the seed and its position alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nmt.data.store import Store

POOL_PAIRS = 100_000  # Pairs that are sorted by length together.

IdPair = tuple[np.ndarray, np.ndarray]


class Position(NamedTuple):
    epoch: int = 0
    pool: int = 0
    batch: int = 0


class Draw(NamedTuple):
    """A batch before its tokens are read."""

    lines: list[np.ndarray]  # For each line, the pairs that it joins.
    length_rank: float  # From 0 for the shortest batch of its pool towards 1 for the longest.
    next_position: Position
    shape: tuple[int, int, int]  # Its lines, and the tokens of its longest source and target, with their end marks.


class Batches:
    def __init__(self, store: Store, batch_tokens: int, seed: int, join: int = 1, weights: np.ndarray | None = None):
        """`weights` says how often each pair comes in an epoch."""
        self.store, self.batch_tokens, self.seed, self.join, self.weights = store, batch_tokens, seed, join, weights
        self.epoch_size = len(store) if weights is None else math.ceil(weights.sum(dtype=float))

    def _epoch(self, number: int) -> np.ndarray:
        """Its pairs, shuffled. Those of a weight such as 0.5 are drawn anew each time."""
        random, order = np.random.default_rng([self.seed, number]), np.arange(len(self.store), dtype=np.uint32)
        random.shuffle(order)
        if self.weights is not None:
            order = order.repeat(np.diff(np.ceil(self.weights[order].cumsum(dtype=float)), prepend=0).astype(int))
            random.shuffle(order)
        return order

    def draws(self, start: Position) -> Iterator[Draw]:
        epoch, first_pool, first_batch = start
        while True:
            order = self._epoch(epoch)
            pools = np.array_split(order, math.ceil(len(order) / POOL_PAIRS))
            for pool in range(first_pool, len(pools)):
                yield from self._cut(pools[pool], Position(epoch, pool, first_batch))
                first_batch = 0
            epoch, first_pool = epoch + 1, 0

    def _cut(self, pairs: np.ndarray, start: Position) -> Iterator[Draw]:
        random = np.random.default_rng([self.seed, start.epoch, start.pool, 1])
        line_ends = np.cumsum(random.integers(1, self.join + 1, len(pairs)))
        edges = np.concatenate([[0], line_ends[line_ends < len(pairs)], [len(pairs)]])
        source, target = (
            np.add.reduceat(lengths[pairs].astype(np.int64), edges[:-1]) + 1
            for lengths in (self.store.source_lengths, self.store.target_lengths)
        )
        shortest_first = np.lexsort((source, target))
        tokens = np.cumsum(target[shortest_first])
        count = max(1, round(tokens[-1] / self.batch_tokens))
        batch_of_line = (tokens - 1) * count // tokens[-1]
        batches = np.split(shortest_first, np.flatnonzero(np.diff(batch_of_line)) + 1)
        ranks = random.permutation(len(batches))
        for place, rank in enumerate(ranks[start.batch :], start.batch):
            lines = [pairs[edges[line] : edges[line + 1]] for line in batches[rank]]
            shape = (len(lines), int(source[batches[rank]].max()), int(target[batches[rank]].max()))
            yield Draw(lines, rank / len(batches), start._replace(batch=place + 1), shape)

    def read(self, draw: Draw) -> list[IdPair]:
        return [self._joined(line.tolist()) for line in draw.lines]

    def _joined(self, pairs: list[int]) -> IdPair:
        sources = [self.store.source(pair) for pair in pairs]
        targets = [self.store.target(pair) for pair in pairs]
        if len(pairs) == 1:
            return sources[0], targets[0]
        return np.concatenate(sources), np.concatenate(targets)


def by_length(lengths: list[int], max_sentences: int, max_tokens: int, band: int | None = None) -> Iterator[list[int]]:
    """Groups the indices of `lengths`, shortest first, within a count, a padded size, and a band of lengths."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        is_full = len(group) == max_sentences or (len(group) + 1) * lengths[index] > max_tokens
        if group and (is_full or (band and lengths[index] // band > lengths[group[0]] // band)):
            yield group
            group = []
        group.append(index)
    if group:
        yield group
