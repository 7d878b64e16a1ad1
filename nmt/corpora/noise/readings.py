"""Finds the numbers of a sentence, each with the values that it can be read as.

`14.30` is a decimal or a time, `1,500` is 1500, and so is `1.5 thousand`. A reading is an amount, an hour with its
minute, or a unit with its amount. All text here is normalised and in lower case.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from nmt.corpora.noise.number_words import NumberWords
from nmt.corpora.noise.units import Units, currency_before, units_after

SPELLED_DIGITS = 2  # A number may be written in words if it has no more digits than these, zeros at its end aside.
METRIC_PREFIXES = {"k": 3, "": 0, "c": -2, "m": -3}
LONGEST_RANGE_WORD = 5  # Characters between two numbers that share a unit, as in "10 to 15 miles".
ERAS = {"明治": [1867], "大正": [1911], "昭和": [1925], "平成": [1988], "令和": [2018], "سال": [621, 622]}
ERAS |= {"民國": [1911], "民国": [1911]}
"""What stands before a year of another calendar, and what must be added to that year."""
BUDDHIST_ERA = -543  # Any Thai word may stand before such a year.

GROUPED = re.compile(r"((?!0)\d{1,3}(?:,\d\d(?=,))*+([.,'’ ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
"""An amount with its thousands set apart, and any decimals."""
_NUMBER = re.compile(r"\d{1,40}+(?:(?<!\d{4})[ '’]\d{3}(?!\d)|[.,:]\d{1,40}+|h[0-5]\d(?!\d)){0,20}+")
_SEPARATOR = re.compile(r"[.,:'’ h]")
_DECIMAL = re.compile(r"(\d+)(?:[.,](\d+))?")
_TIME = re.compile(r"(\d\d?)(?:[.:h](\d\d)|(\d\d)(?= ?h))?")  # Four digits are one only as in "1400 hours".
_HALF_OF_DAY = re.compile(r" ?(?:(p)\.? ?m\b|a\. ?m\.|(?<=\d)am\b)")
_METRIC_UNIT = re.compile(r"[ -]?([kcm]?)([mgl])\b")
_MINUS_SIGN = re.compile(r"(?:[^\d%] |[(=])[-–][$€£]?$")  # Elsewhere, a dash is a hyphen, a range or a bullet.
_ENDING = re.compile(r"['’-]?[^\W\d_]")
_DECADE_ENDING = re.compile(r"['’-]?(?:s\b|er|tal|[еех]\b| ?年代|년대)")
_ERA = re.compile(rf"({'|'.join(ERAS)}|[ก-๛])\.? ?$")
_BEFORE_A_SHORT_YEAR = tuple("'’‘`-–/")

Readings = set[Hashable]


@dataclass
class Number:
    values: Readings
    """What it says."""
    possible: Readings = field(default_factory=set)
    """What it may also mean. That counts only if the other side says so."""
    parts: Readings = field(default_factory=set)
    """The numbers that it may be a list or a date of."""
    may_be_spelled: bool = True
    span: tuple[int, int, int] | None = None
    """Where an amount starts, where its digits end, and where its scale words end."""
    units: Units = frozenset()
    is_metric: bool = False
    """It has a symbol such as km or mg, so its values include its amount in metres, grams or litres."""


class Leeway(NamedTuple):
    """What the rest of the pair allows."""

    has_clock: bool
    """A side tells a time, so 3 may be 15."""
    may_lose_sign: bool
    """The other side may say "minus" in another way."""
    may_lose_scale: bool
    """The other side may say "million" in a way that is not recognised."""


def read_numbers(text: str, words: NumberWords, leeway: Leeway) -> list[Number]:
    matches = list(_NUMBER.finditer(text))
    scales = [words.scale_at(text, match.end()) for match in matches]
    powers = {power for power, _ in scales if power} if words.knows_scales else set(range(2, 13))
    numbers: list[Number] = []
    last_amount, last_end = Decimal(0), 0
    for match, (power, end) in zip(matches, scales, strict=True):
        amounts, times = _amounts(match, leeway), _times(match) if leeway.has_clock else set()
        parts = [Decimal(part) for part in _SEPARATOR.split(match[0])]
        if not amounts and not times:  # A date, a version or a list.
            numbers += [Number({part}, _years(part), may_be_spelled=_is_round(part)) for part in parts]
            continue
        scaled = {amount.scaleb(power) for amount in amounts}
        is_scaled = bool(power) and not (end - match.end() <= 2 and text[end - 1].isascii())  # 5m may be five metres.
        if is_scaled:
            number = Number({*scaled}, {*amounts} if leeway.may_lose_scale else set())
        else:  # It may share another number's scale, as in "2 to 3 million".
            shared = {amount.scaleb(other) for amount in amounts for other in powers}
            number = Number({*amounts, *times}, {*shared, *scaled, *_other_years(match)})
        number.span = *match.span(), end
        if metric := _METRIC_UNIT.match(text, match.end()):
            number.values |= {(metric[2], amount.scaleb(METRIC_PREFIXES[metric[1]])) for amount in amounts}
            number.is_metric = True
        number.parts = set(parts) if len(parts) > 1 else set()
        number.may_be_spelled = bool(times or _ENDING.match(text, match.end())) or any(map(_is_round, amounts))
        amount = max(scaled, default=Decimal(0))
        if match.start() <= last_end + 1 and 0 < amount < last_amount:  # The rest of an amount, as in 3億5000万.
            amount += last_amount
            numbers[-1].values |= {amount, *number.values}
            number.values = numbers[-1].values
        last_amount, last_end = amount if is_scaled else Decimal(0), end
        numbers.append(number)
    return numbers


def add_units(numbers: list[Number], text: str, language: str) -> None:
    """Gives each amount its units. The two ends of a range share the unit that one of them names."""
    previous, previous_end = None, 0
    for number in numbers:
        if not number.span:
            continue
        start, digits_end, end = number.span
        following = (units_after(text, place, language) for place in {digits_end, end})  # In "5 m", m may be a scale.
        number.units = currency_before(text, start, language).union(*following)
        if previous and start - previous_end <= LONGEST_RANGE_WORD:
            previous.units, number.units = previous.units or number.units, number.units or previous.units
        previous, previous_end = number, end


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - 4) : match.start()]


def _amounts(match: re.Match[str], leeway: Leeway) -> set[Decimal]:
    """Returns the values of digits with their separators and sign. `1,125` has two, but `5,000` is never five."""
    written, before, amounts = match[0], _before(match), set()
    if before[-2:] in (".", " .") and written.isdecimal():
        amounts.add(Decimal(f"0.{written}"))
    if grouped := GROUPED.fullmatch(written):
        amounts.add(Decimal(f"{_SEPARATOR.sub('', grouped[1])}.{grouped[3] or 0}"))
    if (plain := _DECIMAL.fullmatch(written)) and not (grouped and written.endswith("0")):
        amounts.add(Decimal(f"{plain[1]}.{plain[2] or 0}"))
    if _MINUS_SIGN.search(before):
        return {-amount for amount in amounts} | (amounts if leeway.may_lose_sign else set())
    return amounts


def _times(match: re.Match[str]) -> Readings:
    """Returns each hour and minute that a number can be, on a clock of 12 or 24 hours."""
    time = _TIME.match(match.string, match.start())
    if not time or time.end() != match.end():
        return set()
    hour, minute = int(time[1]), int(time[2] or time[3] or 0)
    if hour > 24 or minute > 59:
        return set()
    if half := _HALF_OF_DAY.match(match.string, match.end()):
        return {(hour % 12 + 12 * bool(half[1]), minute)}
    return {(hour, minute), ((hour + 12) % 24, minute)} if hour <= 12 else {(hour % 24, minute)}


def _other_years(match: re.Match[str]) -> Readings:
    """Returns what a year may stand for: `'68` for 1968, 平成30 for 2018, `1990s` for the 20th century's 90s."""
    if len(match[0]) > 4 or not match[0].isdecimal():
        return set()
    value, is_decade = int(match[0]), bool(_DECADE_ENDING.match(match.string, match.end()))
    if not match.string.isascii() and (era := _ERA.search(_before(match))):
        return {value + offset for offset in ERAS.get(era[1], [BUDDHIST_ERA])}
    if value > 100:
        return {value % 100, value // 100 + 1} if is_decade and value % 10 == 0 else set()
    is_short_year = is_decade or match[0].startswith("0") or _before(match).rstrip().endswith(_BEFORE_A_SHORT_YEAR)
    return _years(Decimal(value)) if is_short_year else set()


def _years(value: Decimal) -> Readings:
    return {century + value for century in (1800, 1900, 2000)} if value < 100 else set()


def _is_round(value: Decimal) -> bool:
    return len(value.normalize().as_tuple().digits) <= SPELLED_DIGITS
