"""Prepares a language model's text: finds its files, holds out a validation text, and tokenizes the rest.

The text is streamed, so the memory that this takes does not grow with its size.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nmt.corpora.formats.folders import SPLIT_NAMES
from nmt.lm.vocabulary import TextVocabulary
from nmt.runs.folder import VOCABULARY_FILE
from nmt.settings.schema import DataSettings
from nmt.support.cache import Entry, locked_entry, stamp
from nmt.support.console import progress
from nmt.support.digests import file_digest, value_digest
from nmt.support.errors import NmtError
from nmt.support.files import atomic, full_path, write_atomic
from nmt.support.text import composed, read_lines

HELD_OUT_FRACTION = 0.05
# These three limits are in characters.
SHORTEST_TEXT = 100
LONGEST_VALIDATION = 400_000
VOCABULARY_SAMPLE = 20_000_000
TOKENS_FILE, ID_TYPE = "tokens.bin", np.dtype("<i4")


def text_lines(path: Path | str, encoding: str | None) -> Iterator[str]:
    """Yields a file's lines, each ending in a newline, whatever its line ends and its Unicode normal form."""
    return (composed(line) + "\n" for line in read_lines(path, encoding))


def with_progress(lines: Iterable[str], doing: str, total: int | None = None) -> Iterator[str]:
    """Yields the lines, and shows how many of the `total` characters are done."""
    with progress(doing, total) as show:
        done = 0
        for line in lines:
            yield line
            done += len(line)
            show(done, "" if total else "characters")


@dataclass(frozen=True)
class TextFiles:
    """The files of a text. `source` is the file or the folder that the user named."""

    source: Path
    train: Path
    valid: Path | None = None
    test: Path | None = None

    @classmethod
    def find(cls, source: str) -> "TextFiles":
        path = full_path(source)
        if path.is_file():
            return cls(path, path)
        if not path.is_dir():
            cause = "a pipe cannot be read twice" if source == "-" or path.exists() else "it does not exist"
            raise NmtError(f"cannot train on {source}: {cause}. Give a text file, or a folder with one named train.")
        train, valid, test = (_split_file(path, split) for split in SPLIT_NAMES)
        if not train:
            raise NmtError(f"{source} has no file named train, such as train.txt. Name one text file instead.")
        return cls(path, train, valid, test)

    @property
    def name(self) -> str:
        """A name for the text that can be part of a folder's name."""
        stem = self.source.name if self.source.is_dir() else self.source.name.lstrip(".").partition(".")[0]
        return re.sub(r"\W+", "-", stem).strip("-")[:60] or "text"

    @property
    def read(self) -> list[Path]:
        """The files that training reads."""
        return [self.train, self.valid] if self.valid else [self.train]


def _split_file(folder: Path, split: str) -> Path | None:
    """Returns the file whose name has the split as a word, such as `train.txt.bz2` or `wiki.train.tokens`."""
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    found = [path for path in files if set(re.split(r"[\W_]+", path.name.lower())) & set(SPLIT_NAMES[split])]
    if len(found) > 1:
        names = ", ".join(path.name for path in found[:5])
        raise NmtError(f"{folder} has several files for {split}: {names}. Name one text file instead.")
    return found[0] if found else None


@dataclass(frozen=True)
class PreparedText:
    vocabulary: TextVocabulary
    train: np.ndarray  # The training text's ids, memory-mapped.
    characters: int  # The length of the training text.
    valid: str
    fingerprint: str


def prepare_text(files: TextFiles, settings: DataSettings, given: TextVocabulary | None) -> PreparedText:
    """Tokenizes the text with the `given` vocabulary, or else with one learned from it. The result is cached."""
    key = [list(map(str, files.read)), settings.encoding, settings.unit, settings.vocabulary_size]
    with locked_entry(files.name, key, stamp(files.read)) as entry:
        metadata = entry.metadata()
        if given is None or (metadata and (entry.folder / VOCABULARY_FILE).read_bytes() == given.model):
            return _load(entry, metadata or _build(entry, files, settings, None))
    with locked_entry(files.name, [*key, given.digest], stamp(files.read)) as entry:
        return _load(entry, entry.metadata() or _build(entry, files, settings, given))


def _build(entry: Entry, files: TextFiles, settings: DataSettings, vocabulary: TextVocabulary | None) -> dict[str, Any]:
    def training_text(start: int, stop: int) -> Iterator[str]:
        return _character_range(text_lines(files.train, settings.encoding), start, stop)

    before = stamp(files.read)
    total_length = sum(map(len, text_lines(files.train, settings.encoding)))
    if total_length < SHORTEST_TEXT:
        raise NmtError(f"{files.train} has {total_length} characters, and training needs at least {SHORTEST_TEXT}")
    if files.valid:
        length = total_length
        held_out = text_lines(files.valid, settings.encoding)
    else:
        length = total_length - min(LONGEST_VALIDATION, int(total_length * HELD_OUT_FRACTION))
        held_out = training_text(length, total_length)
    if not (valid := "".join(_character_range(held_out, 0, LONGEST_VALIDATION))):
        raise NmtError(f"{files.valid} is empty. Without that file, the end of the text is held out.")
    sample = islice(training_text(0, length), 0, None, length // VOCABULARY_SAMPLE + 1)
    vocabulary = vocabulary or TextVocabulary.train(sample, settings.vocabulary_size, settings.unit == "subwords")
    entry.clear()
    write_atomic(entry.folder / VOCABULARY_FILE, vocabulary.model)
    with atomic(entry.folder / TOKENS_FILE) as path, path.open("wb") as tokens:
        for line in with_progress(training_text(0, length), "Tokenizing", length):
            tokens.write(np.array(vocabulary.ids(line), ID_TYPE).tobytes())
    if stamp(files.read) != before:
        raise NmtError(f"{files.source} changed while it was being read. Try again once it is complete.")
    fingerprint = value_digest([vocabulary.digest, file_digest(entry.folder / TOKENS_FILE), valid])
    metadata = {"characters": length, "valid": valid, "fingerprint": fingerprint}
    entry.finish(metadata)
    return metadata


def _load(entry: Entry, metadata: dict[str, Any]) -> PreparedText:
    train = np.asarray(np.memmap(entry.folder / TOKENS_FILE, ID_TYPE, "r"))
    return PreparedText(TextVocabulary.load(entry.folder / VOCABULARY_FILE), train, **metadata)


def _character_range(lines: Iterable[str], start: int, stop: int) -> Iterator[str]:
    """Yields the text's characters from `start` up to `stop`, line by line."""
    place = 0
    for line in lines:
        if place + len(line) > start:
            yield line[max(0, start - place) : stop - place]
        place += len(line)
        if place >= stop:
            return
