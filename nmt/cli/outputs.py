"""Where a command's results go, without harm to what is already there."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from nmt.support.console import progress
from nmt.support.errors import UsageError
from nmt.support.files import atomic, check_writable, incomplete_name, write_atomic


def check_outputs(outputs: Iterable[Path | None], inputs: Sequence[str | None]) -> None:
    """Refuses an output that cannot be written, or that would overwrite an input, a plug-in or a run's own file."""
    from nmt.runs.folder import Run

    named: set[str] = set()
    for path in filter(None, outputs):
        check_writable(path)
        # Letter case aside, since many file systems ignore it. A device, such as /dev/null, takes any number.
        place = os.path.realpath(path).casefold()
        if place in named and (path.is_file() or not path.exists()):
            raise UsageError(f"{path} is named for two outputs, and one would overwrite the other")
        named.add(place)
        if any(_is_within(incomplete_name(path), name) for name in filter(None, inputs)):
            raise UsageError(f"{incomplete_name(path)} is an input, and would be overwritten if this stops early")
        if not path.is_file():
            continue
        if any(_is_within(path, name) for name in filter(None, inputs)):
            raise UsageError(f"{path} is an input, and would be overwritten")
        if any(_is_within(path, name) for name in _loaded_code()):
            raise UsageError(f"{path} is a plug-in or other code that is in use, and would be overwritten")
        if path.resolve() in Run(path.resolve().parent).own_files():
            raise UsageError(f"{path} belongs to a run, and would be overwritten")


def _loaded_code() -> list[str]:
    """Returns the files of all loaded modules, which include the plug-ins and whatever those import."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [file for file in files if isinstance(file, str)]


def _is_within(path: Path, name: str) -> bool:
    """Returns whether `path` is the input `name`, under any of its names, or a table in the corpus folder `name`."""
    with suppress(OSError):
        status = os.fstat(0) if name == "-" else os.stat(name)
        # Of all that commands write, only a table can be taken for a part of the corpus folder that it lies in.
        places = [path, path.resolve().parent] if path.suffix.lower() == ".csv" else [path]
        return any(os.path.samestat(status, place.stat()) for place in places)
    return False


def write_results(
    path: Path | None,
    chunks: Iterable[Sequence[Any]],
    form: Callable[[Any], str],
    doing: str,
    total: int | None = None,
) -> None:
    """Writes a line for each result as soon as its chunk is done. A result has the `number` of its input line."""
    with output_stream(path) as stream, progress(doing, total, quiet=stream.isatty()) as update:
        for results in chunks:
            stream.writelines(form(result) + "\n" for result in results)
            stream.flush()
            update(results[-1].number + 1, "" if total else "lines")


def write_document(path: Path | None, content: str | bytes) -> None:
    """Writes all of a document or nothing, to a file or to stdout."""
    if path is None or str(path) == "-":
        sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
    else:
        write_atomic(path, content)


@contextmanager
def output_stream(path: Path | None) -> Iterator[TextIO]:
    """Yields stdout, or a file that gets its name only once it is complete."""
    if path is None or str(path) == "-":
        yield sys.stdout
        return
    with atomic(path, keep_lines=True) as partial, partial.open("w", encoding="utf-8", newline="\n") as stream:
        yield stream
