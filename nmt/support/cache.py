"""The cache that runs share. An entry counts only while its manifest matches both its origin and its files."""

import json
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nmt.support.console import note
from nmt.support.digests import code_digest, value_digest
from nmt.support.errors import NmtError
from nmt.support.files import cache_folder, is_partial, write_atomic

VERSION = 4
"""Raise this when the same corpus and settings would be prepared differently."""
PARTS = ".parts"
BLOCK_BYTES = 1 << 20
CHECKED_BLOCKS = 512


def stamp(files: Iterable[Path]) -> str:
    """Changes when a file does. The status time catches an edit that keeps size and modification time."""
    stats = [(file.name, file.stat()) for file in files]
    return value_digest([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats])


def checksum(path: Path) -> list[int]:
    """Size and CRC. A huge file is sampled, so that a second start takes seconds."""
    size, crc = path.stat().st_size, 0
    with path.open("rb") as file:
        for start in range(0, size, max(BLOCK_BYTES, size // CHECKED_BLOCKS)):
            file.seek(start)
            crc = zlib.crc32(file.read(BLOCK_BYTES), crc)
    return [size, crc]


class Entry:
    """A folder of files, and facts about them, made from an origin that may change."""

    def __init__(self, folder: Path, origin: str) -> None:
        self.folder, self._origin = folder, origin
        self._manifest = folder / "manifest.json"

    def _seal(self, facts: dict[str, Any]) -> str:
        files = sorted(file for file in self.folder.iterdir() if not file.name.startswith((".", "manifest")))
        return value_digest([VERSION, self._origin, facts, [(file.name, checksum(file)) for file in files]])

    def facts(self) -> dict[str, Any] | None:
        """What `finish` recorded; None if the entry is absent, unfinished, stale or damaged."""
        try:
            manifest = json.loads(self._manifest.read_bytes())
            return manifest["facts"] if manifest["seal"] == self._seal(manifest["facts"]) else None
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return None

    def clear(self) -> None:
        if not self.folder.is_dir():
            self.folder.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(exist_ok=True)

    def begin(self) -> Path:
        """Clears the entry for a build, and returns a folder for its parts, with those of a stopped build."""
        parts = self.folder / f"{PARTS}-{value_digest([self._origin, code_digest()])}"
        if not parts.is_dir():
            self.clear()
            parts.mkdir()
        for leftover in filter(is_partial, self.folder.iterdir()):
            leftover.unlink()
        return parts

    def finish(self, facts: dict[str, Any]) -> None:
        write_atomic(self._manifest, json.dumps({"seal": self._seal(facts), "facts": facts}))
        for parts in self.folder.glob(f"{PARTS}-*"):
            shutil.rmtree(parts, ignore_errors=True)


@contextmanager
def locked_entry(name: str, key: Any, origin: str) -> Iterator[Entry]:
    """The entry for `key`, for this process alone. A new origin takes the place of the old one."""
    folder = cache_folder() / f"{name}-{value_digest([VERSION, key])}"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(f"{folder}.lock", ignore_errors=True)  # Only a folder in the lock's place.
        lock = FileLock(f"{folder}.lock")
        try:
            lock.acquire(timeout=5)
        except Timeout:
            note("Waiting for another process that is preparing the same data.")
            lock.acquire()
    except OSError as error:
        problem = f"cannot use the cache {folder.parent}: {error.strerror or error}"
        raise NmtError(f"{problem}. Set NMT_CACHE to another folder.") from error
    try:
        yield Entry(folder, origin)
    finally:
        lock.release()
