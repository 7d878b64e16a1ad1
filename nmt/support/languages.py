"""Languages, however they are spelled, and the unit that their text is measured in.

A code stays as the user wrote it in file names and configs. Whatever depends on the language asks here.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import islice
from typing import Any, Literal

from nmt.support.errors import UsageError
from nmt.support.text import composed, normalize

Languages = tuple[str, str]
"""The codes of the source and the target language."""
UNNAMED = ("src", "tgt")
"""The codes of a corpus that does not say what its languages are."""
NOT_LANGUAGES = frozenset({*UNNAMED, "trg", "und", "mul", "mis", "zxx"})
"""Registered codes all the same."""
LOGOGRAPHIC_SCRIPTS = frozenset({"Hani", "Hans", "Hant", "Jpan", "Hira", "Kana", "Yiii"})
UNSPACED_SCRIPTS = LOGOGRAPHIC_SCRIPTS | {
    *("Thai", "Laoo", "Khmr", "Mymr", "Tibt"),
    *("Lana", "Tale", "Talu", "Tavt", "Ahom", "Java", "Bali"),
}
UNSPACED_CHARACTER = (
    "[" + "".join(rf"\p{{sc={name}}}" for name in sorted(UNSPACED_SCRIPTS - {"Hans", "Hant", "Jpan"})) + "]"
)
"""A class for the `regex` library."""
LOGOGRAPH = r"[\p{sc=Hani}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}\p{sc=Yiii}]"
"""A character that stands for a syllable or a word, also for the `regex` library."""
FIRST_UNSPACED = "\u0e00"  # Thai begins here, and the other such scripts come later.
LONGEST_LABEL = 60
LANGUAGE_CODE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_TAG = re.compile(r"([a-z]{2,3})(-([a-z]{2,4}|\d{3}))*", re.IGNORECASE)
_QUALIFIED_NAME = re.compile(r"(.+?) ?\((.+)\)")

LengthUnit = Literal["words", "characters"]


@lru_cache(maxsize=4096)
def canonical(label: str) -> str | None:
    """The shortest BCP 47 tag for a code or a name, or None if it is neither.

    `de` for `deu`, `ger`, `deu_Latn` or `Allemand`; `zh` for `cmn`; `zh-Hant` for `zho_Hant`; `pt-BR` for `pt_br`.
    """
    from langcodes import Language

    if len(label) > LONGEST_LABEL:
        return None
    label = normalize(label)
    tag = _from_code(label.replace("_", "-")) or _from_name(label.replace("_", " "))
    if not tag or tag.partition("-")[0].lower() in NOT_LANGUAGES:
        return None
    return Language.get(tag).prefer_macrolanguage().simplify_script().to_tag()


def _from_code(code: str) -> str | None:
    from langcodes import Language, LanguageTagError, tag_is_valid
    from langcodes.data_dicts import LIKELY_SUBTAGS

    if not (match := _TAG.fullmatch(code)):
        return None
    if not tag_is_valid(match[1]):  # A country often stands for its language: jp, cn, cz, ua.
        return LIKELY_SUBTAGS.get(f"und-{code.upper()}", "").partition("-")[0] or None
    try:
        return code if Language.get(code).is_valid() else None
    except LanguageTagError:
        return None


def _from_name(name: str) -> str | None:
    if len(name) < 3 and name.isascii():  # "A" and "E" are names too.
        return None
    if code := _look_up("language", name):
        return code
    if (parts := _QUALIFIED_NAME.fullmatch(name)) and (code := _look_up("language", parts[1])):
        qualifier = _look_up("territory", parts[2]) or _look_up("script", parts[2])
        return f"{code}-{qualifier}" if qualifier and "-" not in code else code
    return None


def _look_up(category: str, name: str) -> str | None:
    """A whole name, in any language. `langcodes.find` would also take "English is fun" for English."""
    from language_data.names import normalize_name

    codes = _names(category).get(normalize_name(name).encode(errors="replace").decode())
    return codes[0].decode() if codes else None


@cache
def _names(category: str) -> Any:
    from language_data.names import load_trie
    from language_data.util import data_filename

    return load_trie(data_filename(f"trie/und/name_to_{category}.marisa"))


def base_language(label: str) -> str:
    """`pt` for `pt-BR`, `POR` or `Portuguese`. A label that is no language is only lowered and cut at its hyphen."""
    return (canonical(label) or label.lower().replace("_", "-")).partition("-")[0]


def same_languages(first: Iterable[str], second: Iterable[str]) -> bool:
    """Whether two directions are one, such as `en-zh` and `eng-zho`."""
    return [canonical(code) or code for code in first] == [canonical(code) or code for code in second]


@lru_cache(maxsize=256)
def script_of(label: str | None) -> str | None:
    """The ISO 15924 script that a language is stated or likely to be written in."""
    from langcodes import Language
    from langcodes.data_dicts import MACROLANGUAGES

    if not (tag := label and (canonical(label) or canonical(base_language(label)))):
        return None
    language = Language.get(tag)
    if MACROLANGUAGES.get(language.language or "") == "zh" and not language.script:
        return "Hani"  # The library knows the script of only some Chinese languages.
    return language.maximize().script


def length_unit(language: str | None) -> LengthUnit:
    return "characters" if script_of(language) in UNSPACED_SCRIPTS else "words"


def text_length(line: str, language: str | None) -> int:
    """Words, or characters other than spaces for a language that is written without spaces."""
    if length_unit(language) == "words":
        return len(line.split())
    return sum(map(len, composed(line).split()))


def looks_unspaced(lines: Iterable[str]) -> bool:
    """Whether most letters of the first lines are of scripts without spaces: for text of an unnamed language."""
    import regex

    letters = "".join(filter(str.isalpha, "".join(line[:200] for line in islice(lines, 200))))
    return 2 * len(regex.findall(UNSPACED_CHARACTER, letters)) > len(letters)


def split_langs(langs: str) -> tuple[str, str]:
    codes = langs.split(":" if ":" in langs else "-")
    if len(codes) != 2 or not all(LANGUAGE_CODE.fullmatch(code) for code in codes):
        raise UsageError(f"--langs takes SRC-TGT, such as en-de, or en:pt-BR where a code has a hyphen; not {langs!r}")
    if codes[0].lower() == codes[1].lower():
        raise UsageError(f"--langs needs two different codes, not {langs}")
    return codes[0], codes[1]


def join_langs(source: str, target: str) -> str:
    return f"{source}{':' if '-' in source + target else '-'}{target}"
