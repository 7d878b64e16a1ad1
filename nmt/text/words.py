"""Defines what counts as a word, and cuts text into tokens."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

import regex

from nmt.support.languages import UNSPACED_CHARACTER

LEAST_SCRIPT_FRACTION = 0.01  # Of a vocabulary's letters. A rarer script comes from stray quotations in the corpus.

_LETTERS = r"[\p{L}\p{M}\p{Cf}]++"
_ABBREVIATION = r"(?:\p{Lu}\p{Ll}{1,2}|\p{L})(?:\.\p{L}(?!\p{L}))++"
_PART = rf"(?:{_ABBREVIATION}|{_LETTERS})"
_OPTIONAL_ENDING = r"(?<=\p{L}{3})\(\p{Ll}{1,2}\)"  # As in file(s).
_EITHER = "and/or|he/she|his/her|him/her|und/oder|et/ou|y/o|e/o"  # Any other slash may be that of a path.
_JOINT = r"\.?[-‐‑'’·]{1,2}|(?<=\p{L}{2})(?:[–,;]|\.\.\.)"  # The last are punctuation that lacks its spaces.
_WORD = regex.compile(rf"{_PART}(?:(?:{_JOINT}){_PART})*+(?:{_OPTIONAL_ENDING})?|{_EITHER}")
_CAMEL_CASE = regex.compile(r"\p{Ll}\p{Lu}")
_TOKEN = regex.compile(rf"[\w--{UNSPACED_CHARACTER}]+|\S\p{{M}}*", regex.V1)
_SHOWN_WORD = regex.compile(rf"{UNSPACED_CHARACTER}\p{{M}}*|[\S--{UNSPACED_CHARACTER}]+", regex.V1)
# In a script without spaces, a zero-width space separates words, and so is kept.
_INVISIBLE = regex.compile(rf"[\xad\u2060\ufeff]|(?<!{UNSPACED_CHARACTER})\u200b")

Scripts = frozenset[str] | None
"""The scripts that a model can read, as `script_of_letter` names them. None means all scripts."""


def is_word(text: str) -> bool:
    """Returns whether this is an ordinary word, which camelCase is not.

    It may have hyphens or apostrophes inside, or be an abbreviation with dots.
    """
    return bool(_WORD.fullmatch(text)) and not _CAMEL_CASE.search(text)


@cache
def script_of_letter(letter: str) -> str:
    """Returns the first word of a letter's Unicode name, such as LATIN or CJK, or "" for any other character."""
    if unicodedata.category(letter) not in ("Ll", "Lu", "Lt", "Lo"):
        return ""
    return unicodedata.name(unicodedata.normalize("NFKD", letter)[0], "").partition(" ")[0]


def scripts_in(subwords: Iterable[str]) -> frozenset[str]:
    """Returns the scripts that a model with this vocabulary has learned."""
    counts = Counter(filter(None, map(script_of_letter, "".join(subwords))))
    return frozenset(script for script, count in counts.items() if count >= LEAST_SCRIPT_FRACTION * counts.total())


def is_unseen(text: str, scripts: Scripts) -> bool:
    """Returns whether the text has a letter in none of these scripts."""
    return scripts is not None and not scripts.issuperset(filter(None, map(script_of_letter, text)))


def without_invisibles(text: str) -> str:
    """Removes soft hyphens and other characters that only say where a line may break."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def find_tokens(text: str) -> list[regex.Match]:
    """Finds the tokens: runs of letters and digits, and other characters one by one.

    In a script without spaces, each character is a token.
    """
    return list(_TOKEN.finditer(text))


def tokens(text: str) -> list[str]:
    """Returns the text of each token that `find_tokens` finds."""
    return _TOKEN.findall(text)


def shown_words(text: str) -> list[str]:
    """Returns the words as they are displayed: split at spaces, and by character in a script without spaces."""
    if text.isascii():
        return text.split()
    return [part for word in text.split() for part in _SHOWN_WORD.findall(word)]


def spaced_words(text: str) -> list[str]:
    """Returns the `shown_words`, with a space added to each that is followed by a space or ends the text."""
    spaced = []
    for word in text.split():
        spaced += _SHOWN_WORD.findall(word)
        spaced[-1] += " "
    return spaced
