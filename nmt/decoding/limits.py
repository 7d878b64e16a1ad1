"""Limits the length of a line, and the number of lines that are translated at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from nmt.data.vocabulary import MAX_SUBWORDS, Vocabulary
from nmt.support.console import progress
from nmt.support.errors import NmtError
from nmt.text.translation import Translation

MAX_SEARCH_SIZE = 150_000  # Source subwords times beam size, since every hypothesis attends to the whole source.
CHUNK_LINES = 2048  # Input is read in chunks of this many lines. Each chunk is sorted by length and cut into batches.
EXPORT_CHUNK_LINES = 8192  # An export is quick enough to wait for more lines, which fill its batches better.

T = TypeVar("T")


class LineTooLong(NmtError):
    """A line has too many subwords, either for any search or for a beam of `width`. `index` counts from 0."""

    def __init__(self, index: int, subwords: int, width: int = 1, max_subwords: int = MAX_SUBWORDS) -> None:
        if subwords > max_subwords:
            limit = f"the limit is {max_subwords:,}. Cut"
        else:
            most = MAX_SEARCH_SIZE // width
            limit = f"with {width:,} hypotheses the limit is {most:,}. Lower --beam or --n-best, or cut"
        super().__init__(f"line {index + 1} has {subwords:,} subwords, and {limit} it into sentences.")
        self.index, self.subwords, self.width, self.max_subwords = index, subwords, width, max_subwords

    def __reduce__(self) -> tuple[type, tuple[int, ...]]:  # Lets a worker process pickle the error.
        return type(self), (self.index, self.subwords, self.width, self.max_subwords)


def check_lengths(lines: Iterable[list[int]], max_subwords: int = MAX_SUBWORDS) -> None:
    """Raises `LineTooLong` for the first line that has more than `max_subwords` ids."""
    for index, ids in enumerate(lines):
        if len(ids) > max_subwords:
            raise LineTooLong(index, len(ids), max_subwords=max_subwords)


def within_limit(vocabulary: Vocabulary, source: str, target: str = "") -> bool:
    """Returns whether the source and the target each have at most the vocabulary's `max_subwords`."""
    reading = vocabulary.read(source)
    return max(len(reading.ids), len(vocabulary.encode_target(target, reading))) <= vocabulary.max_subwords


@contextmanager
def numbered_as(indices: Sequence[int]) -> Iterator[None]:
    """Corrects the line number of a `LineTooLong` that is raised inside the block.

    The block works on some lines of the input, and `indices` holds the index of each in the whole input.
    """
    try:
        yield
    except LineTooLong as error:
        raise LineTooLong(indices[error.index], error.subwords, error.width, error.max_subwords) from None


def chunks(items: Iterable[T], size: int = CHUNK_LINES) -> Iterator[list[T]]:
    """Yields the items in lists of up to `size`."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def best_texts(search: Callable[[list[str]], list[list[Translation]]], lines: Iterable[str], size: int) -> list[str]:
    """Returns the best translation of each line. It searches `size` lines at a time, and shows its progress."""
    lines = as_lines(lines)
    texts: list[str] = []
    with progress("translating", len(lines)) as update:
        for chunk in chunks(lines, size):
            with numbered_as(range(len(texts), len(lines))):
                texts += [translations[0].text for translations in search(chunk)]
            update(len(texts))
    return texts


def as_lines(lines: Iterable[T]) -> list[T]:
    """Returns the lines as a list. It refuses a single string, whose characters would be taken for lines."""
    if isinstance(lines, str):
        raise TypeError("pass a list of lines, not one string")
    return list(lines)
