"""Replaces the spans of a source with slots, and fills the slots of its translation with those spans."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex

from nmt.data.marks import SLOTS
from nmt.text.spans import OPENING_TAG, Span

_TAG_NAME = regex.compile(r"</?([^\s/>]+)")
_SLOT = regex.compile(f"([{SLOTS}])")
_LETTER = regex.compile(r"[\p{Cased}\d]")
_ENDS_IN_NUMBER, _STARTS_WITH_NUMBER = regex.compile(r"\d[.,]?$"), regex.compile(r"[.,]?\d")
_FINAL_STOPS = regex.compile(r"(?r)[.!?…]*$")


class SpanSlot(NamedTuple):
    """The placeholder for one span, such as a number, a URL, a tag or a glossary's term."""

    mark: str  # One of `SLOTS`.
    source: str  # The span's text in the source.
    output: str  # Its text in the translation.
    hint: str  # What the model is told about it.
    attached: tuple[bool, bool]
    """Whether a letter or digit stands right before the span, and right after it, in the source."""

    @property
    def opens_word(self) -> bool:
        """Whether the span is an opening tag right before a word, as in `<b>word`."""
        return self.hint == OPENING_TAG and self.attached[1]

    @property
    def closes_word(self) -> bool:
        """Whether the span is a closing tag right after a word, as in `word</b>`."""
        return self.source.startswith("</") and self.attached[0]

    @property
    def placed(self) -> str:
        """The text that replaces the span. A space follows an opening tag, so the word keeps its usual subwords."""
        return self.mark + " " if self.opens_word else self.mark

    def runs_into(self, before: str, after: str) -> tuple[bool, bool]:
        """Tells for each side whether the span would merge with a word or number there, unless a space is added."""
        left_number = _ENDS_IN_NUMBER.search(before[-2:]) and self.output[0].isdigit()
        left_word = _LETTER.match(before[-1:]) and not self.attached[0]
        right_number = _STARTS_WITH_NUMBER.match(after) and self.output[-1].isdigit()
        right_word = _LETTER.match(after) and not self.attached[1]
        return bool(left_number or left_word), bool(right_number or right_word)


def take_out(line: str, spans: Sequence[Span]) -> tuple[str, list[SpanSlot]]:
    """Returns the line with a slot in place of each span, and those slots.

    Spans with the same mark are filled back in their order. A closing tag gets the mark of its opening tag, so the two
    cannot be swapped.
    """
    parts, slots = [], []
    end = used = 0
    open_tags: dict[str, list[str]] = defaultdict(list)
    for span in spans:
        source = line[span.start : span.end]
        tag = _TAG_NAME.match(source)
        if tag and source.startswith("</") and open_tags[tag[1]]:
            mark = open_tags[tag[1]].pop()
        else:
            mark = SLOTS[used % len(SLOTS)]
            used += 1
            if tag and span.hint == OPENING_TAG:
                open_tags[tag[1]].append(mark)
        left, right = line[max(span.start - 1, 0) : span.start], line[span.end : span.end + 1]
        attached = bool(_LETTER.match(left)), bool(_LETTER.match(right))
        slots.append(SpanSlot(mark, source, span.output, span.hint, attached))
        parts += [line[end : span.start], slots[-1].placed]
        end = span.end
    return "".join([*parts, line[end:]]), slots


def take_out_of_target(line: str, slots: Sequence[SpanSlot]) -> tuple[str, list[bool]]:
    """Replaces each slot's output in a known translation with the slot.

    Returns the new line, and for each slot whether its output was found.
    """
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


def _stands_free(slot: SpanSlot, line: str, start: int) -> bool:
    """Tells whether the slot's output at `start` is the whole span, and not a part of a longer word or number."""
    end = start + len(slot.output)
    if (slot.opens_word and not _LETTER.match(line, end)) or (slot.closes_word and line[start - 1 : start] == " "):
        return False
    return not any(slot.runs_into(line[max(start - 2, 0) : start], line[end : end + 2]))


def in_order(marks: Iterable[str], slots: Sequence[SpanSlot]) -> tuple[list[SpanSlot | None], list[SpanSlot]]:
    """Matches the marks in a translation to the source's slots, in order.

    Returns the slot of each mark, or None for a mark too many, and the slots that got no mark.
    """
    waiting = {mark: deque(slot for slot in slots if slot.mark == mark) for mark in SLOTS}
    placed = [waiting[mark].popleft() if waiting[mark] else None for mark in marks]
    return placed, [slot for queue in waiting.values() for slot in queue]


def put_in(line: str, slots: Sequence[SpanSlot]) -> str:
    """Fills the slots of a translation, so that each span appears exactly once.

    A span whose slot the model left out is added before the final punctuation.
    """
    if not slots:
        return _SLOT.sub("", line)
    if missing := in_order(_SLOT.findall(line), slots)[1]:
        end = _FINAL_STOPS.search(line).start()
        line = line[:end] + "".join(" " + slot.mark for slot in missing) + line[end:]
    text, *rest = _SLOT.split(line)
    marks, texts_after = rest[::2], rest[1::2]
    for slot, after in zip(in_order(marks, slots)[0], texts_after, strict=True):
        if slot:
            text = text.rstrip(" ") if slot.closes_word else text
            after = after.lstrip(" ") if slot.opens_word else after
            space_before, space_after = (" " if merges else "" for merges in slot.runs_into(text, after))
            text += space_before + slot.output + space_after
        text += after
    return text
