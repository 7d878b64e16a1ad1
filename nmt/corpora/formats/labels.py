"""Matches the labels in a corpus (file suffixes, column names, `xml:lang`) with the languages asked for."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from langcodes import Language, tag_distance

from nmt.corpora.formats.reader import OneSideError, shortened
from nmt.support.errors import NmtError
from nmt.support.languages import UNNAMED, Languages, base_language, canonical, join_langs

SIDE_WORDS = {
    **dict.fromkeys(("src", "source", "input", "original"), UNNAMED[0]),
    **dict.fromkeys(("tgt", "trg", "target", "output", "translation", "reference"), UNNAMED[1]),
}
SHORTENED = frozenset(
    """ara bul ben cat ces cze dan deu ger ell eng spa est fas fin fra fre heb hin hrv hun ind ita jpn kor lit lav nld
    nor pol por ron rus slk slv swe swa tam tha tur ukr urd vie zho cmn""".split()  # noqa: SIM905
)
"""The codes that get two letters in the names of run folders and their files. Stored runs are found by those."""
_CODE_SHAPE = re.compile(r"([a-z]{2,3})([-_]([a-z]{2}|[a-z]{4}|\d{3})){0,2}", re.IGNORECASE)
_BETWEEN_LANGUAGES = re.compile(r"(?<=[a-z])_([A-Z][a-z]{3}|[A-Z]{2})(?![A-Za-z])|[-_ ]to(?=[-_ ])")  # _Latn, _US, -to


def code_of(label: str) -> str:
    """Returns `en` for `EN`, `eng` or `English`; `src` for `source`. Any other label is only lowered."""
    return SIDE_WORDS.get(label.lower()) or canonical(label) or label.lower().replace("_", "-")


def is_code(label: str) -> bool:
    """Tells whether this has the shape of a code, registered or not."""
    return _CODE_SHAPE.fullmatch(label) is not None


@lru_cache(maxsize=4096)
def is_known(label: str) -> bool:
    """Tells whether this names a language with a two-letter code. Nearly any short word names a rarer one."""
    base = base_language(label)
    if not canonical(label) or (len(base) > 2 and base not in ("fil", "yue")):
        return False
    if not (code := _CODE_SHAPE.fullmatch(label)):
        return True
    language = Language.get(base)
    spellings = (base, language.to_alpha3("T"), language.to_alpha3("B"), "cmn", "tl")
    return code[1].lower() in spellings or bool(code[2])


def is_language(label: str) -> bool:
    """Tells whether this can label one side of a corpus."""
    return is_code(label) or is_known(label) or label.lower() in SIDE_WORDS


def recorded_code(label: str) -> str:
    """Returns what a run calls the language of this label, unless `--langs` says."""
    code = _CODE_SHAPE.fullmatch(label)
    if code and code[1].lower() not in (*SHORTENED, *SIDE_WORDS):
        return code[1].lower()
    return base_language(code_of(label))


def distinct_codes(labels: Languages) -> Languages:
    """Returns what a run calls these two languages: with their regions if they need them."""
    choices = [(spell(labels[0]), spell(labels[1])) for spell in (recorded_code, code_of)]
    return next((codes for codes in choices if codes[0] != codes[1] and all(map(is_code, codes))), UNNAMED)


def matching(language: str, labels: Iterable[str], code: Callable[[str], str] = code_of) -> list[str]:
    """Returns the labels that come nearest to naming `language`, such as `eng`, `English` or `en-US` for `en`."""
    wanted, codes = code_of(language), {label: code(label) for label in labels}
    tests: list[Callable[[str, str], bool]] = [
        lambda label, _: label.strip().lower() == language.lower(),
        lambda _, found: found == wanted,
        lambda _, found: base_language(found) == wanted or found == base_language(wanted),
        lambda _, found: _are_interchangeable(wanted, found),
    ]
    return next(filter(None, ([label for label in codes if test(label, codes[label])] for test in tests)), [])


def _are_interchangeable(first: str, second: str) -> bool:
    """Tells whether two tags mean the same, as `zh-Hans` and `zh-CN` do, or `no` and `nb`."""
    return canonical(first) == first and canonical(second) == second and tag_distance(first, second) <= 1


def find_labels(labels: Sequence[str], languages: Languages) -> tuple[list[str], list[str]] | None:
    """Returns the candidates for each side, if both have some. `source` and `target` serve for any languages."""
    for source, target in (languages, UNNAMED):
        sources, targets = matching(source, labels), matching(target, labels)
        if sources and targets and sources != targets:
            return sources, targets
    return None


def listed(labels: Sequence[str]) -> str:
    return ", ".join(shortened(label, 30) for label in labels[:30]) or "no labels"


def lacking(wanted: Languages, labels: Sequence[str], origin: object, advice: str = "Check --langs.") -> NmtError:
    """Returns the error for labels that do not offer the wanted languages."""
    found = listed(labels)
    if wanted == UNNAMED:
        return NmtError(f"{origin} has {found}, but an earlier file names no languages. Give --langs SRC-TGT.")
    kind = OneSideError if matching(wanted[0], labels) else NmtError
    return kind(f"{origin} does not have both {wanted[0]} and {wanted[1]}. It has {found}. {advice}")


def choose_languages(labels: Sequence[str], wanted: Languages | None, origin: object) -> Languages:
    """Returns `wanted` if the labels offer it. Without it, returns English and the only other language."""
    if wanted:
        if find_labels(labels, wanted):
            return wanted
        raise lacking(wanted, labels, origin)
    named = [label for label in labels if is_language(label) or canonical(label)]
    languages = [label for label in named if code_of(label) not in UNNAMED]
    # Beside one language, `translation` is a target. `source` never is.
    targets = [label for label in named if code_of(label) == UNNAMED[1]] if len(languages) == 1 else []
    by_base = {base_language(code_of(label)): label for label in [*languages, *targets]}
    if len(by_base) == 2 and "en" in by_base:
        del by_base["en"]
        return "en", recorded_code(*by_base.values())
    if not languages and find_labels(labels, UNNAMED):
        return UNNAMED
    if len(codes := sorted({code_of(label) for label in languages})) > 1:
        example = join_langs(codes[0], codes[1])
        raise NmtError(f"{origin} has the languages {', '.join(codes)}. Choose two, such as --langs {example}.")
    raise NmtError(f"{origin}: cannot tell two languages from its labels ({listed(labels)}). Give --langs SRC-TGT.")


def choose_labels(labels: Sequence[str], wanted: Languages | None, origin: object) -> tuple[Languages, str, str]:
    """Returns the languages, and the one label of each side."""
    languages = choose_languages(labels, wanted, origin)
    candidates = find_labels(labels, languages)
    assert candidates
    for language, side in zip(languages, candidates, strict=True):
        if len(side) > 1 or labels.count(side[0]) > 1:
            raise NmtError(
                f"{origin} has {language} more than once ({listed(side)}). Name one, as in --langs en:pt-BR."
            )
    return languages, candidates[0][0], candidates[1][0]


def direction_in(name: str, wanted: Languages | None) -> Languages | None:
    """Returns the two languages that a name such as `news.de-en` states. With `wanted`, only those count."""
    words = re.findall(r"[^\W\d_]+", _BETWEEN_LANGUAGES.sub("", name))
    for first, second in pairwise(words):
        if base_language(first) == base_language(second):
            continue
        if wanted:
            is_stated = all(matching(language, [first, second]) for language in wanted)
        else:
            is_stated = is_known(first) and is_known(second) and not (first.islower() and second.isupper())
        if is_stated:
            return first, second
    return None


def stated_direction(
    stated: Languages, wanted: Languages | None, origin: object, usual_source: str = UNNAMED[0]
) -> tuple[Languages, bool]:
    """Returns the languages to read, and whether to swap the sides, for a file that states its own (or "")."""
    if not wanted:
        return distinct_codes((stated[0] or usual_source, stated[1] or UNNAMED[1])), False
    for labels in ((stated[0] or usual_source, stated[1]), stated):
        for is_turned, languages in ((False, wanted), (True, wanted[::-1])):
            sides = zip(languages, labels, strict=True)
            if all(not label or language in UNNAMED or matching(language, [label]) for language, label in sides):
                return wanted, is_turned
    raise lacking(wanted, list(filter(None, stated)), origin)
