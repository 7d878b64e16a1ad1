"""Reads the finished segments of XLIFF 1.2, XLIFF 2 and Trados's SDLXLIFF as pairs."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from nmt.corpora.formats.inline_codes import Originals, sentence
from nmt.corpora.formats.labels import stated_direction
from nmt.corpora.formats.reader import Pair, Reader, Request, note_skipped
from nmt.corpora.formats.xml_units import XML_LANG, Element, read_units
from nmt.support.errors import NmtError
from nmt.support.languages import Languages

XLIFF_UNITS = ("trans-unit", "unit")
"""The unit of XLIFF 1.2, and that of XLIFF 2."""
FINISHED_STATES = ("translated", "reviewed", "signed-off", "final")
UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
SUGGESTIONS = ("fuzzy-match", "id-match", "leveraged-mt", "mt-suggestion", "tm-suggestion")
"""The values of `state-qualifier` for a target that a tool proposed, and that may not fit its source."""
SDL_FINISHED = ("Translated", "ApprovedTranslation", "ApprovedSignOff")

UNTRANSLATED = "untranslated"
DRAFT = "drafts or awaiting review"
SUGGESTED = "fuzzy matches or suggestions"
REJECTED = "rejected"


class Segment(NamedTuple):
    source: str
    target: str
    reason_to_skip: str | None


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
        for unit, segments in _units(path, request.encoding):
            way = direction(_stated_languages(unit), languages)
            for source, target, reason_to_skip in segments:
                if isinstance(way, NmtError):
                    skipped["in other languages"] += 1
                elif reason := _reason_to_skip_unit(unit) or (reason_to_skip if target.strip() else UNTRANSLATED):
                    skipped[reason] += 1
                else:
                    is_turned = way[1]
                    yield (target, source) if is_turned else (source, target)
        for reason, count in skipped.items():
            note_skipped(notes, path, count, reason)

    return Reader(languages, pairs, [path], notes=notes)


def _units(path: Path, encoding: str | None) -> Iterator[tuple[Element, Iterator[Segment]]]:
    """Yields each unit with its segments. Other proposals for a target, such as <alt-trans>, are never read."""
    sdl_originals: dict[str, str] = {}
    for element in read_units(path, encoding, (*XLIFF_UNITS, "tag")):
        if element.tag == "tag":  # SDLXLIFF says in its header what each <x> stands for.
            sdl_originals[element.get("id", "")] = element.findtext("ph") or element.findtext("st") or ""
        elif element.tag == "unit":
            yield element, _segments_of_version_2(element)
        else:
            yield element, _segments_of_version_1(element, sdl_originals)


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
    if unit.get("restype") == "x-gettext-domain-header":
        return "with a PO file's header"
    return 'marked translate="no"' if _attributes(unit).get("translate") == "no" else None


def _children(element: Element) -> dict[str, Element]:
    """Returns the first child with each name. This is quicker than a `find` for each."""
    return {child.tag: child for child in reversed(element)}


def _segments_of_version_2(unit: Element) -> Iterator[Segment]:
    originals = {data.get("id", ""): data.text or "" for data in unit.iterfind("originalData/data")}
    for segment in unit.iterfind("segment"):
        source, target = map(_children(segment).get, ("source", "target"))
        if source is None or target is None:
            yield Segment("", "", UNTRANSLATED)
        else:
            reason = UNTRANSLATED if segment.get("state") in UNTRANSLATED_STATES else None
            yield Segment(sentence(source, originals), sentence(target, originals), reason)


def _segments_of_version_1(unit: Element, originals: Originals) -> Iterator[Segment]:
    """Yields the marked segments of a unit if both sides have them, or else the unit as one segment."""
    source, segmented, target = map(_children(unit).get, ("source", "seg-source", "target"))
    sources, targets = _marked_segments(source if segmented is None else segmented), _marked_segments(target)
    if source is None or target is None or not (translation := sentence(target, originals)):
        yield from [Segment("", "", UNTRANSLATED)] * max(len(sources), 1)
        return
    unit_reason = _reason_in_state(unit, target)
    translations = {key: sentence(mark, originals) for key, mark in targets.items()}
    if not (sources and targets):
        reason = unit_reason if all(translations.values()) else UNTRANSLATED
        yield Segment(sentence(source, originals), translation, reason)
        return
    sdl_levels = {seg.get("id"): seg.get("conf", "") for seg in unit.iterfind("seg-defs/seg")}
    for key, mark in sources.items():
        level = sdl_levels.get(key[0].replace("_x0020_", " "))  # The halves of a split segment are "3 a" and "3 b".
        reason = unit_reason if level is None else _reason_in_sdl_level(level)
        yield Segment(sentence(mark, originals), translations.get(key, ""), reason)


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
    """Returns why a target of XLIFF 1.2 is unfinished, or None. It is finished unless the file says otherwise."""
    state, qualifier, approved = target.get("state", ""), target.get("state-qualifier", ""), unit.get("approved")
    if state in UNTRANSLATED_STATES:
        return UNTRANSLATED
    if approved == "yes":
        return None
    if qualifier.startswith("rejected") or state == "rejected":
        return REJECTED
    if state in FINISHED_STATES:
        return None
    if qualifier in SUGGESTIONS:
        return SUGGESTED
    return DRAFT if state.startswith("needs-") or approved == "no" else None


def _reason_in_sdl_level(level: str) -> str | None:
    """Returns why a segment with this confirmation level of Trados is unfinished, or None."""
    if level in SDL_FINISHED:
        return None
    if level.startswith("Rejected"):
        return REJECTED
    return DRAFT if level == "Draft" else UNTRANSLATED
