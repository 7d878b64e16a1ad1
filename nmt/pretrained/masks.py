"""Keeps the spans of a sentence through a model that was never trained to copy them.

A *mask* is a made-up name, such as X1, that stands for a span in the model's input. Models copy such names, but may
read `X1 billion` as one billion. So a plain number, an amount of money or a name is first left in the sentence, and the
output is checked for it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from nmt.pretrained.currencies import keeps_currency
from nmt.support.languages import Languages, canonical
from nmt.text.numbers import CURRENCY, NumberStyle, digits_of, separators
from nmt.text.spans import NUMBER, YEAR, Span, may_be_reworded

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*")
_NUMBER = re.compile(r"(?:\d{1,3}(?: \d{3}(?!\d))+|\d+)(?:[.,:]\d+)*")
_CLAUSE_PART = re.compile(r"(.+?)(?:[,;] (?=\W?\d)|$)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([., ])\d{3}(?:\1\d{3})*")
_SEPARATOR = re.compile(r"\D")
_FINAL_STOPS = re.compile(r"[.!?…。]*$")


class Restored(NamedTuple):
    text: str
    unplaced: tuple[str, ...]  # The spans that the model left out, and that were put at the end.


class MaskedSentence:
    """A source sentence with masks in place of its spans. `text` is what the model reads.

    The spans in `visible` stay in the text, unmasked.
    """

    def __init__(self, source: str, spans: Sequence[Span], visible: Sequence[Span], languages: Languages) -> None:
        self.source, self.spans, self.visible, self.languages = source, spans, visible, languages
        stem = "X"
        while re.search(rf"{stem}\d", source, re.IGNORECASE):  # The source's own text must not pass for a mask.
            stem += "Z"
        self._mask_pattern = re.compile(rf"{stem}\d+")
        self._outputs: dict[str, str] = {}
        self.text, position = "", 0
        for span in spans:
            if span not in visible:
                mask = f"{stem}{len(self._outputs) + 1}"
                self._outputs[mask] = self._output_of(span)
                gap = " " if source[span.end : span.end + 1].isdigit() else ""
                self.text += source[position : span.start] + mask + gap
                position = span.end
        self.text += source[position:]

    def fully_masked(self) -> "MaskedSentence":
        return MaskedSentence(self.source, self.spans, [], self.languages)

    def second_try(self, lost: Sequence[str]) -> "MaskedSentence":
        """Returns the sentence with every span masked, except the amounts of money that are not among the `lost`."""
        amounts = [span for span in self.visible if CURRENCY.search(span.output) and span.output not in lost]
        return MaskedSentence(self.source, self.spans, amounts, self.languages)

    def _output_of(self, span: Span) -> str:
        """Returns what a mask becomes. A clear amount gets the target language's separators."""
        has_separator = span.hint == NUMBER and _GROUPED.search(span.output)
        style = _number_style(self.languages) if has_separator else None
        return style.rewritten(span.output, self.source[: span.start]) if style else span.output

    def restore(self, output: str) -> Restored:
        """Returns the model's output with each span in place of its mask. Spans that it lacks are put at the end."""
        written = self._mask_pattern.findall(output)
        lost = [text for mask, text in self._outputs.items() if mask not in written]
        unmasked = self._mask_pattern.sub("_", output)
        lost += self._lost_visible(unmasked)
        remaining = dict(self._outputs)
        text = self._mask_pattern.sub(lambda mask: remaining.pop(mask[0], ""), self._with_right_separators(output))
        if lost:
            text = _FINAL_STOPS.sub(lambda stops: f" {' '.join(lost)}{stops[0]}", text, count=1)
        return Restored(" ".join(text.split()), tuple(lost))

    def _lost_visible(self, output: str) -> list[str]:
        """Returns the visible spans that the output lacks. A span's numbers must keep their order and currency."""
        names = Counter(_PLAIN_NAME.findall(output))
        values = _values(_PLAIN_NAME.sub("_", output))
        lost = []
        for span in self.visible:
            if _PLAIN_NAME.fullmatch(span.output):
                names[span.output] -= 1
                is_kept = names[span.output] >= 0
            else:
                wanted = _values(span.output)
                is_kept, values = wanted in values, values.replace(wanted, "", 1)
            if not is_kept or not keeps_currency(span.output, output, self.languages[1]):
                lost.append(span.output)
        return lost

    def _with_right_separators(self, output: str) -> str:
        """Spells each visible number as `_spelling` says, whatever separators the model gave it."""
        spellings: dict[str, list[str]] = {}
        for span in self.visible:
            for number in _NUMBER.finditer(self.source, span.start, span.end):
                spellings.setdefault(_value(number[0]), []).append(self._spelling(number, span))

        def respelled(number: re.Match) -> str:
            right = spellings.get(_value(number[0]), [number[0]])
            return number[0] if number[0] in right else right[0]

        return _NUMBER.sub(respelled, output)

    def _spelling(self, number: re.Match, span: Span) -> str:
        """Gives a clear amount the target's separators. Other numbers stay: 3.11 may be a version, but not $3.11."""
        style = None if number[0].isdecimal() else _number_style(self.languages)
        if not style:
            return number[0]
        if CURRENCY.search(span.output) and style.is_well_formed(number[0]):
            return style.converted(number[0])
        return style.rewritten(number[0], self.source[: number.start()])


def mask_spans(source: str, spans: Sequence[Span], hidden: Sequence[Span], languages: Languages) -> MaskedSentence:
    """Masks the spans in `hidden`, and all others except names such as G20 and those that may be reworded."""
    parts, visible = [], []
    for span in spans:
        if span in hidden:
            parts.append(span)
        elif span.output != "&":  # That is the word "and", which needs no check.
            for part in _unjoined(source, span):
                parts.append(part)
                if may_be_reworded(source, part) or _PLAIN_NAME.fullmatch(part.output):
                    visible.append(part)
    return MaskedSentence(source, parts, visible, languages)


def _unjoined(source: str, span: Span) -> list[Span]:
    """Cuts neighbouring numbers apart at a comma or semicolon, since the model must see where a clause ends."""
    if span.hint not in (NUMBER, YEAR) or may_be_reworded(source, span):
        return [span]
    parts = _CLAUSE_PART.finditer(span.output)
    return [Span(span.start + part.start(1), span.start + part.end(1), part[1], span.hint) for part in parts]


@cache
def _number_style(languages: Languages) -> NumberStyle | None:
    """Returns the two languages' thousands separators, or None unless both are known and usual."""
    from babel import Locale, UnknownLocaleError
    from babel.numbers import get_decimal_symbol, get_group_symbol

    with suppress(UnknownLocaleError, ValueError):
        locales = [Locale.parse(canonical(code) or code, sep="-") for code in languages]
        groups = [get_group_symbol(locale).strip() or " " for locale in locales]
        if list(map(separators, groups)) == list(zip(groups, map(get_decimal_symbol, locales), strict=True)):
            return NumberStyle(*groups)
    return None


def _value(number: str) -> str:
    """Returns a form that is the same in every language: 1500 for 1,500 and 1.500, and 1_5 for 1.5 and 1,5."""
    return digits_of(number) if _GROUPED.fullmatch(number) else _SEPARATOR.sub("_", number)


def _values(text: str) -> str:
    return "".join(f"<{_value(number)}>" for number in _NUMBER.findall(text))
