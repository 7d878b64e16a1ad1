"""Reads SRT and WebVTT subtitles. Only the text of cues is rewritten: numbers, times, styles and notes stay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from nmt.support.errors import NmtError
from nmt.text.formats.html import escape_text
from nmt.text.formats.plain import wrap_item
from nmt.text.formats.tags import nested, unescaped
from nmt.text.passages import Item, ItemKind, Part, Passage, TextDocument, text_item
from nmt.text.sentences import CLOSER, STOP

MOST_JOINED_CUES = 5

_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}[.,:]\d{1,3}"
_TIMING = regex.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?!\d)")
_LINE = regex.compile(r"([^\r\n]*)(\r\n?|\n|$)")
_NOT_A_CUE = regex.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?!\S)")
_MARKUP = regex.compile(r"<(?P<slash>/?)(?P<name>[a-zA-Z]+|(?=\d+:))[^<>]{0,500}>|\{\\[^{}]{0,500}\}|\\[Nn]")
_SPEAKER = regex.compile(rf"(?:{_MARKUP.pattern})*+ *(?:(?P<dash>[-–—](?!\d)|>>|&gt;&gt;) *|(?=\p{{Lu}}[\p{{Lu}} ]+:))")
# A sound, a song or a new voice.
_STANDS_APART = regex.compile(r"[\])♪♫](?:</\w+>)* *\n|\n(?:<\w+>)*(?:[\[♪♫]|<v[ .])")
_ENDS_SENTENCE = regex.compile(rf"(?r){STOP}{CLOSER}*\s*$")
_LOOKS_LIKE_MARKUP = str.maketrans("<>{", "‹›(")


@dataclass
class _Cue:
    head: str
    """Everything between the previous cue's text and this cue's, such as its number and its times."""
    lines: list[str]
    ends: list[str]
    """The line break after each line."""
    line: int


def read_subtitles(text: str, is_vtt: bool) -> TextDocument:
    if is_vtt and not text.startswith("WEBVTT"):
        raise NmtError("line 1: not WebVTT, which starts with the word WEBVTT")
    cues, tail = _cues(text, is_vtt)
    parts: list[Part] = []
    for group in _sentence_groups(cues):
        items = _cue_items(group[0], is_vtt)
        for cue in group[1:]:
            items += [Item(ItemKind.BREAK, cue.head), *_cue_items(cue, is_vtt)]
        parts += [
            group[0].head,
            Passage(items, group[0].line, escape_text if is_vtt else _escape_srt, keeps_lines=True),
        ]
    return TextDocument([*parts, tail])


def _cues(text: str, is_vtt: bool) -> tuple[list[_Cue], str]:
    """Returns the cues that have text, and whatever follows the last of them."""
    rows = _LINE.findall(text)
    cues: list[_Cue] = []
    kept: list[str] = []
    state = "between"
    for number, (line, end) in enumerate(rows, 1):
        names_a_cue = number < len(rows) and bool(_TIMING.match(rows[number][0]))
        if not line.strip():  # In WebVTT, a line of spaces may lie inside a cue.
            state = "spaced" if line and is_vtt and state in ("timed", "text") else "between"
        elif _TIMING.match(line):
            state = "timed"
        elif names_a_cue and (state in ("between", "spaced") or line.strip().isdecimal()):
            state = "named"
        elif state in ("between", "spaced") and is_vtt and _NOT_A_CUE.match(line):
            state = "kept"
        elif state == "between" or (state != "kept" and "-->" in line):
            example = f"00:00:01{'.' if is_vtt else ','}000 --> 00:00:02{'.' if is_vtt else ','}500"
            raise NmtError(f"line {number}: a cue lacks its times, or they are damaged. They look like {example}")
        elif state != "kept":
            if state != "text":
                cues.append(_Cue("".join(kept), [], [], number))
            cues[-1].lines.append(line)
            cues[-1].ends.append(end)
            state, kept = "text", [end]
            continue
        kept.append(line + end)
    return cues, "".join(kept)


def _sentence_groups(cues: Sequence[_Cue]) -> Iterator[Sequence[_Cue]]:
    """Yields each cue alone, or a few cues together if a sentence clearly runs through them and ends there."""
    first = 0
    while first < len(cues):
        last = first
        while last + 1 < min(len(cues), first + MOST_JOINED_CUES) and _runs_on(cues[last], cues[last + 1]):
            last += 1
        if not _ENDS_SENTENCE.search(cues[last].lines[-1]):
            last = first
        yield cues[first : last + 1]
        first = last + 1


def _runs_on(cue: _Cue, following: _Cue) -> bool:
    """Returns whether a sentence continues in the following cue.

    Cues with markup are never joined, since markup must end in the cue where it starts.
    """
    has_markup = any(map(_MARKUP.search, cue.lines + following.lines))
    end = cue.lines[-1].rstrip()[-1]
    return (end.isalnum() or end == ",") and following.lines[0][0].islower() and not has_markup


def _cue_items(cue: _Cue, is_vtt: bool) -> list[Item]:
    items: list[Item] = []
    for place, line in enumerate(cue.lines):
        speaker = _SPEAKER.match(line)
        if place:
            previous, end = cue.lines[place - 1], cue.ends[place - 1]
            if speaker or _STANDS_APART.search(f"{previous}\n{line}"):
                items.append(Item(ItemKind.CUT, end))
            else:
                items.append(wrap_item(end, previous, line))
        if speaker and speaker["dash"]:
            items += _line_items(line[: speaker.start("dash")], is_vtt)
            items.append(Item(ItemKind.CUT, line[speaker.start("dash") : speaker.end()]))
            line = line[speaker.end() :]
        items += _line_items(line, is_vtt)
    return nested(items)


def _line_items(line: str, is_vtt: bool) -> Iterator[Item]:
    position = 0
    for markup in [*_MARKUP.finditer(line), None]:
        source = line[position : markup.start() if markup else len(line)]
        yield text_item(unescaped(source) if is_vtt else source, source)
        if markup and markup["name"]:
            yield Item(ItemKind.CLOSE if markup["slash"] else ItemKind.OPEN, markup[0], markup["name"].lower())
        elif markup:
            yield Item(ItemKind.BREAK if markup[0].startswith("\\") else ItemKind.POINT, markup[0])
        position = markup.end() if markup else position


def _escape_srt(text: str) -> str:
    """Replaces characters that SRT would read as markup with ones that look alike, since SRT has no escapes."""
    return _MARKUP.sub(lambda markup: markup[0].translate(_LOOKS_LIKE_MARKUP), text).replace("-->", "→")
