"""How a corpus writes large numbers on each side, so that 1,000.5 can become 1.000,5."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import regex

NUMBER = r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,:/'’-]\d+)*"
"""Also a date, a range or a telephone number."""
BEFORE_NUMBER = r"(?:(?<![^\s(\[])[-−+](?!\S{0,64}@))?(?:(?:(?<!\p{Cased})[A-Z]{1,3})?\p{Sc}[ −-]?)?"
AFTER_NUMBER = r"(?:(?: ?\p{Sc}|%)(?![\p{Cased}\d{]))?"
"""A sign, a currency or a percent sign belongs to a number's value."""
LEAST_EXAMPLES, LEAST_SHARE = 10, 0.6

_GROUPED = regex.compile(r"(?<![\d.,])[1-9]\d{0,2}([., ])\d{3}(?:\1\d{3})*(?![.,]?\d)")
_IP_ADDRESS = regex.compile(r"\d{1,3}(?:\.(?:[01]\d\d|2[0-4]\d|25[0-5])){3}")


def digits_of(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


class NumberStyle(NamedTuple):
    source: str
    """What parts the thousands."""
    target: str

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]]) -> "NumberStyle | None":
        """None if the sides agree, or the corpus does not clearly say."""
        seen: Counter[tuple[str, str]] = Counter()
        for source, target in pairs:
            for number in _GROUPED.finditer(source):
                same = (other for other in _GROUPED.finditer(target) if digits_of(other[0]) == digits_of(number[0]))
                seen.update((number[1], other[1]) for other in same)
        for (source, target), count in seen.most_common(1):
            if source != target and count >= max(LEAST_EXAMPLES, LEAST_SHARE * seen.total()):
                return cls(source, target)
        return None

    def rewritten(self, number: str) -> str:
        """Only a number with its thousands parted, or one that would be read so: 10.15 may be a time or a version."""
        ours, theirs = map(_separators, self)
        group, point = ours[0], ours[1]
        is_grouped = regex.fullmatch(rf"[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{point}]\d+)?", number)
        would_mislead = point == self.target and regex.fullmatch(rf"[1-9]\d{{0,2}}[{point}]\d{{3}}", number)
        if not (is_grouped or would_mislead) or _IP_ADDRESS.fullmatch(number):
            return number
        return number.translate(str.maketrans(ours, theirs))


def _separators(thousands: str) -> str:
    """With the decimal sign. Nearly all who part thousands by a space write a comma."""
    return thousands + ("." if thousands == "," else ",")
