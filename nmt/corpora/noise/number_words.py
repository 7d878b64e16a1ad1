"""The words that bear on a number's value, such as "million" and "March". They come from Unicode's CLDR."""

import re
from dataclasses import dataclass
from functools import cache

from babel import Locale, UnknownLocaleError

from nmt.support.languages import base_language, canonical

COMMON_SCALES = {
    **{"hundred": 2, "thousand": 3, "k": 3, "lakh": 5, "crore": 7, "million": 6, "m": 6, "mn": 6, "mln": 6},
    **{"billion": 9, "b": 9, "bn": 9, "trillion": 12, "t": 12, "tn": 12, "trn": 12, "ngàn": 3, "tỉ": 9},
    **{"百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "백": 2},
}
"""Scale words with their powers of ten. They hold in every language that gives them no other meaning."""
MOST_SCALE_WORDS = 3  # In a row, as in "mil millones".

_WORD = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963\u0980-\u0eff])+")  # Letters, with the marks that \w lacks.


@dataclass(frozen=True)
class NumberWords:
    language: str
    scales: dict[str, int]
    scale: re.Pattern[str]
    """Matches one of the `scales` right after a number. A long word may be inflected."""
    scale_stem: re.Pattern[str]
    """Finds what may be one of the `scales` in another spelling or place."""
    knows_scales: bool
    months: dict[str, int]

    def scale_at(self, text: str, start: int) -> tuple[int, int]:
        """Returns the power of ten that the words from `start` on multiply a number by, and where they end."""
        power = 0
        for _ in range(MOST_SCALE_WORDS):
            if not (match := self.scale.match(text, start)):
                break
            power, start = power + self.scales[match[1]], match.end()
        return power, start

    def may_have_scale(self, text: str) -> bool:
        return not self.knows_scales or bool(self.scale_stem.search(text))

    def months_in(self, text: str) -> set[int]:
        """Returns the months that a text names. In a language whose months are unknown, that may be any."""
        if not self.months:
            return set(range(1, 13))
        return {self.months[word] for word in _WORD.findall(text) if word in self.months}


def cldr_locale(language: str) -> Locale | None:
    """Returns CLDR's data for a language, or None if it has none."""
    try:
        return Locale.parse(base_language(language) if canonical(language) else "")
    except (UnknownLocaleError, ValueError):
        return None


@cache
def number_words(language: str) -> NumberWords:
    """Returns the words of a language, in lower case."""
    own_scales, months = dict[str, int](), dict[str, int]()
    if locale := cldr_locale(language):
        for width in ("short", "long"):
            for forms in locale.compact_decimal_formats[width].values():
                words = {amount: re.fullmatch(r"0\s?([^\s0'.]+)(?:'\.')?", forms[amount].pattern) for amount in forms}
                own_scales |= {word[1].lower(): len(amount) - 1 for amount, word in words.items() if word}
        for widths in locale.months.values():
            for width in ("abbreviated", "wide"):
                months |= {name.lower().rstrip("."): month for month, name in widths[width].items()}
    scales = COMMON_SCALES | own_scales
    longest_first = "|".join(map(re.escape, sorted(scales, key=len, reverse=True)))
    word_end = r"(?<=[^\W\d]{5})\w{0,4}\b|(?![^\W\d])|(?<=[\u2e80-\ud7ff])"  # Chinese goes on without a space.
    stems = "|".join(re.escape(word[:3]) for word in scales if len(word) > 1 or not word.isascii())
    return NumberWords(
        language,
        scales,
        scale=re.compile(rf"[ -]?[多余餘]?({longest_first})(?:{word_end})"),
        scale_stem=re.compile(rf"(?<![a-z])(?:{stems})"),
        knows_scales=any(len(word) > 2 or not word.isascii() for word in own_scales),
        months=months,
    )
