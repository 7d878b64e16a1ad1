"""Reads and writes Word documents: the paragraphs of the body, tables, headers, notes and text boxes.

A *run* here is Word's term: a stretch of text in one format, the element `w:r`.
"""

import io
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import groupby
from typing import Any
from zipfile import BadZipFile, ZipFile

import docx
import regex
from docx.opc.constants import CONTENT_TYPE
from docx.opc.exceptions import OpcError
from docx.opc.part import PartFactory, XmlPart
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from lxml import etree

from nmt.support.errors import NmtError
from nmt.support.languages import Languages, base_language, canonical
from nmt.text.formats.tags import nested, superscript_kind
from nmt.text.passages import Item, ItemKind, Passage, Translated

MAX_XML_MEGABYTES = 50
MAX_MEGABYTES = 200  # With its pictures, packed or unpacked.

Element = Any
_CONTAINERS = set(map(qn, ("w:hyperlink", "w:smartTag", "w:dir", "w:bdo")))
_INSERTIONS, _DELETIONS = (qn("w:ins"), qn("w:moveTo")), (qn("w:del"), qn("w:moveFrom"))
_OBJECTS = set(map(qn, ("w:fldSimple", "w:sdt", "w:sym", "w:pgNum", "m:oMath")))
_TEXTS = {qn("w:noBreakHyphen"): "‑", qn("w:softHyphen"): "", qn("w:lastRenderedPageBreak"): ""}
_KINDS = {qn("w:tab"): ItemKind.CUT, qn("w:ptab"): ItemKind.CUT, qn("w:br"): ItemKind.BREAK, qn("w:cr"): ItemKind.BREAK}
_NOT_FORMAT = set(map(qn, ("w:lang", "w:noProof")))
_CODE = regex.compile(r"(?i)code|verbatim|preformatted")  # In the name of a style.
_PICTURE_FONT = regex.compile("Wingdings|Webdings|Symbol$")
_NOT_IN_XML = regex.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

for content_type in (CONTENT_TYPE.WML_FOOTNOTES, CONTENT_TYPE.WML_ENDNOTES):  # python-docx would leave them as bytes.
    PartFactory.part_type_for.setdefault(content_type, XmlPart)


class WordDocument:
    """A .docx file as a `Document`. It has no lines, so a passage's `line` is the number of its paragraph."""

    def __init__(self, content: bytes, languages: Languages | None = None) -> None:
        self.content, self.languages = content, languages
        self.document = _opened(content)
        self.roots = [part.element for part in self.document.part.package.iter_parts() if isinstance(part, XmlPart)]
        self.paragraphs: dict[Passage, _WordParagraph] = {}
        for number, element in enumerate((one for root in self.roots for one in root.iter(qn("w:p"))), 1):
            if not _is_code(element.find(qn("w:pPr"))):
                for container in [element, *element.iterfind(f"{qn('w:sdt')}/{qn('w:sdtContent')}")]:
                    paragraph = _WordParagraph(container)
                    self.paragraphs[Passage(paragraph.items, number)] = paragraph

    @property
    def passages(self) -> list[Passage]:
        return list(self.paragraphs)

    def write(self, translated: Translated) -> bytes:
        if not translated:
            return self.content
        for passage in reversed(self.passages):  # A text box first, and then the paragraph that holds it.
            if passage in translated:
                self.paragraphs[passage].rewrite(translated[passage])
        self._set_language()
        saved = io.BytesIO()
        self.document.save(saved)
        return saved.getvalue()

    def _set_language(self) -> None:
        """Marks the text as being in the target language. Otherwise Word would flag every word as misspelled."""
        if self.languages and (target := canonical(self.languages[1])):
            for language in (one for root in self.roots for one in root.iter(qn("w:lang"))):
                if base_language(language.get(qn("w:val"), "")) == base_language(self.languages[0]):
                    language.set(qn("w:val"), target)


def _opened(content: bytes) -> Any:
    try:
        members = ZipFile(io.BytesIO(content)).infolist()
        xml_size = sum(member.file_size for member in members if member.filename.endswith((".xml", ".rels")))
        if xml_size > MAX_XML_MEGABYTES * 10**6 or sum(member.file_size for member in members) > MAX_MEGABYTES * 10**6:
            limits = f"{MAX_XML_MEGABYTES} MB, or {MAX_MEGABYTES} MB with its pictures"
            raise NmtError(f"unpacked, it holds more than the limit of {limits}. Split it.")
        return docx.Document(io.BytesIO(content))
    except (BadZipFile, zlib.error, OpcError, etree.LxmlError, LookupError, ValueError, AttributeError, RuntimeError):
        raise NmtError("not a Word document, or a damaged or encrypted one. Save it again as .docx.") from None


class _WordParagraph:
    """A paragraph's XML as `items`, each of which has a list of XML elements as its `source`.

    The paragraph's usual format is that of its unformatted runs, or without any, that of most of its text. A run in any
    other format counts as markup around its words.
    """

    def __init__(self, element: Element) -> None:
        self.element = element
        _accept_changes(element)
        runs = [run for run in element.iterchildren(qn("w:r")) if not _is_kept(run.find(qn("w:rPr")))]
        sizes: Counter[str] = Counter()
        for run in runs:
            sizes[_format_key(run)] += len(_text_of(run))
        self.usual = max(sizes, key=lambda key: (key == "" and sizes[key] > 0, sizes[key]), default="")
        self.usual_run = next((run for run in runs if _format_key(run) == self.usual), None)
        self.items = nested(self._items(element))

    def _items(self, container: Element) -> Iterator[Item]:
        before = ""
        for key, group in groupby(_units(container), lambda unit: _format_key(unit[0]) if _is_text(unit) else None):
            units = list(group)
            if key is None:
                yield from (item for unit in units for item in self._markup_items(unit))
                continue
            runs = [run for (run,) in units]
            text, properties = "".join(map(_text_of, runs)), runs[0].find(qn("w:rPr"))
            if _is_outside_sentence(properties):
                yield Item(ItemKind.POINT, runs)
            elif _is_code(properties):
                yield Item(ItemKind.OBJECT, runs, text)
            elif (
                properties is not None
                and _is_superscript_or_subscript(properties)
                and not regex.search(r"\p{L}{4}", text)
            ):
                yield Item(superscript_kind(before), runs, text)
            elif key == self.usual or not text.strip():
                yield Item(ItemKind.TEXT, runs, text)
            else:
                yield from (
                    Item(ItemKind.OPEN, runs[:1], "run_"),
                    Item(ItemKind.TEXT, runs, text),
                    Item(ItemKind.CLOSE, [], "run_"),
                )
            before = text

    def _markup_items(self, unit: list[Element]) -> Iterator[Item]:
        first = unit[0]
        if first.tag in _CONTAINERS:
            yield from (
                Item(ItemKind.OPEN, unit, "container_"),
                *self._items(first),
                Item(ItemKind.CLOSE, [], "container_"),
            )
        elif _field_mark(unit[-1]) == "separate":
            yield Item(ItemKind.OPEN, unit, "field_")
        elif len(unit) == 1 and _field_mark(first) == "end":
            yield Item(ItemKind.CLOSE, unit, "field_")
        else:
            tag = first[-1].tag if first.tag == qn("w:r") and len(first) else first.tag
            is_object = tag in _OBJECTS or _field_mark(unit[-1]) == "end"
            yield Item(
                ItemKind.OBJECT if is_object else _KINDS.get(tag, ItemKind.POINT), unit, "".join(map(_text_of, unit))
            )

    def rewrite(self, items: Sequence[Item]) -> None:
        _empty(self.element)
        stack = [(self.element, self.usual_run)]  # Where runs go, and the run whose format they get.
        for item in items:
            container, template = stack[-1]
            if item.source is None:
                if item.text:
                    container.append(_run_like(template, _text_element(item.text)))
            elif item.kind == ItemKind.OPEN and item.text == "run_":
                stack.append((container, item.source[0]))
            elif item.kind == ItemKind.OPEN:
                container.extend(item.source)
                stack.append((_empty(item.source[0]) if item.text == "container_" else container, template))
            else:
                container.extend(item.source)
                if item.kind == ItemKind.CLOSE:
                    stack.pop()


def _accept_changes(paragraph: Element) -> None:
    """Accepts tracked changes, since a change to one source word has no counterpart in a translation."""
    for change in list(paragraph.iterchildren(*_INSERTIONS, *_DELETIONS)):
        place = paragraph.index(change)
        paragraph[place : place + 1] = list(change) if change.tag in _INSERTIONS else []


def _is_kept(properties: Element | None) -> bool:
    return _is_code(properties) or _is_outside_sentence(properties)


def _is_outside_sentence(properties: Element | None) -> bool:
    """Returns whether a run is no part of its sentence: hidden, struck out, or in a symbol font."""
    if properties is None:
        return False
    switches = properties.iterchildren(qn("w:vanish"), qn("w:strike"), qn("w:dstrike"))
    fonts = (fonts.get(qn("w:ascii"), "") for fonts in properties.iterchildren(qn("w:rFonts")))
    return any(one.get(qn("w:val")) not in ("0", "false") for one in switches) or any(map(_PICTURE_FONT.match, fonts))


def _units(container: Element) -> Iterator[list[Element]]:
    """Yields the container's elements one by one, except that all the elements of a field come in one list.

    For a field whose text is translated, such as a link, that list ends where the text begins.
    """
    field: list[Element] = []
    depth = 0
    for element in _single_runs(container):
        mark = _field_mark(element)
        if not field and mark != "begin":
            yield [element]
            continue
        field.append(element)
        depth += {"begin": 1, "end": -1}.get(mark or "", 0)
        if not depth or (depth == 1 and mark == "separate" and _shows_text(field)):
            yield field
            field, depth = [], 0
    if field:
        yield field


def _shows_text(field: list[Element]) -> bool:
    """Returns whether a field's result is words to translate, and not a number or a date that Word fills in."""
    code = "".join(text.text or "" for run in field for text in run.iter(qn("w:instrText")))
    return code.strip().upper().startswith(("HYPERLINK", "TOC"))


def _single_runs(container: Element) -> Iterator[Element]:
    """Yields the container's children, and splits each run that holds several elements into one run for each."""
    for child in container:
        contents = [one for one in child if one.tag != qn("w:rPr")] if child.tag == qn("w:r") else []
        if len(contents) > 1:
            runs = [_run_like(child, content) for content in contents]
            for run in runs:
                child.addprevious(run)
            container.remove(child)
            yield from runs
        elif not _is_properties(child) and child.tag != qn("w:proofErr"):
            yield child


def _empty(container: Element) -> Element:
    container[:] = list(filter(_is_properties, container))
    return container


def _is_properties(element: Element) -> bool:
    return isinstance(element.tag, str) and element.tag.endswith("Pr")


def _run_like(template: Element | None, content: Element) -> Element:
    run = OxmlElement("w:r")
    run.extend(map(deepcopy, () if template is None else template.iterchildren(qn("w:rPr"))))
    run.append(content)
    return run


def _text_element(text: str) -> Element:
    element = OxmlElement("w:t", {qn("xml:space"): "preserve"})
    element.text = _NOT_IN_XML.sub("", text)
    return element


def _is_text(unit: list[Element]) -> bool:
    known = {qn("w:rPr"), qn("w:t"), *_TEXTS}
    return len(unit) == 1 and unit[0].tag == qn("w:r") and all(child.tag in known for child in unit[0])


def _text_of(element: Element) -> str:
    return "".join(_TEXTS.get(one.tag, one.text or "") for one in element.iter(qn("w:t"), *_TEXTS))


def _field_mark(element: Element) -> str | None:
    mark = element.find(qn("w:fldChar"))
    return None if mark is None else mark.get(qn("w:fldCharType"))


def _format_key(run: Element) -> str:
    """Returns a key that is equal for runs that look the same."""
    properties = (one for group in run.iterchildren(qn("w:rPr")) for one in group.iterdescendants())
    return "".join(f"{one.tag}{sorted(one.items())}" for one in properties if one.tag not in _NOT_FORMAT)


def _is_code(properties: Element | None) -> bool:
    names = () if properties is None else properties.iterchildren(qn("w:pStyle"), qn("w:rStyle"))
    return any(_CODE.search(name.get(qn("w:val"), "")) for name in names)


def _is_superscript_or_subscript(properties: Element) -> bool:
    return any(one.get(qn("w:val")) != "baseline" for one in properties.iterchildren(qn("w:vertAlign")))
