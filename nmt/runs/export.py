"""An export's folder. Commands that only translate, score or align take it in place of a run."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nmt.runs.checksums import changes_since
from nmt.runs.folder import EXPORT_FILE, Run
from nmt.settings.layers import check_format
from nmt.support.digests import file_digest
from nmt.support.errors import NmtError
from nmt.support.files import cache_folder


@dataclass(frozen=True)
class Export(Run):
    is_export = True

    @property
    def weights_file(self) -> Path:
        return self.path / "decoder.onnx"

    @property
    def encoder_file(self) -> Path:
        return self.path / "encoder.onnx"

    @property
    def metadata_file(self) -> Path:
        return self.path / EXPORT_FILE

    @property
    def card_file(self) -> Path:
        return self.path / "README.md"

    @property
    def cache_folder(self) -> Path:
        """Cached translations lie outside the export, because its folder is made to be shared."""
        return cache_folder() / "exports"

    @property
    def has_attention(self) -> bool:
        """The settings tell this only for a built-in attention."""
        recorded = self.metadata.get("has_attention")
        return self.config.model.has_attention if recorded is None else recorded

    def require_plugins(self) -> None:
        """Requires none, because the graphs hold all that a plug-in computes."""

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Returns the metadata of its run, with `int8`, `shortlist` and the `digests` of its files."""
        try:
            metadata = dict(json.loads(self.metadata_file.read_bytes()))
            check_format(metadata["format"], self.metadata_file)
            return metadata | {"digests": dict(metadata["digests"])}
        except (ValueError, TypeError, KeyError, RecursionError):
            raise NmtError(f"{self.metadata_file} is damaged. Export the run again, to a new folder.") from None

    def verify_model(self) -> None:
        for path in (self.encoder_file, self.weights_file, self.vocabulary_file):
            if not path.is_file() or file_digest(path) != self.metadata["digests"].get(path.name):
                raise NmtError(f"{path} is missing, damaged or another export's. Export again with --overwrite.")
        if "trained_with" in self.metadata and (
            changes := changes_since(self.metadata["trained_with"]["settings"], self.config)
        ):
            raise NmtError(f"{self.config_file} does not fit the graphs: in training, {changes}")
