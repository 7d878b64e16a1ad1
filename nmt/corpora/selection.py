"""Decides what becomes of each pair of a corpus: trained on, held out or dropped."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from hashlib import blake2b
from itertools import compress
from pathlib import Path

import numpy as np

from nmt.corpora.corpus import Corpus
from nmt.corpora.formats.reader import Pair
from nmt.corpora.noise import Noise, are_repeated, judge, pair_hashes
from nmt.corpora.workers import map_chunks
from nmt.settings.schema import DataSettings
from nmt.support.languages import LOGOGRAPHIC_SCRIPTS, Languages, length_unit, script_of, text_length
from nmt.support.text import normalize

MAX_HELD_OUT = 2000
MAX_HELD_OUT_SHARE = 0.05
BAND = 2**64 // 25
"""The hashes that a held-out set draws on: 4%, so that chance seldom takes it past its share."""
MAX_WORD_CHARACTERS = 40  # On average over a line at the cap. Longer "words" are not text.
SPARE_PAIRS = 1.2  # Times those that a sample still lacks are cleaned at once.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Fate(IntEnum):
    TRAIN = 0
    VALID = 1
    TEST = 2
    BLANK = 3
    TOO_LONG = 4
    MISMATCHED = 5
    RESERVED = 6
    """Among the hashes of a held-out set that was full."""
    NOT_DRAWN = 7
    NOISE = 8


@dataclass(frozen=True)
class Selection:
    """A row for each pair of the corpus's training split, in its order."""

    fates: np.ndarray
    hashes: np.ndarray
    lengths: np.ndarray
    valid: list[Pair]
    test: list[Pair]
    sample: list[Pair]
    """Training pairs from all over the corpus."""


def source_hashes(pairs: list[Pair]) -> np.ndarray:
    digests = (blake2b(normalize(source).encode(), digest_size=8).digest() for source, _ in pairs)
    return np.frombuffer(b"".join(digests), "<u8")


def select(
    corpus: Corpus, settings: DataSettings, sample_size: int, threads: int | None = None, saved: Path | None = None
) -> Selection:
    """`saved` is a folder for the work so far, from which a call that was stopped goes on."""
    given = {Fate.VALID: list(corpus.pairs("valid")), Fate.TEST: list(corpus.pairs("test"))}
    read = partial(_read, corpus.languages, settings)
    chunks = map_chunks(read, corpus.pairs("train"), corpus.count(), "Reading", threads, saved)
    fates, hashes, lengths, whole_hashes = map(np.concatenate, zip(*chunks, strict=True))
    bands = {fate: first_hash for fate, first_hash in ((Fate.TEST, 0), (Fate.VALID, 2**63)) if not given[fate]}
    if settings.clean:
        fates[are_repeated(whole_hashes) & (fates != Fate.BLANK)] = Fate.NOISE
        may_be_held_out = np.zeros(len(fates), bool)
        for first_hash in bands.values():
            may_be_held_out |= _in_band(hashes, first_hash)
        _drop_noise(corpus, fates, may_be_held_out, settings.max_pairs, threads, saved)
    for fate, first_hash in bands.items():
        _hold_out(fates, hashes, fate, first_hash)
    drawn = _in_drawing_order(np.flatnonzero(fates == Fate.TRAIN))
    fates[drawn[settings.max_pairs or len(drawn) :]] = Fate.NOT_DRAWN

    wanted = (fates == Fate.VALID) | (fates == Fate.TEST)
    wanted[drawn[: settings.max_pairs][:sample_size]] = True
    texts: dict[Fate, list[Pair]] = {Fate.TRAIN: [], **given}
    wanted_pairs = compress(corpus.pairs("train"), wanted.tobytes())
    for pair, fate in zip(wanted_pairs, fates[wanted].tolist(), strict=False):
        texts[fate].append(pair)
    return Selection(fates, hashes, lengths, texts[Fate.VALID], texts[Fate.TEST], texts[Fate.TRAIN])


def _read(languages: Languages, settings: DataSettings, pairs: list[Pair]) -> tuple[np.ndarray, ...]:
    plain = ((normalize(source), normalize(target)) for source, target in pairs if settings.clean)
    return *judge_lengths(languages, settings, pairs), pair_hashes(plain)


def _in_drawing_order(places: np.ndarray) -> np.ndarray:
    """Multiples of the golden ratio spread any first N evenly over the corpus, with no seed."""
    return places[np.argsort(places.astype(np.uint64) * GOLDEN_RATIO)]


def _drop_noise(
    corpus: Corpus,
    fates: np.ndarray,
    may_be_held_out: np.ndarray,
    max_pairs: int | None,
    threads: int | None,
    saved: Path | None,
) -> None:
    """Cleaning is slow, so for a sample only as many pairs are judged as it takes to fill it."""
    is_open = (fates != Fate.BLANK) & (fates != Fate.NOISE)
    queue = _in_drawing_order(np.flatnonzero((fates == Fate.TRAIN) & ~may_be_held_out))
    needed, judged = max_pairs or len(fates), 0
    chosen = is_open & (may_be_held_out | (needed * SPARE_PAIRS >= len(queue)))
    while True:
        more = math.ceil(SPARE_PAIRS * (needed - np.count_nonzero(fates[queue[:judged]] == Fate.TRAIN)))
        round_end = judged + max(more, judged // 4)  # Rounds grow, since each reads the corpus again.
        chosen[queue[judged:round_end]] = more > 0
        if not chosen.any():
            return
        pairs, folder = compress(corpus.pairs("train"), chosen.tobytes()), saved and saved / f"from-{judged}"
        chunks = map_chunks(partial(judge, corpus.languages), pairs, int(chosen.sum()), "Cleaning", threads, folder)
        noise = np.concatenate([noise for noise, _ in chunks])
        fates[np.flatnonzero(chosen)[noise != Noise.NONE]] = Fate.NOISE
        judged, chosen = round_end, np.zeros_like(chosen)


def judge_lengths(languages: Languages, settings: DataSettings, pairs: list[Pair]) -> tuple[np.ndarray, ...]:
    lengths, characters = np.zeros((2, len(pairs), 2), np.int32)
    for side, language in enumerate(languages):
        lines = [pair[side] for pair in pairs]
        lengths[:, side] = [text_length(line, language) for line in lines]
        characters[:, side] = [len(line) for line in lines]
    words = lengths / [_units_per_word(language) for language in languages]
    longest = MAX_WORD_CHARACTERS * max(settings.max_length, 25.0)
    fates = np.full(len(pairs), Fate.TRAIN, np.uint8)
    # One word against four is no sign of a misalignment, so a side counts as two words at least.
    ratios = words.max(axis=1) / np.maximum(words.min(axis=1), 2)
    fates[ratios > settings.max_ratio] = Fate.MISMATCHED
    fates[characters[:, 1] > longest * settings.max_ratio] = Fate.MISMATCHED
    fates[(lengths[:, 0] > float(settings.max_length)) | (characters[:, 0] > longest)] = Fate.TOO_LONG
    if settings.cap_target:
        fates[words[:, 1] > settings.max_length / _units_per_word(languages[0])] = Fate.TOO_LONG
    fates[lengths.min(axis=1) == 0] = Fate.BLANK
    return fates, source_hashes(pairs), lengths.copy()


def _units_per_word(language: str) -> int:
    """Roughly, so that a length in characters can be set against one in words."""
    if length_unit(language) == "words":
        return 1
    return 2 if script_of(language) in LOGOGRAPHIC_SCRIPTS else 5


def _in_band(hashes: np.ndarray, first_hash: int) -> np.ndarray:
    return hashes - np.uint64(first_hash) < np.uint64(BAND)


def _hold_out(fates: np.ndarray, hashes: np.ndarray, fate: Fate, first_hash: int) -> None:
    """Gives `fate` to the pairs with the lowest hashes in a fixed band, long and mismatched ones included.

    No other pair of the band is trained on unless the set is at `MAX_HELD_OUT`. From there on, a growing corpus
    only lowers the last hash taken, so a pair that was once trained on is never held out.
    """
    room = min(MAX_HELD_OUT, int(len(fates) * MAX_HELD_OUT_SHARE))
    if not room:
        return
    band = np.flatnonzero(_in_band(hashes, first_hash) & (fates != Fate.BLANK) & (fates != Fate.NOISE))
    band = band[np.argsort(hashes[band], kind="stable")]
    if len(band) > MAX_HELD_OUT:
        band = band[hashes[band] <= hashes[band[MAX_HELD_OUT - 1]]]
    fates[band[:room]] = fate
    fates[band[room:]] = Fate.RESERVED
