"""A request's text as the sentences to translate, and what lies between them and is kept."""

import html
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

_LINE_BREAKS = re.compile("([\r\n\x85\u2028\u2029]+)")
# What is left open runs to the end of the text, so that nothing is scanned twice.
_MARKUP = re.compile(
    r"""
    <!-- .*? (?: --> | \Z )
    | < (script|style|code|pre) (?=[\s>]) .*? (?: </\1\s*> | \Z )
    | < [a-z/!?] (?: =\s*"[^"]*" | =\s*'[^']*' | [^>] )*+ >?
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_INLINE_TAG = re.compile(r"<(a|abbr|b|cite|em|i|mark|q|s|small|span|strong|sub|sup|u)[\s>]", re.IGNORECASE)
_STAND_IN = re.compile(r"&lt;/?t\d+-\d+&gt;")

Splitter = Callable[[str], list[str]]
Piece = str | list[str]
"""Text that is kept as it is, or a passage's sentences."""


@dataclass(frozen=True)
class Document:
    pieces: list[Piece]
    is_html: bool
    tags: dict[str, str]
    """By its stand-in, each tag that goes through the model."""

    @classmethod
    def of(cls, text: str, split: Splitter, is_html: bool = False, model_moves_tags: bool = False) -> "Document":
        text, tags = _with_stand_ins(text) if is_html and model_moves_tags else (text, {})
        cut = _html_pieces if is_html else _plain_pieces
        return cls(list(cut(text, split)), is_html, tags)

    @property
    def sentences(self) -> list[str]:
        return [sentence for piece in self.pieces if isinstance(piece, list) for sentence in piece]

    def rewritten(self, translations: Sequence[str]) -> str:
        """With a translation in the place of each of `sentences`."""
        remaining = (html.escape(text, quote=False) if self.is_html else text for text in translations)
        parts = [piece if isinstance(piece, str) else " ".join(next(remaining) for _ in piece) for piece in self.pieces]
        return _STAND_IN.sub(lambda found: self.tags.get(found[0], found[0]), "".join(parts))

    def versions(self, n_best_lists: Sequence[Sequence[str]]) -> list[str]:
        """The different rewritings, best first. The Nth has each sentence's Nth translation, or else its best."""
        ranks = range(max(map(len, n_best_lists), default=1))
        choices = ([texts[rank] if rank < len(texts) else texts[0] for texts in n_best_lists] for rank in ranks)
        return list(dict.fromkeys(map(self.rewritten, choices)))


def _plain_pieces(text: str, split: Splitter) -> Iterator[Piece]:
    for index, part in enumerate(_LINE_BREAKS.split(text)):
        if index % 2:
            yield part
        elif part.strip():
            yield split(part)


def _with_stand_ins(text: str) -> tuple[str, dict[str, str]]:
    """Tags around some words of a sentence become escaped text, under a name that the user's own text lacks."""
    markup, tags, parts, end = list(_MARKUP.finditer(text)), {}, [], 0
    name = f"t{zlib.crc32(text.encode(errors='replace'))}"
    starts, ends = [0, *(tag.end() for tag in markup)], [*(tag.start() for tag in markup), len(text)]
    has_words = [any(map(str.isalpha, html.unescape(text[a:b]))) for a, b in zip(starts, ends, strict=True)]
    for number, (opening, closing) in enumerate(pairwise(markup)):
        inline = _INLINE_TAG.match(opening[0])
        if inline and closing[0].lower() == f"</{inline[1].lower()}>" and (has_words[number] or has_words[number + 2]):
            for tag, slash in ((opening, ""), (closing, "/")):
                stand_in = f"&lt;{slash}{name}-{number}&gt;"
                tags[stand_in] = tag[0]
                parts += [text[end : tag.start()], stand_in]
                end = tag.end()
    return "".join([*parts, text[end:]]), tags


def _html_pieces(text: str, split: Splitter) -> Iterator[Piece]:
    position = 0
    for markup in _MARKUP.finditer(text):
        yield from _between_tags(text[position : markup.start()], split)
        yield markup[0]
        position = markup.end()
    yield from _between_tags(text[position:], split)


def _between_tags(text: str, split: Splitter) -> Iterator[Piece]:
    plain = " ".join(html.unescape(text).split())
    if not any(map(str.isalpha, plain)):
        yield text
        return
    before, _, after = text.partition(text.strip())  # These spaces part the words from their neighbours.
    yield from (before, split(plain), after)
