"""Cuts a paragraph into sentences, by punctuation and a few short lists of words."""

from collections.abc import Iterable

import regex

from nmt.support.languages import base_language
from nmt.text.spans import STAND_IN, Span

STOP = r"[\p{Sentence_Terminal}…\u0f0d\u0f0e]"
"""Unicode's list of what ends a sentence, with the ellipsis and Tibetan's stops."""
CLOSER = r"""[\p{Pe}"'”’»“«›‹]"""

_AFTER_A_STOP = r"[\p{So}\p{Sk}\u200d\ufe0f*†‡¹²³⁰⁴-⁹]|\[\d{1,3}\]"  # Emoji, and the marks of footnotes.
_END = regex.compile(
    rf"""
    (?P<mark> {STOP}++ ) (*SKIP)
    (?: {CLOSER} | {_AFTER_A_STOP} )*+ (?:\ [»›](?!\w))?
    (?P<space> \s*+ )
    (?= \W{{0,20}}? (?P<next> \w | {STAND_IN} ) )
    """,
    regex.VERBOSE,
)
_NEEDS_SPACE = regex.compile(r"[.!?…‼⁇⁈⁉‽]")
_LOWER_CASE = regex.compile(r"(?!\p{Georgian})\p{Ll}")  # Georgian starts a sentence with no capital.
_ORDINAL = regex.compile(r"\d{1,3}|[IVX]{2,5}")
_ABBREVIATIONS = (
    "mr mrs ms dr prof st sr sra jr nr vs cf mm mme mlle hr fr bzw ca gen gov sen rep rev inc "
    "mt ft lt col sgt capt approx incl vgl ggf evtl sog inkl"
)
_BEFORE_A_NUMBER = "no nos fig figs vol art pp sec ch eq tel abs jan feb mar apr jun jul aug sep sept oct nov dec"
_MAY_END_A_SENTENCE = "etc co corp ltd usw ave dept est min max mio mrd"
_UNITS = "m l g mm ms ft"  # After a number, these are no initials or titles.
_ENDS_A_NAME = "st jr sr inc"
_OPENER = regex.compile(r"(?:The|An?|He|She|It|They|We|You|This|That|There|But|Der|Die|Das|Eine?|Er|Es|Wir) \p{L}")
"""Words that often start a sentence, and that would not follow an initial in a name."""
_ORDINALS_WITH_A_DOT = "bs cs da de et eu fi fo hr hu is lb lv nb nn no pl sk sl sr tr"
_BEFORE_A_GERMAN_ORDINAL = "am im vom zum zur beim der das den dem des"
_CONTEXT = 60  # How many characters before a punctuation mark are looked at.


def sentence_starts(line: str, language: str | None = None, spans: Iterable[Span] = ()) -> list[int]:
    """Returns the offset at which each sentence of the line starts, 0 first. None starts inside one of `spans`."""
    covered = {place: span.start for span in spans for place in range(span.start, span.end)}
    starts = [0]
    for end in _END.finditer(line):
        lead = line[max(starts[-1], end.start() - _CONTEXT) : end.start()]
        is_inside = end.start() in covered and covered[end.start()] == covered.get(end.end())
        if not is_inside and _ends_sentence(lead, end, language, starts_with_span=end.start("next") in covered):
            starts.append(end.end() if end["space"] else _before_opening_quote(end))
    return starts


def is_abbreviation(word: str) -> bool:
    """Returns whether a dot after this word may be part of the word."""
    is_listed = word.lower() in f"{_ABBREVIATIONS} {_BEFORE_A_NUMBER} {_MAY_END_A_SENTENCE}".split()
    return is_listed or bool(regex.fullmatch(r"\p{L}(?:\.\p{L})+", word))


def _before_opening_quote(end: regex.Match) -> int:
    """Returns where the next sentence starts if no space comes first, as in Chinese: before any opening quote."""
    return end.start() + len(end[0].rstrip("“«‹"))


def _ends_sentence(lead: str, end: regex.Match, language: str | None, starts_with_span: bool) -> bool:
    """Returns whether the punctuation that `end` matched ends a sentence. `lead` is the text before it."""
    # The stops of other scripts are used for little else than ending a sentence.
    if not _NEEDS_SPACE.match(end["mark"]):
        return bool(end["space"]) or not (end["mark"] == "．" and end["next"].isdigit())
    if not end["space"]:
        return False
    is_bare = end[0].rstrip() == end["mark"]
    if _LOWER_CASE.match(end["next"]) and not starts_with_span:
        # Text that was typed without capitals has sentences too.
        return is_bare and _ends_lower_case_sentence(lead, end["mark"])
    if end["mark"] != "." or not is_bare:
        return True
    following = end.string[end.end() : end.end() + 20]
    return not _is_shortened(lead, following, language)


def _ends_lower_case_sentence(lead: str, mark: str) -> bool:
    """Returns whether a sentence ends here although no capital follows.

    It does if the text before it is all in lower case too, and ends in a word that is no abbreviation.
    """
    word = lead.rstrip().rpartition(" ")[2]
    is_all_lower_case = lead.islower() and len(lead.split()) > 1
    return (
        is_all_lower_case
        and not mark.endswith(("..", "…"))
        and word.isalpha()
        and len(word) > 1
        and not is_abbreviation(word)
    )


def _is_shortened(lead: str, following: str, language: str | None) -> bool:
    """Returns whether a dot after `lead` marks an abbreviation, an initial or an ordinal number."""
    *before, word = lead.lstrip().split(" ")
    word = word.lstrip("(\"'“„«[")
    if _ORDINAL.fullmatch(word):
        dotted = base_language(language or "") in _ORDINALS_WITH_A_DOT.split()
        return dotted or not before or before[-1].lower() in _BEFORE_A_GERMAN_ORDINAL.split()
    last_part = regex.split(r"[^\w'’]", word)[-1].lower()
    is_initial = len(last_part) == 1 and last_part != last_part.upper()
    if word in _UNITS.split() and before and before[-1][-1:].isdigit():
        return False
    if (is_initial or last_part in _ENDS_A_NAME.split()) and _OPENER.match(following):
        return False
    is_label = following[:1].isdigit() and last_part in _BEFORE_A_NUMBER.split()
    return is_initial or is_label or last_part in _ABBREVIATIONS.split()
