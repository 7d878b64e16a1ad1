"""Reads plain text. Indentation, list markers and tabs stay in place, and tags move with their words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from nmt.support.languages import UNSPACED_CHARACTER
from nmt.text.formats.tags import BLOCKS, nested, tag_item
from nmt.text.passages import Item, ItemKind, Part, Passage, TextDocument, Translated, text_item
from nmt.text.spans import ENCLOSED_CODE, TAG

_BULLET = r"[-*+•◦‣⁃▪●○■□–—·]|\[[ xX]\]"
_COUNTER = r"\d{1,3}|[a-zA-Z]|[ivx]{2,5}|[IVX]{2,5}"
_INITIAL = r"[GHJ-UWYZ]|[A-Z]\. [A-Z]\."  # A late letter is more likely a name's initial than a list's counter.
_SECTION = r"\d{1,3}(?:\.\d{1,2})+(?:\.|(?=\s+\p{Lu}))"
_NUMBERING = rf"\(?(?:{_COUNTER})\)|(?!{_INITIAL})(?:{_COUNTER})\.|\[\d{{1,3}}\]|{_SECTION}"
_PREFIX = regex.compile(
    rf"""
    (?P<margin> [\p{{Zs}}\t\f]*+ (?: (?: >++ | (?:\#++|//++) (?=\s) ) [ \t]*+ )*+ )
    (?: (?: {_BULLET} ) [\p{{Zs}}\t]++ )*+ (?: (?: {_NUMBERING} ) [\p{{Zs}}\t]++ )?
    """,
    regex.VERBOSE,
)
_COLUMN_GAP = r"[ ]*+\t[ \t]*+|(?<![.!?:])[ ]{3,}+|[ ]{4,}+|[ ]\|[ ]|[ ]?\.{5,}+[ ]?"
_EMPHASIS = r"(?<![^\s(\"“])(?P<sign>\*{1,3}|_)(?=\p{L})(?P<stressed>[^*_\t]{1,300}+)(?<=\S)(?P=sign)(?![\w*])"
_MARKUP = regex.compile(rf"(?P<tag>{TAG})|(?P<gap>{_COLUMN_GAP})|{_EMPHASIS}|\n|(?P<code>{ENCLOSED_CODE})")
_MAY_HAVE_MARKUP = re.compile(r"[<*_{$\[`&\\|\t\n]|   |\.{5}")  # A quick test that most lines fail.
_OTHER_LINE_BREAK = regex.compile("[\n\v\r\x1c-\x1e\x85\u2028\u2029]|(?<=\\S\\s{0,20})\f")
_JOINS_WITHOUT_SPACE = regex.compile(rf"\p{{L}}-\n\p{{Ll}}|(?:{UNSPACED_CHARACTER}|[，。、])\n{UNSPACED_CHARACTER}")


@dataclass(frozen=True)
class Line:
    """A line, split into its text and the layout before and after it."""

    margin: str
    """Its indentation, with the marks of a quotation or a comment."""
    prefix: str
    """The margin, with any list marker."""
    text: str
    suffix: str

    @classmethod
    def of(cls, line: str) -> "Line":
        if not line.isprintable():  # No line break is printable.
            line = _OTHER_LINE_BREAK.sub(" ", line)
        prefix = _PREFIX.match(line)
        text = line[prefix.end() :].rstrip()
        return cls(prefix["margin"], prefix[0], text, line[prefix.end() + len(text) :])

    @property
    def has_marker(self) -> bool:
        return self.prefix != self.margin

    @property
    def width(self) -> int:
        return len(self.prefix.expandtabs()) + len(self.text)

    @property
    def has_columns(self) -> bool:
        return bool(_MAY_HAVE_MARKUP.search(self.text)) and any(found["gap"] for found in _MARKUP.finditer(self.text))


class _PlainParagraph(Passage):
    def write(self, items: Sequence[Item], translated: Translated) -> str:
        """Writes the paragraph, with a blank line at the end for each line break that the translation has lost."""
        source_wraps = sum(item.kind == ItemKind.WRAP for item in self.items)
        written_wraps = sum(item.kind == ItemKind.WRAP for item in items)
        return super().write(items, translated) + "\n" * (source_wraps - written_wraps)


def read_line(line: str, number: int = 1) -> TextDocument:
    return TextDocument(paragraph_parts([Line.of(line.rstrip("\r\n"))], number))


def paragraph_parts(lines: Sequence[Line], number: int, line_end: str = "\n") -> list[Part]:
    """Returns the parts of the paragraph that these lines make. `number` is the line number of the first."""
    text = "\n".join([line.text for line in lines])
    wraps = (wrap_item(one.suffix + line_end + other.prefix, one.text, other.text) for one, other in pairwise(lines))
    items = nested(_items(text, wraps)) if _MAY_HAVE_MARKUP.search(text) else [text_item(text)]
    return [lines[0].prefix, _PlainParagraph(items, number, keeps_lines=True), lines[-1].suffix]


def wrap_item(source: str, before: str, after: str) -> Item:
    """Returns the item for a line break between two texts.

    It reads as a space, except after a hyphen inside a word, or in a script without spaces.
    """
    return Item(ItemKind.WRAP, source, "" if _JOINS_WITHOUT_SPACE.search(f"{before[-2:]}\n{after[:1]}") else " ")


def _items(text: str, wraps: Iterator[Item]) -> Iterator[Item]:
    position = 0
    for found in _MARKUP.finditer(text):
        if (found["tag"] or found["code"]) and ("\n" in found[0] or "\t" in found[0]):
            yield from _items(text[position : found.start() + 1], wraps)
            yield from _items(found[0][1:], wraps)
        else:
            yield text_item(text[position : found.start()])
            yield from _markup_items(found, wraps)
        position = found.end()
    yield text_item(text[position:])


def _markup_items(found: regex.Match, wraps: Iterator[Item]) -> Iterator[Item]:
    if found["sign"]:
        yield Item(ItemKind.OPEN, found["sign"], found["sign"])
        yield from _items(found["stressed"], wraps)
        yield Item(ItemKind.CLOSE, found["sign"], found["sign"])
    elif found["gap"]:
        yield Item(ItemKind.CUT, found[0])
    elif found["code"]:
        yield text_item(found[0])
    elif not found["tag"]:
        yield next(wraps)
    else:
        item = tag_item(found[0])
        yield Item(ItemKind.OBJECT, found[0], found[0]) if _is_placeholder(item, found) else item


def _is_placeholder(item: Item, tag: regex.Match) -> bool:
    """Returns whether a tag stands for a word, as in `Dear <name>, ...`: it starts no word and is never closed."""
    if item.kind != ItemKind.OPEN or item.text in BLOCKS or tag.string[tag.end() : tag.end() + 1].isalnum():
        return False
    return f"</{item.text}" not in tag.string[tag.end() : tag.end() + 5000].lower()
