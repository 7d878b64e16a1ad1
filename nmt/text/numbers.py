"""Learns how each side of a corpus writes large numbers, so that 1,000.5 can be translated as 1.000,5."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import regex

LEAST_EXAMPLES, LEAST_FRACTION = 10, 0.6

_GROUPED = regex.compile(r"(?<![\d.,])[1-9]\d{0,2}([., ])\d{3}(?:\1\d{3})*(?![.,]?\d)")
_MAY_BE_A_LIST = regex.compile(r"\d{1,3}(?:\D[1-9]\d\d){2,}|\d{1,3}(?:\.\d{3}){3}(?<!000)")  # Or an IP address.
CURRENCY = regex.compile(r"\p{Sc}")
_LABEL = regex.compile(
    r"(?ri)(?<!\w)(?:vers[iãj]\w{1,3}|build|section|abschnitt|n[or]\.|tel\.?|number|pages?|pp\.|code|id)(?::| is)? $"
)


def digits_of(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


class NumberStyle(NamedTuple):
    """The thousands separators of the source language and the target language."""

    source: str
    target: str

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]]) -> "NumberStyle | None":
        """Returns the style of a corpus, or None if both sides use one separator or the evidence is too weak."""
        seen: Counter[tuple[str, str]] = Counter()
        for source, target in pairs:
            for number in _GROUPED.finditer(source):
                same = (other for other in _GROUPED.finditer(target) if digits_of(other[0]) == digits_of(number[0]))
                seen.update((number[1], other[1]) for other in same)
        for (source, target), count in seen.most_common(1):
            if source != target and count >= max(LEAST_EXAMPLES, LEAST_FRACTION * seen.total()):
                return cls(source, target)
        return None

    @property
    def source_separators(self) -> tuple[str, str]:
        return separators(self.source)

    def is_well_formed(self, number: str) -> bool:
        """Returns whether a number has its separators where the source language puts them."""
        group, point = self.source_separators
        return bool(regex.fullmatch(rf"(?:\d{{1,3}}(?:[{group}]\d{{3}})+|\d+)(?:[{point}]\d+)?", number))

    def converted(self, number: str) -> str:
        return number.translate(dict(zip(map(ord, self.source_separators), separators(self.target), strict=True)))

    def rewritten(self, span: str, before: str = "") -> str:
        """Returns a span with the target's separators if it is clearly an amount or a range, and otherwise unchanged.

        `before` is the text before the span. `2.100` after "version" is no amount, and `100,200,300` may be a list, so
        both stay.
        """
        amounts = _amounts(self.source).fullmatch(span) if self.source in span else None
        if not amounts or _LABEL.search(before[-30:]):
            return span
        for start, end in reversed(amounts.spans("grouped")):
            if _MAY_BE_A_LIST.fullmatch(span, start, end) and not CURRENCY.search(span):
                return amounts[0]
            span = span[:start] + self.converted(span[start:end]) + span[end:]
        return span


def separators(thousands: str) -> tuple[str, str]:
    """Returns the thousands separator and the decimal sign. A space for thousands nearly always goes with a comma."""
    return thousands, "." if thousands == "," else ","


@cache
def _amounts(thousands: str) -> regex.Pattern:
    """Returns a pattern for one amount or a range of amounts, with any sign, currency and unit."""
    group, point = separators(thousands)
    number = rf"(?:(?P<grouped>[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{point}]\d+)?)|\d+)"
    amount = rf"(?:[A-Z]{{0,3}}\p{{Sc}} ?)?{number}(?: ?(?:\p{{L}}{{1,3}}|\p{{Sc}}|%))?"
    return regex.compile(rf"[(\[]?[-−~≈]?{amount}(?: ?[-–/] ?{amount})?\+?[)\]]?")
