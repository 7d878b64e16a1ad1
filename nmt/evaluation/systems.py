"""Runs as systems to be scored, with their translations cached."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nmt.evaluation.labels import ensemble_members
from nmt.evaluation.report import System, Weights
from nmt.runs.folder import Run, search_settings
from nmt.settings.plugins import plugin_digest
from nmt.support.console import counted, note
from nmt.support.digests import code_digest, file_digest, value_digest
from nmt.support.errors import NmtError
from nmt.support.files import write_atomic
from nmt.text.words import shown_words

if TYPE_CHECKING:
    from nmt.decoding.translator import Translator


@dataclass
class CachedTranslator:
    """A run, or an ensemble of runs, whose results are kept in the first run's cache."""

    runs: list[Run]
    search: dict[str, Any]  # Every search setting.
    device: str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        for run in self.runs:
            run.require_plugins()  # Even if all is cached: without its code, nothing shows that the cache is current.

    @classmethod
    def open(cls, path: str, overrides: dict[str, Any], device: str = "auto", threads: int | None = None) -> Self:
        """From `DIR` or `DIR+DIR`."""
        runs = [Run.open(folder, or_export=True) for folder in ensemble_members(path)]
        return cls(runs, search_settings(runs, overrides).model_dump(), device, threads)

    @property
    def name(self) -> str:
        return "+".join(run.name for run in self.runs)

    @property
    def has_attention(self) -> bool:
        return any(run.has_attention for run in self.runs)

    def load(self) -> "Translator":
        from nmt.decoding.translator import Translator

        paths = [run.path for run in self.runs]
        return Translator.load(paths, device=self.device, threads=self.threads, **self.search)

    def system(self, name: str, sources: list[str]) -> System:
        def translate() -> list[str]:
            from nmt.decoding.sentences import translate_within_limit

            note(f"Translating {counted(len(sources), 'line')} with {name}")
            return translate_within_limit(self.load(), sources)

        outputs = self._cached("translations", [sources, self.search], translate)
        cap = min(run.max_training_length for run in self.runs)
        log = self.runs[0].log() if len(self.runs) == 1 else []
        return System(name, outputs, self.search, cap, log, self.attention)

    def attention(self, sources: list[str], outputs: list[str]) -> list[Weights | None] | None:
        def align() -> list[Weights | None]:
            from nmt.decoding.limits import within_limit

            translator = self.load()
            fits = [within_limit(translator.vocabulary, *pair) for pair in zip(sources, outputs, strict=True)]
            found = iter(translator.align_tokens([*compress(sources, fits)], [*compress(outputs, fits)], shown_words))
            return [next(found).weights.astype(float).round(2).tolist() if fit else None for fit in fits]

        return self._cached("attention", [sources, outputs], align) if self.has_attention else None

    def has_translated(self, sources: list[str]) -> bool:
        return _read_cache(self._cache_file("translations", [sources, self.search])) is not None

    def _cache_file(self, kind: str, inputs: list[Any]) -> Path:
        key = value_digest([code_digest(), list(map(_model_key, self.runs)), inputs])
        return self.runs[0].cache_folder / f"{kind}-{key}.json"

    def _cached(self, kind: str, inputs: list[Any], compute: Callable[[], Any]) -> Any:
        path = self._cache_file(kind, inputs)
        if (result := _read_cache(path)) is not None:
            return result
        result = compute()
        try:
            entry = {"checksum": value_digest([path.name, result]), "result": result}
            write_atomic(path, json.dumps(entry, ensure_ascii=False))
        except NmtError:
            note(f"The {kind} will not be cached: {path.parent} cannot be written.")
        return result


def _model_key(run: Run) -> list[Any]:
    model = run.config.model
    return [file_digest(run.weights_file), file_digest(run.vocabulary_file), model.model_dump(), plugin_digest(model)]


def _read_cache(path: Path) -> Any:
    """None unless the file is as it was written, under this name."""
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        entry = json.loads(path.read_bytes())
        if entry["checksum"] == value_digest([path.name, entry["result"]]):
            return entry["result"]
    return None
