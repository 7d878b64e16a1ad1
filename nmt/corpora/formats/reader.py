"""Defines what a corpus format is given, a `Request`, and what it returns, a `Reader`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from nmt.support.errors import NmtError
from nmt.support.languages import UNNAMED, Languages
from nmt.support.text import normalize, printable

Pair = tuple[str, str]
SPLITS = ("train", "valid", "test")
EXAMPLE_CHARACTERS = 100
NOT_USED = "Not used: "
SIDES_ADVICE = "If each language has a file of its own, name them {0}.SRC and {0}.TGT, such as {0}.en and {0}.de."


class OneSideError(NmtError):
    """A file that lacks a side. As a folder's test set, it is passed over."""


@dataclass(frozen=True)
class Request:
    """How the user asks for a corpus to be read."""

    languages: Languages | None = None
    encoding: str | None = None
    columns: tuple[str, str] | None = None

    @property
    def named_languages(self) -> Languages | None:
        return None if self.languages == UNNAMED else self.languages


@dataclass(frozen=True)
class Reader:
    """Pairs that can be read again and again."""

    languages: Languages
    pairs: Callable[[], Iterable[Pair]]
    files: list[Path] = field(default_factory=list)
    """What the pairs depend on."""
    quick_count: Callable[[], int] | None = None
    notes: list[str] = field(default_factory=list)
    """What was chosen or skipped, which every command shows. Reading all the pairs may add to them."""
    has_columns: bool = False
    is_test_set: bool = False
    """A benchmark, which stands for the training set only for lack of another."""
    further_references: Callable[[], list[list[str]]] = list
    """Gives the lines of each reference after the one in the pairs. Only a test set has any."""
    is_synthetic: bool = False
    """A model wrote its targets. Such a reader comes after all those of real pairs."""
    is_derived: bool = False
    """Its pairs were made from those of other readers, so they do not show that a word is common. It comes last."""

    def count(self) -> int:
        return self.quick_count() if self.quick_count else sum(1 for _ in self.pairs())


Splits = dict[str, list[Reader]]


def add_note(notes: list[str], text: str) -> None:
    """Adds a note once, however often the pairs are read."""
    if text not in notes:
        notes.append(text)


def note_skipped(notes: list[str], path: Path, count: int, reason: str) -> None:
    if count:
        add_note(notes, f"Skipped in {path.name}: {count:,} {reason}.")


def one_line(text: str) -> str:
    """Returns a cell or a field with a space for each line break inside it."""
    return re.sub(r"(?<!\r)\r*\n", " ", text.rstrip("\r\n")) if "\n" in text else text.rstrip("\r")


def shortened(text: str, length: int = EXAMPLE_CHARACTERS) -> str:
    """Returns text that is safe to show on one line of a terminal."""
    text = printable(normalize(text))
    return text if len(text) <= length else text[: length - 3] + "..."
