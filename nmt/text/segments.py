"""Finds the sentences of a passage, by its markup and its layout as well as its punctuation."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex

from nmt.text.markup import BareText, Node
from nmt.text.passages import ItemKind
from nmt.text.sentences import CLOSER, STOP, sentence_starts
from nmt.text.spans import ENCLOSED_CODE
from nmt.text.translation import TextRules

LONGEST_LABEL = 60  # Characters.
LINKS = ("a", "link_")  # The names that the HTML and Markdown readers give to a link.

_SYMBOL = r"[\p{So}\p{Sk}\u200d\ufe0f#*=|~_\\•·‣⁃→←⇒]"
_LEAD = regex.compile(
    rf"\s*+(?:(?:{_SYMBOL}|[-–—+>/:.…])++\s++)*+(?:\p{{Emoji_Presentation}}[\p{{Sk}}\ufe0f]*+)*+"
    r"(?:(?<=^\W*)\d{1,3}(?:\.\d{1,2})*[.)]\s++(?=\p{Lu}))?"  # The number of a heading.
)
_TRAIL = regex.compile(
    rf"(?r)(?:(?<={STOP}{CLOSER}{{0,3}})(?:\[\d{{1,3}}\]|[†‡¹²³⁰⁴-⁹]|{_SYMBOL})++)?(?:\s++{_SYMBOL}++)*+\s*+$"
)
_IN_BRACKETS = regex.compile(r"\[\p{L}[^\[\]]*\p{Ll}[^\[\]]*\]|\(\p{L}[^()]*\)")
_STATEMENT = r"\{%[^{}]{1,300}?%\}|\{\{ ?(?:[#/^][^{}]{1,300}+|else ?)\}\}|<%(?!=)[^<>]{1,300}?%>"  # Of a template.
_SEPARATOR = regex.compile(rf"{_STATEMENT}| [|·•] |(?:{ENCLOSED_CODE})(*SKIP)(*FAIL)")
_MAY_HAVE_SEPARATOR = regex.compile("[{<|·•]")
_PLAIN_SENTENCE = re.compile(r"[A-Za-z][A-Za-z0-9À-ÖØ-öø-ÿ ,'\"-]*+(?<! )[.!?]?")
_RUNS_ON = regex.compile(r"(?<=[\w,][ ]{0,20})[ ]*+\p{Ll}")
_ENDS_A_LABEL = regex.compile(r"(?<=:) |: | [-–—] ")


def sentence_places(bare: BareText, rules: TextRules) -> Iterator[range]:
    """Yields the range of each sentence in the passage's text, without bullets, emoji or brackets around it."""
    if not bare.root.children and _PLAIN_SENTENCE.fullmatch(bare.text):  # A fast path, which most lines take.
        yield range(len(bare.text))
        return
    for first, last in _parts(bare):
        part = bare.text[first:last]
        starts = sentence_starts(part, rules.language, rules.spans(part)) if rules.split else [0]
        for start, end in pairwise([*starts, len(part)]):
            start = _LEAD.match(part, start, end).end()
            end = _TRAIL.search(part, start, end).start()
            if _IN_BRACKETS.fullmatch(part, start, end):
                start, end = start + 1, end - 1
            yield range(first + start, first + end)


def _parts(bare: BareText) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each text that markup or a separator sets apart, such as a menu's entry."""
    gaps = [(place, place) for place in _cuts(bare)]
    if _MAY_HAVE_SEPARATOR.search(bare.text):
        gaps += [found.span() for found in _SEPARATOR.finditer(bare.text)]
    position = 0
    for start, end in sorted(gaps):
        if position < start:
            yield position, start
        position = max(position, end)
    yield position, len(bare.text)


def _cuts(bare: BareText) -> Iterator[int]:
    """Yields the positions at which markup or layout ends a text, whatever its punctuation."""
    text = bare.text
    line_starts = {0, *(wrap.end for wrap in bare.wraps)}
    yield from (start for start in line_starts if text.startswith(": ", start))  # A definition, below its term.
    if not bare.root.children:
        return
    for node in [bare.root, *bare.root.walk()]:
        if node.item.kind == ItemKind.CUT or (
            node.item.kind == ItemKind.BREAK and not _RUNS_ON.match(text, node.start)
        ):
            yield node.start
        elif node.start in line_starts and _is_label(node, text):
            yield from (node.start, node.end)
        yield from _row_cuts(node, text)


def _is_label(node: Node, text: str) -> bool:
    """Returns whether an element labels the text after it, as in `**Name:** Ann` or `[Tutorial](a.md) - Start here`."""
    return (
        node.closing is not None and node.end - node.start < LONGEST_LABEL and bool(_ENDS_A_LABEL.match(text, node.end))
    )


def _row_cuts(parent: Node, text: str) -> Iterator[int]:
    """Yields cuts between elements that follow each other with no word outside them, as in a menu.

    There is a cut before each link, and between two elements of one name unless the second starts in lower case. Word's
    formatted runs are never cut.
    """
    row = [node for node in parent.children if any(map(str.isalpha, text[node.start : node.end]))]
    edges = [
        parent.start,
        *(edge for node in row for edge in (node.start, node.end)),
        parent.end if parent.closing else len(text),
    ]
    outside = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    if len(row) < 2 or any(char.isalpha() for gap in outside for char in gap):
        return
    for one, other in pairwise(row):
        if other.item.text in LINKS or (one.item.text == other.item.text != "run_" and not text[other.start].islower()):
            yield from (one.end, other.start)
