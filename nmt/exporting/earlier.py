"""Decides what happens to a folder that an export is about to replace.

nmt's own files go. Files that the user added move to the new export. A file that the user changed stops the export.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from nmt.runs.export import Export
from nmt.runs.folder import Run
from nmt.runs.migrate.exports import has_edited_unrecorded_card, has_edited_unrecorded_metadata, unrecorded_files
from nmt.support.digests import file_digest, value_digest
from nmt.support.errors import NmtError
from nmt.support.files import is_partial

OWN_DIGEST = "own_digest"  # The key in `export.json` for a digest of its other keys.
HOUSEKEEPING = (".git", ".gitattributes", ".gitignore", ".DS_Store", "._*", "Thumbs.db", "desktop.ini")
"""What git and file managers put into a folder that its user takes for empty."""


def check_replaceable(folder: Path, overwrite: bool) -> None:
    """Refuses a folder that is neither empty nor an export, and an edited export unless `overwrite` is set."""
    contents = _contents(folder)
    if not contents:
        return
    earlier = Export(folder)
    if not _is_export(earlier):
        raise NmtError(f"{folder} is not an export, and holds other files, such as {contents[0].name}. Name a new one.")
    if not overwrite and (changed := _changed_files(earlier)):
        raise NmtError(
            f"{changed[0]} has changed since it was exported. Move it away, name another folder, "
            "or replace it with --overwrite."
        )


def copy_added_files(folder: Path, new: Path, overwrite: bool) -> None:
    """Copies into the new export whatever the user added to the earlier one, such as a licence or `.git`."""
    check_replaceable(folder, overwrite)  # Again, since building took a while.
    if not folder.exists():
        return
    own = set(filter(is_partial, folder.iterdir()))
    if _contents(folder):
        own |= _own_files(Export(folder))
    for name in (path.name for path in new.iterdir()):
        if (folder / name).exists() and folder / name not in own:
            if not overwrite:
                raise NmtError(f"{folder / name} is not the export's file. Move it, or replace it with --overwrite.")
            own.add(folder / name)

    def left_out(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name) in own]

    shutil.copytree(folder, new, symlinks=True, ignore=left_out, dirs_exist_ok=True)


def _contents(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not is_partial(path) and not any(map(path.match, HOUSEKEEPING)))


def _is_export(earlier: Export) -> bool:
    """Returns whether `export.json` is one that nmt wrote, and stands beside a graph and in no run's folder."""
    graphs = (earlier.encoder_file, earlier.weights_file)
    if not earlier.metadata_file.is_file() or Run(earlier.path).weights_file.exists():
        return False
    with suppress(NmtError):
        return all(path.name in earlier.metadata["digests"] for path in graphs) and any(map(Path.is_file, graphs))
    return False


def _changed_files(earlier: Export) -> list[Path]:
    digests = earlier.metadata["digests"]
    recorded = [path for path in _contents(earlier.path) if path.name in digests]
    changed = [path for path in recorded if not path.is_file() or file_digest(path) != digests[path.name]]
    if has_edited_unrecorded_card(earlier):
        changed.append(earlier.card_file)
    if _has_edited_metadata(earlier):
        changed.append(earlier.metadata_file)
    return changed


def _has_edited_metadata(earlier: Export) -> bool:
    content = dict(earlier.metadata)
    if OWN_DIGEST not in content:
        return has_edited_unrecorded_metadata(earlier)
    recorded = content.pop(OWN_DIGEST)
    return recorded != value_digest(content)


def _own_files(earlier: Export) -> set[Path]:
    """Returns what nmt wrote into the folder."""
    recorded = {earlier.path / name for name in earlier.metadata["digests"]}
    return {earlier.metadata_file, *recorded, *unrecorded_files(earlier)}
