"""Repairs the damage to a pair that can be undone: HTML entities, and UTF-8 that was decoded as Windows-1252."""

import html
import re
from collections.abc import Iterable, Iterator
from html.entities import html5

import numpy as np

from nmt.corpora.formats.reader import Pair
from nmt.support.text import MOSES_ESCAPE, composed

_ENTITY = re.compile(r"&(?:amp;){0,9}(#?\w{1,32};)", re.ASCII)  # Also one that was escaped again, as in &amp;nbsp;
_TOKENIZED = re.compile(r" [.,]$| [.,] |(?<!\S)(?:&quot;|&#9[13];|&apos;(?:[stmd]|re|ll|ve)?)(?!\S)")
"""Punctuation that stands apart from its word."""
_CONTINUATION = re.escape(bytes(range(0x80, 0xC0)).decode("cp1252", "ignore")) + "\x80-\x9f"
_MAY_BE_MOJIBAKE = re.compile(
    f"[Â-ð\x80-\x84\x86-\x9f](?:(?<=[Â-Û])[{_CONTINUATION}]|[{_CONTINUATION}][{_CONTINUATION}]"
    "|(?<=â)€|(?<=[ÂÃ]) |(?<=[\x80-\x9f]))"
)
"""The bytes of a UTF-8 character, read one by one; or a control character where Windows has punctuation."""


def repair(pair: Pair) -> Pair:
    """Returns the pair with its entities and its mojibake decoded. Undamaged text stays exactly as it is."""
    source, target = pair
    if "&" in source or "&" in target:
        is_tokenized = any(map(_TOKENIZED.search, pair))
        source, target = _without_entities(source, is_tokenized), _without_entities(target, is_tokenized)
    return _without_mojibake(source), _without_mojibake(target)


def with_repairs(pairs: Iterable[Pair], is_damaged: np.ndarray) -> Iterator[Pair]:
    """Yields the pairs, and repairs those that an earlier pass found damaged."""
    return (repair(pair) if damaged else pair for pair, damaged in zip(pairs, is_damaged.tobytes(), strict=False))


def _without_entities(text: str, is_tokenized: bool) -> str:
    """Decodes entities, except the escapes that Moses's tokenizer writes, and angle brackets beside real tags."""
    has_tags = "</" in text

    def decoded(match: re.Match[str]) -> str:
        entity = f"&{match[1]}"
        if (is_tokenized and MOSES_ESCAPE.fullmatch(entity)) or (has_tags and entity in ("&lt;", "&gt;")):
            return match[0]
        return re.sub("[\t\n\r]", " ", html.unescape(entity)) if match[1] in html5 or "#" in entity else entity

    return _ENTITY.sub(decoded, text)


def _without_mojibake(text: str) -> str:
    """Asks ftfy only about suspect lines, since it takes as long for a line as all the rules do for a pair."""
    if text.isascii() or not _MAY_BE_MOJIBAKE.search(whole := composed(text)):
        return text
    from ftfy import fix_encoding

    repaired = fix_encoding(whole)
    return text if repaired == whole else repaired
