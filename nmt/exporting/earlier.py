"""Decides what happens to a folder that an export is about to replace.

nmt's own files go. Files that the user added move to the new export. A file that the user changed stops the export.
"""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from nmt.runs.export import Export
from nmt.runs.folder import Run
from nmt.support.digests import file_digest
from nmt.support.errors import NmtError
from nmt.support.files import is_partial

# Release 0.2.0 recorded no checksum of its card, so an unedited one is known by its form.
CARD_OF_0_2 = re.compile(
    r"---\nlanguage:( \[\]|(\n- \S+)+)\npipeline_tag: translation\ntags:\n- onnx\n- nmt\n---\n\n"
    r"# A translator from \S+ to \S+\n\n"
    r"Made with `nmt export`\. It translates one sentence a line, and needs no torch:\n\n"
    r"    nmt translate -m FOLDER text\.\S+\n\n\*\*About it\*\*\n\n\| what +\| +value \|\n\|:-+\|-+:\|\n"
    r"\| model +\| +attention \S+, [\d,]+ parameters \|\n"
    r"\| weights +\| +(float32|int8)(, with a shortlist)? \|\n"
    r"\| trained on +\| +(?P<sources>.*) \|\n"
    r"\| training +\| +[\d,]+ target tokens, on sources of up to \d+ words \|\n"
    r"(\| validation BLEU of the run, greedy +\| +[\d.]+ \|\n)?"
    r"(\| test BLEU of this export, beam \d+ +\| +[\d.]+, on the first [\d,]+ lines of \S+ \(\S+\) \|\n)?"
    r"\nThe scores hold for text like its corpus\. On other text, expect worse\.\n"
)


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
    if not _contents(folder):
        return
    own = _own_files(Export(folder))
    for name in (path.name for path in new.iterdir()):
        if (folder / name).exists() and folder / name not in own:
            if not overwrite:
                raise NmtError(f"{folder / name} is not the export's file. Move it, or replace it with --overwrite.")
            own.add(folder / name)

    def left_out(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name) in own]

    shutil.copytree(folder, new, symlinks=True, ignore=left_out, dirs_exist_ok=True)


def _contents(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not is_partial(path))


def _is_export(earlier: Export) -> bool:
    """Returns whether `export.json` is one that nmt wrote, and stands beside a graph and in no run's folder."""
    graphs = (earlier.encoder_file, earlier.weights_file)
    if not earlier.facts_file.is_file() or Run(earlier.path).weights_file.exists():
        return False
    with suppress(NmtError):
        return all(path.name in earlier.facts["digests"] for path in graphs) and any(map(Path.is_file, graphs))
    return False


def _is_of_0_2(earlier: Export) -> bool:
    return earlier.card_file.name not in earlier.facts["digests"]


def _changed_files(earlier: Export) -> list[Path]:
    digests = earlier.facts["digests"]
    recorded = [path for path in _contents(earlier.path) if path.name in digests]
    changed = [path for path in recorded if not path.is_file() or file_digest(path) != digests[path.name]]
    if _is_of_0_2(earlier) and earlier.card_file.exists():
        card = CARD_OF_0_2.fullmatch(earlier.card_file.read_text("utf-8", errors="replace"))
        if not card or card["sources"].replace("\\", "") != ", ".join(earlier.config.data.sources):
            changed.append(earlier.card_file)
    return changed


def _own_files(earlier: Export) -> set[Path]:
    """Returns what nmt wrote into the folder."""
    own = {earlier.facts_file, *(earlier.path / name for name in earlier.facts["digests"])}
    own |= set(filter(is_partial, earlier.path.iterdir()))
    if _is_of_0_2(earlier):
        own |= {earlier.card_file, earlier.config_file, *earlier.test_files}
    cache = earlier.path / "cache"  # Where release 0.2.0's `nmt eval` kept its results.
    results = {*cache.glob("translations-*.json"), *cache.glob("attention-*.json")}
    return own | results | ({cache} if results and results == set(cache.iterdir()) else set())
