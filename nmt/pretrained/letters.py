"""Restores the letters that a pretrained vocabulary lacks, such as Ä, Ö, À and œ in T5's.

Such a model was trained to write its unknown token for them: `<unk>sterreich`. If that token is forbidden, it misspells
the word or falls into a loop. So the token is allowed, and the letters around it say which letter was meant.
"""

from collections.abc import Callable

import regex

from nmt.support.languages import base_language
from nmt.text.review import UNKNOWN_SIGN

UNKNOWN_TOKEN = "<unk>"

_WORD_START = r"(?<!\p{L})"
# For each language, rows of a letter, what stands before it, and what follows it. The first row that fits is taken.
_CONTEXTS = {
    "de": [
        ("Ä", _WORD_START, r"cht|g[äiy]|h[nr]|lter(?!m)|ltest|mt|n[dg]|on|pf|qu|r[agmz]|sth|sten?\b|t[hnz]|u[sß]|xt"),
        ("Ö", _WORD_START, r"dl|de\b|f[eft]|k[ou]|l|rt|st"),
    ],
    "fr": [
        ("À", r"(?:^|[.!?:«–—] |[\"“(])", r" \w"),
        ("Â", _WORD_START, r"g[eé]|mes?\b"),
        ("Ç", _WORD_START, r"a\b"),
        ("Ê", _WORD_START, r"tes|tre"),
        ("œ", r"(?:^|\P{L}|[bcfhmnsv])", r"u|il|cu|no|tu|ta"),
        ("ë", r"(?:No|[hmr]a)", r"l(?:le)?s?\b"),
        ("ë", "gu", r"s?(?!\w)"),
        ("ï", r"\p{L}[aeou]", r"\p{Ll}|(?!\w)"),
    ],
    "ro": [
        ("Ş", _WORD_START, r"i\b|ans|apte|ase|co|ed|ef|om|t"),
        ("Ţ", _WORD_START, r"[aă]r[aăi]|el|in"),
    ],
}


class MissingLetters:
    """The letters of one language that a model cannot write. It is false if there are none."""

    def __init__(self, language: str, is_known: Callable[[str], bool]) -> None:
        self._patterns = [
            (letter, regex.compile(f"(?<={before}){UNKNOWN_SIGN}(?={after})"))
            for letter, before, after in _CONTEXTS.get(base_language(language), [])
            if not is_known(letter)
        ]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def restore(self, output: str) -> str:
        """Puts a letter in place of each unknown token. Where none fits, it puts a sign that the review reports."""
        output = output.replace(UNKNOWN_TOKEN, UNKNOWN_SIGN)
        for letter, pattern in self._patterns if UNKNOWN_SIGN in output else []:
            output = pattern.sub(letter, output)
        return output
