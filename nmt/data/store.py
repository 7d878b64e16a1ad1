"""The token store: a tokenized corpus on disk. It is memory-mapped, so it may be larger than the RAM."""

import hashlib
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path

import numpy as np

from nmt.corpora.formats.prepared import LENGTHS_FILE, TOKENS_FILE
from nmt.corpora.formats.reader import Pair
from nmt.corpora.workers import map_chunks
from nmt.data.vocabulary import Vocabulary
from nmt.support.files import atomic

LENGTH_TYPE = np.dtype("<i4")
MAX_CACHED_WORDS = 400_000
LONGEST_CACHED_WORD = 30

PairEncoder = Callable[[Pair], tuple[list[int], list[int]]]


def _id_type(vocabulary: Vocabulary) -> np.dtype:
    return np.dtype("<u2" if len(vocabulary) <= 2**16 else "<i4")


class TokenStore:
    """The subword ids of a corpus's pairs, without BOS or EOS. Each source is followed by its target."""

    def __init__(self, folder: Path, vocabulary: Vocabulary) -> None:
        # These are plain arrays over the map, because slicing a np.memmap is several times slower.
        self._tokens = np.asarray(np.memmap(folder / TOKENS_FILE, _id_type(vocabulary), "r"))
        lengths = np.asarray(np.memmap(folder / LENGTHS_FILE, LENGTH_TYPE, "r"))
        self.source_lengths, self.target_lengths = lengths[0::2], lengths[1::2]
        self._ends = np.cumsum(self.source_lengths + self.target_lengths, dtype=np.int64)
        self.target_tokens = int(self.target_lengths.sum(dtype=np.int64)) + len(self)  # With an EOS for each pair.

    def __len__(self) -> int:
        return len(self._ends)

    def source(self, index: int) -> np.ndarray:
        end = self._ends[index] - self.target_lengths[index]
        return self._tokens[end - self.source_lengths[index] : end]

    def target(self, index: int) -> np.ndarray:
        end = self._ends[index]
        return self._tokens[end - self.target_lengths[index] : end]


class JoinedStores:
    """Two stores that are read as one: the pairs of the first, and then those of the second."""

    def __init__(self, first: "Store", second: "Store") -> None:
        self.first, self.second = first, second
        self.source_lengths: np.ndarray = np.concatenate([first.source_lengths, second.source_lengths])
        self.target_lengths: np.ndarray = np.concatenate([first.target_lengths, second.target_lengths])
        self.target_tokens: int = first.target_tokens + second.target_tokens

    def __len__(self) -> int:
        return len(self.source_lengths)

    def source(self, index: int) -> np.ndarray:
        return self.first.source(index) if index < len(self.first) else self.second.source(index - len(self.first))

    def target(self, index: int) -> np.ndarray:
        return self.first.target(index) if index < len(self.first) else self.second.target(index - len(self.first))


Store = TokenStore | JoinedStores


def write_store(
    folder: Path,
    pairs: Iterable[Pair],
    total: int,
    vocabulary: Vocabulary,
    threads: int | None,
    encode: PairEncoder | None = None,
    saved: Path | None = None,
) -> str:
    """Tokenizes `total` pairs into a store in `folder`, and returns a hash of what it wrote.

    It uses `encode` if that is given, and else the vocabulary. `saved` is a folder in which finished chunks are kept,
    so that an interrupted call can go on.
    """
    if encode:
        work = partial(_encode_by_pair, encode, _id_type(vocabulary))
    else:
        work = partial(_encode_by_word, vocabulary.model)
    hashes = hashlib.sha256(), hashlib.sha256()
    with (
        atomic(folder / TOKENS_FILE) as tokens_path,
        atomic(folder / LENGTHS_FILE) as lengths_path,
        tokens_path.open("wb") as tokens,
        lengths_path.open("wb") as lengths,
    ):
        for encoded in map_chunks(work, pairs, total, "Tokenizing", threads, saved):
            for content, file, running_hash in zip(encoded, (tokens, lengths), hashes, strict=True):
                file.write(content.data)
                running_hash.update(content.data)
    _word_ids.cache_clear()
    return "".join(running_hash.hexdigest() for running_hash in hashes)


class _WordIds(dict[str, bytes]):
    """A cache of each word's ids, as bytes. Most words recur, and a look-up is much faster than tokenizing."""

    def __init__(self, model: bytes) -> None:
        self.vocabulary = Vocabulary(model)
        self.id_type = _id_type(self.vocabulary)

    def __missing__(self, word: str) -> bytes:
        ids = np.array(self.vocabulary.encode([word])[0], self.id_type).tobytes()
        if len(self) >= MAX_CACHED_WORDS:
            self.clear()
        if len(word) <= LONGEST_CACHED_WORD:
            self[word] = ids
        return ids


_word_ids = lru_cache(maxsize=1)(_WordIds)


def _encode_by_word(model: bytes, pairs: list[Pair]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ids of all sources and targets in one array, and the length of each in another."""
    words = _word_ids(model)
    lines = [b"".join(map(words.__getitem__, line.split())) for line in chain.from_iterable(pairs)]
    lengths = np.array([len(line) // words.id_type.itemsize for line in lines], LENGTH_TYPE)
    return np.frombuffer(b"".join(lines), words.id_type), lengths


def _encode_by_pair(encode: PairEncoder, id_type: np.dtype, pairs: list[Pair]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the same two arrays as `_encode_by_word`, with the ids that `encode` gives each pair."""
    lines = list(chain.from_iterable(map(encode, pairs)))
    lengths = np.array(list(map(len, lines)), LENGTH_TYPE)
    return np.fromiter(chain.from_iterable(lines), id_type), lengths
