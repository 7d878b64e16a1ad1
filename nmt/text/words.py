"""What a word is, and how text is cut into tokens."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

import regex

from nmt.support.languages import UNSPACED_CHARACTER

LEAST_SCRIPT_SHARE = 0.01  # Of a vocabulary's letters. Fewer come from stray quotations in its corpus.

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
# In a script without spaces, a zero-width space parts the words.
_INVISIBLE = regex.compile(rf"[\xad\u2060\ufeff]|(?<!{UNSPACED_CHARACTER})\u200b")

Scripts = frozenset[str] | None
"""The scripts that a model can read, by `script_of_letter`. None is all of them."""


def is_word(text: str) -> bool:
    """Whether this is letters with hyphens or apostrophes inside, or an abbreviation with stops, and not camelCase."""
    return bool(_WORD.fullmatch(text)) and not _CAMEL_CASE.search(text)


@cache
def script_of_letter(letter: str) -> str:
    """The first word of the letter's Unicode name, such as LATIN or CJK. Empty for what belongs to no one script."""
    if unicodedata.category(letter) not in ("Ll", "Lu", "Lt", "Lo"):
        return ""
    return unicodedata.name(unicodedata.normalize("NFKD", letter)[0], "").partition(" ")[0]


def scripts_in(subwords: Iterable[str]) -> frozenset[str]:
    """The scripts that a model with this vocabulary has learned."""
    counts = Counter(filter(None, map(script_of_letter, "".join(subwords))))
    return frozenset(script for script, count in counts.items() if count >= LEAST_SCRIPT_SHARE * counts.total())


def is_unseen(text: str, scripts: Scripts) -> bool:
    """Whether the text has a letter of another script than these."""
    return scripts is not None and not scripts.issuperset(filter(None, map(script_of_letter, text)))


def without_invisibles(text: str) -> str:
    """Removes soft hyphens and other characters that only say where a line may break."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def find_tokens(text: str) -> list[regex.Match]:
    """Runs of letters and digits, and each other character by itself, as is each of a script without spaces."""
    return list(_TOKEN.finditer(text))


def tokens(text: str) -> list[str]:
    """The text of `find_tokens`."""
    return _TOKEN.findall(text)


def shown_words(text: str) -> list[str]:
    """What a reader can point at: the words between spaces, and single characters in a script without spaces."""
    return [part for word in text.split() for part in _SHOWN_WORD.findall(word)]


def spaced_words(text: str) -> list[str]:
    """`shown_words`, each with the space that follows it, if one does."""
    spaced = []
    for word in text.split():
        spaced += _SHOWN_WORD.findall(word)
        spaced[-1] += " "
    return spaced
