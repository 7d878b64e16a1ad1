"""Compares the numbers of two sentences by their values, however each language writes them."""

import re
from collections.abc import Hashable, Iterable

from nmt.corpora.noise.number_words import NumberWords, number_words
from nmt.corpora.noise.readings import GROUPED, Leeway, Number, Readings, add_units, read_numbers
from nmt.corpora.noise.units import are_convertible
from nmt.support.languages import Languages

LONGEST_TEXT = 20_000  # Characters. A longer side is no sentence, and its numbers would take seconds.

_DIGITS = re.compile(r"\d[\d.,:]*")
_VARIANTS = {"−": "-", "－": "-", "٫": ",", "٬": ",", "．": ".", "：": ":"}
_VARIANTS |= {"½": " 1/2", "¼": " 1/4", "¾": " 3/4", "⁄": "/", "元年": "1年"}
_VARIANTS |= {"&apos;": "'", "&#91;": "[", "&#93;": "]", "&#124;": "|", " h ": "h"}
_VARIANT = re.compile("|".join(_VARIANTS))
_TORN_NUMBER = re.compile(r"(?<!\d)(\d{1,9}+)([.,]) (?=(\d{1,9}))")
_LONG_CODE = re.compile(r"\d(?:[ ()/-]{0,2}\d){6,30}")
_DATE = re.compile(r"(?<!\d)(?:\d\d?([./-])\d\d?\1\d\d|\d{4}([./-])\d\d?\2\d)")
_CLOCK = re.compile(
    r"\d(?::\d\d| ?(?:[ap]\.? ?m\b|h(?![^\W\d])|uhr|uur|heures?|horas?|hrs|hours|o.clock|час|giờ|[点點时時시]))"
    r"|\b(?:kl|klo|godz|ore|alle(?= \d\d?\W*$)|las?|às|saat|pukul)\.? \d"
)
_MINUS = re.compile(
    r"[-–] ?\W?\d|\b(?:m[iíe]n[uo]s?|min|moins|eksi|n[eé]gati\w*|below|unter|sous|bajo|sotto|âm|минус|ниже)\b"
    r"|零下|[负負]|マイナス|氷点下|영하"
)
_FRACTION = re.compile(r"(?<![\d/.,])(?:(\d{1,3})[ -]{1,2})?([1-9])/([1-9]\d?)(?![\d/])")
_METRIC_AMOUNT = re.compile(r"(?<![\d.,])(\d{1,9}(?:[.,]\d\d?)?) ?([kcm]?)([mgl])\b(?![.'’-]?\w)")
_METRIC_SYMBOL = re.compile(r"[0-9] ?[kcm][mgl]\b")
_YEAR = re.compile(r" \d{4}\b")
_HAN_NUMERAL = re.compile("[〇零一二两三四五六七八九十百千]{3}")


def numbers_disagree(source: str, target: str, languages: Languages) -> bool:
    """Returns whether each side has a number that the other lacks, or one side has one that nobody spells out.

    Both sides are normalised and in lower case.
    """
    if not (_DIGITS.search(source) or _DIGITS.search(target)) or max(len(source), len(target)) > LONGEST_TEXT:
        return False
    words = [number_words(language) for language in languages]
    if _months_differ(source, target, words) or _metric_prefixes_differ(source, target):
        return True
    if _as_written(source, words[0]) == _as_written(target, words[1]):  # This settles nearly all pairs.
        return False
    texts = _made_comparable(source, target)
    with_decimals = [_FRACTION.sub(_as_decimal, text) for text in texts]  # 3/4 is a date or a fraction.
    return _values_disagree(texts, words) and (with_decimals == texts or _values_disagree(with_decimals, words))


def _months_differ(source: str, target: str, words: list[NumberWords]) -> bool:
    """Returns whether each side names a month before a year, and the sides have no month in common."""
    ours = _months_before_years(source, words[0])
    theirs = ours and _months_before_years(target, words[1])
    if not theirs or ours & theirs:
        return False
    return (ours | words[0].months_in(source)).isdisjoint(theirs | words[1].months_in(target))


def _months_before_years(text: str, words: NumberWords) -> set[int]:
    """Returns the months of dates such as "May 2014", "May 5, 2014" and "mayo de 2014"."""
    months = set()
    for year in _YEAR.finditer(text):
        *_, earlier, last = ["", *text[: year.start()].rsplit(" ", 2)]
        word = (earlier if last == "de" or last[:1].isdecimal() else last).strip('.,("“„«')
        if word in words.months:
            months.add(words.months[word])
    return months


def _metric_prefixes_differ(source: str, target: str) -> bool:
    """Returns whether an amount is the same on both sides but for its unit's prefix, as 5 mg and 5 g are."""
    if not (_METRIC_SYMBOL.search(source) or _METRIC_SYMBOL.search(target)):
        return False
    ours, theirs = (set(_METRIC_AMOUNT.findall(text.replace(",", "."))) for text in (source, target))
    only_ours = {(amount, unit) for amount, _, unit in ours - theirs}
    return any((amount, unit) in only_ours for amount, _, unit in theirs - ours)


def _as_decimal(fraction: re.Match[str]) -> str:
    whole, numerator, denominator = (int(part or 0) for part in fraction.groups())
    return f"{whole + numerator / denominator:g}" if numerator < denominator else fraction[0]


def _values_disagree(texts: list[str], words: list[NumberWords]) -> bool:
    has_clock, numbers = any(map(_CLOCK.search, texts)), []
    for side, other in ((0, 1), (1, 0)):
        leeway = Leeway(has_clock, bool(_MINUS.search(texts[other])), words[other].may_have_scale(texts[other]))
        numbers.append(read_numbers(texts[side], words[side], leeway))
    unmatched = [_unmatched(numbers[0], numbers[1]), _unmatched(numbers[1], numbers[0])]
    if not any(unmatched):
        return False
    for side, other in ((0, 1), (1, 0)):
        months: Readings = {*words[other].months_in(texts[other])}
        _match_by_parts(unmatched[side], unmatched[other], months | _said(numbers[other]))
        if months and _DATE.search(texts[side]):  # The other side names the month that this one gives as a number.
            unmatched[side] = [number for number in unmatched[side] if number.values.isdisjoint(months)]
            unmatched[other] += [Number(months)] if months.isdisjoint(_said(numbers[side])) else []
    if not _is_telling(unmatched, numbers, texts):  # Units are slow to read, and can only excuse a number.
        return False
    for side in (0, 1):
        add_units(numbers[side], texts[side], words[side].language)
    unmatched = [_unconverted(unmatched[side], unmatched[1 - side], numbers[1 - side]) for side in (0, 1)]
    return _is_telling(unmatched, numbers, texts)


def _is_telling(unmatched: list[list[Number]], numbers: list[list[Number]], texts: list[str]) -> bool:
    """Returns whether the unmatched numbers show a changed value, and not just one that is written in words."""
    if any(unmatched) and len(numbers[0]) == len(numbers[1]) and _has_repeats(numbers[bool(unmatched[0])]):
        return True  # Of two equal numbers, one was changed.
    return all(unmatched) or not all(
        number.may_be_spelled or _HAN_NUMERAL.search(texts[1 - side]) for side in (0, 1) for number in unmatched[side]
    )


def _as_written(text: str, words: NumberWords) -> list[Hashable]:
    """Returns each run of digits with its scale, and whether a dash stands before it."""
    return [
        (match[0].rstrip(".,:"), words.scale_at(text, match.end())[0], text[match.start() - 1] in "-–−")
        for match in _DIGITS.finditer(text)
    ]


def _made_comparable(source: str, target: str) -> list[str]:
    """Returns both sides with plain signs, and without differences that lie only in the spacing of digits."""
    source, target = (_VARIANT.sub(lambda match: _VARIANTS[match[0]], text) for text in (source, target))
    texts = [_without_torn_numbers(source, target), _without_torn_numbers(target, source)]
    source_codes, target_codes = ({_code_digits(code) for code in _LONG_CODE.finditer(text)} for text in texts)
    shared = source_codes & target_codes - {""}
    return [_LONG_CODE.sub(lambda code: "" if _code_digits(code) in shared else code[0], text) for text in texts]


def _without_torn_numbers(text: str, other: str) -> str:
    """Joins `7, 5` where the other side has 7.5, as a faulty detokenizer leaves it."""
    if not _TORN_NUMBER.search(text):
        return text
    neighbours = set(re.findall(r"(?<!\d)(\d{1,9}+)(?:[.,]| (?=\d{3}\b))(?=(\d{1,9}))", other))
    return _TORN_NUMBER.sub(lambda torn: torn[0].rstrip() if torn.group(1, 3) in neighbours else torn[0], text)


def _code_digits(code: re.Match[str]) -> str:
    """Returns the digits of a telephone number or the like, which may be grouped in any way. An amount has none."""
    is_amount = GROUPED.fullmatch(code[0]) or code.string.startswith((".", ","), max(0, code.start() - 1))
    return "" if is_amount else "".join(filter(str.isdecimal, code[0]))


def _said(numbers: Iterable[Number]) -> Readings:
    return {value for number in numbers for value in number.values}


def _has_repeats(numbers: list[Number]) -> bool:
    return len({frozenset(number.values) for number in numbers}) < len(numbers)


def _unmatched(ours: list[Number], theirs: list[Number]) -> list[Number]:
    """Returns those of our numbers that share no reading with one of theirs."""
    said = _said(theirs)
    meant = said.union(*(number.possible for number in theirs))
    return [number for number in ours if number.values.isdisjoint(meant) and number.possible.isdisjoint(said)]


def _unconverted(ours: list[Number], theirs: list[Number], all_theirs: list[Number]) -> list[Number]:
    """Returns those of our unmatched numbers that the other side does not give in another unit or currency.

    `theirs` are the other side's unmatched numbers. A matched one counts too if that side never uses our unit, as
    where it gives only one half of "375 °F (190 °C)". Two metric symbols were already compared by their values.
    """
    unmatched_units, all_units = ({(each.units, each.is_metric) for each in side} for side in (theirs, all_theirs))

    def is_converted(number: Number) -> bool:
        is_used = any(number.units & units for units, _ in all_units)
        return any(
            are_convertible(number.units, units) and not (number.is_metric and is_metric)
            for units, is_metric in (unmatched_units if is_used else all_units)
        )

    return [number for number in ours if not is_converted(number)]


def _match_by_parts(ours: list[Number], theirs: list[Number], said: Readings) -> None:
    """Removes from both lists what matches part by part, as `4.3.` does "March 4", and `1,2` does "1, 2"."""
    found = {part for number in ours if number.parts <= said for part in number.parts}
    ours[:] = [number for number in ours if not (number.parts and number.parts <= said)]
    theirs[:] = [number for number in theirs if number.values.isdisjoint(found)]
