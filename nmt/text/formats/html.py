"""Reads HTML. The parser only locates the tags, so that everything but the text is written back byte for byte."""

import html
from collections import Counter
from collections.abc import Iterator
from functools import partial
from html.parser import HTMLParser
from itertools import accumulate
from typing import Any, NamedTuple

import regex

from nmt.support.errors import NmtError
from nmt.support.languages import Languages, base_language
from nmt.text.formats.plain import wrap_item
from nmt.text.formats.tags import BLOCKS, VOID, is_kept, nested, tag_item, unescaped
from nmt.text.passages import Item, ItemKind, Part, Passage, TextDocument, text_item

_ATTRIBUTE = regex.compile(r"""\s([^\s"'>/=]++)\s*+=\s*+(?|(")([^"]*+)"|(')([^']*+)'|()([^\s>]++))""")
_SHOWN_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label", "label"}
_HAS_EXTRA_TEXT_ATTRIBUTE = regex.compile(
    r"""<(?:meta\s.*?(?:name|property)=["']?(?:(?:og|twitter):)?(?:description|title)\b(?P<content>)"""
    r"""|input\s.*?type=["']?(?:submit|button|reset)\b(?P<value>))""",
    regex.I | regex.S,
)
_CHARSET = regex.compile(r"""(?i)(?<=(?:charset|encoding)\s*=\s*["']?)(?!utf-8)[\w-]+""")
_LINE_BREAK = regex.compile(r"((?<![ \t])[ \t]*+[\r\n][ \t\r\n]*+)")
_ENDED_BY = {"li": {"li"}, "dt": {"dt", "dd"}, "dd": {"dt", "dd"}, "td": {"td", "th", "tr"}, "th": {"td", "th", "tr"}}
_ENDED_BY |= {
    "tr": {"tr"},
    "option": {"option"},
    "rt": {"rt", "rb"},
    "p": set(BLOCKS) - {"button", "input", "label", "select"},
}
"""The elements whose end tag may be left out, and the start tags that then end them."""
_NO_WORDS = {"script", "style", "svg", "rt"}  # Kept elements that take no part in a sentence.

escape_text = partial(html.escape, quote=False)


class _Event(NamedTuple):
    kind: str  # start, end, empty, text or other
    name: str
    start: int


class _Scanner(HTMLParser):
    """Lists where each tag and each text begins."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.events: list[_Event] = []
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def _add(self, kind: str, name: str = "") -> None:
        line, column = self.getpos()
        if kind != "text" or not self.events or self.events[-1].kind != "text":
            self.events.append(_Event(kind, name, self._line_starts[line - 1] + column))

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self._add("empty" if tag in VOID else "start", tag)

    def handle_startendtag(self, tag: str, attrs: Any) -> None:
        self._add("empty", tag)

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)

    def handle_data(self, data: str) -> None:
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


def read_html(text: str, languages: Languages | None = None) -> TextDocument:
    return TextDocument(HtmlReader(languages).parts(text))


class HtmlReader:
    """Reads a page, or the fragments of HTML in a Markdown document one after the other.

    To *keep* an element, such as `<code>`, is to leave it untranslated with everything inside it.
    """

    def __init__(self, languages: Languages | None) -> None:
        self.languages = languages
        self._open: list[str] = []
        self._open_counts: Counter[str] = Counter()
        self._kept_depth: int | None = None  # How many elements lie around the one that is being kept.

    @property
    def is_keeping(self) -> bool:
        return self._kept_depth is not None

    def parts(self, text: str, line: int = 1) -> list[Part]:
        parts: list[Part] = []
        items: list[Item] = []
        first_line = line
        for item, lines in self._items(text, line):
            line += lines
            if item.kind == ItemKind.CUT:
                parts += [Passage(nested(items), first_line, escape_text), item.source]
                items, first_line = [], line
            else:
                items.append(item)
        return [*parts, Passage(nested(items), first_line, escape_text)]

    def _items(self, text: str, line: int) -> Iterator[tuple[Item, int]]:
        """Yields each item, with the number of line breaks that it holds."""
        kept: list[str] = []
        kept_name: str | None = None
        for event, source in _scan(text, line):
            was_keeping = self.is_keeping
            is_own_end = self._close(event)
            if was_keeping and (self.is_keeping or is_own_end):
                kept.append(source)
            if was_keeping and not self.is_keeping:
                yield _kept_item(kept_name if is_own_end else None, "".join(kept))
            if event.kind == "start":
                if not self.is_keeping and is_kept(event.name, source):
                    self._kept_depth, kept, kept_name = len(self._open), [source], event.name
                    if event.name == "textarea":  # Its content is kept, but its placeholder is translated.
                        yield Item(ItemKind.CUT, self.tag_parts(kept.pop(), line)), source.count("\n")
                self._open.append(event.name)
                self._open_counts[event.name] += 1
            if not (self.is_keeping or is_own_end):
                yield from self._shown_items(event, source, line)
            line += source.count("\n")
        if self.is_keeping:
            yield _kept_item(None, "".join(kept))

    def _close(self, event: _Event) -> bool:
        """Closes the elements that this event ends. Returns whether it is the end tag of the one that was kept."""
        if event.kind == "start":
            while self._open and event.name in _ENDED_BY.get(self._open[-1], ()):
                self._open_counts[self._open.pop()] -= 1
        elif event.kind == "end" and self._open_counts[event.name]:
            while (name := self._open.pop()) != event.name:
                self._open_counts[name] -= 1
            self._open_counts[name] -= 1
        if self._kept_depth is None or len(self._open) > self._kept_depth:
            return False
        is_own_end = event.kind == "end" and len(self._open) == self._kept_depth
        self._kept_depth = None
        return is_own_end

    def _shown_items(self, event: _Event, source: str, line: int) -> Iterator[tuple[Item, int]]:
        if event.kind == "text":
            yield from ((item, item.source.count("\n")) for item in _text_items(source))
        elif event.kind == "other":
            written = _CHARSET.sub("utf-8", source) if source.startswith("<?xml") else source
            yield Item(ItemKind.POINT, written), source.count("\n")
        else:
            written = source if event.kind == "end" else self.tag_parts(source, line)
            item = Item(ItemKind.CUT, written) if event.name in BLOCKS else tag_item(source, written)
            yield item, source.count("\n")

    def tag_parts(self, tag: str, line: int) -> Part:
        """Splits a start tag into parts, with a passage for each attribute that readers see, such as `alt`.

        A declared source language becomes the target language, and a declared encoding becomes UTF-8.
        """
        if is_kept("", tag):
            return tag
        if tag[:5].lower() == "<meta" and not _HAS_EXTRA_TEXT_ATTRIBUTE.match(tag):
            tag = _CHARSET.sub("utf-8", tag)
        others = _HAS_EXTRA_TEXT_ATTRIBUTE.match(tag)
        shown = _SHOWN_ATTRIBUTES | ({others.lastgroup} if others else set())
        parts: list[Part] = []
        position = 0
        for attribute in _ATTRIBUTE.finditer(tag):
            name, quote, value = attribute[1].lower(), attribute[2], attribute[3]
            if name in shown:
                passage = Passage if quote else _UnquotedValue
                parts += [tag[position : attribute.start(3)], passage(list(_text_items(value)), line, html.escape)]
            elif name in ("lang", "xml:lang") and self._is_source_language(value):
                parts += [tag[position : attribute.start(3)], (self.languages or ("", ""))[1].replace("_", "-")]
            else:
                continue
            position = attribute.end(3)
        return [*parts, tag[position:]] if parts else tag

    def _is_source_language(self, code: str) -> bool:
        return self.languages is not None and base_language(code) == base_language(self.languages[0])


class _UnquotedValue(Passage):
    """An attribute's value without quotes. Its translation gets them, since it may have spaces."""

    def write(self, items: Any, translated: Any) -> str:
        written = super().write(items, translated)
        return f'"{written}"' if self in translated else written


def _scan(text: str, line: int) -> Iterator[tuple[_Event, str]]:
    """Yields each event with its part of the text. The parts add up to the whole text."""
    scanner = _Scanner(text)
    try:
        scanner.feed(text)
        scanner.handle_data("")  # Marks what is still unparsed. `close` would take quadratic time on unclosed tags.
    except (AssertionError, ValueError):  # A broken declaration, or a character reference of thousands of digits.
        raise NmtError(f"line {line + scanner.getpos()[0] - 1}: not valid HTML") from None
    events = scanner.events
    starts = [0, *(event.start for event in events[1:]), len(text)]
    for event, start, end in zip(events, starts, starts[1:], strict=False):
        source = text[start:end]
        unfinished = regex.search("<[a-zA-Z/!?]", source) if event.kind == "text" and end == len(text) else None
        if unfinished:  # Browsers show nothing of a tag or a comment that is never closed.
            yield event, source[: unfinished.start()]
            yield event._replace(kind="other"), source[unfinished.start() :]
        else:
            yield event, source


def _kept_item(name: str | None, source: str) -> tuple[Item, int]:
    """Returns the item for an untranslated element, and the number of its line breaks.

    `name` is None if its start or end tag is missing. Such an element must not move, or it would swallow other words.
    """
    if name is None or name in BLOCKS:
        item = Item(ItemKind.CUT, source)
    elif name in _NO_WORDS:
        item = Item(ItemKind.POINT, source)
    else:
        item = Item(ItemKind.OBJECT, source, regex.sub("<[^<>]*>", "", source))
    return item, source.count("\n")


def _text_items(source: str) -> Iterator[Item]:
    parts = _LINE_BREAK.split(source)
    for place, part in enumerate(parts):
        if place % 2:
            yield wrap_item(part, parts[place - 1].removesuffix("-"), parts[place + 1])
        elif part:
            yield text_item(unescaped(part), part)
