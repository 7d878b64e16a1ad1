"""Reads the finished segments of XLIFF 1.2, XLIFF 2 and Trados's SDLXLIFF as pairs."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from nmt.corpora.formats.inline_codes import Originals, sentences
from nmt.corpora.formats.labels import stated_direction
from nmt.corpora.formats.plurals import UNEXPLAINED, forms_to_pair
from nmt.corpora.formats.reader import Pair, Reader, Request, note_skipped
from nmt.corpora.formats.xml_units import XML_LANG, Element, read_units
from nmt.support.errors import NmtError
from nmt.support.languages import Languages

XLIFF_UNITS = ("trans-unit", "unit")
"""The unit of XLIFF 1.2, and that of XLIFF 2."""
FINISHED_STATES = ("translated", "reviewed", "signed-off", "final", "approved", "confirmed", "proofread", "complete")
UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
SUGGESTIONS = ("fuzzy-match", "id-match", "leveraged-mt", "mt-suggestion", "tm-suggestion")
"""The values of `state-qualifier` for a target that a tool proposed, and that may not fit its source."""
SDL_FINISHED = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
MEMOQ_FINISHED = ("ManuallyConfirmed", "Reviewer1Confirmed", "Proofread")
MEMOQ_SUGGESTIONS = ("PreTranslated", "AssembledFromFragments", "MachineTranslated")
MEMOQ_STATUS, MEMOQ_MATCH = "{MQXliff}status", "{MQXliff}percent"
PO_HEADER, PO_PLURALS = "x-gettext-domain-header", "x-gettext-plurals"
"""The `restype` of the unit that holds a PO file's header, and of a group with a unit for each plural form."""

UNTRANSLATED = "untranslated"
DRAFT = "drafts or awaiting review"
SUGGESTED = "fuzzy matches or suggestions"
REJECTED = "rejected"
UNKNOWN_STATE = "in a state that is not known to mean finished"


class Segment(NamedTuple):
    source: str
    target: str
    reason_to_skip: str | None


class XliffUnit(NamedTuple):
    id: str
    languages: Languages
    segments: list[Segment]
    plural_group: Element | None
    plural_forms: str
    """The `Plural-Forms` of the PO header in the unit's <file>, or "" if there is none."""


def open_xliff(path: Path, request: Request) -> Reader:
    """Opens a file whose <file> elements may each have their own languages and direction."""
    notes: list[str] = []

    @lru_cache(maxsize=1000)
    def direction(stated: Languages, wanted: Languages | None) -> tuple[Languages, bool] | NmtError:
        try:
            return stated_direction(stated, wanted, path)
        except NmtError as error:
            return error

    for unit in read_units(path, request.encoding, XLIFF_UNITS):
        if not isinstance(found := direction(_stated_languages(unit), request.languages), NmtError):
            break
    if isinstance(found, NmtError):
        raise found
    languages = found[0]

    def pairs() -> Iterator[Pair]:
        skipped: Counter[str] = Counter()
        for stated, segments in _messages(path, request.encoding):
            way = direction(stated, languages)
            for source, target, reason_to_skip in segments:
                if isinstance(way, NmtError):
                    skipped["in other languages"] += 1
                elif reason_to_skip:
                    skipped[reason_to_skip] += 1
                else:
                    is_turned = way[1]
                    yield (target, source) if is_turned else (source, target)
        for reason, count in skipped.items():
            note_skipped(notes, path, count, reason)

    return Reader(languages, pairs, [path], notes=notes)


def _messages(path: Path, encoding: str | None) -> Iterator[tuple[Languages, list[Segment]]]:
    """Yields the stated languages and the segments of each unit. A group of plural forms counts as one unit."""
    for group, units in groupby(_units(path, encoding), key=lambda unit: unit.plural_group):
        if group is None:
            yield from ((unit.languages, unit.segments) for unit in units)
        else:
            forms = list(units)
            yield forms[0].languages, _segments_of_plurals(forms)


def _units(path: Path, encoding: str | None) -> Iterator[XliffUnit]:
    """Yields each unit. Other proposals for a target, such as <alt-trans>, are never read."""
    sdl_originals: dict[str, str] = {}
    plural_forms: dict[Element | None, str] = {}  # By <file>.
    for element in read_units(path, encoding, (*XLIFF_UNITS, "tag")):
        if element.tag == "tag":  # SDLXLIFF says in its header what each <x> stands for.
            sdl_originals[element.get("id", "")] = element.findtext("ph") or element.findtext("st") or ""
            continue
        file, parent = next(element.iterancestors("file"), None), element.getparent()
        if element.get("restype") == PO_HEADER:
            stated = re.search("Plural-Forms:(.*)", element.findtext("target") or element.findtext("source") or "")
            plural_forms = {file: stated[1] if stated else ""}
        is_version_2 = element.tag == "unit"
        segments = list(
            _segments_of_version_2(element) if is_version_2 else _segments_of_version_1(element, sdl_originals)
        )
        if reason := _reason_to_skip_unit(element):
            segments = [segment._replace(reason_to_skip=reason) for segment in segments]
        group = parent if parent is not None and parent.get("restype") == PO_PLURALS else None
        yield XliffUnit(element.get("id", ""), _stated_languages(element), segments, group, plural_forms.get(file, ""))


def _segments_of_plurals(units: list[XliffUnit]) -> list[Segment]:
    """Pairs a message's singular and its plural with their forms, as in a PO file.

    The first unit has the singular as its source and all others have the plural, whichever form their targets are.
    """
    forms: dict[int, Segment] = {}
    for place, unit in enumerate(units):
        number = re.search(r"\[(\d\d?)]$", unit.id)
        if len(unit.segments) == 1:
            forms[int(number[1]) if number else place] = unit.segments[0]
    sources = [forms[number].source for number in sorted(forms)]
    is_regular = 0 in forms and len(forms) == len(units) and len(set(sources[1:])) <= 1
    chosen = forms_to_pair(units[0].plural_forms, max(forms)) if is_regular else None
    if not chosen:
        return [Segment("", "", UNEXPLAINED)] * min(len(units), 2)
    missing = Segment("", "", UNTRANSLATED)
    return [forms.get(form, missing)._replace(source=source) for source, form in zip(sources, chosen, strict=False)]


@lru_cache(maxsize=1)
def _inherited(parent: Element | None) -> dict[str, str]:
    """Returns the attributes of an element and of its ancestors, of which the nearest wins."""
    lineage = [] if parent is None else [parent, *parent.iterancestors()]
    return {name: value for element in reversed(lineage) for name, value in element.items()}


def _attributes(unit: Element) -> dict[str, str]:
    return _inherited(unit.getparent()) | dict(unit.items())


def _stated_languages(unit: Element) -> Languages:
    attributes = _attributes(unit)
    target_language = attributes.get("target-language") or attributes.get("trgLang", "")
    if not target_language and (target := unit.find("target")) is not None:
        target_language = target.get(XML_LANG, "")
    return attributes.get("source-language") or attributes.get("srcLang", ""), target_language


def _reason_to_skip_unit(unit: Element) -> str | None:
    if unit.get("restype") == PO_HEADER:
        return "with a PO file's header"
    return 'marked translate="no"' if _attributes(unit).get("translate") == "no" else None


def _children(element: Element) -> dict[str, Element]:
    """Returns the first child with each name. This is quicker than a `find` for each."""
    return {child.tag: child for child in reversed(element)}


def _segments_of_version_2(unit: Element) -> Iterator[Segment]:
    originals = {data.get("id", ""): data.text or "" for data in unit.iterfind("originalData/data")}
    for segment in unit.iterfind("segment"):
        source, target = map(_children(segment).get, ("source", "target"))
        yield _segment(source, target, originals, UNTRANSLATED if segment.get("state") in UNTRANSLATED_STATES else None)


def _segments_of_version_1(unit: Element, originals: Originals) -> Iterator[Segment]:
    """Yields the marked segments of a unit if both sides have them, or else the unit as one segment."""
    source, segmented, target = map(_children(unit).get, ("source", "seg-source", "target"))
    sources, targets = _marked_segments(source if segmented is None else segmented), _marked_segments(target)
    if source is None or target is None:
        yield from [_segment(source, None, originals, None)] * max(len(sources), 1)
        return
    unit_reason = _reason_in_memoq_status(unit) if unit.get(MEMOQ_STATUS) else _reason_in_state(unit, target)
    if not (sources and targets):
        is_whole = not targets or all(sentences(list(targets.values()), originals))
        segment = _segment(source, target, originals, unit_reason if is_whole else UNTRANSLATED)
        yield from [segment] * (1 if segment.target else max(len(sources), 1))
        return
    sdl_levels = {seg.get("id"): seg.get("conf", "") for seg in unit.iterfind("seg-defs/seg")}
    for key, mark in sources.items():
        level = sdl_levels.get(key[0].replace("_x0020_", " "))  # The halves of a split segment are "3 a" and "3 b".
        yield _segment(mark, targets.get(key), originals, unit_reason if level is None else _reason_in_sdl_level(level))


def _segment(source: Element | None, target: Element | None, originals: Originals, reason: str | None) -> Segment:
    """Returns the text of both sides. With a blank or missing target, the segment is untranslated."""
    if source is None or target is None:
        return Segment("" if source is None else sentences([source], originals)[0], "", UNTRANSLATED)
    source_text, target_text = sentences([source, target], originals)
    return Segment(source_text, target_text, reason if target_text.strip() else UNTRANSLATED)


def _marked_segments(side: Element | None) -> dict[tuple[str, int], Element]:
    """Returns the segments of a side by their `mid`, and by their order where they share one or have none."""
    if side is None or not len(side):
        return {}
    segments = {}
    seen: Counter[str] = Counter()
    for mark in side.iter("mrk"):
        if mark.get("mtype") == "seg" and not any(outer.get("mtype") == "seg" for outer in mark.iterancestors("mrk")):
            mid = mark.get("mid", "")
            seen[mid] += 1
            segments[mid, seen[mid]] = mark
    return segments


def _reason_in_state(unit: Element, target: Element) -> str | None:
    """Returns why a target of XLIFF 1.2 is unfinished, or None. A tool's own state `x-NAME` is read as `NAME`."""
    state, qualifier = (target.get(name, "").lower().removeprefix("x-") for name in ("state", "state-qualifier"))
    approved = unit.get("approved")
    if state in UNTRANSLATED_STATES:
        return UNTRANSLATED
    if approved == "yes":
        return None
    if qualifier.startswith("rejected") or state.startswith("rejected"):
        return REJECTED
    if state in FINISHED_STATES:
        return None
    if qualifier in SUGGESTIONS:
        return SUGGESTED
    if state.startswith("needs-") or approved == "no":
        return DRAFT
    return UNKNOWN_STATE if state else None


def _reason_in_memoq_status(unit: Element) -> str | None:
    """Returns why a unit of memoQ is unfinished, or None. An exact match from a translation memory is finished."""
    status, percent = unit.get(MEMOQ_STATUS), unit.get(MEMOQ_MATCH, "")
    if status in MEMOQ_FINISHED or (status == "PreTranslated" and percent in ("100", "101", "102")):
        return None
    if status in MEMOQ_SUGGESTIONS:
        return SUGGESTED
    return {"NotStarted": UNTRANSLATED, "Rejected": REJECTED}.get(status, DRAFT)


def _reason_in_sdl_level(level: str) -> str | None:
    """Returns why a segment with this confirmation level of Trados is unfinished, or None."""
    if level in SDL_FINISHED:
        return None
    if level.startswith("Rejected"):
        return REJECTED
    return DRAFT if level == "Draft" else UNTRANSLATED
