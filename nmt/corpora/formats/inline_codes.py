"""Turns a segment of TMX or XLIFF into a sentence.

An inline code stands for something of the original document. A placeholder, such as `%s`, is kept. A line break or a
tab becomes a space. Formatting, such as the start of bold text, is left out.
"""

import html
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence

from nmt.corpora.formats.reader import one_line
from nmt.corpora.formats.xml_units import Element

STANDALONE_CODES = {"ph", "x"}
FORMATTING_CODES = {"bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec"}
"""These begin or end a format. The elements that enclose formatted text, such as <g>, need no list."""
DELETIONS = {"x-sdl-deleted", "x-sdl-feedback-deleted"}
"""The types of <mrk> that hold the deleted text of tracked changes."""

_BREAK = "\0"  # No XML holds it.
_BREAK_TYPE = re.compile(r"(^|[:_-])([lpc]b|br|tab|(line|page|column)?-?break|new-?line|soft-?return)$", re.IGNORECASE)
_BREAK_CODE = re.compile(r"<(\w+:)?(br|tab|p|li)\b|\\(n|t|line|par|tab)\b|&nbsp;|^\s+$", re.IGNORECASE)
_BREAK_BETWEEN_WORDS = re.compile(r"(?<=[^\s\0])\0+(?=[^\s\0])")
_FORMATTING_TYPE = re.compile(r"bold|italic|underlined?|font|color|fmt|index", re.IGNORECASE)
_FORMATTING_CODE = re.compile(r"(\s*<(?!img\b)/?[a-z][^<>]*+(?<!/)>)++\s*|\{?\\[a-z*].*|\}+", re.IGNORECASE | re.DOTALL)
"""Opening and closing tags, and the control words of RTF. Some tools write these as standalone codes."""

Originals = Mapping[str, str]
"""What codes stand for, by their ids, where a file keeps that outside its segments."""


def sentences(sides: Sequence[Element], originals: Originals | None = None) -> list[str]:
    """Returns the text of a source and of its translations, in which codes with the same id are spelled alike.

    Often only one side says what a code stands for. So the fullest description of an id counts, or else the first.
    """
    if not any(map(len, sides)):  # Most segments have no codes.
        return [one_line(side.text or "").strip(" \t") for side in sides]
    originals = originals or {}
    codes = [code for side in sides for code in side.iter(*STANDALONE_CODES) if _id(code)]
    codes.sort(key=lambda code: [not detail for detail in (*_spellings(code, originals), *_types(code))])
    fullest = {_id(code): code for code in reversed(codes)}

    def spell(code: Element) -> str:
        holds_its_original = any(_spellings(code, originals)[:2])
        is_shared = code.tag in STANDALONE_CODES and not holds_its_original
        return _code_as_text(fullest.get(_id(code), code) if is_shared else code, originals)

    return [_sentence(side, spell) for side in sides]


def _sentence(segment: Element, spell: Callable[[Element], str]) -> str:
    """Returns the text of a segment, on one line and with its placeholders. One that holds only codes is blank."""
    pieces = list(_pieces(segment, spell))
    has_text = any(piece.strip() for piece, is_code in pieces if not is_code)
    text = "".join(piece for piece, is_code in pieces if has_text or not is_code)
    text = _BREAK_BETWEEN_WORDS.sub(" ", text).replace(_BREAK, "")
    return one_line(text).strip(" \t")


def _pieces(element: Element, spell: Callable[[Element], str]) -> Iterator[tuple[str, bool]]:
    """Yields each piece of an element's text, and whether it comes from a code."""
    yield element.text or "", False
    for child in element:
        if child.tag in STANDALONE_CODES or child.tag in FORMATTING_CODES:
            yield spell(child), True
        elif child.tag == "cp":
            yield _code_point(child.get("hex", "")), True
        elif child.get("mtype") not in DELETIONS:
            yield from _pieces(child, spell)
        yield child.tail or "", False


def _id(code: Element) -> str:
    return code.get("id") or code.get("x", "")


def _types(code: Element) -> list[str]:
    return [code.get(name, "") for name in ("type", "ctype", "subType")]


def _spellings(code: Element, originals: Originals) -> list[str]:
    """Returns a code's original text, from inside it and from elsewhere in the file, and then its descriptions."""
    reference = code.get("id" if code.tag == "x" else "dataRef", "")
    descriptions = [code.get(name, "") for name in ("equiv-text", "disp", "equiv")]
    return [code.text or "", originals.get(reference, ""), *descriptions]


def _code_as_text(code: Element, originals: Originals) -> str:
    """Returns a placeholder as the original document spelled it, or else its id in braces."""
    types, spellings = _types(code), _spellings(code, originals)
    spellings = [html.unescape(text) if text.startswith("&") else text for text in spellings]  # HTML's entities.
    if any(map(_BREAK_TYPE.search, types)) or any(map(_BREAK_CODE.search, spellings)):
        return _BREAK
    original = next(filter(None, spellings), "")
    is_formatting = any(map(_FORMATTING_TYPE.fullmatch, types)) or _FORMATTING_CODE.fullmatch(original)
    if is_formatting or code.tag in FORMATTING_CODES:
        return ""
    if original and not len(code):  # A <sub> inside it is a text of its own, such as a footnote.
        return original
    return f"{{{_id(code)}}}" if _id(code) else ""


def _code_point(digits: str) -> str:
    """Returns the character of a <cp>, with which XLIFF 2 writes what XML forbids. A control character is a break."""
    code = int(digits, 16) if re.fullmatch("[0-9a-fA-F]{1,6}", digits) else 0
    return chr(code) if code <= sys.maxunicode and chr(code).isprintable() else _BREAK
