"""Takes the spans out of a line, leaving a slot for each, and puts them into the slots of its translation."""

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
        return self.hint == OPENING_TAG and self.attached[1]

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
            if tag and span.hint == OPENING_TAG:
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
