"""A corpus that `nmt train --prepare` has cleaned and tokenized, in a folder that can be carried to another machine."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from nmt.corpora.formats.reader import Pair, Reader, Splits
from nmt.runs.folder import VOCABULARY_FILE
from nmt.settings.keys import shaping_settings
from nmt.settings.layers import Layer, check_format
from nmt.settings.schema import FORMAT, Config, DataSettings
from nmt.support.cache import checksum
from nmt.support.digests import value_digest
from nmt.support.errors import NmtError
from nmt.support.files import atomic, check_writable, is_partial, write_atomic
from nmt.support.languages import Languages, same_languages, split_langs

INDEX_FILE = "prepared.json"
TOKENS_FILE = "tokens.bin"
"""Each pair's source ids, then its target ids."""
LENGTHS_FILE = "lengths.bin"
FILES = (VOCABULARY_FILE, TOKENS_FILE, LENGTHS_FILE)


@dataclass(frozen=True)
class PreparedFolder:
    path: Path
    name: str
    langs: str
    preset: str | None
    settings: dict[str, Any]
    metadata: dict[str, Any]
    checksums: dict[str, list[int]]

    @classmethod
    def find(cls, path: Path) -> Self | None:
        if not (path / INDEX_FILE).is_file():
            return None
        try:
            index = json.loads((path / INDEX_FILE).read_bytes())
            check_format(index["format"], path / INDEX_FILE)
            if index["digest"] == value_digest(index["content"]):
                return cls(path, **index["content"])
        except (ValueError, TypeError, KeyError):
            pass
        raise NmtError(f"{path / INDEX_FILE} is unfinished or damaged. Prepare it, or copy it, again.")

    @property
    def layer(self) -> Layer:
        return {f"data.{name}": value for name, value in self.settings.items()}

    def splits(self, wanted: Languages | None) -> Splits:
        """Its training pairs can be counted, but not read: they are no longer text."""
        languages = split_langs(self.langs)
        if wanted and not same_languages(wanted, languages):
            raise NmtError(f"{self.path} was prepared for {self.langs}, and serves no other direction")

        def refuse() -> Iterator[Pair]:
            raise NmtError(f"{self.path} is a prepared corpus, which only `nmt train` takes, and as its only --data")

        def held_out(split: str) -> Iterator[Pair]:
            return map(tuple, self.metadata[split])

        reader = partial(Reader, languages, files=[self.path / INDEX_FILE])
        train = reader(refuse, quick_count=lambda: self.metadata["report"]["read"])
        return {"train": [train], **{split: [reader(partial(held_out, split))] for split in ("valid", "test")}}

    def check(self, settings: DataSettings, vocabulary: bytes | None) -> None:
        """Refuses a copy that is not whole, and settings that it was not prepared with."""
        for name in FILES:
            if not (self.path / name).is_file() or checksum(self.path / name) != self.checksums[name]:
                raise NmtError(f"{self.path / name} is missing, cut off or damaged. Copy it again.")
        if settings.weights:
            raise NmtError(f"{self.path} has the weights that it was prepared with. Give --weight to --prepare.")
        for name, value in self.settings.items():
            if getattr(settings, name) != value:
                raise NmtError(
                    f"{self.path} was prepared with data.{name}: {value}. For another value, prepare it anew."
                )
        if vocabulary and vocabulary != (self.path / VOCABULARY_FILE).read_bytes():
            raise NmtError(f"{self.path} was prepared with another vocabulary than this run is to have")


def check_destination(folder: Path) -> None:
    """It must be new or empty, or hold nothing but a prepared corpus, whole or in part."""
    check_writable(folder / INDEX_FILE)
    own = {INDEX_FILE, *FILES} if (folder / INDEX_FILE).exists() else set()
    if folder.is_dir() and (others := [one for one in folder.iterdir() if one.name not in own and not is_partial(one)]):
        raise NmtError(f"{folder} holds other files, such as {others[0].name}. Name a new folder for --prepare.")


def write_prepared(folder: Path, name: str, config: Config, store: Path, metadata: dict[str, Any]) -> None:
    """Copies the files of `store`. An empty index marks the folder as ours, and the whole one comes last."""
    write_atomic(folder / INDEX_FILE, "")
    for file in FILES:
        with atomic(folder / file) as partial_file:
            shutil.copyfile(store / file, partial_file)
    content = {
        "name": name,
        "langs": config.data.langs,
        "preset": config.preset,
        # The weights go by `--data`, of which the folder is just one. They are among the metadata.
        "settings": shaping_settings(config.data) | {"weights": None},
        "metadata": metadata,
        "checksums": {file: checksum(folder / file) for file in FILES},
    }
    content = json.loads(json.dumps(content))  # As it will be read, with lists for tuples.
    write_atomic(
        folder / INDEX_FILE, json.dumps({"format": FORMAT, "digest": value_digest(content), "content": content})
    )
