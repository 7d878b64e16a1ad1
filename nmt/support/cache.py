"""Caches of results and of folders of files.

Whatever is cached is saved with a checksum over itself and over what it was made from. If it is stale, damaged or
half written, it counts as absent and is made again.
"""

import json
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nmt.support.console import note
from nmt.support.digests import code_digest, value_digest
from nmt.support.errors import NmtError
from nmt.support.files import cache_folder, is_partial, write_atomic

VERSION = 6
"""Raise this when the same corpus and settings would be prepared differently."""
PARTS = ".parts"
BLOCK_BYTES = 1 << 20
CHECKED_BLOCKS = 512


def save_result(path: Path, key: Any, result: Any) -> None:
    """Saves `result` as JSON. `key` is whatever it was computed from."""
    write_atomic(path, json.dumps([value_digest([result, key]), result]))


def load_result(path: Path, key: Any) -> Any:
    """Returns what `save_result` saved under this key, or None if the file is missing, damaged or of another key."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        digest, result = json.loads(path.read_bytes())
        if digest == value_digest([result, key]):
            return result
    return None


def stamp(files: Iterable[Path]) -> str:
    """Returns a hash that changes when one of the files does, without reading them.

    It includes the status time, which catches an edit that keeps the size and the modification time.
    """
    stats = [(file.name, file.stat()) for file in files]
    return value_digest([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats])


def checksum(path: Path) -> list[int]:
    """Returns a file's size and CRC. Of a huge file, only evenly spaced blocks are read, so that this stays quick."""
    size, crc = path.stat().st_size, 0
    with path.open("rb") as file:
        for start in range(0, size, max(BLOCK_BYTES, size // CHECKED_BLOCKS)):
            file.seek(start)
            crc = zlib.crc32(file.read(BLOCK_BYTES), crc)
    return [size, crc]


class Entry:
    """A cached folder of files, with metadata about them. `origin` is a hash of what the files were made from."""

    def __init__(self, folder: Path, origin: str) -> None:
        self.folder, self._origin = folder, origin
        self._manifest = folder / "manifest.json"

    def _key(self) -> list[Any]:
        files = sorted(file for file in self.folder.iterdir() if not file.name.startswith((".", "manifest")))
        return [VERSION, self._origin, [(file.name, checksum(file)) for file in files]]

    def metadata(self) -> dict[str, Any] | None:
        """Returns what `finish` recorded, or None if the entry is absent, unfinished, stale or damaged."""
        with suppress(OSError):
            return load_result(self._manifest, self._key())
        return None

    def clear(self) -> None:
        """Leaves an empty folder in the entry's place."""
        if not self.folder.is_dir():
            self.folder.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(exist_ok=True)

    def begin(self) -> Path:
        """Starts a build, and returns a folder for its partial results. Those of a stopped build are still in it."""
        parts = self.folder / f"{PARTS}-{value_digest([self._origin, code_digest()])}"
        if not parts.is_dir():
            self.clear()
            parts.mkdir()
        for leftover in filter(is_partial, self.folder.iterdir()):
            leftover.unlink()
        return parts

    def finish(self, metadata: dict[str, Any]) -> None:
        """Marks the entry as complete, and deletes the partial results."""
        save_result(self._manifest, self._key(), metadata)
        for parts in self.folder.glob(f"{PARTS}-*"):
            shutil.rmtree(parts, ignore_errors=True)


@contextmanager
def locked_entry(name: str, key: Any, origin: str) -> Iterator[Entry]:
    """Yields the entry for `key`, locked against other processes. Entries of one key replace each other."""
    folder = cache_folder() / f"{name}-{value_digest([VERSION, key])}"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(f"{folder}.lock", ignore_errors=True)  # In case a folder has taken the lock file's name.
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
