"""How long a line may be, and how many are worked on at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from nmt.data.vocabulary import Vocabulary
from nmt.support.errors import NmtError

MAX_SUBWORDS = 4096  # In one line. Time grows with the square of a line's length.
MAX_SEARCH_SIZE = 150_000  # A line's subwords times the beam: each hypothesis attends to them all at each step.
WINDOW_LINES = 2048  # Lines that are sorted by length together.

T = TypeVar("T")


class LineTooLong(NmtError):
    def __init__(self, index: int, subwords: int, width: int = 1) -> None:
        if subwords > MAX_SUBWORDS:
            limit = f"the limit is {MAX_SUBWORDS:,}. Cut"
        else:
            most = MAX_SEARCH_SIZE // width
            limit = f"with {width:,} hypotheses the limit is {most:,}. Lower --beam or --n-best, or cut"
        super().__init__(f"line {index + 1} has {subwords:,} subwords, and {limit} it into sentences.")
        self.index, self.subwords, self.width = index, subwords, width

    def __reduce__(self) -> tuple[type, tuple[int, int, int]]:  # So that it can cross from a worker process.
        return type(self), (self.index, self.subwords, self.width)


def check_lengths(lines: Iterable[list[int]]) -> None:
    for index, ids in enumerate(lines):
        if len(ids) > MAX_SUBWORDS:
            raise LineTooLong(index, len(ids))


def within_limit(vocabulary: Vocabulary, source: str, target: str = "") -> bool:
    """Whether neither would raise `LineTooLong`."""
    reading = vocabulary.read(source)
    return max(len(reading.ids), len(vocabulary.encode_target(target, reading))) <= MAX_SUBWORDS


@contextmanager
def numbered_as(indices: Sequence[int]) -> Iterator[None]:
    """For work on these lines of the input: a refused one gets its number in the whole."""
    try:
        yield
    except LineTooLong as error:
        raise LineTooLong(indices[error.index], error.subwords, error.width) from None


def windows(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while window := list(islice(remaining, WINDOW_LINES)):
        yield window
