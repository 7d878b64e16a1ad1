"""A pretrained translator's folder. Commands that only translate take it in place of a run."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nmt.pretrained.families import Description, Prompt, weight_files
from nmt.runs import hub
from nmt.runs.folder import Run
from nmt.settings.schema import Config
from nmt.support.cache import locked_entry, stamp
from nmt.support.console import note
from nmt.support.digests import value_digest
from nmt.support.errors import NmtError, require_extra
from nmt.support.files import cache_folder
from nmt.support.languages import join_langs

MODEL_SUFFIXES = (".json", ".model", ".spm", ".safetensors", ".bin")


@dataclass(frozen=True)
class Pretrained(Run):
    """A model in the format of `transformers`, for one of its pairs of languages."""

    description: Description
    prompt: Prompt
    is_pretrained = True

    @classmethod
    def in_folder(cls, folder: Path, name: str, langs: str | None) -> "Pretrained":
        """Opens the model for the pair `langs`. It neither fetches nor reads the weights."""
        description = Description(folder, name)
        require_extra("pretrained", f"the pretrained translator {name}", "ctranslate2", "tokenizers", "transformers")
        return cls(folder, description, description.prompt(langs))

    @cached_property
    def config(self) -> Config:
        """The default settings, with the model's languages. Its spans are protected by masks."""
        data = {"sources": [self.description.name], "langs": join_langs(*self.prompt.languages), "protect_spans": True}
        return Config.model_validate({"data": data})

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return {"longest_source": self.description.positions}

    @property
    def has_attention(self) -> bool:
        """The model's attention places markup, but is not shown."""
        return False

    def require_own(self, feature: str) -> None:
        raise NmtError(f"{feature} is not available with a pretrained translator, such as {self.description.name}")

    @property
    def cache_folder(self) -> Path:
        return cache_folder() / "exports"

    @property
    def weights_digest(self) -> str:
        return value_digest([self._version, self.prompt])

    @property
    def _version(self) -> str:
        """A text that changes whenever the model does: its commit on the hub, or else a stamp of its files."""
        if listing := hub.read_listing(self.path):
            return listing.commit
        return stamp(sorted(path for path in self.path.iterdir() if path.suffix in MODEL_SUFFIXES))

    def converted(self) -> tuple[Path, dict[str, Any]]:
        """Returns the folder and the metadata of the model's conversion, which the first call makes in the cache."""
        name = self.description.name
        with locked_entry("converted", str(self.path.resolve()), self._version) as entry:
            if metadata := entry.metadata():
                return entry.folder, metadata
            hub.fetch_weights(self.path)
            weight_files([path.name for path in self.path.iterdir()], name)  # Refuses before the slow imports.
            note(f"Converting {name} to 8-bit weights. This is done once.")
            from nmt.pretrained.conversion import convert

            try:
                entry.clear()
                metadata = convert(self.description, entry.folder)
                entry.finish(metadata)  # Only this marks the conversion as whole.
            except OSError as error:
                advice = "The cache needs free space, or set NMT_CACHE to another folder."
                raise NmtError(f"cannot convert {name} into {entry.folder}: {error}. {advice}") from error
            finally:
                if not entry.metadata():
                    shutil.rmtree(entry.folder, ignore_errors=True)
            return entry.folder, metadata
