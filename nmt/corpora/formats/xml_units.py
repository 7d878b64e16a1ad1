"""Streams the units of an XML file, such as TMX's <tu>. No DTD is fetched, and no entity is expanded."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from nmt.corpora.formats.segments import declared_encoding
from nmt.support.errors import NmtError, UsageError
from nmt.support.text import MAX_LINE_CHARACTERS, read_text

MAX_NESTING = 100
MAX_UNIT_CHARACTERS = 20 * MAX_LINE_CHARACTERS
MAX_UNIT_TAGS = 500_000
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

Element: TypeAlias = etree._Element


def read_units(path: Path, encoding: str | None, names: Collection[str]) -> Iterator[Element]:
    """Yields each outermost element with one of these names. The tags in it have lost their namespaces.

    A unit is emptied when the next is asked for. Until then, its ancestors and their attributes can be read.
    """
    try:
        yield from _UnitStream(path, encoding).units(names)
    except etree.XMLSyntaxError as error:
        raise NmtError(f"{path}, line {error.lineno or 1}: not valid XML: {error.msg}") from error
    except UsageError as error:  # The file declares an unknown encoding, which is no fault of the command line.
        raise NmtError(f"{path}: {error}") from error


class _UnitStream:
    """Feeds a file's text to lxml, and holds each unit to the limits."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path = path
        self._texts = read_text(path, encoding or declared_encoding(path))
        self._has_started = self._is_checked = False
        self._line = 1
        self._characters = 0  # Since the last unit ended.
        self._events = etree.iterparse(
            self,
            events=("start", "end"),
            encoding="utf-8",
            resolve_entities=False,
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
            huge_tree=True,  # The limits here take the place of libxml2's.
            recover=True,  # A sloppy namespace does no harm. `_check_errors` refuses all that is not well-formed.
        )

    def read(self, _size: int) -> bytes:
        """Gives lxml the next piece of the file, in UTF-8."""
        self._check_errors()
        self._is_checked = False
        if self._characters > MAX_UNIT_CHARACTERS:
            raise self._fault(f"no unit or document ends within the limit of {MAX_UNIT_CHARACTERS:,} characters")
        for text in self._texts:
            if text := text if self._has_started else text.lstrip():
                self._has_started = True
                self._characters += len(text)
                self._line += text.count("\n")
                return text.encode(errors="surrogatepass")
        return b""

    def units(self, names: Collection[str]) -> Iterator[Element]:
        depth = unit_depth = tags = 0
        for event, element in self._events:
            if event == "start":
                if not depth:
                    self._refuse_entities(element)
                depth, tags = depth + 1, tags + 1
                if depth > MAX_NESTING:
                    raise self._fault(f"nested more than {MAX_NESTING} deep", element.sourceline)
                if tags > MAX_UNIT_TAGS:
                    raise self._fault(f"no unit or document ends within the limit of {MAX_UNIT_TAGS:,} elements")
                tag = element.tag
                if ":" in tag or "}" in tag:
                    tag = self._drop_namespace(element)
                if not unit_depth and tag in names:
                    unit_depth = depth
                continue
            if depth == unit_depth:
                self._check_errors()
                yield element
                unit_depth = tags = self._characters = 0
            depth -= 1
            if depth and not unit_depth:  # Free all that has been read.
                element.clear(keep_tail=True)
                while element.getprevious() is not None:
                    del element.getparent()[0]
        self._is_checked = False
        self._check_errors()

    def _drop_namespace(self, element: Element) -> str:
        name = element.tag.rpartition("}")[2].rpartition(":")[2]
        try:
            element.tag = name
        except ValueError:
            raise self._fault("not valid XML: a tag has no valid name", element.sourceline) from None
        return name

    def _refuse_entities(self, root: Element) -> None:
        declarations = root.getroottree().docinfo.internalDTD
        for entity in declarations.iterentities() if declarations is not None else ():
            advice = "and nmt expands none. Write the text in its place"
            raise self._fault(f"it declares the entity {entity.name}, {advice}", root.sourceline)

    def _check_errors(self) -> None:
        """Raises the first grave error in what lxml has parsed, which runs a piece ahead of the units."""
        if self._is_checked:
            return
        self._is_checked = True
        for error in self._events.error_log:
            if error.level == etree.ErrorLevels.FATAL or error.type == etree.ErrorTypes.WAR_UNDECLARED_ENTITY:
                raise self._fault(f"not valid XML: {error.message.strip():.200}", error.line)

    def _fault(self, cause: str, line: int | None = None) -> NmtError:
        return NmtError(f"{self._path}, line {line or self._line}: {cause}")
