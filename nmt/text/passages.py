"""The form that every format is read into: passages of text with inline markup, and the syntax between them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol


class ItemKind(Enum):
    TEXT = auto()
    OPEN = auto()
    """Starts markup around words, such as a link. In a passage, each has its `CLOSE`, well nested."""
    CLOSE = auto()
    OBJECT = auto()
    """Takes the place of a word in a sentence, but is not translated, such as inline code."""
    POINT = auto()
    """Lies between words and is no part of the sentence, such as a picture or a footnote's mark."""
    WRAP = auto()
    """A line break that only wraps the text. It is dropped if the translation is too short for it."""
    BREAK = auto()
    """A line break that must stay. It ends a sentence, unless the sentence clearly continues on the next line."""
    CUT = auto()
    """Separates two texts that are translated apart, such as a tab."""


class Item(NamedTuple):
    """One element of a passage: a run of text, a tag, an object or a line break."""

    kind: ItemKind
    source: Any = None
    """The item in the document's own syntax: `Part`s, if the format is text. None for translated text."""
    text: str = ""
    """What a reader sees of a `TEXT`, an `OBJECT` or a `WRAP`. For a tag, its name."""


def text_item(text: str, source: Any = None) -> Item:
    """Returns an item of original text. `source` is its form in the document, if that differs, as with `&amp;`."""
    return Item(ItemKind.TEXT, text if source is None else source, text)


@dataclass(eq=False)
class Passage:
    """A unit of text that is translated together: a paragraph, a heading, a table cell or a subtitle."""

    items: list[Item]
    line: int
    """Where it starts in the document, from 1."""
    escape: Callable[[str], str] = str
    """Escapes translated text, so that the format does not read it as markup."""
    keeps_lines: bool = False
    """Whether a `WRAP` may also fall between the characters of a script without spaces."""

    def write(self, items: Sequence[Item], translated: "Translated") -> str:
        return "".join(self.write_item(item, translated) for item in items)

    def write_item(self, item: Item, translated: "Translated") -> str:
        return self.escape(item.text) if item.source is None else write_parts(item.source, translated)


Part = str | Passage | Sequence["Part"]
"""A part of a document. A string is written back unchanged."""
Translated = Mapping[Passage, Sequence[Item]]
"""The new items of each passage that has changed."""


class Document(Protocol):
    @property
    def passages(self) -> list[Passage]: ...

    def write(self, translated: Translated) -> Any:
        """Returns the whole document with the translated passages, as text or as bytes."""


@dataclass(frozen=True)
class TextDocument:
    """A `Document` in a text format. Everything outside its passages is written back as it was read."""

    parts: Sequence[Part]

    @property
    def passages(self) -> list[Passage]:
        return list(_passages_in(self.parts))

    def write(self, translated: Translated) -> str:
        return write_parts(self.parts, translated)


def write_parts(part: Part, translated: Translated) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, Passage):
        return part.write(translated.get(part, part.items), translated)
    return "".join(write_parts(inner, translated) for inner in part)


def _passages_in(parts: Iterable[Part]) -> Iterator[Passage]:
    """Yields all passages, including those inside another passage's markup, such as a picture's description."""
    for part in parts:
        if isinstance(part, Passage):
            yield part
            yield from _passages_in(item.source for item in part.items)
        elif not isinstance(part, str):
            yield from _passages_in(part)
