"""Reads Markdown. Only the text of paragraphs, headings and cells is rewritten, and the rest stays byte for byte."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import regex
from markdown_it.token import Token

from nmt.support.languages import Languages
from nmt.text.formats.html import HtmlReader
from nmt.text.formats.markdown_anchors import with_links_to_headings
from nmt.text.formats.markdown_parser import Environment, block_tokens, inline_tokens
from nmt.text.formats.markdown_writer import MarkdownPassage, escape_markdown
from nmt.text.formats.plain import wrap_item
from nmt.text.formats.tags import nested, tag_item
from nmt.text.passages import Item, ItemKind, Part, TextDocument, Translated, text_item
from nmt.text.spans import find_spans

_LINE = regex.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_DIRECTIVE = regex.compile(r":::|[!?]{3}|\[!\w+\]$|\{%.*%\}$|\{\{[<%].*\}\}$|\{[:.#].*\}$")
"""Starts a line that is an instruction to some site generator, and so stays as it is, on its own line."""
_TOML_FRONT_MATTER = regex.compile(r"(?s)\A\+\+\+\n.*?\n\+\+\+(?=\n|\Z)")
_CHECKBOX = regex.compile(r"(?:\[[ xX]\] +)?")
_ADDRESS = regex.compile(r"://|www\.|\w@\w")
_TEXT_TOKENS = ("text", "text_special")

Slicer = Callable[[int, int], str]
"""Returns the document's source text for a range (start, end) of a block's inline content."""


class _ContentLine(NamedTuple):
    """One line of a block's inline content, without the indentation and the marks before it."""

    text: str
    start: int
    line: int


@dataclass(frozen=True)
class MarkdownDocument(TextDocument):
    original: str

    def write(self, translated: Translated) -> str:
        return with_links_to_headings(self.original, super().write(translated))


def read_markdown(text: str, languages: Languages | None = None) -> TextDocument:
    return MarkdownDocument(list(_Reader(text, languages).parts()), text)


class _Reader:
    def __init__(self, text: str, languages: Languages | None) -> None:
        self.text, self.html = text, HtmlReader(languages)
        self.lines = _LINE.findall(text)
        self.starts = [0, *accumulate(map(len, self.lines))]
        self.environment: Environment = {}
        self.position = 0  # The text before this offset has been yielded.

    def parts(self) -> Iterator[Part]:
        text = regex.sub("\r\n?", "\n", self.text)
        tokens = block_tokens(_TOML_FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text), self.environment)
        for opening, token in pairwise([Token("", "", 0), *tokens]):
            if token.type == "html_block":
                yield from self._html_block(token)
            elif token.type == "inline" and token.content and not self.html.is_keeping:
                rows = self._content_lines(token, is_cell=opening.type in ("td_open", "th_open"))
                starts_line = opening.type == "paragraph_open" or opening.markup in ("=", "-")
                for is_directive, group in groupby(rows, lambda row: bool(_DIRECTIVE.match(row.text))):
                    if not is_directive:
                        yield from self._inline(list(group), starts_line)
        yield self.text[self.position :]

    def _up_to(self, start: int, end: int) -> str:
        """Returns the text up to the next part, which reaches from `start` to `end`, and moves past that part."""
        before, self.position = self.text[self.position : start], end
        return before

    def _html_block(self, token: Token) -> Iterator[Part]:
        first, last = token.map or (0, 0)
        is_quoted = any(line.lstrip().startswith(">") for line in self.lines[first + 1 : last])
        if not (is_quoted and token.level):  # The marks of a quotation would be taken for text.
            yield self._up_to(self.starts[first], self.starts[last])
            yield self.html.parts(self.text[self.starts[first] : self.starts[last]], first + 1)

    def _content_lines(self, token: Token, is_cell: bool) -> Iterator[_ContentLine]:
        """Locates each line of a token's content in the source, since the parser gives only line numbers."""
        content = token.content.replace("|", "\\|") if is_cell else token.content  # The parser unescapes a cell's |.
        first_line = token.map[0] if token.map else 0
        for number, text in enumerate(content.split("\n"), first_line):
            text = text.lstrip(" \t")
            bounds = max(self.starts[number], self.position), self.starts[number + 1]
            start = self.text.find(text, *bounds) if is_cell else self.text.rfind(text, *bounds)
            checkbox = _CHECKBOX.match(text).end() if number == first_line else 0
            yield _ContentLine(text[checkbox:], start + checkbox, number + 1)

    def _inline(self, rows: list[_ContentLine], starts_line: bool) -> Iterator[Part]:
        rows[-1] = rows[-1]._replace(text=rows[-1].text.rstrip(" \t"))
        offsets = [0, *accumulate(len(row.text) + 1 for row in rows)]

        def in_source(offset: int) -> int:
            row = bisect_right(offsets, offset) - 1
            return rows[row].start + offset - offsets[row]

        content = "\n".join(row.text for row in rows)
        yield self._up_to(rows[0].start, in_source(len(content)))
        tokens = inline_tokens(content, self.environment)
        passage = self._passage(tokens, lambda start, end: self.text[in_source(start) : in_source(end)], rows[0].line)
        passage.starts_line = starts_line
        yield passage

    def _passage(self, tokens: Sequence[Token], source: Slicer, line: int) -> MarkdownPassage:
        passage = MarkdownPassage([], line, escape_markdown, environment=self.environment)
        items: list[Item] = []
        link_start = 0
        for is_text, group in groupby(_placed(tokens), lambda placed: placed[0].type in _TEXT_TOKENS):
            if is_text:
                items += _text_items([(token.content, source(start, end)) for token, start, end in group])
                continue
            for token, start, end in group:
                items.append(self._markup_item(token, start, end, source, line))
                if token.type == "link_open":
                    link_start = end
                if token.type == "link_close" and items[-1].source in ("]", "][]"):
                    passage.labels[id(items[-1])] = regex.sub(r"\s*\n[ \t>]*", " ", source(link_start, start))
        passage.items = nested(_with_wraps_read(items))
        return passage

    def _markup_item(self, token: Token, start: int, end: int, source: Slicer, line: int) -> Item:
        written = source(start, end)
        if token.markup == "autolink":
            return Item(ItemKind.OBJECT, written, written)
        if token.nesting:
            return Item(
                ItemKind.OPEN if token.nesting > 0 else ItemKind.CLOSE, written, token.type.partition("_")[0] + "_"
            )
        if token.type == "html_inline":
            return tag_item(written, self.html.tag_parts(written, line))
        if token.type == "image":
            first, last = start + len("!["), start + len("![") + len(token.content)
            if source(last, end) in ("]", "][]"):  # The description is also the reference's label, so it must stay.
                return Item(ItemKind.POINT, written)
            description = self._passage(token.children or [], lambda a, b: source(first + a, first + b), line)
            return Item(ItemKind.POINT, ["![", description, source(last, end)])
        kinds = {"softbreak": ItemKind.WRAP, "hardbreak": ItemKind.BREAK, "footnote_ref": ItemKind.POINT}
        return Item(kinds.get(token.type, ItemKind.OBJECT), written, "" if token.type in kinds else written)


def _placed(tokens: Sequence[Token]) -> Iterator[tuple[Token, int, int]]:
    """Yields each token with its start and end in the inline content. An autolink is yielded as its last token."""
    start, is_in_autolink = 0, False
    for token in tokens:
        if token.markup == "autolink":
            is_in_autolink = token.nesting > 0
        if is_in_autolink:
            continue
        if token.type == "text":
            verbatim = token.content
        elif token.type == "link_open":
            verbatim = "["
        else:
            verbatim = token.markup
        end = token.meta.get("end", start + len(verbatim))
        yield token, start, end
        start = end


def _text_items(parts: list[tuple[str, str]]) -> Iterator[Item]:
    """Yields the items for text that is given as pairs of (displayed text, Markdown source).

    A span becomes an object if it is a web or mail address, or if escaping it would not give back its source.
    """
    text = "".join(shown for shown, _ in parts)
    sources = [one for shown, written in parts for one in _by_character(shown, written)]
    position = 0
    for span in find_spans(_with_math_marks(text, sources)):
        written = "".join(sources[span.start : span.end])
        if escape_markdown(text[span.start : span.end]) != written or _ADDRESS.search(written):
            yield text_item(text[position : span.start], "".join(sources[position : span.start]))
            yield Item(ItemKind.OBJECT, written, text[span.start : span.end])
            position = span.end
    yield text_item(text[position:], "".join(sources[position:]))


def _with_math_marks(text: str, sources: list[str]) -> str:
    """Returns the text with braces in place of `\\(` and `\\)`, so that the formula between them is one span."""
    return "".join({"\\(": "{", "\\)": "}"}.get(written, shown) for shown, written in zip(text, sources, strict=True))


def _by_character(shown: str, written: str) -> Sequence[str]:
    """Returns the source of each displayed character. An escape or an entity belongs to its first character."""
    return written if len(shown) == len(written) else [written, *[""] * (len(shown) - 1)]


def _with_wraps_read(items: list[Item]) -> Iterator[Item]:
    """Yields the items, and decides for each soft line break whether it reads as a space."""
    for before, item, after in zip([text_item(""), *items], items, [*items[1:], text_item("")], strict=False):
        yield wrap_item(item.source, before.text.removesuffix("-"), after.text) if item.kind == ItemKind.WRAP else item
