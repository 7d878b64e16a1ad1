"""The codes that clients use for the served languages, and which of those a text is in."""

import re
import textwrap
import threading
from collections.abc import Sequence
from typing import NamedTuple

from langcodes import Language
from starlette.exceptions import HTTPException

from nmt.corpora.identify import LINE_CHARACTERS, identifier, is_identifiable, other_language
from nmt.display.names import shortened
from nmt.support.languages import base_language, canonical, script_of

LIBRETRANSLATE_CODES = {"pb": "pt-BR", "zt": "zh-Hant"}
DETECTED_CHARACTERS = 2_000  # More would tell no more.
SURE_PERCENT = 50
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1|\Z)|<[^<>]*>|&#?\w+;", re.IGNORECASE | re.DOTALL)
_loading = threading.Lock()  # Or each of the first requests would load an identifier of its own.


class Detection(NamedTuple):
    confidence: float  # In percent, among all languages that the identifier knows.
    language: str


def listed_code(code: str) -> str:
    """Returns the code that clients see, such as `en` for a run's `eng`. A code that is no language stays as it is."""
    return canonical(code) or code


def language_name(code: str) -> str:
    return Language.get(code).display_name() if canonical(code) else code


def find_language(asked: str, served: Sequence[str]) -> str:
    """Returns the served language of this code, or else one that differs from it only by region."""
    if asked in served:
        return asked
    code = listed_code(LIBRETRANSLATE_CODES.get(asked.lower(), asked))
    same = [one for one in served if one.lower() == code.lower()]
    near = [one for one in served if (base_language(one), script_of(one)) == (base_language(code), script_of(code))]
    if not (same or near):
        raise HTTPException(400, f"{shortened(asked)} is not supported")
    return (same or near)[0]


def detect_language(texts: Sequence[str], candidates: Sequence[str]) -> Detection:
    """Returns the likeliest candidate, or the first of those that tie."""
    with _loading:
        loaded = identifier()
    chances = dict(loaded.rank(" ".join(texts)[:DETECTED_CHARACTERS]))
    likeliest = max(candidates, key=lambda code: chances.get(base_language(code), 0))
    return Detection(round(100 * chances.get(base_language(likeliest), 0.0), 1), likeliest)


def detect_source(text: str, is_html: bool, sources: Sequence[str], target: str) -> Detection:
    """Returns the likeliest of the sources, unless the text is plainly in the target or in another language."""
    text = " ".join(_MARKUP.sub(" ", text).split()) if is_html else text  # Markup reads as English.
    as_target = detect_language([text], [target])
    if as_target.confidence > SURE_PERCENT:
        return as_target
    as_source = detect_language([text], sources)
    if as_source.confidence > SURE_PERCENT or not is_identifiable(as_source.language):
        return as_source
    other = other_language(textwrap.wrap(text[:DETECTED_CHARACTERS], LINE_CHARACTERS), as_source.language)
    return detect_language([text], [other]) if other else as_source
