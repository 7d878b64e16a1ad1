"""Plain text that is wrapped at a fixed width: how to tell it from a sentence on each line, and its paragraphs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median_high

import regex

from nmt.text.formats.plain import Line, paragraph_parts
from nmt.text.passages import Part, TextDocument
from nmt.text.sentences import CLOSER, STOP
from nmt.text.words import shown_words

SAMPLE_LINES = 2000
"""The start of a file that decides how all of it is read."""
WIDEST = 200
FULL_SHARE = 0.8  # Of the width, which a full line would reach with the next word. People wrap by eye.
LEAST_FULL_LINES = 0.85  # Of those that stop in mid-sentence.
LONGEST_PARAGRAPH = 500  # Lines. A longer one is cut, so that memory stays level.

_ENDS_SENTENCE = regex.compile(rf"(?r)(?:{STOP}|[:;])(?:{CLOSER}|[*_]|</\w+>){{0,4}}$")
_LINE_END = regex.compile("(\r\n|[\n\r\x85\u2028\u2029])")


def wrapping_width(texts: Sequence[str]) -> int | None:
    """The width at which these lines are plainly wrapped, or None.

    A wrapped paragraph ends with a stop. Most of its other lines stop in mid-sentence, and only because they are full.
    At least half of the lines that have a neighbour must lie in such paragraphs.
    """
    blocks = [block for block in _blocks(map(Line.of, texts)) if len(block) > 1]
    wrapped = list(filter(_is_wrapped, blocks))
    if not wrapped or 2 * sum(map(len, wrapped)) < sum(map(len, blocks)):
        return None
    # Two short lines, such as a title and a sentence, are full by their own width. A longer paragraph is surer.
    if not any(len(block) > 2 or block[1].text[0].islower() for block in wrapped):
        return None
    return median_high(_width(block) for block in wrapped)


def paragraphs(texts: Iterable[str], width: int | None) -> Iterator[list[Line]]:
    """The lines of each paragraph, and each other line by itself. Without a `width`, each block has its own."""
    for block in _blocks(map(Line.of, texts)):
        full_width, paragraph = width or _width(block), block[:1]
        for above, below in pairwise(block):
            if not _runs_on(above, below, full_width):
                yield paragraph
                paragraph = []
            paragraph.append(below)
        yield paragraph


def read_plain(text: str, format: str | None = None, number: int = 1) -> TextDocument:
    """A whole text as `lines`, as `prose`, or for None as prose only if it is plainly wrapped. Its line ends stay."""
    cut = _LINE_END.split(text)
    texts, ends = cut[::2], [*cut[1::2], ""]
    width = None if format == "lines" else wrapping_width(texts[:SAMPLE_LINES])
    parts: list[Part] = []
    done = 0
    for lines in paragraphs(texts, width) if width or format == "prose" else ([Line.of(one)] for one in texts):
        parts += [paragraph_parts(lines, number + done, ends[done]), ends[done + len(lines) - 1]]
        done += len(lines)
    return TextDocument(parts)


def _blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Runs of lines whose layout lets them be one paragraph."""
    block: list[Line] = []
    for line in lines:
        is_too_long = len(block) >= LONGEST_PARAGRAPH * (1 if block and _ends_sentence(block[-1]) else 2)
        if block and (is_too_long or not _continues(block, line)):
            yield block
            block = []
        block.append(_without_marker(line) if block else line)
    if block:
        yield block


def _continues(block: list[Line], line: Line) -> bool:
    first, last = block[0], block[-1]
    if not all(any(map(str.isalnum, one.text)) and not one.has_columns for one in (last, line)):
        return False
    if line.has_marker:  # In mid-sentence, a dash or a (b) starts a line only by chance.
        is_full = last.width + len(line.prefix.strip()) >= FULL_SHARE * max(_width(block), line.width)
        is_sibling = first.has_marker and len(first.margin) >= len(line.margin)
        if is_sibling or _ends_sentence(last) or not is_full or line.margin != last.margin:
            return False
    if len(block) > 1:
        return line.margin == last.prefix
    return line.margin.strip() == first.margin.strip()  # A first line may be indented otherwise, or hang.


def _without_marker(line: Line) -> Line:
    return Line(line.margin, line.margin, line.prefix[len(line.margin) :] + line.text, line.suffix)


def _is_wrapped(block: list[Line]) -> bool:
    width = _width(block)
    open_ended = [(above, below) for above, below in pairwise(block) if not _ends_sentence(above)]
    full = sum(_is_full(above, below, width) for above, below in open_ended)
    is_mostly_open = 2 * len(open_ended) >= len(block) - 1
    return (
        width <= WIDEST and _ends_sentence(block[-1]) and is_mostly_open and full >= LEAST_FULL_LINES * len(open_ended)
    )


def _runs_on(above: Line, below: Line, width: int) -> bool:
    return _is_full(above, below, width) or (not _ends_sentence(above) and below.text[0].islower())


def _is_full(above: Line, below: Line, width: int) -> bool:
    return above.width + 1 + len(shown_words(below.text[:WIDEST])[0]) > FULL_SHARE * width


def _ends_sentence(line: Line) -> bool:
    return bool(_ENDS_SENTENCE.search(line.text))


def _width(block: list[Line]) -> int:
    """The widest line that could have been broken. An address may be wider."""
    return max((line.width for line in block if len(shown_words(line.text[:WIDEST])) > 1), default=0)
