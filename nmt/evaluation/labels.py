"""Chooses the names under which a command shows its systems."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from nmt.display.names import shortened
from nmt.support.errors import UsageError
from nmt.support.text import printable

MAX_NAME_CHARACTERS = 200

Location = str | os.PathLike[str]
Locations = Location | Sequence[Location]


def label_systems(runs: Sequence[str] = (), files: Sequence[str] = ()) -> dict[str, str]:
    """Returns {name: path} for arguments of the form `[NAME=]PATH`, in their order.

    Without a NAME, the name is that of the folder or file, or the whole path if two paths end alike. A name that is
    already taken gets a number.
    """
    given = [split_label(text) for text in (*runs, *files)]
    paths = [path for _, path in given]
    short_names = [*map(_run_name, paths[: len(runs)]), *(Path(path).name for path in paths[len(runs) :])]
    labelled: dict[str, str] = {}
    for (label, path), short in zip(given, short_names, strict=True):
        namesakes = {other for other, name in zip(paths, short_names, strict=True) if name == short}
        default = path if len(namesakes) > 1 else short
        labelled[unused_name(shortened(printable(label or default), MAX_NAME_CHARACTERS), labelled)] = path
    return labelled


def unused_name(wanted: str, taken: Collection[str]) -> str:
    """Returns `wanted`, with a number after it if it is taken."""
    name, copies = wanted, 1
    while name in taken:
        copies += 1
        name = f"{wanted} ({copies})"
    return name


def as_strings(locations: Locations) -> list[str]:
    return [os.fspath(item) for item in ([locations] if isinstance(locations, str | os.PathLike) else locations)]


def ensemble_members(path: str) -> list[str]:
    """Returns the run folders in `DIR` or `DIR+DIR`."""
    return [path] if os.path.exists(path) else path.split("+")


def split_label(text: str) -> tuple[str | None, str]:
    """Splits `[NAME=]PATH`. A path that exists is not split, since a sweep may name a run `lr=0.1`."""
    label, _, path = text.partition("=")
    if not (label and path) or all(map(os.path.exists, ensemble_members(text))):
        return None, text
    if len(label) > MAX_NAME_CHARACTERS:
        raise UsageError(f"the name {printable(label[:30])}… is over the limit of {MAX_NAME_CHARACTERS} characters")
    return label, path


def _run_name(path: str) -> str:
    return "+".join(Path(os.path.realpath(folder)).name for folder in ensemble_members(path))
