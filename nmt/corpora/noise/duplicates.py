"""Finds the pairs that have come before, by a hash of each."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from nmt.corpora.formats.reader import Pair

LONGEST_WORD = 20  # Characters. A longer line without spaces is a sentence, as in Chinese.
MAY_REPEAT = bytes(8)  # In place of a hash.


def pair_hashes(pairs: Iterable[Pair]) -> np.ndarray:
    """Returns a hash of each normalised pair, in which case does not count."""
    return np.frombuffer(b"".join(map(_digest, pairs)), "<u8")


def _digest(pair: Pair) -> bytes:
    """A pair of single words may repeat: a catalogue lists "May" once for each of its contexts."""
    text = "\t".join(pair)
    if " " not in text and max(map(len, pair)) <= LONGEST_WORD:
        return MAY_REPEAT
    return blake2b(text.casefold().encode(), digest_size=8).digest()


def are_duplicates(hashes: np.ndarray) -> np.ndarray:
    """Returns whether each of the `pair_hashes` has come before."""
    has_come_before = hashes != int.from_bytes(MAY_REPEAT)
    has_come_before[np.unique(hashes, return_index=True)[1]] = False
    return np.asarray(has_come_before)
