"""Repairs the damage to a pair that can be undone: HTML entities, and UTF-8 that was decoded as Windows-1252."""

import html
import re
from collections.abc import Iterable, Iterator
from html.entities import html5

import numpy as np

from nmt.corpora.formats.reader import Pair
from nmt.support.text import MOSES_ESCAPE, composed

_ENTITY = re.compile(r"&(?:amp;){0,9}(#\d{1,7};|#[xX][\da-fA-F]{1,6};|\w{1,32};)", re.ASCII)
"""An entity, also one that was escaped again, as in &amp;nbsp;"""
_LONE_ENTITY = re.compile(rf"(?<![^\s(\"'“„‘«]){_ENTITY.pattern}(?![\w&])")
_TOKENIZED = re.compile(r" [.,]$| [.,] |(?<!\S)(?:&quot;|&#9[13];|&apos;(?:[stmd]|re|ll|ve)?)(?!\S)")
"""Punctuation that stands apart from its word."""
_NEXT_BYTE = "[" + bytes(range(0x80, 0xC0)).decode("cp1252", "ignore") + "\x80-\x9f]"
_MAY_BE_DAMAGED = re.compile(f"[Â-ð\x80-\x9f](?:{_NEXT_BYTE}|(?<=[\x80-\x9f]))")  # One quick search clears most lines.
_GARBLED = re.compile(f"[Â-ß]{_NEXT_BYTE}|[à-ï]{_NEXT_BYTE}{{2}}|ð{_NEXT_BYTE}{{3}}")
"""The bytes of one UTF-8 character, each read as a character of Windows-1252 or Latin-1."""
_AFTER_A_LETTER = "[šžŠŽ‘’“”‹›«»…–—•·†‡®™°¹²³´\xa0\xad]"
_MAY_BE_CORRECT = re.compile(
    f"(?:(?<=[A-Z])[ÂÃ]|(?<![a-z])[Ä-Þ]|[ß-ð]){_AFTER_A_LETTER}+(?!{_NEXT_BYTE})|(?<=[A-Z]{{2}})[Â-Þ][©ªº€£§]|[×Ø][¼½¾]"
)
"""What looks garbled, but is also found in correct text: the end of IRMÃ» or Spaß“, or the start of Úžas."""
_CONTROL = re.compile("[\x80-\x84\x86-\x9f]")
_TORN_CHARACTER = re.compile("[Â-Åâ] ?[\x80-\x9f]")


def repair(pair: Pair) -> Pair:
    """Returns the pair with its entities and its mojibake decoded. Undamaged text stays exactly as it is."""
    source, target = pair
    if "&" in source or "&" in target:
        is_tokenized = any(map(_TOKENIZED.search, pair))
        mentioned = _lone_entities(source) & _lone_entities(target) - {"&amp;"}
        source, target = (_without_entities(text, is_tokenized, mentioned) for text in pair)
    return _without_mojibake(source), _without_mojibake(target)


def with_repairs(pairs: Iterable[Pair], is_damaged: np.ndarray) -> Iterator[Pair]:
    """Yields the pairs, and repairs those that an earlier pass found damaged."""
    return (repair(pair) if damaged else pair for pair, damaged in zip(pairs, is_damaged.tobytes(), strict=False))


def _lone_entities(text: str) -> set[str]:
    """Returns the entities that only occur as words of their own, as they do in a sentence about entities."""
    entities = {match[0] for match in _ENTITY.finditer(text)}
    return entities - {match[0] for match in _ENTITY.finditer(_LONE_ENTITY.sub(" ", text))}


def _without_entities(text: str, is_tokenized: bool, mentioned: set[str]) -> str:
    """Decodes entities, except the `mentioned` ones, Moses's escapes, and angle brackets beside real tags."""
    has_tags = "</" in text

    def decoded(match: re.Match[str]) -> str:
        entity = f"&{match[1]}"
        if match[0] in mentioned:
            return match[0]
        if (is_tokenized and MOSES_ESCAPE.fullmatch(entity)) or (has_tags and entity in ("&lt;", "&gt;")):
            return match[0]
        return re.sub("[\t\n\r]", " ", html.unescape(entity)) if match[1] in html5 or "#" in entity else entity

    return _ENTITY.sub(decoded, text)


def _without_mojibake(text: str) -> str:
    """Decodes a garbled side again, or else turns control characters into Windows's punctuation."""
    if text.isascii() or not _MAY_BE_DAMAGED.search(whole := composed(text)):
        return text
    if _is_garbled(whole):
        from ftfy import fix_encoding

        repaired = fix_encoding(whole, decode_inconsistent_utf8=False)
        return text if repaired == whole else repaired
    if _CONTROL.search(whole) and not _TORN_CHARACTER.search(whole):
        from ftfy.fixes import fix_c1_controls

        return fix_c1_controls(whole)
    return text


def _is_garbled(text: str) -> bool:
    """Returns whether all of a side's non-ASCII characters are garbled, and at least one cannot be correct text."""
    rest = re.sub("[ÂÃ](?= )", "", _GARBLED.sub("", text))  # The second byte of à often becomes a plain space.
    return rest.isascii() and any(not _MAY_BE_CORRECT.match(text, found.start()) for found in _GARBLED.finditer(text))
