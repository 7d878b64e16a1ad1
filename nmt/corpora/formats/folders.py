"""Finds a corpus's splits from the names of its files."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from nmt.corpora.formats.archives import members
from nmt.corpora.formats.files import (
    BENCHMARK_SPLITS,
    FORMATS,
    OTHER_FORMATS,
    SHARD,
    SideFile,
    not_a_format,
    open_both_sides,
    open_sides,
    shard_of,
    side_of,
)
from nmt.corpora.formats.labels import is_known
from nmt.corpora.formats.reader import NOT_USED, SIDES_ADVICE, OneSideError, Reader, Request, Splits
from nmt.corpora.formats.segments import is_mteval
from nmt.support.errors import NmtError
from nmt.support.text import format_of, uncompressed

SPLIT_NAMES = {"train": ("train", "training"), "valid": ("valid", "validation", "dev", "val"), "test": ("test",)}
SHOWN_SHARDS = 5
_ABOUT = re.compile("_|readme|licen[cs]e", re.IGNORECASE)


class Group(NamedTuple):
    """The files of one corpus: its sides, its shards, or both."""

    stem: str
    suffix: str
    """Empty for parallel text."""
    files: tuple[Path, ...]
    is_benchmark: bool

    @property
    def is_mteval(self) -> bool:
        return not self.suffix and format_of(self.files[0]) == ".xml"

    @property
    def is_by_product(self) -> bool:
        """Whether such files often lie beside the corpus proper, as a workbook does beside its export."""
        return self.is_benchmark or self.suffix in (".xlsx", ".po", ".xlf", ".xliff", ".sdlxliff")

    @property
    def is_corpus(self) -> bool:
        """Whether this is surely a corpus, and not a licence or a list."""
        return self.suffix not in (".txt", ".json", ".xml") if self.suffix else len(self.files) > 1


def corpus_stem(path: Path) -> str:
    side = side_of(path, None)
    return side.stem if side and not shard_of(path) else uncompressed(path).stem


def _visible(paths: Iterable[Path]) -> list[Path]:
    """Sorts the paths, and leaves out hidden files and any compressed file that lies beside its unpacked copy."""
    files = {path for path in paths if not path.name.startswith((".", "~$"))}
    return sorted(path for path in files if uncompressed(path) == path or uncompressed(path) not in files)


def _files(folder: Path) -> list[Path]:
    return _visible(filter(Path.is_file, folder.iterdir()))


def open_file(path: Path, request: Request) -> Splits:
    """Opens an archive, a file of pairs, or a file of one side together with the other side that lies beside it."""
    side = side_of(path, request.languages)
    if side and (others := _other_sides(path, side, _files(path.parent), request)):
        return {"train": [open_sides([path, *others], request)]}
    if path.suffix.lower() == ".zip":
        return _open_files(path, _visible(members(path)), request)
    is_language = side and (is_known(side.label) or side.label in (request.languages or ()))
    if is_language and (format_of(path) not in FORMATS or is_mteval(path)):
        return {"train": [open_sides([path], request)]}  # This says that the other side is missing.
    return {"train": [open_both_sides(path, request)]}


def _other_sides(path: Path, side: SideFile, files: list[Path], request: Request) -> list[Path]:
    """Returns those of the `files` that hold the same text as `path` in other languages."""
    sides = [(file, side_of(file, request.languages)) for file in files if shard_of(file) == shard_of(path)]
    return [file for file, other in sides if other and other.stem == side.stem and other.label != side.label]


def open_folder(folder: Path, request: Request) -> Splits:
    files = _files(folder)
    for subfolder in filter(Path.is_dir, (folder / name for name in BENCHMARK_SPLITS)):  # As FLORES comes.
        files += [file for file in _files(subfolder) if format_of(file)[1:] == subfolder.name]
    return _open_files(folder, files, request)


def _open_files(folder: Path, files: list[Path], request: Request) -> Splits:
    groups = _groups(files, request)
    chosen = _choose_splits(groups, folder)
    splits: Splits = {}
    notes = []
    for split, group in chosen.items():
        try:
            readers = _open_group(group, request)
            if split != "train" and splits:
                _require_both_sides(readers[0])
        except OneSideError:
            if split == "train" or not splits:
                raise
            notes.append(f"{NOT_USED}{group.files[0].name}, which lacks the other side.")
            continue
        splits[split] = [replace(reader, is_test_set=group.is_benchmark and split == "train") for reader in readers]
        request = replace(request, languages=readers[0].languages)
    if not splits:
        expected = "train.SRC and train.TGT, such as train.en and train.de, or a file such as train.tsv"
        foreign = [f" {not_a_format(file)}" for file in files if format_of(file)[1:] in OTHER_FORMATS]
        raise NmtError(f"{folder} holds no corpus: expected {expected}.{''.join(foreign[:1])}")
    if unused := [group for group in groups if group.is_corpus and group not in chosen.values()]:
        names = ", ".join(group.stem + (group.suffix or ".*") for group in unused)
        notes.append(f"{NOT_USED}{names} in {folder.name}.")
    next(iter(splits.values()))[0].notes.extend(notes)
    return splits


def _require_both_sides(reader: Reader) -> None:
    """Raises `OneSideError` if a side is all blank, as the references of a blind test set may be."""
    for side in (0, 1):
        are_filled = (bool(pair[side].strip()) for pair in reader.pairs())
        if not (next(are_filled, True) or any(are_filled)):
            raise OneSideError(f"{reader.files[0]} has a blank side")


def _groups(files: list[Path], request: Request) -> list[Group]:
    found: dict[tuple[str, str, bool], list[Path]] = {}
    for file in files:
        side = side_of(file, request.languages)
        if side and f".{side.label.lower()}" in FORMATS and not _other_sides(file, side, files, request):
            side = None  # By itself, `train.tab` is a table, even where `tab` is one of the languages.
        if side:
            found.setdefault((side.stem, "", side.is_benchmark), []).append(file)
        elif format_of(file) in FORMATS:
            found.setdefault((SHARD.sub("", uncompressed(file).stem), format_of(file), False), []).append(file)
    return [Group(stem, suffix, tuple(files), is_benchmark) for (stem, suffix, is_benchmark), files in found.items()]


def _choose_splits(groups: list[Group], folder: Path) -> dict[str, Group]:
    chosen = {}
    for split, found in _candidates(groups).items():
        found = [group for group in found if not group.is_by_product] or found
        if split != "train" and all(group.is_mteval for group in found):
            found = sorted(found, key=lambda group: re.findall(r"\d+", group.stem))[-1:]  # IWSLT has one a year.
        if len(found) > 1:
            names = ", ".join(group.files[0].name for group in found)
            advice = f"{SIDES_ADVICE.format(split)} Otherwise move the others away, or name one with --data."
            raise NmtError(f"{folder} has several candidates for {split}: {names}. {advice}")
        if found:
            chosen[split] = found[0]
    return chosen


def _candidates(groups: list[Group]) -> dict[str, list[Group]]:
    train, valid, test = (_named_for(names, groups) for names in SPLIT_NAMES.values())
    talks = [group for group in groups if group.is_mteval and re.search(r"(?<![a-z])tst\d", group.stem)]
    if not any(group.is_corpus for group in train):  # IWSLT's train.en is for a language model.
        train = [group for group in groups if group.stem.startswith("train.tags.")] or train
    if not train:  # The training set may have a name of its own, such as europarl-v7.fr-en.
        named = [*_named_for(sum(SPLIT_NAMES.values(), ()), groups, exactly=False), *talks]
        train = [group for group in groups if group.is_corpus and group not in named]
    if not (train or valid or test or talks):  # As in Anki's archives: deu.txt beside _about.txt.
        train = [group for group in groups if group.suffix == ".txt" and not _ABOUT.match(group.stem)]
    if not (train or test) and any(group.is_benchmark for group in valid):
        train, valid = valid, []
    return {"train": train, "valid": valid, "test": test or talks}


def _named_for(names: Collection[str], groups: list[Group], exactly: bool = True) -> list[Group]:
    """Returns the groups with one of these names, such as `test`, or else those that hold it, as `test.tok` does."""
    for name in names if exactly else ():
        if exact := [group for group in groups if group.stem.lower() == name]:
            return exact
    word = re.compile(f"(?<![a-z])(news|wmt)?({'|'.join(names)})(?![a-z])")
    return [group for group in groups if word.search(group.stem.lower())]


def _open_group(group: Group, request: Request) -> list[Reader]:
    """Returns a reader for each shard, in order."""
    check_shards(group.files)
    readers = []
    for _, shard in groupby(sorted(group.files, key=lambda file: shard_of(file) or ()), key=shard_of):
        files = list(shard)
        readers += [open_both_sides(file, request) for file in files] if group.suffix else [open_sides(files, request)]
        request = replace(request, languages=readers[0].languages)
    return readers


def check_shards(files: Iterable[Path]) -> None:
    """Refuses a part of a corpus that would pass for the whole. Shards count from 0 or from 1."""
    series: dict[Path, set[tuple[int, int] | None]] = {}
    for file in files:
        series.setdefault(file.with_name(SHARD.sub("-*", uncompressed(file).name)), set()).add(shard_of(file))
    for name, shards in series.items():
        numbers, totals = ({shard[part] for shard in shards if shard} for part in (0, 1))
        if len(totals) > 1 or (totals and name.with_name(name.name.replace("-*", "", 1)) in series):
            raise NmtError(f"{name}: these are not the shards of one corpus. Move the others away.")
        for total in totals:
            first = 1 if total in numbers and 0 not in numbers else 0
            missing = (str(number) for number in range(first, first + total) if number not in numbers)
            if shown := ", ".join(islice(missing, SHOWN_SHARDS)) + (", ..." if next(missing, None) else ""):
                advice = "Fetch them, or name the files that you have with --data."
                raise NmtError(f"{name} has {len(numbers):,} of its {total:,} shards. Missing: {shown}. {advice}")
