"""Finds what must reach a translation unchanged, takes it out of a line, and puts it into another."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import regex

from nmt.data.marks import SLOTS
from nmt.data.marks.numbers import AFTER_NUMBER, BEFORE_NUMBER, NUMBER, NumberStyle, digits_of

LEAST_DIGITS = 4
TAG = r"</?(?:[A-Za-z][\w:.-]{0,100}|\d\d?)(?:\s[^<>=▁]{1,200}=[^<>▁]{1,2000}|\s?/?)>"
"""Words in angle brackets are none, unless one is an attribute."""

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
_MAY_HOLD_SPAN = regex.compile(
    r"[\d<@{%\p{Extended_Pictographic}\p{Regional_Indicator}]|\.\w|://"
)  # Most lines do not.
_CURRENCY = regex.compile(r"\p{Sc}")
_YEAR = regex.compile(r"(?:1[5-9]|20)\d\d")
_TAG_NAME = regex.compile(r"</?([^\s/>]+)")
_SLOT = regex.compile(f"([{SLOTS}])")
_LETTER = regex.compile(r"[\p{Cased}\d]")
_ENDS_IN_NUMBER, _STARTS_WITH_NUMBER = regex.compile(r"\d[.,]?$"), regex.compile(r"[.,]?\d")
_FINAL_STOPS = regex.compile(r"(?r)[.!?…]*$")


class Span(NamedTuple):
    start: int
    end: int
    output: str
    """What stands for it in the translation."""
    hint: str
    """What the model is told of it: a term's translation, a sign for its kind, or for a mere name nothing."""


class Slot(NamedTuple):
    mark: str
    source: str
    output: str
    hint: str
    attached: tuple[bool, bool]
    """Whether a letter or digit stands right before it, and right after it, in the source."""

    @property
    def opens_word(self) -> bool:
        """As `<b>` does. The model gets a space after it, since a word without one would have other subwords."""
        return self.hint == "<" and self.attached[1]

    @property
    def closes_word(self) -> bool:
        return self.source.startswith("</") and self.attached[0]

    @property
    def placed(self) -> str:
        return self.mark + " " * self.opens_word

    def runs_into(self, before: str, after: str) -> tuple[bool, bool]:
        """Whether the text on each side would change it, if no space came between."""
        joins_number = _ENDS_IN_NUMBER.search(before[-2:]) and self.output[0].isdigit()
        left = joins_number or (_LETTER.match(before[-1:]) and not self.attached[0])
        joins_number = _STARTS_WITH_NUMBER.match(after) and self.output[-1].isdigit()
        right = joins_number or (_LETTER.match(after) and not self.attached[1])
        return bool(left), bool(right)


def find_spans(line: str, numbers: NumberStyle | None = None) -> list[Span]:
    spans = []
    for match in _any_span().finditer(line) if _MAY_HOLD_SPAN.search(line) else ():
        text = match[0]
        if match["number"] is None:
            spans.append(Span(match.start(), match.end(), text, _hint(match)))
        elif len(digits_of(text)) >= LEAST_DIGITS or _CURRENCY.search(text):
            output = text.replace(match["number"], numbers.rewritten(match["number"])) if numbers else text
            spans.append(Span(match.start(), match.end(), output, "0" if _YEAR.fullmatch(text) else "1"))
    return spans


@cache
def _any_span() -> regex.Pattern:
    return regex.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))


def _hint(match: regex.Match) -> str:
    if match["tag"]:
        return ">" if match[0].startswith("</") or match[0].endswith("/>") else "<"
    return "!" if match["emoji"] else ""


def longest_first(spans: Iterable[Span]) -> list[Span]:
    """Those that overlap no longer one, nor an earlier one of their length, in the order of the line."""
    taken: set[int] = set()
    kept = []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        if taken.isdisjoint(places := range(span.start, span.end)):
            taken.update(places)
            kept.append(span)
    return sorted(kept)


def take_out(line: str, spans: Sequence[Span]) -> tuple[str, list[Slot]]:
    """The line with a slot for each span. Spans that share a slot keep their order, so a closing tag shares its own."""
    parts, slots, end, used = [], [], 0, 0
    open_tags: dict[str, list[str]] = defaultdict(list)
    for span in spans:
        source = line[span.start : span.end]
        tag = _TAG_NAME.match(source)
        if tag and source.startswith("</") and open_tags[tag[1]]:
            mark = open_tags[tag[1]].pop()
        else:
            mark, used = SLOTS[used % len(SLOTS)], used + 1
            if tag and span.hint == "<":
                open_tags[tag[1]].append(mark)
        left, right = line[max(span.start - 1, 0) : span.start], line[span.end : span.end + 1]
        slots.append(
            Slot(mark, source, span.output, span.hint, (bool(_LETTER.match(left)), bool(_LETTER.match(right))))
        )
        parts += [line[end : span.start], slots[-1].placed]
        end = span.end
    return "".join([*parts, line[end:]]), slots


def take_out_of_target(line: str, slots: Sequence[Slot]) -> tuple[str, list[bool]]:
    """The line with each slot in the place of its output, and for each slot whether there was such a place."""
    found, absent = [], set()
    for slot in slots:
        start = -1 if slot in absent else line.find(slot.output, line.rfind(slot.mark) + 1)
        while start >= 0 and not _stands_free(slot, line, start):
            start = line.find(slot.output, start + 1)
        found.append(start >= 0)
        if start >= 0:
            line = line[:start] + slot.placed + line[start + len(slot.output) :]
        else:
            absent.add(slot)
    return line, found


def _stands_free(slot: Slot, line: str, start: int) -> bool:
    end = start + len(slot.output)
    if (slot.opens_word and not _LETTER.match(line, end)) or (slot.closes_word and line[start - 1 : start] == " "):
        return False
    return not any(slot.runs_into(line[max(start - 2, 0) : start], line[end : end + 2]))


def in_order(marks: Iterable[str], slots: Sequence[Slot]) -> tuple[list[Slot | None], list[Slot]]:
    """The slot that each of a translation's marks stands for, and those that are left over."""
    waiting = {mark: deque(slot for slot in slots if slot.mark == mark) for mark in SLOTS}
    placed = [waiting[mark].popleft() if waiting[mark] else None for mark in marks]
    return placed, [slot for queue in waiting.values() for slot in queue]


def put_in(line: str, slots: Sequence[Slot]) -> str:
    """Each slot's output exactly once. One that the line lacks comes before its final stop."""
    if missing := in_order(_SLOT.findall(line), slots)[1]:
        end = _FINAL_STOPS.search(line).start()
        line = line[:end] + "".join(" " + slot.mark for slot in missing) + line[end:]
    text, *rest = _SLOT.split(line)
    for slot, after in zip(in_order(rest[::2], slots)[0], rest[1::2], strict=True):
        if slot:
            text = text.rstrip(" ") if slot.closes_word else text
            after = after.lstrip(" ") if slot.opens_word else after
            left, right = slot.runs_into(text, after)
            text += " " * left + slot.output + " " * right
        text += after
    return text
