"""Replaces a folder as a whole: the new one is built beside the old one, and then the two are swapped."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nmt.support.errors import NmtError
from nmt.support.files import check_writable, full_path, locked, termination_unwinds


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which takes the place of `folder` if the block ends well."""
    target = full_path(folder)
    _check_replaceable(folder, target)
    scratch = target.with_name(f".{target.name}.partial")
    new, old = scratch / "new", scratch / "old"
    try:
        with termination_unwinds(), _scratch_folder(scratch, folder):
            _tidy(new, old, target)  # A killed process may have left these.
            try:
                new.mkdir()
                yield new
                _flush(new)
                _swap(new, old, target)
            finally:
                _tidy(new, old, target)
    except OSError as error:
        raise NmtError(f"cannot write {folder}: {error.strerror or error}") from error


def _check_replaceable(folder: Path, target: Path) -> None:
    if target.exists() and not target.is_dir():
        raise NmtError(f"cannot write {folder}: it is not a folder")
    if Path.cwd().is_relative_to(target) or os.path.ismount(target):
        cause = "it is a mount point" if os.path.ismount(target) else "the command runs inside it"
        raise NmtError(f"cannot replace {folder} as a whole, because {cause}. Name another folder.")
    check_writable(target / "any-file")


@contextmanager
def _scratch_folder(scratch: Path, folder: Path) -> Iterator[None]:
    """Locks the scratch folder for this process, and deletes it afterwards unless it still holds the old folder."""
    is_ours = False
    try:
        with locked(scratch, f"another process is writing {folder}"):
            is_ours = True
            scratch.chmod(0o700)  # Private files pass through it.
            yield
    finally:
        if is_ours and not (scratch / "old").exists():
            shutil.rmtree(scratch, ignore_errors=True)


def _tidy(new: Path, old: Path, target: Path) -> None:
    """Puts the old folder back if a swap stopped halfway, and deletes what is no longer needed."""
    if old.exists() and not target.exists():
        old.rename(target)
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)


def _flush(folder: Path) -> None:
    """Writes the files through to the disk. Some file systems report a lack of space only then."""
    for path in folder.iterdir():
        if path.is_file() and not path.is_symlink() and os.access(path, os.W_OK):
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _swap(new: Path, old: Path, target: Path) -> None:
    if not target.exists():
        new.rename(target)
        return
    shutil.copymode(target, new)  # A private folder stays private.
    try:
        from atomicswap import swap

        swap(new, target)
    except (ImportError, NotImplementedError, OSError):
        # Windows and network file systems cannot exchange two folders in one step.
        target.rename(old)
        new.rename(target)
