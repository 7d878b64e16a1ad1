"""Streams the units of an XML file. No entity is fetched or expanded."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from nmt.support.errors import NmtError, UsageError
from nmt.support.text import MAX_LINE_CHARACTERS, read_bytes, read_text

MAX_NESTING = 100
MAX_UNIT_CHARACTERS = 20 * MAX_LINE_CHARACTERS
MAX_UNIT_TAGS = 500_000
UNITS = ("tu", "doc", "trans-unit", "unit")
_INHERITED = ("source-language", "target-language", "srcLang", "trgLang", "translate")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)["']""")


class _UnitParser:
    """Builds only the `UNITS` of a file, one at a time, with the attributes that they inherit."""

    def __init__(self) -> None:
        self.finished: list[Element] = []
        self._builder: TreeBuilder | None = None
        self._open: list[dict[str, str]] = []
        self._unit_depth = self._tags = 0
        self.expat = expat.ParserCreate()
        self.expat.buffer_text = True
        self.expat.StartElementHandler = self._start
        self.expat.EndElementHandler = self._end
        self.expat.CharacterDataHandler = self._data
        self.expat.EntityDeclHandler = self._declared_entity
        self.expat.SkippedEntityHandler = self._unknown_entity

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        self._open.append(attributes)
        if len(self._open) > MAX_NESTING:
            raise ValueError(f"nested more than {MAX_NESTING} deep")
        self._tags += 1
        if self._tags > MAX_UNIT_TAGS:
            raise ValueError(f"no unit or document ends within the limit of {MAX_UNIT_TAGS:,} elements")
        if self._builder is None and tag in UNITS:
            self._builder, self._unit_depth = TreeBuilder(), len(self._open)
            attributes = {
                name: outer[name] for outer in self._open for name in _INHERITED if name in outer
            } | attributes
        if self._builder:
            self._builder.start(tag, attributes)

    def _end(self, tag: str) -> None:
        if self._builder:
            element = self._builder.end(tag.rpartition(":")[2])
            if len(self._open) == self._unit_depth:
                self.finished.append(element)
                self._builder, self._tags = None, 0
        self._open.pop()

    def _data(self, text: str) -> None:
        if self._builder:
            self._builder.data(text)

    def _declared_entity(self, name: str, *_: object) -> None:
        raise ValueError(f"it declares the entity {name}, and nmt expands none. Write the text in its place")

    def _unknown_entity(self, name: str, *_: object) -> None:
        raise ValueError(f"undefined entity &{name};")


def declared_encoding(path: Path) -> str | None:
    declared = _DECLARED_ENCODING.match(next(read_bytes(path), b""))
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says: the file was converted.
    return declared[1].decode() if declared and not declared[1].lower().startswith(b"utf") else None


def read_units(path: Path, encoding: str | None) -> Iterator[Element]:
    parser, unfinished, started = _UnitParser(), 0, False
    try:
        for text in read_text(path, encoding or declared_encoding(path)):
            text = text if started else text.lstrip()
            started = started or bool(text)
            parser.expat.Parse(text)
            unfinished = 0 if parser.finished else unfinished + len(text)
            if unfinished > MAX_UNIT_CHARACTERS:
                raise ValueError(f"no unit or document ends within the limit of {MAX_UNIT_CHARACTERS:,} characters")
            yield from parser.finished
            parser.finished.clear()
        parser.expat.Parse("", True)
        yield from parser.finished
    except expat.ExpatError as error:
        raise NmtError(f"{path}, line {error.lineno}: not valid XML: {expat.ErrorString(error.code)}") from error
    except ValueError as error:
        raise NmtError(f"{path}, line {parser.expat.CurrentLineNumber}: {error}") from error
    except UsageError as error:
        raise NmtError(f"{path}: {error}") from error
