"""Finds the unit or the currency of a number. The names come from Unicode's CLDR, and no unit is ever converted."""

import re
from collections import defaultdict
from functools import cache

from babel import Locale

from nmt.corpora.noise.number_words import cldr_locale

Units = frozenset[str]
"""The units that a word may name. Each has its quantity first, as in `length-mile` or `currency-EUR`."""

LONGEST_NAME = 30  # Characters.
SHORTEST_STEM, LONGEST_ENDING = 4, 3  # A name of so many letters may be inflected with so many more.
OTHER_NAMES = {
    **{"'": "length-foot", "’": "length-foot", '"': "length-inch", "”": "length-inch", "lbs": "mass-pound"},
    **{"f": "temperature-fahrenheit", "fahrenheit": "temperature-fahrenheit", "celsius": "temperature-celsius"},
    **{"cent": "currency-cent", "¢": "currency-cent", "p": "currency-cent", "pence": "currency-cent"},
    **{"元": "currency-CNY", "円": "currency-JPY", "kilo": "mass-kilogram", "qm": "area-square-meter"},
    **{"割": "concentr-tenth", "成": "concentr-tenth", "折": "concentr-tenth"},  # CLDR has "concentr-percent".
}
"""Everyday names that CLDR lacks."""
CURRENCY_SIGNS = {"$": "dollar", "£": "pound", "¥": "yuan"}  # Each stands for more currencies than CLDR gives it.

_ENDING = re.compile(r"[^\W\d_]*")
_GAP = re.compile(r"^\.?[ -]?(?:de |d['’])?|(?<=°) ")  # As in "2 Mio. Euro", "2 millions d'euros" and "20 ° C".
_SIGN_BEFORE = re.compile(r"(?:[^\w\s]|\b[a-z]{3})(?= ?$)")


def currency_before(text: str, start: int, language: str) -> Units:
    """Returns the currencies whose sign or code stands before the number that begins at `start`."""
    sign = _SIGN_BEFORE.search(text, max(0, start - 4), start)
    units = _unit_names(language).get(sign[0], frozenset()) if sign else frozenset()
    return frozenset(unit for unit in units if unit.startswith("currency"))


def units_after(text: str, end: int, language: str) -> Units:
    """Returns the units of the longest name that follows the number that stops at `end`."""
    names = _unit_names(language)
    following = _GAP.sub("", text[end : end + 2 * LONGEST_NAME])
    for length in range(min(LONGEST_NAME, len(following)), 0, -1):
        if (name := following[:length]) in names and _is_whole_name(name, following):
            return names[name]
    return frozenset()


def are_convertible(ours: Units, theirs: Units) -> bool:
    """Returns whether two words name different units of one quantity, as "weeks" and "days" do."""
    our_quantities, their_quantities = (set(map(_quantity, units)) for units in (ours, theirs))
    return ours.isdisjoint(theirs) and not our_quantities.isdisjoint(their_quantities)


def _quantity(unit: str) -> str:
    """Returns what a unit measures. A speed counts as a length, since "per hour" may stand far from its number."""
    return unit.split("-")[0].replace("speed", "length")


def _is_whole_name(name: str, text: str) -> bool:
    """Returns whether the name that a text begins with is more than the start of another word."""
    if not name[-1].isalpha() or name[-1] >= "\u0e00":  # From Thai on, most scripts put no space after a word.
        return True
    ending = _ENDING.findall(text, len(name))[0]
    return len(ending) <= (LONGEST_ENDING if len(name) >= SHORTEST_STEM else 0)


@cache
def _unit_names(language: str) -> dict[str, Units]:
    """Returns the units by their names and symbols in lower case. English names hold in every language."""
    names = defaultdict(set, {name: {unit} for name, unit in OTHER_NAMES.items()})
    for locale in filter(None, (cldr_locale(language), Locale("en"), Locale("en", "GB"))):
        for unit, widths in locale._data["unit_patterns"].items():  # Babel has no public list of a locale's units.
            for pattern in (pattern for forms in widths.values() for pattern in forms.values()):
                names[" ".join(pattern.partition("{0}")[2].lower().split())].add(unit)
        for code, name in locale.currencies.items():
            *first_words, last_word = name.partition("(")[0].split() or [code]
            words = [last_word, *(word for word in first_words if len(word) >= SHORTEST_STEM)]
            for word in (name, code, locale.currency_symbols.get(code, code), *words):
                names[word.lower()].add(f"currency-{code}")
    for sign, name in CURRENCY_SIGNS.items():
        names[sign] |= {unit for unit in names[name] if unit.startswith("currency")}
    return {name: frozenset(units) for name, units in names.items()}
