"""Limits the length of a line, and the number of lines that are translated at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from nmt.data.vocabulary import Vocabulary
from nmt.support.errors import NmtError

MAX_SUBWORDS = 4096  # In one line. Time grows with the square of a line's length.
MAX_SEARCH_SIZE = 150_000  # Source subwords times beam size, since every hypothesis attends to the whole source.
CHUNK_LINES = 2048  # Input is read in chunks of this many lines. Each chunk is sorted by length and cut into batches.

T = TypeVar("T")


class LineTooLong(NmtError):
    """A line has too many subwords, either for any search or for a beam of `width`. `index` counts from 0."""

    def __init__(self, index: int, subwords: int, width: int = 1) -> None:
        if subwords > MAX_SUBWORDS:
            limit = f"the limit is {MAX_SUBWORDS:,}. Cut"
        else:
            most = MAX_SEARCH_SIZE // width
            limit = f"with {width:,} hypotheses the limit is {most:,}. Lower --beam or --n-best, or cut"
        super().__init__(f"line {index + 1} has {subwords:,} subwords, and {limit} it into sentences.")
        self.index, self.subwords, self.width = index, subwords, width

    def __reduce__(self) -> tuple[type, tuple[int, int, int]]:  # Lets a worker process pickle the error.
        return type(self), (self.index, self.subwords, self.width)


def check_lengths(lines: Iterable[list[int]]) -> None:
    """Raises `LineTooLong` for the first line that has more than `MAX_SUBWORDS` ids."""
    for index, ids in enumerate(lines):
        if len(ids) > MAX_SUBWORDS:
            raise LineTooLong(index, len(ids))


def within_limit(vocabulary: Vocabulary, source: str, target: str = "") -> bool:
    """Returns whether the source and the target each have at most `MAX_SUBWORDS` subwords."""
    reading = vocabulary.read(source)
    return max(len(reading.ids), len(vocabulary.encode_target(target, reading))) <= MAX_SUBWORDS


@contextmanager
def numbered_as(indices: Sequence[int]) -> Iterator[None]:
    """Corrects the line number of a `LineTooLong` that is raised inside the block.

    The block works on some lines of the input, and `indices` holds the index of each in the whole input.
    """
    try:
        yield
    except LineTooLong as error:
        raise LineTooLong(indices[error.index], error.subwords, error.width) from None


def chunks(items: Iterable[T]) -> Iterator[list[T]]:
    """Yields the items in lists of up to `CHUNK_LINES`."""
    remaining = iter(items)
    while chunk := list(islice(remaining, CHUNK_LINES)):
        yield chunk
