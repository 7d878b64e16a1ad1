"""Finds the spans of a sentence: the parts that must be copied, not translated.

A span is whatever is neither a word nor ordinary punctuation: a number, an address, a placeholder, a tag or an emoji. A
glossary term is a span too, which is replaced by its given translation.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from nmt.text.words import Scripts, is_unseen, is_word

TAG = r"</?(?:[A-Za-z][\w:.-]{0,100}|\d\d?)(?:\s[^<>=▁]{1,200}=[^<>▁]{1,2000}|\s?/?)>"
"""An HTML or XML tag. Several words in angle brackets count as a tag only if they include an attribute."""
STAND_INS = range(0xF0000, 0xFFFFE)
"""Private-use characters. In a sentence, each one stands in for an object of the document, such as inline code."""
STAND_IN = f"[{chr(STAND_INS[0])}-{chr(STAND_INS[-1])}]"
STAND_IN_PATTERN = regex.compile(f"({STAND_IN})")  # With a group, so that `split` keeps them.
YEAR, NUMBER, EMOJI, OPENING_TAG, CLOSING_TAG, NAME = "0", "1", "!", "<", ">", ""
"""The hints that tell a model a span's type. Stored models were trained on them, so they must not change."""
LONGEST_WORD = 100  # In characters. A longer token is one span, and is not searched for a value inside it.
CACHED_PIECES = 50_000  # A piece is the text between two spaces.

_PICTURE = r"\p{Regional_Indicator}|(?=\p{Extended_Pictographic}|[\d#*]\ufe0f?\u20e3)\X"  # \X is quadratic on flags.
_IN_BRACES = r"\{(?:[^{}]{1,200}+|\{(?:[^{}]{1,200}+|\{[^{}]{0,200}+\}){0,20}+\}){0,20}+\}"
ENCLOSED_CODE = rf"{_IN_BRACES}|\$\([^()]{{1,200}}+\)|\[\[[^\[\]]{{1,200}}+\]\]|`[^`]{{1,200}}+`"
ENCLOSED_CODE += r"|(?:\[[@^]|\^\[)[^\[\]]{1,200}+\]|\[[A-Z_]{2,40}+\]|&\#?\w{1,30}+;|\\\([^\\]{1,200}+\\\)"
"""A placeholder or a piece of code, which may hold spaces and punctuation."""
_DELIMITED = regex.compile(
    rf"""
    (?P<tag> {TAG} ) | (?P<emoji> (?:{_PICTURE})+ | (?<!\S) [:;]-?[()] (?!\S) )
    | {ENCLOSED_CODE} | < [^\s<>] [^<>]{{1,200}}+ (?<!\s) >
    | (?<= [.,;!?"”] ) (?: \[ \d{{1,3}} \] )++ | (?<= \p{{L}}{{3}} | [.,;!?"”] ) [*†‡¹²³⁰⁴-⁹]++ (?! \w )  # Footnotes.
    """,
    regex.VERBOSE,
)
"""Spans with delimiters of their own, which may therefore hold spaces or touch a word."""
_MAY_BE_DELIMITED = re.compile(r"[<{$\[`&\\*†‡¹²³©®:;\u203c-\U0010ffff]")  # A quick test that most lines fail.

_CASELESS = r"[\p{Lo}--ªº][\p{Lo}\p{M}\p{Lm}\p{Cf}]*+"
_BETWEEN_WORDS = r"[—―…、，；：「」『』（）《》〈〉【】،؛[\p{Sentence_Terminal}--[.!?．]]]"
_CHUNK = regex.compile(rf"{_CASELESS}|(?:[^[\p{{Lo}}--ªº]{_BETWEEN_WORDS}]|(?<=[!-~]{{2}}[/=]){_CASELESS})++", regex.V1)
"""A possible word within a piece. A piece may have several: Chinese touches numbers, and a long dash touches words."""
_OPENING = regex.compile(r"""(?:["'“”‘’„‚«»‹›¿¡(\[–]|\.\.\.+|-(?=\p{L}{3})|[-‐‑]+$)*+""")
_CLOSING = regex.compile(r"""(?r)(?:["'“”‘’«»‹›)\]–:;,\p{Sentence_Terminal}\u0f0b-\u0f0e]|--|(?<=\p{L})[-‐‑])*+$""")
_ENCLOSING = {"(": ")", "[": "]", '"': '"'}
_VALUE = rf"(?:\p{{Sc}}?\d[\d.,]*+%?|{STAND_IN})"
_ORDINAL_ENDING = r"(?:st|nd|rd|th|[èe]?re|er|[èe]me|e|\p{Ll}{5,}|(?<=\d0)(?:['’]?s|er))"
_VALUE_IN_A_WORD = regex.compile(
    rf"""
    (?i: (?:mid|pre|post|early|late|under|over|top) - )? (?P<span> {_VALUE} (?: [-–] {_VALUE} )* )
    (?: (?<=\d) {_ORDINAL_ENDING} | ['’] \p{{Ll}}++ )?
    (?: [-‐‑] (?: \p{{Ll}} \p{{L}}*+ | \p{{L}}{{3,}}+ | (?P<span> {_VALUE} ) (?= [-‐‑] \p{{L}} ) ) )*
    | (?i: (?: [cdjlmnst] | qu | [a-z]{{1,3}}ll | un ) ['’] )? (?P<span> .+? ) (?: ['’] s )?
    """,
    regex.VERBOSE,
)
"""Finds the span inside a mixed token, such as 20-year-old, 19th, G20's or l'A320. The rest is to be translated."""
_WORD_ENDING = regex.compile(r"['’]s|(?:-\p{Ll}{2,})+")
_UNITS = (
    r"[kcmµn]?m|[kmµ]?g|[mcd]?[lL]|ms|[kKMGT]i?B|[kMG]?Hz|[kMG]Wh?|[mk]?V|mAh|dB|mph|oz|lbs?|px"
    r"|[ap]\.m|pm|[AP]M|USD|EUR|GBP|CHF|JPY"
)
_UNIT = regex.compile(rf"(?<=\d) (?:{_UNITS})(?![\w'’-])")
_BETWEEN_NEIGHBOURS = regex.compile(r"[,;]?\s*+(?:[-–x]\s+)?|[^\w\s，。、；]{1,3}")
_CODE_IN_CAPITALS = regex.compile(r"[A-Z]{2,}(?:-[A-Z]{2,})+")
_BANK_CODE = regex.compile(r"(?<=[A-Z]{2}\d\d) [A-Z]{4} ")  # As in an IBAN.
_YEAR = regex.compile(r"(?:1[5-9]|20)\d\d")
_NUMBER = regex.compile(r"(?:[^\w{%]|[A-Z]{1,3}\p{Sc}){0,4}\d")
_PLAIN_NUMBER = regex.compile(r"\(?(?:(?:US)?\p{Sc})?[0-9][0-9.,: –\p{Sc}-]*%?\)?")
_MAY_BE_A_PLACEHOLDER = re.compile(r"\$\d(?![.,]?\d)")
_MILLIONS = re.compile(r" (?:mil|bil|tril)", re.IGNORECASE)
_PIECE = re.compile(r"(\S+)")
_PLAIN_WORD = "[A-Za-z][a-z]*+[.,]?"
_PLAIN_LINE = re.compile(f"{_PLAIN_WORD}(?: {_PLAIN_WORD})*+")
_UNUSUAL_PIECE = re.compile(rf"(?:\s*+{_PLAIN_WORD}(?!\S))*+\s*+(\S*)")  # Skips plain words.


class Span(NamedTuple):
    start: int
    end: int
    output: str
    """What is written for it in the translation."""
    hint: str
    """What the model sees in its place: a glossary term's translation, or else the span's type."""


def find_spans(line: str, scripts: Scripts = None, terms: Sequence[Span] = ()) -> list[Span]:
    """Returns the spans of a line in order, with neighbouring ones joined.

    A word in none of the `scripts` is a span too. `terms` are a glossary's matches, of which those that would cut a
    span in two are left out.
    """
    if not terms and _PLAIN_LINE.fullmatch(line) and not is_unseen("a", scripts):  # A fast path for most lines.
        return []
    if not terms:
        spans = list(_single_spans(line, scripts))
        return _joined(line, spans, scripts) if spans else []
    inside = {place for span in _single_spans(line, None) for place in range(span.start + 1, span.end)}
    spans, position = list[Span](), 0
    for term in longest_first(term for term in terms if inside.isdisjoint((term.start, term.end))):
        spans += [*_spans_within(line, position, term.start, scripts), term]
        position = term.end
    return spans + _spans_within(line, position, len(line), scripts)


def outside(line: str, spans: Sequence[Span]) -> str:
    """Returns the line with a space in place of each span. The spans must be in order."""
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(line)]
    return " ".join(line[start:end] for start, end in zip(starts, ends, strict=True))


def has_words(line: str, spans: Sequence[Span]) -> bool:
    return any(map(str.isalpha, outside(line, spans)))


def may_be_reworded(line: str, span: Span) -> bool:
    """Returns whether a good translation may write the span in another way, as long as it keeps the digits.

    That holds for `&`, and for numbers with their signs: `$20` may become `20 Dollar`, and `May 4, 1989` `4. Mai 1989`.
    But `$1` may be a placeholder, unless a word such as `billion` follows it.
    """
    if not _PLAIN_NUMBER.fullmatch(span.output):
        return span.output == "&"
    return not _MAY_BE_A_PLACEHOLDER.search(span.output) or bool(_MILLIONS.match(line, span.end))


def longest_first(spans: Iterable[Span]) -> list[Span]:
    """Resolves overlaps in favour of the longer span, or else the one given first. Returns the rest in line order."""
    taken: set[int] = set()
    kept = []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        if taken.isdisjoint(places := range(span.start, span.end)):
            taken.update(places)
            kept.append(span)
    return sorted(kept)


def tag_hint(tag: str) -> str:
    return CLOSING_TAG if tag.startswith("</") or tag.endswith("/>") else OPENING_TAG


def _spans_within(line: str, start: int, end: int, scripts: Scripts) -> list[Span]:
    spans = find_spans(line[start:end], scripts)
    return [span._replace(start=start + span.start, end=start + span.end) for span in spans]


def _single_spans(line: str, scripts: Scripts) -> Iterator[Span]:
    """Yields the spans of a line before neighbours are joined."""
    has_lower_case = " " not in line or not line.isupper()
    delimited = _DELIMITED.finditer(line) if _MAY_BE_DELIMITED.search(line) else ()
    position = 0
    for found in delimited:
        yield from _spans_between_spaces(line, position, found.start(), scripts, has_lower_case)
        if found["tag"]:
            hint = tag_hint(found[0])
        elif found["emoji"]:
            hint = EMOJI
        else:
            hint = NAME
        yield Span(found.start(), found.end(), found[0], hint)
        ending = _WORD_ENDING.match(line, found.end())
        position = ending.end() if ending else found.end()
    yield from _spans_between_spaces(line, position, len(line), scripts, has_lower_case)


def _spans_between_spaces(line: str, start: int, end: int, scripts: Scripts, has_lower_case: bool) -> Iterator[Span]:
    pattern = _PIECE if is_unseen("a", scripts) else _UNUSUAL_PIECE  # Without the Latin script, plain words are spans.
    for piece in pattern.finditer(line, start, end):
        for first, last in _spans_of_piece(piece[1], scripts, has_lower_case):
            yield _span(line, piece.start(1) + first, piece.start(1) + last)


@lru_cache(CACHED_PIECES)
def _spans_of_piece(piece: str, scripts: Scripts, has_lower_case: bool) -> tuple[tuple[int, int], ...]:
    """Returns the start and end of each span in a text without spaces.

    In a line that `has_lower_case`, capitals such as AB-CD are a code and so a span.
    """
    places = []
    for chunk in _CHUNK.finditer(piece):
        start, end = _without_punctuation(piece, *chunk.span())
        core = piece[start:end]
        if is_unseen(core, scripts) or (has_lower_case and _CODE_IN_CAPITALS.fullmatch(core)):
            places.append((start, end))
        elif core and not is_word(core):
            parts = _VALUE_IN_A_WORD.fullmatch(piece, start, end) if len(core) <= LONGEST_WORD else None
            places += parts.spans("span") if parts else [(start, end)]
    return tuple(places)


def _without_punctuation(text: str, first: int, last: int) -> tuple[int, int]:
    """Returns the range without ordinary punctuation at its ends. A bracket stays if its partner does, as in `f(x)`."""
    start = _OPENING.match(text, first, last).end()
    end = _CLOSING.search(text, start, last).start()
    for opening, closing in _ENCLOSING.items():
        core = text[start:end]
        surplus = core.count(opening) % 2 if opening == closing else core.count(opening) - core.count(closing)
        for _ in range(surplus):
            end = text.find(closing, end, last) + 1 or end
        if surplus < 0 and opening in text[first:start]:
            start = text.rindex(opening, first, start)
    is_shortcode = end - start > 1 and text.startswith(":", start) and text.startswith(":", end, last)
    if is_shortcode:  # Such as :smile:, which keeps its last colon.
        end += 1
    return start, end


def _joined(line: str, spans: list[Span], scripts: Scripts) -> list[Span]:
    """Joins neighbouring spans, and extends each over its brackets and its unit. Tags are never joined."""
    joined: list[Span] = []
    starts = [*(span.start for span in spans[1:]), len(line)]
    for span, limit in zip(spans, starts, strict=False):
        if _is_tag(span):
            joined.append(span)
            continue
        start, end = _with_brackets(line, span.start, span.end)
        if (unit := _UNIT.match(line, end)) and unit.end() <= limit:
            end = unit.end()
        if joined and _are_neighbours(line, joined[-1], start, end, scripts):
            last = joined.pop()
            start, end = _with_brackets(line, last.start, max(last.end, end))
            while joined and start < joined[-1].end:  # The added bracket belongs to the span before: join that too.
                start = joined.pop().start
        joined.append(span if (start, end) == span[:2] else _span(line, start, end))
    return [span._replace(output=line[span.start : span.end]) for span in joined]


def _are_neighbours(line: str, last: Span, start: int, end: int, scripts: Scripts) -> bool:
    if _is_tag(last):
        return False
    if start <= last.end or any(gap.fullmatch(line, last.end, start) for gap in (_BETWEEN_NEIGHBOURS, _BANK_CODE)):
        return True
    is_quotation = is_unseen(line[last.end - 1], scripts) and is_unseen(line[start:end], scripts)
    return is_quotation and not any(map(str.isalnum, line[last.end : start]))


def _with_brackets(line: str, start: int, end: int) -> tuple[int, int]:
    """Returns the range with the brackets or quotation marks that directly enclose it, if any do."""
    around = line[start - 1] + line[end : end + 1] if start else ""
    is_quoted = around in ("''", '""') and not line[end + 1 : end + 2].isalnum()
    if is_quoted or around in ("()", "[]"):
        return start - 1, end + 1
    return start, end


def _is_tag(span: Span) -> bool:
    return span.hint in (OPENING_TAG, CLOSING_TAG)


def _span(line: str, start: int, end: int) -> Span:
    """Returns a span with its hint. `_joined` fills in the output, so that a growing span is copied only once."""
    if _YEAR.fullmatch(line, start, end):
        hint = YEAR
    elif _NUMBER.match(line, start, end):
        hint = NUMBER
    else:
        hint = NAME
    return Span(start, end, "", hint)
