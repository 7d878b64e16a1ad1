"""Detects plain text that is wrapped at a fixed width, and joins its lines into paragraphs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from statistics import median_high

import regex

from nmt.text.formats.plain import Line, paragraph_parts
from nmt.text.passages import Part, TextDocument
from nmt.text.sentences import CLOSER, STOP, sentence_starts
from nmt.text.words import shown_words

SAMPLE_LINES = 2000
"""This many lines at the start of a file decide whether all of it is read as wrapped."""
NARROWEST, WIDEST = 40, 200
LONGEST_WORD = 30
FULL_FRACTION = 0.8  # A line is full if the next word would pass this fraction of the width. People wrap by eye.
LEAST_FULL_LINES = 0.85  # In wrapped text, this fraction of the lines that stop in mid-sentence are full.
LONGEST_PARAGRAPH = 500  # In lines. A longer paragraph is cut, to bound memory.

_ENDS_SENTENCE = regex.compile(rf"(?r)(?:{STOP}|[:;])(?:{CLOSER}|[*_]|</\w+>){{0,4}}$")
_FIELD = regex.compile(r"\p{Lu}[\w-]+: ")  # As in the head of a mail.
_LINE_END = regex.compile("(\r\n|[\n\r\x85\u2028\u2029])")


def wrapping_width(texts: Sequence[str]) -> int | None:
    """Returns the width at which these lines are wrapped, or None unless they clearly are.

    Lines must break off in mid-sentence, and nearly always because they are full. Of the lines in blocks of two or
    more, a third must lie in paragraphs that are wrapped in this way.
    """
    candidates = [block for block in _blocks(map(Line.of, texts)) if len(block) > 1]
    in_blocks = sum(map(len, candidates))
    # A fast path for a sentence on each line. A third of the lines must be in wrapped paragraphs, and a third of
    # those are unfinished.
    if 3 * 3 * sum(map(_count_unfinished, candidates)) < in_blocks:
        return None
    blocks = [(block, _width(block)) for block in candidates]
    broken = [_is_full(*pair, width) for block, width in blocks for pair in pairwise(block) if _breaks_off(*pair)]
    wrapped = [
        (lines, width)
        for block, width in blocks
        for lines in _split_block(block, width)
        if width <= WIDEST and _is_wrapped(lines)
    ]
    in_wrapped = sum(len(lines) for lines, _ in wrapped)
    if sum(broken) < LEAST_FULL_LINES * len(broken) or 3 * in_wrapped < in_blocks:
        return None
    # One line without a full stop may be a title. Wrapping shows in two such lines, or in a next line in lower case.
    if not any(_count_unfinished(lines) > 1 or any(starmap(_breaks_off, pairwise(lines))) for lines, _ in wrapped):
        return None
    return median_high(width for _, width in wrapped)


def paragraphs(texts: Iterable[str], width: int | None) -> Iterator[list[Line]]:
    """Yields the lines of each paragraph, and any other line alone. Without a `width`, each block has its own."""
    for block in _blocks(map(Line.of, texts)):
        yield from _split_block(block, width or max(_width(block), NARROWEST))


def read_plain(text: str, format: str | None = None, number: int = 1) -> TextDocument:
    """Reads a whole text as `lines` or as `prose`, and keeps its line ends.

    Without a `format`, it is prose only if it is clearly wrapped.
    """
    cut = _LINE_END.split(text)
    texts, ends = cut[::2], [*cut[1::2], ""]
    width = None if format == "lines" else wrapping_width(texts[:SAMPLE_LINES])
    parts: list[Part] = []
    is_prose = bool(width) or format == "prose"
    groups = paragraphs(texts, width) if is_prose else ([Line.of(line)] for line in texts)
    done = 0
    for lines in groups:
        parts += [paragraph_parts(lines, number + done, ends[done]), ends[done + len(lines) - 1]]
        done += len(lines)
    return TextDocument(parts)


def _blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Yields the blocks: consecutive lines whose layout would allow them to be one paragraph."""
    block: list[Line] = []
    for line in lines:
        # A long block is cut at the end of a sentence if possible, and anywhere once it is twice as long.
        limit = LONGEST_PARAGRAPH if block and _ends_sentence(block[-1]) else 2 * LONGEST_PARAGRAPH
        is_too_long = len(block) >= limit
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
        is_full = last.width + len(line.prefix.strip()) >= FULL_FRACTION * max(_width(block), line.width)
        is_sibling = first.has_marker and len(first.margin) >= len(line.margin)
        if is_sibling or _ends_sentence(last) or not is_full or line.margin != last.margin:
            return False
    if len(block) > 1:
        return line.margin == last.prefix
    return line.margin.strip() == first.margin.strip()  # A first line may be indented more or less than the rest.


def _without_marker(line: Line) -> Line:
    return Line(line.margin, line.margin, line.prefix[len(line.margin) :] + line.text, line.suffix)


def _split_block(block: list[Line], width: int) -> Iterator[list[Line]]:
    """Splits a block into paragraphs.

    A paragraph continues after a full line, and after a short line only if its sentence clearly does. It ends wherever
    a sentence ends with the line.
    """
    paragraph = block[:1]
    for above, below in pairwise(block):
        is_sentence = not paragraph[0].text[0].islower() and not _ends_sentence(above) and not below.text[0].isupper()
        are_fields = _FIELD.match(above.text) and _FIELD.match(below.text)
        if are_fields or _starts_sentence(above, below) or not (_is_full(above, below, width) or is_sentence):
            yield paragraph
            paragraph = []
        paragraph.append(below)
    yield paragraph


def _starts_sentence(above: Line, below: Line) -> bool:
    """Returns whether a sentence ends with `above` and a new one starts with `below`, so that each wraps alone."""
    end = above.text[-WIDEST:] + " "
    return _ends_sentence(above) and len(end) in sentence_starts(end + below.text[:WIDEST])


def _is_wrapped(lines: list[Line]) -> bool:
    """Returns whether a paragraph looks wrapped: at least half of its line breaks fall inside a sentence.

    It must also end a sentence, or else start with a capital and continue in lower case on every line.
    """
    is_whole = _ends_sentence(lines[-1]) or (lines[0].text[:1].isupper() and all(starmap(_breaks_off, pairwise(lines))))
    return len(lines) > 1 and 2 * _count_unfinished(lines) >= len(lines) - 1 and is_whole


def _count_unfinished(lines: list[Line]) -> int:
    """Counts the lines, other than the last, that do not end a sentence."""
    return sum(not _ends_sentence(line) for line in lines[:-1])


def _breaks_off(above: Line, below: Line) -> bool:
    return not _ends_sentence(above) and below.text[0].islower()


def _is_full(above: Line, below: Line, width: int) -> bool:
    return above.width + 1 + len(shown_words(below.text[:WIDEST])[0]) > FULL_FRACTION * width


def _ends_sentence(line: Line) -> bool:
    return bool(_ENDS_SENTENCE.search(line.text))


def _width(block: list[Line]) -> int:
    """Returns the width of the widest line, leaving out lines with a very long word, such as a web address."""
    widths = [line.width for line in block if _longest_word(line) <= LONGEST_WORD]
    return max(widths, default=WIDEST + 1)


def _longest_word(line: Line) -> int:
    return max(map(len, shown_words(line.text[: 2 * WIDEST])), default=0)
