"""The rules by which a pair is noise. None needs a model."""

import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from functools import partial
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from nmt.corpora.corpus import Corpus
from nmt.corpora.formats.reader import Pair
from nmt.corpora.identify import are_plainly_in, is_kind_of, wrong_language
from nmt.corpora.workers import map_chunks
from nmt.support.languages import Languages
from nmt.support.text import MOSES_ESCAPE, composed, normalize
from nmt.text.spans import TAG

LEAST_COPIED_WORDS, COPIED_SHARE = 3, 0.9  # A name or "OK" is rightly the same on both sides.
SPELLED_DIGITS = 2  # A number with no more digits than these, zeros at its end aside, may stand as a word.

_MARKUP = re.compile(TAG + r"|<!--|&(?:[a-z]{2,8}|#\d+|#x[\da-fA-F]+);")
_CONTROL = re.compile("[\ufffd\x00-\x08\x0e-\x1b\x80-\x84\x86-\x9f]")
_AS_CP1252 = re.escape(bytes(range(0x80, 0xC0)).decode("cp1252", "ignore"))
_READ_AS_CP1252 = re.compile(f"[ÂÃÄÅÎÏÐÑØÙ][{_AS_CP1252}]|[áâãäåæçèéêëìíïð][{_AS_CP1252}]{{2}}|â€")
_TRUE_TEXT = re.compile("[á-ï][\xa0’”»«…“–—šžŠŽ]{2}|[Ä-Ù][’”»…“«ŠŽ]")  # As in « café », „víš“ or “PÅ”.
_NUMBER = re.compile(r"(\d+(?:[ '’]\d{3}(?!\d)|[.,:]\d+)*)(['’]?[^\W\d_])?")
_DOTTED_DATE = re.compile(r"(?<![\d.])(\d\d?)\.(\d\d?)\.(?!\d{3}(?!\d))")
_IDLE_ZEROS = re.compile(r"[.,:]00$|(?<=[.,]\d)0$")  # As in 9:00, $5.00 and 1.50.
_WORD = re.compile(r"[^\W\d_]+")


class Noise(IntEnum):
    """In the order that the rules apply."""

    NONE = 0
    BLANK = 1
    MOJIBAKE = 2
    MARKUP = 3
    UNTRANSLATED = 4
    SWAPPED = 5
    WRONG_LANGUAGE = 6
    NUMBERS = 7
    DUPLICATE = 8
    MISALIGNED = 9

    @property
    def reason(self) -> str:
        return self.name.lower().replace("_", " ")


def find_noise(corpus: Corpus, threads: int | None) -> np.ndarray:
    """The `Noise` of each training pair. Of equal pairs, the first stays."""
    chunks = map_chunks(partial(judge, corpus.languages), corpus.pairs("train"), corpus.count(), "Cleaning", threads)
    noise, hashes = map(np.concatenate, zip(*chunks, strict=True))
    noise[are_repeated(hashes) & (noise == Noise.NONE)] = Noise.DUPLICATE
    return noise


def are_repeated(hashes: np.ndarray) -> np.ndarray:
    """Whether each has come before."""
    repeated = np.ones(len(hashes), bool)
    repeated[np.unique(hashes, return_index=True)[1]] = False
    return repeated


def judge(languages: Languages, pairs: list[Pair]) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's `Noise` by itself, and its hash."""
    plain = [(normalize(source), normalize(target)) for source, target in pairs]
    cleared = zip(*(are_plainly_in([pair[side] for pair in plain], languages[side]) for side in (0, 1)), strict=True)
    noise = [_noise(*one, languages) for one in zip(pairs, plain, cleared, strict=True)]
    return np.array(noise, np.uint8), pair_hashes(plain)


def pair_hashes(plain: Iterable[Pair]) -> np.ndarray:
    """Equal for normalised pairs that differ only in case."""
    digests = (blake2b("\t".join(pair).casefold().encode(), digest_size=8).digest() for pair in plain)
    return np.frombuffer(b"".join(digests), "<u8")


def _noise(pair: Pair, plain: Pair, cleared: tuple[bool, ...], languages: Languages) -> Noise:
    """`cleared` says which sides are known to be in their language."""
    if not all(plain):
        return Noise.BLANK
    if any(map(_is_mojibake, pair)):
        return Noise.MOJIBAKE
    if any(map(_has_markup, plain)):
        return Noise.MARKUP
    if _is_copy(*plain):
        return Noise.UNTRANSLATED
    found = [None if cleared[side] else wrong_language(plain[side], languages[side]) for side in (0, 1)]
    if any(found):
        is_swapped = all(code and is_kind_of(code, other) for code, other in zip(found, languages[::-1], strict=True))
        return Noise.SWAPPED if is_swapped else Noise.WRONG_LANGUAGE
    return Noise.NUMBERS if _numbers_disagree(plain) else Noise.NONE


def _is_mojibake(text: str) -> bool:
    """UTF-8 that was read as Windows-1252 or Latin-1, or text that has lost characters."""
    suspects = () if text.isascii() else _READ_AS_CP1252.findall(composed(text))
    has_control = "\ufffd" in text or (not text.isprintable() and _CONTROL.search(text))
    return bool(has_control) or not all(map(_TRUE_TEXT.fullmatch, suspects))


def _has_markup(text: str) -> bool:
    """The escapes of a tokenized corpus are its text."""
    is_tokenized = text[-2:-1] == " " or text.endswith(";")
    return ("<" in text or "&" in text) and bool(_MARKUP.search(MOSES_ESCAPE.sub("", text) if is_tokenized else text))


def _is_copy(source: str, target: str) -> bool:
    source, target = source.casefold(), target.casefold()
    most_new = len(target) // 20 + 1  # A tenth of as many words as the target could have.
    new = [word for word in target.split(" ", 2 * most_new)[:-1] if word not in source and word.isalpha()]
    if len(new) > most_new:  # As for nearly all pairs, at a fraction of the cost.
        return False
    ours, theirs = _WORD.findall(source), _WORD.findall(target)
    if len(theirs) < LEAST_COPIED_WORDS:
        return ours == theirs and len("".join(ours)) > 20  # Long words, or a script without spaces.
    return sum(map(set(ours).__contains__, theirs)) >= COPIED_SHARE * max(len(ours), len(theirs))


def _numbers_disagree(pair: Pair) -> bool:
    """If each side has a number that the other lacks, or one side has one that nobody would spell out."""
    if _digits(pair[0]) == _digits(pair[1]):
        return False
    source, target = map(_numbers, pair)
    only = [
        [number for number in ours if not any(number.is_same(other) for other in theirs)]
        for ours, theirs in ((source, target), (target, source))
    ]
    return all(only) or not all(number.may_be_spelled for side in only for number in side)


class _Number(NamedTuple):
    digits: str
    has_ending: bool  # As the 1990s do, or 20亿.

    @property
    def may_be_spelled(self) -> bool:
        return self.has_ending or len(self.digits.rstrip("0")) <= SPELLED_DIGITS

    @property
    def times(self) -> list[int]:
        """What it may be on a clock, as hours and minutes: 15 is 1:50 or 15:00."""
        padded = (self.digits.ljust(length, "0") for length in (3, 4) if 0 < len(self.digits) <= length)
        return [time for time in map(int, padded) if time < 2400 and time % 100 < 60]

    def is_same(self, other: "_Number") -> bool:
        """A year may lose its century, a clock may count to 24, and zeros may be a word, as in 1.5 million."""
        short, long = sorted((self.digits, other.digits), key=len)
        if short.rstrip("0") == long.rstrip("0"):
            return len(long) - len(short) not in (1, 2) or self.has_ending or other.has_ending
        is_year = len(long) == 4 and long[:2] in ("19", "20") and long[2:].lstrip("0") == short
        return is_year or any(abs(ours - theirs) == 1200 for ours in self.times for theirs in other.times)


def _numbers(text: str) -> set[_Number]:
    found = _NUMBER.findall(_DOTTED_DATE.sub(r"\1/\2/", text[:5000]))
    return {_Number(_digits(_IDLE_ZEROS.sub("", number)).lstrip("0"), bool(ending)) for number, ending in found}


def _digits(text: str) -> str:
    return "".join(str(unicodedata.decimal(digit)) for digit in re.findall(r"\d", text))
