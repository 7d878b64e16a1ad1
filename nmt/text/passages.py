"""What every format is read into: passages of text with inline markup, and all that lies between them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

"""The source and the target."""


class Kind(Enum):
    TEXT = auto()
    OPEN = auto()
    """Starts markup around words, such as a link. In a passage, each has its `CLOSE`, well nested."""
    CLOSE = auto()
    OBJECT = auto()
    """Stands in a sentence as a word does, and is kept, as inline code is."""
    POINT = auto()
    """Stands between words, as a picture or the mark of a footnote does."""
    WRAP = auto()
    """A line break that only wraps the text. A translation that is too short for it goes without."""
    BREAK = auto()
    """A line break that must stay. It ends a sentence, unless that plainly runs on."""
    CUT = auto()
    """Parts two texts, as a tab does."""


class Item(NamedTuple):
    kind: Kind
    source: Any = None
    """How the document writes it: `Part`s, in a format that is text. Text that we wrote has none."""
    text: str = ""
    """What a reader sees of a `TEXT`, an `OBJECT` or a `WRAP`. For a tag, its name."""


def text_item(text: str, source: Any = None) -> Item:
    """Text of the document, which writes it as `source`, or else as it reads."""
    return Item(Kind.TEXT, text if source is None else source, text)


@dataclass(eq=False)
class Passage:
    """Text that is translated as one: a paragraph, a heading, a cell, a subtitle."""

    items: list[Item]
    line: int
    """Where it starts in the document, from 1."""
    escape: Callable[[str], str] = str
    """Writes text so that the format takes it for nothing else."""
    keeps_lines: bool = False
    """Whether a `WRAP` may also fall between the characters of a script without spaces."""

    def write(self, items: Sequence[Item], translated: "Translated") -> str:
        return "".join(self.write_item(item, translated) for item in items)

    def write_item(self, item: Item, translated: "Translated") -> str:
        return self.escape(item.text) if item.source is None else write_parts(item.source, translated)


Part = str | Passage | Sequence["Part"]
Translated = Mapping[Passage, Sequence[Item]]
"""The new items of each passage that has changed."""


class Document(Protocol):
    @property
    def passages(self) -> list[Passage]: ...

    def write(self, translated: Translated) -> Any:
        """The whole document, as text or as bytes."""


@dataclass(frozen=True)
class TextDocument:
    """A `Document` in a format that is text. All that lies outside its passages is written as it was read."""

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
    """Also those inside a passage's markup, such as the description of a picture."""
    for part in parts:
        if isinstance(part, Passage):
            yield part
            yield from _passages_in(item.source for item in part.items)
        elif not isinstance(part, str):
            yield from _passages_in(part)
