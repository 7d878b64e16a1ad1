"""Reads the XML formats that label each sentence with its language: TMX, and the XML of WMT's test sets."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from nmt.corpora.formats.inline_codes import sentences
from nmt.corpora.formats.labels import choose_languages, distinct_codes, find_labels, matching
from nmt.corpora.formats.reader import Pair, Reader, Request, note_skipped
from nmt.corpora.formats.xliff import XLIFF_UNITS, open_xliff
from nmt.corpora.formats.xml_units import XML_LANG, Element, read_units
from nmt.support.errors import NmtError
from nmt.support.languages import Languages, base_language

SAMPLE_UNITS = 1000
UNITS = ("tu", "doc")
"""The unit of TMX, and a document of WMT."""

Unit = dict[str, str]
"""A sentence, by the label of each language that it is given in."""


def open_xml(path: Path, request: Request) -> Reader:
    """Opens TMX, XLIFF or WMT's XML. The first unit tells which it is, whatever the file's name."""
    first = next(read_units(path, request.encoding, UNITS + XLIFF_UNITS), None)
    if first is not None and first.tag in XLIFF_UNITS:
        return open_xliff(path, request)
    labels = _labels(path, request)
    wanted = request.languages or _stated_direction(labels, _source_language(path, request.encoding))
    languages = choose_languages(labels, wanted, path)

    @lru_cache(maxsize=1000)
    def side_labels(labels: tuple[str, ...]) -> list[str]:
        """Chooses the label of each side for one unit, since a file may mix `en-US` and `en-GB`."""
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


def _source_language(path: Path, encoding: str | None) -> str:
    """Returns the `srclang` of a TMX file's header, or else of its first unit; "" if any language may be the source."""
    for element in read_units(path, encoding, ("header", *UNITS)):
        stated = element.get("srclang", "")
        if stated and stated.lower() != "*all*":
            return stated
        if element.tag != "header":
            break
    return ""


def _stated_direction(labels: list[str], source_language: str) -> Languages | None:
    """Returns the direction from the source language into the only other one, if the labels have just these two."""
    by_language = {base_language(label): label for label in labels if label != "?"}
    if len(by_language) == 1:  # Two regions of one language, as from en-US to en-GB.
        sources = matching(source_language, labels)
        targets = [label for label in labels if label not in (*sources, "?")]
    else:
        sources = [label for language, label in by_language.items() if language == base_language(source_language)]
        targets = [label for label in by_language.values() if label not in sources]
    if len(sources) != 1 or len(targets) != 1:
        return None
    languages = distinct_codes((sources[0], targets[0]))
    return languages if find_labels(labels, languages) else None


def _labels(path: Path, request: Request) -> list[str]:
    """Returns the language labels of the first units, or of as many as it takes to find the wanted languages."""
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
    for element in read_units(path, encoding, UNITS):
        for versions in [_variants(element)] if element.tag == "tu" else _versions_by_segment(element):
            unit: Unit = {}
            texts = sentences([segment for _, segment in versions])
            for (language, _), text in zip(versions, texts, strict=True):
                # Of several references, the first that is not blank counts.
                if language not in unit or (text.strip() and not unit[language].strip()):
                    unit[language] = text
            yield unit


def _variants(unit: Element) -> list[tuple[str, Element]]:
    """Returns each language of a TMX unit with its segment."""
    return [
        (_language(variant), segment) for variant in unit.iter("tuv") for segment in variant if segment.tag == "seg"
    ]


def _versions_by_segment(document: Element) -> list[list[tuple[str, Element]]]:
    """Returns, for each segment of a WMT document, its source and its references with their languages."""
    by_id: dict[str, list[tuple[str, Element]]] = {}
    for version in (*document.findall("src"), *document.findall("ref")):
        for number, segment in enumerate(version.iter("seg"), 1):
            by_id.setdefault(segment.get("id", str(number)), []).append((_language(version), segment))
    return list(by_id.values())


def _language(element: Element) -> str:
    return element.get(XML_LANG) or element.get("lang") or "?"
