"""TMX, XLIFF and the XML of WMT's test sets."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

from nmt.corpora.formats.labels import choose_languages, find_labels, matching, stated_direction
from nmt.corpora.formats.reader import Pair, Reader, Request, note_skipped, one_line
from nmt.corpora.formats.xml_units import read_units
from nmt.support.errors import NmtError
from nmt.support.languages import Languages

SAMPLE_UNITS = 1000
XLIFF_UNITS = ("trans-unit", "unit")
FORMATTING_CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec", "cp"}
"""Inline tags that hold the markup of the original document, not its text."""
UNTRANSLATED = ("new", "needs-translation")
_BREAK = "\0"  # No XML holds it.
_BREAK_TYPE = re.compile(r"(^|[:_-])([lpc]b|br|tab|(line|page|column)?-?break|new-?line|soft-?return)$", re.IGNORECASE)
_BREAK_CODE = re.compile(r"<(\w+:)?(br|tab|p|li)\b|\\(n|t|line|par|tab)\b|&nbsp;|^\s+$", re.IGNORECASE)
_GLUING_BREAK = re.compile(r"(?<=[^\s\0])\0+(?=[^\s\0])")

Unit = dict[str, str]
"""A sentence, by the label of each language that it is given in."""


def open_xml(path: Path, request: Request) -> Reader:
    first = next(read_units(path, request.encoding), None)
    if first is not None and first.tag in XLIFF_UNITS:
        return _open_xliff(path, request)
    languages = choose_languages(_labels(path, request), request.languages, path)

    @lru_cache(maxsize=1000)
    def side_labels(labels: tuple[str, ...]) -> list[str]:
        """Unit by unit, since one memory may mix `en-US` and `en-GB`."""
        sides = find_labels(labels, languages) or [matching(language, labels) or [""] for language in languages]
        return [side[0] for side in sides]

    notes: list[str] = []

    def pairs() -> Iterator[Pair]:
        skipped = 0
        for unit in _units(path, request.encoding):
            source, target = side_labels(tuple(unit))
            if source and target and source != target:
                yield unit[source], unit[target]
            else:
                skipped += 1
        note_skipped(notes, path, skipped, f"without both {' and '.join(languages)}")

    return Reader(languages, pairs, [path], notes=notes)


def _labels(path: Path, request: Request) -> list[str]:
    """Of the first units, or as far as it takes to find the wanted ones."""
    labels: dict[str, None] = {}
    wanted = request.languages
    for count, unit in enumerate(_units(path, request.encoding)):
        is_new = not labels.keys() >= unit.keys()
        labels.update(dict.fromkeys(unit))
        if (is_new and find_labels(list(labels), wanted)) if wanted else count >= SAMPLE_UNITS:
            break
    if not labels:
        expected = "TMX, XLIFF, WMT's XML with <src> and <ref> in each <doc>, or mteval files named NAME.LANGUAGE.xml"
        raise NmtError(f"{path} has no sentences: expected {expected}")
    return list(labels)


def _units(path: Path, encoding: str | None) -> Iterator[Unit]:
    for element in read_units(path, encoding):
        if element.tag == "tu":
            variants = [(_language(variant), variant.find("seg")) for variant in element.iter("tuv")]
            units = [[(language, segment) for language, segment in variants if segment is not None]]
        else:
            by_id: dict[str, list[tuple[str, Element]]] = {}
            for version in (*element.findall("src"), *element.findall("ref")):
                for number, segment in enumerate(version.iter("seg"), 1):
                    by_id.setdefault(segment.get("id", str(number)), []).append((_language(version), segment))
            units = list(by_id.values())
        for versions in units:
            unit: Unit = {}
            for language, segment in versions:  # Of several references, the first that is not blank.
                if language not in unit:
                    unit[language] = _sentence(segment)
                elif not unit[language].strip() and (text := _sentence(segment)).strip():
                    unit[language] = text
            yield unit


def _language(element: Element) -> str:
    return element.get("xml:lang") or element.get("lang") or "?"


def _open_xliff(path: Path, request: Request) -> Reader:
    """Each <file> has its own direction."""
    notes: list[str] = []

    @lru_cache(maxsize=1000)
    def direction(stated: Languages, wanted: Languages | None) -> tuple[Languages, bool] | NmtError:
        try:
            return stated_direction(stated, wanted, path)
        except NmtError as error:
            return error

    for unit in read_units(path, request.encoding):
        if not isinstance(found := direction(_stated(unit), request.languages), NmtError):
            break
    if isinstance(found, NmtError):
        raise found
    languages = found[0]

    def pairs() -> Iterator[Pair]:
        skipped = 0
        for unit in read_units(path, request.encoding):
            way = direction(_stated(unit), languages)
            for pair in _segments(unit):
                if pair and not isinstance(way, NmtError):
                    yield pair[::-1] if way[1] else pair
                else:
                    skipped += 1
        note_skipped(notes, path, skipped, "untranslated or in other languages")

    return Reader(languages, pairs, [path], notes=notes)


def _stated(unit: Element) -> Languages:
    target = unit.find("target")
    source_language = unit.get("source-language") or unit.get("srcLang") or ""
    target_language = unit.get("target-language") or unit.get("trgLang")
    return source_language, target_language or ("" if target is None else target.get("xml:lang", ""))


def _segments(unit: Element) -> Iterator[Pair | None]:
    """None for one without a translation. Suggestions, such as <alt-trans>, are no translation."""
    for segment in unit.findall("segment") if unit.tag == "unit" else [unit]:
        source, target = segment.find("source"), segment.find("target")
        if source is None or target is None or unit.get("translate") == "no":
            yield None
            continue
        pair = _sentence(source), _sentence(target)
        is_unfinished = target.get("state") in UNTRANSLATED or segment.get("state") == "initial"
        yield None if not pair[1].strip() or (is_unfinished and pair[0] == pair[1]) else pair


def _sentence(element: Element) -> str:
    text = _GLUING_BREAK.sub(" ", _text(element)) if len(element) else element.text or ""
    return one_line(text.replace(_BREAK, "")).strip(" \t")


def _text(element: Element) -> str:
    parts = [element.text or ""]
    for child in element:
        if child.tag not in FORMATTING_CODES:
            parts.append(_text(child))
        elif _is_break(child):
            parts.append(_BREAK)
        parts.append(child.tail or "")
    return "".join(parts)


def _is_break(code: Element) -> bool:
    types = [code.get(name, "") for name in ("type", "ctype", "subType")]
    contents = [code.text or "", *(code.get(name, "") for name in ("equiv-text", "equiv", "disp"))]
    return any(map(_BREAK_TYPE.search, types)) or any(map(_BREAK_CODE.search, contents))
