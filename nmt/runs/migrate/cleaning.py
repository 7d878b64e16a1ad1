"""The cleaning rules of release 0.2.0.

A run that it began with `data.clean` can only resume on the pairs that it began with, so nothing here may change.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from nmt.support.languages import Languages, canonical
from nmt.support.text import composed, normalize

_TAG = r"</?(?:[A-Za-z][\w:.-]{0,100}|\d\d?)(?:\s[^<>=▁]{1,200}=[^<>▁]{1,2000}|\s?/?)>"
_MARKUP = re.compile(_TAG + r"|<!--|&(?:[a-z]{2,8}|#\d+|#x[\da-fA-F]+);")
_MOSES_ESCAPE = re.compile(r"&(?:amp|lt|gt|apos|quot|#91|#93|#124);")
_CONTROL = re.compile("[\ufffd\x00-\x08\x0e-\x1b\x80-\x84\x86-\x9f]")
_AS_CP1252 = re.escape(bytes(range(0x80, 0xC0)).decode("cp1252", "ignore"))
_READ_AS_CP1252 = re.compile(f"[ÂÃÄÅÎÏÐÑØÙ][{_AS_CP1252}]|[áâãäåæçèéêëìíïð][{_AS_CP1252}]{{2}}|â€")
_TRUE_TEXT = re.compile("[á-ï][\xa0’”»«…“–—šžŠŽ]{2}|[Ä-Ù][’”»…“«ŠŽ]")
_NUMBER = re.compile(r"(\d+(?:[ '’]\d{3}(?!\d)|[.,:]\d+)*)(['’]?[^\W\d_])?")
_DOTTED_DATE = re.compile(r"(?<![\d.])(\d\d?)\.(\d\d?)\.(?!\d{3}(?!\d))")
_IDLE_ZEROS = re.compile(r"[.,:]00$|(?<=[.,]\d)0$")
_WORD = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class ReleasedRules:
    """Its fields are the functions of those names in `corpora/identify.py`, which this package may not import."""

    identifier: Callable[[], Any]
    is_identifiable: Callable[[str], bool]
    is_kind_of: Callable[[str, str], bool]

    def __call__(self, languages: Languages, pairs: list[tuple[str, str]]) -> tuple[np.ndarray, np.ndarray]:
        """Returns whether each pair is noise, and the hash by which its duplicates are found."""
        plain = [(normalize(source), normalize(target)) for source, target in pairs]
        is_noise = [
            not all(texts)
            or any(map(_is_mojibake, pair))
            or any(map(_has_markup, texts))
            or _is_copy(*texts)
            or any(map(self._is_wrong_language, texts, languages))
            or _numbers_disagree(*texts)
            for pair, texts in zip(pairs, plain, strict=True)
        ]
        digests = (blake2b("\t".join(texts).casefold().encode(), digest_size=8).digest() for texts in plain)
        return np.array(is_noise, bool), np.frombuffer(b"".join(digests), "<u8")

    def _is_wrong_language(self, line: str, stated: str) -> bool:
        if not self.is_identifiable(stated) or len(line.encode()) < 20:
            return False
        middle = max(0, len(line) - 60) // 2
        if self.is_kind_of(self.identifier().classify(line[middle : middle + 60])[0], stated):
            return False
        chances = self.identifier().rank(line[:1000])
        of_stated = sum(chance for code, chance in chances if self.is_kind_of(code, stated))
        return bool(of_stated * 20 < chances[0][1] and canonical(chances[0][0]))


def _is_mojibake(text: str) -> bool:
    return bool(_CONTROL.search(text)) or not all(map(_TRUE_TEXT.fullmatch, _READ_AS_CP1252.findall(composed(text))))


def _has_markup(text: str) -> bool:
    is_tokenized = text[-2:-1] == " " or text.endswith(";")
    return bool(_MARKUP.search(_MOSES_ESCAPE.sub("", text) if is_tokenized else text))


def _is_copy(source: str, target: str) -> bool:
    ours, theirs = _WORD.findall(source.casefold()), _WORD.findall(target.casefold())
    if len(theirs) < 3:
        return ours == theirs and len("".join(ours)) > 20
    return sum(map(set(ours).__contains__, theirs)) >= 0.9 * max(len(ours), len(theirs))


def _numbers_disagree(source: str, target: str) -> bool:
    if _digits(source) == _digits(target):
        return False
    sides = _numbers(source), _numbers(target)
    only = [[one for one in a if not any(_is_same(one, other) for other in b)] for a, b in (sides, sides[::-1])]
    return all(only) or any(len(digits.rstrip("0")) > 2 and not has_ending for digits, has_ending in only[0] + only[1])


def _numbers(text: str) -> set[tuple[str, bool]]:
    """Returns each number's digits, and whether a letter follows it."""
    found = _NUMBER.findall(_DOTTED_DATE.sub(r"\1/\2/", text[:5000]))
    return {(_digits(_IDLE_ZEROS.sub("", number)).lstrip("0"), bool(ending)) for number, ending in found}


def _is_same(one: tuple[str, bool], other: tuple[str, bool]) -> bool:
    short, long = sorted((one[0], other[0]), key=len)
    if short.rstrip("0") == long.rstrip("0"):
        return len(long) - len(short) not in (1, 2) or one[1] or other[1]
    is_year = len(long) == 4 and long[:2] in ("19", "20") and long[2:].lstrip("0") == short
    return is_year or any(abs(ours - theirs) == 1200 for ours in _times(short) for theirs in _times(long))


def _times(digits: str) -> list[int]:
    padded = (int(digits.ljust(length, "0")) for length in (3, 4) if 0 < len(digits) <= length)
    return [time for time in padded if time < 2400 and time % 100 < 60]


def _digits(text: str) -> str:
    return "".join(str(unicodedata.decimal(digit)) for digit in re.findall(r"\d", text))
