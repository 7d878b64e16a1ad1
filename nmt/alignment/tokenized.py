"""Tokenized text made plain for a model, with a way back from its subwords to the file's tokens."""

import html
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from nmt.support.languages import base_language, length_unit
from nmt.support.text import MOSES_ESCAPE

_JOINS_LEFT = re.compile(r"[-.,;:!?%)\]}»”…]|\.\.\.|['’]\w{1,2}|n['’]t")
_JOINS_RIGHT = re.compile(r"[-(\[{«“¿¡]|\w+['’]")
_SPACED_WORDS = re.compile(r"[0-9A-Za-zÀ-ÿ]{2}")  # Latin words keep their spaces among Chinese or Thai ones.
_BYTE_PIECE = re.compile(r"<0x[0-9A-F]{2}>")

# The Hansards, the usual gold links for English and French, spell out what French elides and contracts.
_FRENCH_ELIDES = re.compile(r"[cdjlmnst]e|la|(|jus|lors|puis)que", re.IGNORECASE)
_FRENCH_VOWEL = re.compile(r"[aàâeéèêiîoôuy]|h(?!aut|uit|ors|aus|asa|ont)", re.IGNORECASE)
_FRENCH_CONTRACTIONS = {("de", "le"): "du", ("de", "les"): "des", ("à", "le"): "au", ("à", "les"): "aux"}


@dataclass(frozen=True)
class PlainText:
    text: str
    spans: list[tuple[int, int]]
    """Where each token lies in `text`, in UTF-8 bytes without spaces. A contraction's tokens share one."""

    @classmethod
    def of(cls, tokens: Sequence[str]) -> "PlainText":
        """Joins tokens that are plain text already."""
        ends = list(accumulate(len(unicodedata.normalize("NFC", token).encode()) for token in tokens))
        return cls(" ".join(tokens), list(pairwise([0, *ends])))

    def overlap(self, pieces: Sequence[str]) -> np.ndarray:
        """Returns (tokens, subwords) whether the two share a byte. `pieces` are sentencepiece's, for `text`."""
        spelled = [b"?" if _BYTE_PIECE.fullmatch(piece) else piece.replace("▁", "").encode() for piece in pieces]
        sizes = np.array(list(map(len, spelled)), int)
        starts = sizes.cumsum() - sizes
        ends = starts + sizes.clip(min=1)  # A bare space goes with what follows.
        owners = np.maximum.accumulate(np.arange(len(pieces)) * np.array(list(map(bool, pieces)), int))
        starts, ends = starts[owners], ends[owners]  # An empty piece goes with the one before.
        spans = np.array(self.spans, int).reshape(-1, 2)
        return (spans[:, :1] < ends) & (starts < spans[:, 1:])


def detokenize(line: str, language: str) -> PlainText:
    unescaped = MOSES_ESCAPE.sub(lambda match: html.unescape(match[0]), unicodedata.normalize("NFC", line))
    tokens = ["-" if token == "@-@" else token for token in unescaped.split()]
    if base_language(language) == "fr":
        tokens = _written_french(tokens)
    text, spans = "", [(0, 0)]
    joined, in_quotes, is_unspaced = True, False, length_unit(language) == "characters"
    for token in tokens:
        if not token:
            spans.append(spans[-1])
            continue
        if not text:
            token = unicodedata.normalize("NFC", token[0].upper() + token[1:])
        in_quotes ^= token == '"'
        joined = joined or bool(_JOINS_LEFT.fullmatch(token)) or (token == '"' and not in_quotes)
        joined = joined or (is_unspaced and not _SPACED_WORDS.fullmatch(text[-1] + token[0]))
        text += token if joined else f" {token}"
        joined = bool(_JOINS_RIGHT.fullmatch(token)) or (token == '"' and in_quotes)
        spans.append((spans[-1][1], spans[-1][1] + len(token.encode())))
    return PlainText(text, spans[1:])


def _written_french(tokens: list[str]) -> list[str]:
    """Restores elisions and contractions. The second token of a contraction becomes empty, so the count stays."""
    written = [
        f"{token[:-1]}'" if _FRENCH_ELIDES.fullmatch(token) and _FRENCH_VOWEL.match(following) else token
        for token, following in zip(tokens, [*tokens[1:], ""], strict=False)
    ]
    for place in range(len(written) - 1):
        if contraction := _FRENCH_CONTRACTIONS.get((written[place], written[place + 1])):
            written[place : place + 2] = contraction, ""
    return written
