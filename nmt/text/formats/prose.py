"""Plain text that is wrapped at a fixed width: how to tell it from a sentence on each line, and its paragraphs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from statistics import median_high

import regex

from nmt.text.formats.plain import Line, paragraph_parts
from nmt.text.passages import Part, TextDocument
from nmt.text.sentences import CLOSER, STOP, sentence_starts
from nmt.text.words import shown_words

SAMPLE_LINES = 2000
"""The start of a file that decides how all of it is read."""
NARROWEST, WIDEST = 40, 200
LONGEST_WORD = 30
FULL_SHARE = 0.8  # Of the width, which a full line would reach with the next word. People wrap by eye.
LEAST_FULL_LINES = 0.85  # Of those that stop in mid-sentence.
LONGEST_PARAGRAPH = 500  # Lines. A longer one is cut, so that memory stays level.

_ENDS_SENTENCE = regex.compile(rf"(?r)(?:{STOP}|[:;])(?:{CLOSER}|[*_]|</\w+>){{0,4}}$")
_FIELD = regex.compile(r"\p{Lu}[\w-]+: ")  # As in the head of a mail.
_LINE_END = regex.compile("(\r\n|[\n\r\x85\u2028\u2029])")


def wrapping_width(texts: Sequence[str]) -> int | None:
    """The width at which these lines are plainly wrapped, or None.

    Lines must break off in mid-sentence, and nearly always because they are full. A third of the lines that have a
    neighbour must lie in paragraphs that are wrapped so.
    """
    blocks = [(block, _width(block)) for block in _blocks(map(Line.of, texts)) if len(block) > 1]
    broken = [_is_full(*pair, width) for block, width in blocks for pair in pairwise(block) if _breaks_off(*pair)]
    wrapped = [
        (lines, width)
        for block, width in blocks
        for lines in _cut(block, width)
        if width <= WIDEST and _is_wrapped(lines)
    ]
    in_wrapped, in_blocks = (sum(len(lines) for lines, _ in found) for found in (wrapped, blocks))
    if sum(broken) < LEAST_FULL_LINES * len(broken) or 3 * in_wrapped < in_blocks:
        return None
    # One line without a stop may be a title. It takes a line that starts in lower case, or two such lines, to tell.
    if not any(_open_ended(lines) > 1 or any(starmap(_breaks_off, pairwise(lines))) for lines, _ in wrapped):
        return None
    return median_high(width for _, width in wrapped)


def paragraphs(texts: Iterable[str], width: int | None) -> Iterator[list[Line]]:
    """The lines of each paragraph, and each other line by itself. Without a `width`, each block has its own."""
    for block in _blocks(map(Line.of, texts)):
        yield from _cut(block, width or max(_width(block), NARROWEST))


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


def _cut(block: list[Line], width: int) -> Iterator[list[Line]]:
    """A paragraph goes on after a full line. After a short one, only if its sentence plainly does."""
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
    """Whether one sentence ends with a line, and another starts on the next. The two can be wrapped apart."""
    end = above.text[-WIDEST:] + " "
    return _ends_sentence(above) and len(end) in sentence_starts(end + below.text[:WIDEST])


def _is_wrapped(lines: list[Line]) -> bool:
    """Whether most lines of a paragraph lack a stop, and it ends with one, or else starts with a capital."""
    is_whole = _ends_sentence(lines[-1]) or (lines[0].text[:1].isupper() and all(starmap(_breaks_off, pairwise(lines))))
    return len(lines) > 1 and 2 * _open_ended(lines) >= len(lines) - 1 and is_whole


def _open_ended(lines: list[Line]) -> int:
    return sum(not _ends_sentence(line) for line in lines[:-1])


def _breaks_off(above: Line, below: Line) -> bool:
    return not _ends_sentence(above) and below.text[0].islower()


def _is_full(above: Line, below: Line, width: int) -> bool:
    return above.width + 1 + len(shown_words(below.text[:WIDEST])[0]) > FULL_SHARE * width


def _ends_sentence(line: Line) -> bool:
    return bool(_ENDS_SENTENCE.search(line.text))


def _width(block: list[Line]) -> int:
    """The widest line, other than one that a long address has widened."""
    widths = [line.width for line in block if _longest_word(line) <= LONGEST_WORD]
    return max(widths, default=WIDEST + 1)


def _longest_word(line: Line) -> int:
    return max(map(len, shown_words(line.text[: 2 * WIDEST])), default=0)
