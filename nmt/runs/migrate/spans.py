"""The spans that release 0.2.0 trained with: those that a list of patterns finds.

A run that it began can only resume on the tokens that it began with, so nothing here may change.
"""

from functools import cache

import regex

from nmt.text.glossary import Glossary
from nmt.text.numbers import NumberStyle, digits_of
from nmt.text.spans import EMOJI, NAME, TAG, Span, longest_first, tag_hint

LEAST_DIGITS = 4
NUMBER = r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,:/'’-]\d+)*"
"""Also a date, a range or a telephone number."""
BEFORE_NUMBER = r"(?:(?<![^\s(\[])[-−+](?!\S{0,64}@))?(?:(?:(?<!\p{Cased})[A-Z]{1,3})?\p{Sc}[ −-]?)?"
AFTER_NUMBER = r"(?:(?: ?\p{Sc}|%)(?![\p{Cased}\d{]))?"
"""A sign, a currency or a percent sign belongs to a number's value."""

_IN_ADDRESS = r"[^\s<>\"()\[\]▁«»“”„\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef]"
_UNSPACED_NAME = r"(?<=[/=])[\p{Han}\p{Hiragana}\p{Katakana}ー]+"  # Elsewhere, these begin the text after an address.
_IN_BRACKETS = rf"\({_IN_ADDRESS}{{0,100}}\)|\[{_IN_ADDRESS}{{0,100}}\]"
_ADDRESS_REST = rf"(?:{_IN_ADDRESS}|{_UNSPACED_NAME}|{_IN_BRACKETS})+(?<![.,;:!?'’…])"
_LABEL = r"[\p{Cased}\d][\p{Cased}\d-]{0,62}"
_ENDING = rf"(?:com|org|net|edu|gov|info|io|eu|uk|de|fr)(?![\p{{Cased}}\d/])|[a-z]{{2,10}}(?=/){_ADDRESS_REST}"
_SCHEME = r"[a-z]{2,8}://|www\."
_PICTURE = r"\p{Regional_Indicator}|(?=\p{Extended_Pictographic}|[\d#*]\ufe0f?\u20e3)\X"  # \X is quadratic on flags.
_KINDS = {
    "tag": TAG,
    "mail": rf"(?<![\p{{Cased}}\d_])(?=\w)[\p{{Cased}}\d_.+'-]{{1,64}}@{_LABEL}(?:\.{_LABEL}){{1,8}}",
    "address": rf"(?<![\p{{Cased}}\d.-])(?i:(?:{_SCHEME}){_ADDRESS_REST}|(?:{_LABEL}\.){{1,8}}(?:{_ENDING}))",
    "placeholder": (
        r"\{\{ ?[^\s{}▁]{1,100} ?\}\}|[$%]?\{[^\s{}▁]{0,100}\}"
        r"|(?<!\d)%(?:(?:\d\$|\(\w{1,100}\))?[-+#]?\d{0,3}(?:\.\d{1,2})?l{0,2}[sdifuxX@]|\d)(?![a-z\d])"
    ),
    "code": (
        r"(?<![A-Za-z\d])(?:[A-Z]{1,20}[-_]|\d{0,20}[A-Za-z]{1,20})\d[A-Za-z\d]*"
        r"(?:[-_/.](?:[A-Za-z]{0,20}\d[A-Za-z\d]*|[A-Z]{1,2}(?![\w-])))*"
    ),
    "emoji": rf"(?:{_PICTURE})+",
    "amount": f"{BEFORE_NUMBER}(?P<number>{NUMBER}){AFTER_NUMBER}",
}
# A quick test that most lines fail.
_MAY_HOLD_SPAN = regex.compile(r"[\d<@{%\p{Extended_Pictographic}\p{Regional_Indicator}]|\.\w|://")
_CURRENCY = regex.compile(r"\p{Sc}")
_YEAR = regex.compile(r"(?:1[5-9]|20)\d\d")
_IP_ADDRESS = regex.compile(r"\d{1,3}(?:\.(?:[01]\d\d|2[0-4]\d|25[0-5])){3}")


def find_spans(line: str, numbers: NumberStyle | None, glossary: Glossary | None) -> list[Span]:
    spans = _find_spans(line, numbers)
    return longest_first([*glossary.find_anywhere(line), *spans]) if glossary else spans


def _find_spans(line: str, numbers: NumberStyle | None) -> list[Span]:
    spans = []
    for match in _any_span().finditer(line) if _MAY_HOLD_SPAN.search(line) else ():
        text = match[0]
        if match["number"] is None:
            spans.append(Span(match.start(), match.end(), text, _hint(match)))
        elif len(digits_of(text)) >= LEAST_DIGITS or _CURRENCY.search(text):
            output = text.replace(match["number"], _rewritten(match["number"], numbers)) if numbers else text
            spans.append(Span(match.start(), match.end(), output, "0" if _YEAR.fullmatch(text) else "1"))
    return spans


@cache
def _any_span() -> regex.Pattern:
    return regex.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))


def _hint(match: regex.Match) -> str:
    if match["tag"]:
        return tag_hint(match[0])
    return EMOJI if match["emoji"] else NAME


def _rewritten(number: str, style: NumberStyle) -> str:
    group, point = style.source_separators
    is_grouped = regex.fullmatch(rf"[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{point}]\d+)?", number)
    would_mislead = point == style.target and regex.fullmatch(rf"[1-9]\d{{0,2}}[{point}]\d{{3}}", number)
    return style.converted(number) if (is_grouped or would_mislead) and not _IP_ADDRESS.fullmatch(number) else number
