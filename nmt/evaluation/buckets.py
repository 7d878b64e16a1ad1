"""Groups test sentences into buckets by the length of their source, for scores by length."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nmt.support.errors import UsageError

DEFAULT_EDGES = (10, 20, 30, 40, 50, 60)  # An edge is the greatest length in a bucket: 1-10, 11-20, ..., 61+.
MAX_EDGES = 100
THIN_BELOW = 30  # A bucket with fewer sentences is "thin": too small for a significance test.


@dataclass(frozen=True, eq=False)
class Bucket:
    """The test sentences whose source length is from `min` to `max`, both included."""

    min: int
    max: int | None  # None for the last bucket, which has no upper limit.
    lines: np.ndarray  # The indices of its sentences in the test set.

    @property
    def sentences(self) -> int:
        return len(self.lines)

    @property
    def thin(self) -> bool:
        """Whether the bucket has some sentences, but too few for a significance test."""
        return 0 < self.sentences < THIN_BELOW

    @property
    def label(self) -> str:
        return range_label(self.min, self.max)


def range_label(least: int, most: int | None) -> str:
    if most is None:
        return f"{least}+"
    return str(least) if least == most else f"{least}-{most}"


def check_edges(edges: Sequence[int]) -> None:
    is_increasing = all(low < high for low, high in pairwise([0, *edges, 10**9]))
    if not (is_increasing and 1 <= len(edges) <= MAX_EDGES):
        raise UsageError(f"--buckets takes 1 to {MAX_EDGES} positive lengths in increasing order, such as 10,20,30")


def parse_edges(text: str) -> list[int]:
    try:
        return [int(edge) for edge in text.replace(",", " ").split()]
    except ValueError:
        raise UsageError(f"--buckets takes whole numbers, such as 10,20,30, not {text!r}") from None


def split_by_length(lengths: Sequence[int], edges: Sequence[int]) -> list[Bucket]:
    """Returns one bucket that ends at each edge, and a last one for all longer sentences.

    A blank sentence, of length 0, goes into the first bucket.
    """
    bucket_of_sentence = np.searchsorted(edges, lengths)
    minimums = [1, *(edge + 1 for edge in edges)]
    maximums = [*edges, None]
    return [
        Bucket(shortest, longest, np.flatnonzero(bucket_of_sentence == index))
        for index, (shortest, longest) in enumerate(zip(minimums, maximums, strict=True))
    ]


def short_and_long(lengths: Sequence[int]) -> list[Bucket]:
    """Returns the shortest and the longest quarter of the sentences. Sentences of one length stay together."""
    lower, upper = np.quantile(lengths, [0.25, 0.75], method="inverted_cdf").tolist()
    longest_short = max(lower, 1)
    short, _, long = split_by_length(lengths, [longest_short, max(upper - 1, longest_short)])
    return [short, long]


def consecutive(counts: Sequence[int]) -> list[Bucket]:
    """Returns buckets labelled 1, 2, ...: the first `counts[0]` lines, the next `counts[1]` lines, and so on."""
    bounds = pairwise(np.cumsum([0, *counts]))
    return [Bucket(number, number, np.arange(start, end)) for number, (start, end) in enumerate(bounds, start=1)]
