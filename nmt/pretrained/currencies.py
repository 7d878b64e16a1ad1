"""Checks that an amount of money keeps its currency, since a model may write € for £."""

import re
from contextlib import suppress
from functools import cache

from nmt.support.languages import canonical
from nmt.text.numbers import CURRENCY

_CODES = {"$": ["USD"], "€": ["EUR"], "£": ["GBP"], "¥": ["JPY", "CNY"], "₹": ["INR"], "₽": ["RUB"], "₩": ["KRW"]}
_LONG_WORD = re.compile(r"\w{4,}")  # This leaves out the article in "dollar des États-Unis".
_SHORT_ENDING = r"(?![a-z]{3})"  # "Euros" names the euro, but "European" does not.


def keeps_currency(span: str, output: str, language: str) -> bool:
    """Returns whether the output has each currency of the span, as its sign, its code or a word of its name."""
    return all(sign in output or _names(sign, language).search(output) for sign in CURRENCY.findall(span))


@cache
def _names(sign: str, language: str) -> re.Pattern:
    """Returns a pattern for what the currencies with this sign are called, in English or in `language`."""
    from babel import Locale, UnknownLocaleError
    from babel.numbers import get_currency_name

    names = [sign]
    for code in _CODES.get(sign, []):
        names += [code, get_currency_name(code, locale="en").split()[-1]]
        with suppress(UnknownLocaleError, ValueError):
            name = get_currency_name(code, locale=Locale.parse(canonical(language) or language, sep="-"))
            names += _LONG_WORD.findall(name) or [name]
    return re.compile(f"(?:{'|'.join(map(re.escape, names))}){_SHORT_ENDING}", re.IGNORECASE)
