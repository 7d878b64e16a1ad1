"""Decides what becomes of each pair of a corpus: trained on, held out or dropped."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from hashlib import blake2b
from itertools import chain, compress
from pathlib import Path

import numpy as np

from nmt.corpora.corpus import Corpus
from nmt.corpora.formats.reader import Pair
from nmt.corpora.monolingual import sentences_of_line
from nmt.corpora.noise.duplicates import are_duplicates, pair_hashes
from nmt.corpora.noise.repair import with_repairs
from nmt.corpora.noise.rules import Noise, judge, repaired
from nmt.corpora.workers import map_chunks
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError
from nmt.support.languages import LOGOGRAPHIC_SCRIPTS, Languages, length_unit, script_of, text_length
from nmt.support.text import normalize

CleaningRules = Callable[[Languages, list[Pair]], tuple[np.ndarray, np.ndarray]]
"""Says whether each pair is noise, and gives the hash by which its duplicates are found."""

MAX_HELD_OUT = 2000
MAX_HELD_OUT_OF_TEACHER = 500  # A score against a teacher says little, and a student needs each sentence.
MAX_HELD_OUT_FRACTION = 0.05
BAND = 2**64 // 25
"""A held-out set takes its pairs from a band of 4% of all hashes, so that chance seldom takes it past that fraction."""
MAX_WORD_CHARACTERS = 40  # On average over a line at the cap. Longer "words" are not text.
SPARE_PAIRS = 1.2  # For each pair that a sample still lacks, so many are judged in one round.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Decision(IntEnum):
    """What becomes of a pair: the split that it is used in, or why it is dropped."""

    TRAIN = 0
    VALID = 1
    TEST = 2
    BLANK = 3
    TOO_LONG = 4
    MISMATCHED = 5
    RESERVED = 6
    """Among the hashes of a held-out set that was full, or a teacher's translation of a held-out source."""
    NOT_DRAWN = 7
    NOISE = 8


FIRST_HASHES = {Decision.TEST: 0, Decision.VALID: 2**63}  # Where each held-out set's band begins.


@dataclass(frozen=True)
class Selection:
    """The pairs chosen for training and for the held-out sets. Each array has a row for each training-split pair."""

    decisions: np.ndarray
    hashes: np.ndarray
    """Each source's hash before cleaning, so that cleaning moves no pair between training and the held-out sets."""
    lengths: np.ndarray
    is_repaired: np.ndarray
    valid: list[Pair]
    test: list[Pair]
    sample: list[Pair]
    """Training pairs from all over the corpus, but no derived ones. The vocabulary is learned from them."""

    def training_pairs(self, corpus: Corpus) -> Iterator[Pair]:
        return _chosen_pairs(corpus, self.decisions == Decision.TRAIN, self.is_repaired)


def source_hashes(pairs: list[Pair]) -> np.ndarray:
    return _hashes(normalize(source) for source, _ in pairs)


def _hashes(lines: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join(blake2b(line.encode(), digest_size=8).digest() for line in lines), "<u8")


def select(
    corpus: Corpus,
    settings: DataSettings,
    sample_size: int,
    threads: int | None = None,
    saved: Path | None = None,
    rules: CleaningRules | None = None,
) -> Selection:
    """Filters and cleans the training pairs, and holds out a validation or test set if the corpus lacks one.

    `saved` is a folder for the work so far, from which a call that was stopped goes on. With `data.clean`, any `rules`
    take the place of the usual rules and repairs.
    """
    given = {Decision.VALID: list(corpus.pairs("valid")), Decision.TEST: list(corpus.pairs("test"))}
    bands = {decision: first_hash for decision, first_hash in FIRST_HASHES.items() if not given[decision]}

    def read(work: Callable[..., tuple[np.ndarray, ...]], label: str, *options: object) -> Iterator[np.ndarray]:
        work = partial(work, corpus.languages, *options)
        chunks = map_chunks(work, corpus.pairs("train"), corpus.count(), label, threads, saved)
        return map(np.concatenate, zip(*chunks, strict=True))

    if settings.clean and not rules:
        judges_all = bool(corpus.teacher) or (settings.max_pairs or math.inf) * SPARE_PAIRS >= corpus.count()
        label = "Cleaning" if judges_all else "Reading"
        decisions, lengths, hashes, is_repaired, whole_hashes = read(_read_and_clean, label, settings, judges_all)
        _mark_as_noise(decisions, are_duplicates(whole_hashes))
        if settings.max_pairs and not judges_all:
            _judge_sample(corpus, decisions, _in_any_band(hashes, bands.values()), settings.max_pairs, threads, saved)
    else:
        decisions, lengths, hashes = read(_read, "Reading", settings)
        is_repaired = np.zeros(len(decisions), bool)
    if settings.clean and rules:
        is_noise, whole_hashes = read(rules, "Cleaning")
        _mark_as_noise(decisions, is_noise | are_duplicates(whole_hashes))
    # With `--data`, only its pairs are held out. They come before the teacher's.
    real = corpus.count_real() if corpus.teacher and corpus.sources else len(decisions)
    most = MAX_HELD_OUT_OF_TEACHER if corpus.teacher and not corpus.sources else MAX_HELD_OUT
    for decision, first_hash in bands.items():
        _hold_out(decisions[:real], hashes[:real], decision, first_hash, most)
    if real < len(decisions):
        is_held_out = np.isin(decisions[:real], list(bands))
        held_out = chain(compress(corpus.pairs("train"), is_held_out.tobytes()), *given.values())
        decisions[real:][np.isin(hashes[real:], _hashes(_sources(held_out, corpus.languages[0])))] = Decision.RESERVED
    drawn = in_drawing_order(np.flatnonzero(decisions == Decision.TRAIN))
    if settings.max_pairs:  # It limits the real pairs here. The teacher's were limited before it translated.
        decisions[drawn[drawn < real][settings.max_pairs :]] = Decision.NOT_DRAWN

    wanted = (decisions == Decision.VALID) | (decisions == Decision.TEST)
    drawn = drawn[decisions[drawn] == Decision.TRAIN]
    if originals := corpus.count_originals():
        drawn = drawn[drawn < originals]
    wanted[drawn[:sample_size]] = True
    texts: dict[Decision, list[Pair]] = {Decision.TRAIN: [], **given}
    for pair, decision in zip(_chosen_pairs(corpus, wanted, is_repaired), decisions[wanted].tolist(), strict=False):
        texts[decision].append(pair)
    return Selection(
        decisions, hashes, lengths, is_repaired, texts[Decision.VALID], texts[Decision.TEST], texts[Decision.TRAIN]
    )


def _sources(pairs: Iterable[Pair], language: str) -> Iterator[str]:
    """Yields each source in the forms in which a teacher may have been given it: whole, and cut into sentences."""
    for source, _ in pairs:
        yield normalize(source)
        with suppress(NmtError):  # A line past the limits on input is in no `--text` either.
            yield from sentences_of_line(source, language)


def _chosen_pairs(corpus: Corpus, is_chosen: np.ndarray, is_repaired: np.ndarray) -> Iterator[Pair]:
    return with_repairs(compress(corpus.pairs("train"), is_chosen.tobytes()), is_repaired[is_chosen])


def _read(languages: Languages, settings: DataSettings, pairs: list[Pair]) -> tuple[np.ndarray, ...]:
    """Returns each pair's `Decision` by its lengths, those lengths, and its source's hash."""
    return *judge_lengths(languages, settings, pairs), source_hashes(pairs)


def _read_and_clean(
    languages: Languages, settings: DataSettings, judges_all: bool, pairs: list[Pair]
) -> tuple[np.ndarray, ...]:
    """Returns what `_read` does, whether each pair was repaired, and the hash by which its duplicates are found."""
    plain, is_repaired = repaired(pairs)
    decisions, lengths = judge_lengths(languages, settings, plain)
    if judges_all:
        _mark_as_noise(decisions, judge(languages, plain) != Noise.NONE)
    rows = zip(pairs, plain, is_repaired.tobytes(), strict=True)
    sources_as_read = (normalize(pair[0]) if was_repaired else text[0] for pair, text, was_repaired in rows)
    return decisions, lengths, _hashes(sources_as_read), is_repaired, pair_hashes(plain)


def _mark_as_noise(decisions: np.ndarray, is_noise: np.ndarray) -> None:
    decisions[is_noise & (decisions != Decision.BLANK)] = Decision.NOISE


def in_drawing_order(places: np.ndarray) -> np.ndarray:
    """Orders places by multiples of the golden ratio, so that any first N are spread evenly, with no seed."""
    return places[np.argsort(places.astype(np.uint64) * GOLDEN_RATIO)]


def _judge_sample(
    corpus: Corpus,
    decisions: np.ndarray,
    is_in_band: np.ndarray,
    max_pairs: int,
    threads: int | None,
    saved: Path | None,
) -> None:
    """Marks the noise among as many pairs as it takes to draw `max_pairs` clean ones, and the held-out sets."""
    queue = in_drawing_order(np.flatnonzero((decisions == Decision.TRAIN) & ~is_in_band))
    chosen, judged = is_in_band & (decisions != Decision.BLANK) & (decisions != Decision.NOISE), 0
    while True:
        more = math.ceil(SPARE_PAIRS * (max_pairs - np.count_nonzero(decisions[queue[:judged]] == Decision.TRAIN)))
        round_end = judged + max(more, judged // 4)  # Rounds grow, since each reads the corpus again.
        chosen[queue[judged:round_end]] = more > 0
        if not chosen.any():
            return
        pairs, folder = compress(corpus.pairs("train"), chosen.tobytes()), saved and saved / f"from-{judged}"
        chunks = map_chunks(partial(_judge, corpus.languages), pairs, int(chosen.sum()), "Cleaning", threads, folder)
        noise = np.concatenate([noise for (noise,) in chunks])
        decisions[np.flatnonzero(chosen)[noise != Noise.NONE]] = Decision.NOISE
        judged, chosen = round_end, np.zeros_like(chosen)


def _judge(languages: Languages, pairs: list[Pair]) -> tuple[np.ndarray]:
    return (judge(languages, repaired(pairs)[0]),)


def judge_lengths(languages: Languages, settings: DataSettings, pairs: list[Pair]) -> tuple[np.ndarray, np.ndarray]:
    """Returns each pair's `Decision` by the length filters, and the lengths (pairs, 2) of its sides."""
    lengths, characters = np.zeros((2, len(pairs), 2), np.int32)
    for side, language in enumerate(languages):
        lines = [pair[side] for pair in pairs]
        lengths[:, side] = [text_length(line, language) for line in lines]
        characters[:, side] = [len(line) for line in lines]
    words = lengths / [_units_per_word(language) for language in languages]
    longest = MAX_WORD_CHARACTERS * max(settings.max_length, 25.0)
    decisions = np.full(len(pairs), Decision.TRAIN, np.uint8)
    # One word against four is no sign of a misalignment, so a side counts as two words at least.
    ratios = words.max(axis=1) / np.maximum(words.min(axis=1), 2)
    decisions[ratios > settings.max_ratio] = Decision.MISMATCHED
    decisions[characters[:, 1] > longest * settings.max_ratio] = Decision.MISMATCHED
    decisions[(lengths[:, 0] > float(settings.max_length)) | (characters[:, 0] > longest)] = Decision.TOO_LONG
    if settings.cap_target:
        decisions[words[:, 1] > settings.max_length / _units_per_word(languages[0])] = Decision.TOO_LONG
    decisions[lengths.min(axis=1) == 0] = Decision.BLANK
    return decisions, lengths.copy()


def _units_per_word(language: str) -> int:
    """Returns about how many of a language's units of length make a word."""
    if length_unit(language) == "words":
        return 1
    return 2 if script_of(language) in LOGOGRAPHIC_SCRIPTS else 5


def _in_any_band(hashes: np.ndarray, first_hashes: Iterable[int]) -> np.ndarray:
    is_inside = np.zeros(len(hashes), bool)
    for first_hash in first_hashes:
        is_inside |= hashes - np.uint64(first_hash) < np.uint64(BAND)
    return is_inside


def _hold_out(decisions: np.ndarray, hashes: np.ndarray, decision: Decision, first_hash: int, most: int) -> None:
    """Gives `decision` to the pairs with the lowest hashes in a fixed band, long and mismatched ones included.

    No other pair of the band is trained on unless the set has its `most` pairs. From there on, a growing corpus
    only lowers the last hash taken, so a pair that was once trained on is never held out.
    """
    room = min(most, int(len(decisions) * MAX_HELD_OUT_FRACTION))
    if not room:
        return
    band = np.flatnonzero(
        _in_any_band(hashes, [first_hash]) & (decisions != Decision.BLANK) & (decisions != Decision.NOISE)
    )
    band = band[np.argsort(hashes[band], kind="stable")]
    if len(band) > most:
        band = band[hashes[band] <= hashes[band[most - 1]]]
    decisions[band[:room]] = decision
    decisions[band[room:]] = Decision.RESERVED
