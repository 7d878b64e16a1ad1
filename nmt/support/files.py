"""The one way to save: a file is either whole or as it was before."""

import os
import re
import shutil
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nmt.support.console import note
from nmt.support.errors import NmtError

JSON_FORMAT = 1  # Of what commands print and write. Run folders and configs have `settings.FORMAT`.
REPLACE_TRIES, REPLACE_PAUSE = 240, 0.25  # Seconds.
LOCK = ".lock"
_PARTIAL = re.compile(r"\.(.+)\.\d+\.partial")


def full_path(path: str | Path) -> Path:
    """Returns the absolute path, with `~` and links resolved. It need not exist."""
    if "\0" in str(path):
        raise NmtError(f"{str(path)!r} cannot name a file")
    return Path(os.path.realpath(os.path.expanduser(path)))


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    if chosen := os.environ.get("NMT_CACHE"):
        return Path(chosen).expanduser()
    return user_cache_path("nmt", appauthor=False)


@contextmanager
def scratch_cache() -> Iterator[None]:
    """Points `cache_folder` at an empty folder for the block, and deletes that afterwards."""
    from tempfile import TemporaryDirectory

    usual = os.environ.get("NMT_CACHE", "")
    with TemporaryDirectory(ignore_cleanup_errors=True) as os.environ["NMT_CACHE"]:
        try:
            yield
        finally:
            os.environ["NMT_CACHE"] = usual


def incomplete_name(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f"{target.name}.incomplete")


@contextmanager
def atomic(path: Path, keep_lines: bool = False) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` when the block ends well. Missing folders are made.

    With `keep_lines`, a block that ends badly leaves its whole lines under `incomplete_name`.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path  # A device or a pipe, such as /dev/null, must not be replaced.
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with termination_unwinds():
            try:
                if keep_lines:
                    with suppress(FileExistsError):  # An earlier one stays until there is something to replace it.
                        incomplete_name(path).touch(exist_ok=False)
                        partial = incomplete_name(path)  # Then not even SIGKILL hides the lines.
                yield partial
                _put_in_place(partial, target, _standard_stream(path))
            except BaseException:
                if keep_lines and _cut_to_whole_lines(partial):
                    note(f"What was done so far is in {partial.replace(incomplete_name(path))}")
                else:
                    partial.unlink(missing_ok=True)
                raise
    except OSError as error:
        raise NmtError(f"cannot write {path}: {error.strerror or error}") from error


def _put_in_place(partial: Path, target: Path, stream: int | None) -> None:
    if stream:  # Replacing the file behind /dev/stdout would lose what `>>` was to keep.
        with partial.open("rb") as written, open(stream, "wb", closefd=False) as sink:
            shutil.copyfileobj(written, sink)
        partial.unlink()
        return
    with partial.open("r+b") as written:
        os.fsync(written.fileno())
    with suppress(OSError):
        shutil.copymode(target, partial)  # A private file stays private.
    _replace(partial, target)


def _replace(partial: Path, target: Path) -> None:
    """Renames `partial` to `target`. On Windows it retries, since that fails while another process reads `target`."""
    for _ in range(REPLACE_TRIES):
        try:
            return os.replace(partial, target)
        except PermissionError as error:
            if not getattr(error, "winerror", None):
                raise
        time.sleep(REPLACE_PAUSE)
    return os.replace(partial, target)


def _cut_to_whole_lines(path: Path) -> bool:
    """Cuts off an unfinished last line, and tells whether any lines are left."""
    with suppress(OSError), path.open("r+b") as file:
        size = sum(len(line) for line in file if line.endswith(b"\n"))
        return file.truncate(size) > 0
    return False


@contextmanager
def termination_unwinds() -> Iterator[None]:
    """Turns SIGTERM and SIGHUP into `SystemExit` for the block, so that scratch files are cleaned up."""

    def stop(number: int, _: object) -> None:
        raise SystemExit(f"error: stopped by {signal.Signals(number).name}")

    kinds = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    may_handle = threading.current_thread() is threading.main_thread()
    with ExitStack() as undo:
        for kind in kinds:
            if may_handle and signal.getsignal(kind) == signal.SIG_DFL:
                undo.callback(signal.signal, kind, signal.signal(kind, stop))
        yield


def _standard_stream(path: Path) -> int | None:
    """Returns the descriptor of stdout or stderr, if that leads to this file."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
    return None


def write_atomic(path: Path, content: str | bytes | bytearray) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(folder: Path, refusal: str) -> Iterator[None]:
    """Locks `folder` for the block, or raises `refusal`. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout  # It imports asyncio, which help should not wait for.

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise NmtError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def is_partial(path: Path) -> bool:
    """Tells whether this is a scratch file that a killed `atomic` left behind."""
    return _PARTIAL.fullmatch(path.name) is not None


def check_writable(path: Path) -> None:
    """Refuses an output file before the work that would fill it."""
    if path.is_dir():
        raise NmtError(f"cannot write {path}: it is a folder")
    existing = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    if existing != path.absolute() and not existing.is_dir():
        raise NmtError(f"cannot write {path}: {existing} is not a folder")
    if not os.access(existing, os.W_OK):
        raise NmtError(f"cannot write {path}: no permission to write to {existing}")
