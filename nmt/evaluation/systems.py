"""The systems that are scored, and the cache of their translations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nmt.evaluation.labels import ensemble_members, label_systems
from nmt.runs.folder import Run, search_settings
from nmt.runs.listing import find_runs
from nmt.runs.opening import open_run_or_export, open_translator
from nmt.runs.teacher_record import scored_against
from nmt.settings.plugins import plugin_digest
from nmt.support.cache import load_result, save_result
from nmt.support.console import counted, note
from nmt.support.digests import dependency_digest, file_digest, value_digest
from nmt.support.errors import NmtError
from nmt.text.words import shown_words

if TYPE_CHECKING:
    from nmt.decoding.sentences import SentenceTranslator

TRANSLATING_CODE = (__name__, "nmt.model")  # The model's kinds are found by name, so no import leads to them.

Weights = list[list[float]]  # Attention by output word, then by source word.


@dataclass(frozen=True)
class System:
    """A translation of the test set, and what is known of the model that wrote it."""

    name: str
    outputs: list[str]
    search: dict[str, Any] | None = None
    max_training_length: int | None = None
    log: list[dict[str, Any]] = field(default_factory=list)
    attention: Callable[[list[str], list[str]], list[Weights | None] | None] | None = None
    """Finds the attention for some sources and outputs, if there is any. Costly, so only on demand."""
    validated_against: str = ""  # Follows the name beside its training curves, if a teacher wrote their references.


@dataclass
class CachedTranslator:
    """Translates with a run or an ensemble of runs, and keeps the results in the first run's `cache/` folder."""

    runs: list[Run]
    search: dict[str, Any]  # Every search setting.
    device: str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        for run in self.runs:
            run.require_plugins()  # Also for cached results, since the plug-in's code is part of their key.

    @classmethod
    def open(
        cls,
        path: str,
        overrides: dict[str, Any],
        device: str = "auto",
        threads: int | None = None,
        langs: str | None = None,
    ) -> Self:
        """Opens `DIR`, or the ensemble `DIR+DIR`. `overrides` replace the runs' search settings."""
        runs = [open_translator(folder, langs) for folder in ensemble_members(path)]
        return cls(runs, search_settings(runs, overrides).model_dump(), device, threads)

    @property
    def name(self) -> str:
        return "+".join(run.name for run in self.runs)

    @property
    def has_attention(self) -> bool:
        return any(run.has_attention for run in self.runs)

    def load(self) -> "SentenceTranslator":
        """Loads the model. Cached results need neither this nor torch."""
        from nmt.decoding.sentences import SentenceTranslator

        return SentenceTranslator.load(self.runs, device=self.device, threads=self.threads, **self.search)

    def system(self, name: str, sources: list[str]) -> System:
        """Returns the translations of `sources` as a system to be scored."""

        def translate() -> list[str]:
            from nmt.decoding.sentences import translate_within_limit

            note(f"Translating {counted(len(sources), 'line')} with {name}")
            return translate_within_limit(self.load(), sources)

        outputs = self._cached("translations", [sources, self.search], translate)
        cap = min((run.max_training_length for run in self.runs if not run.is_pretrained), default=None)
        log = self.runs[0].log() if len(self.runs) == 1 else []
        return System(name, outputs, self.search, cap, log, self.attention, scored_against(self.runs[0].teacher))

    def attention(self, sources: list[str], outputs: list[str]) -> list[Weights | None] | None:
        """Returns each pair's attention between words: None for a pair that is too long, or for a model without."""

        def align() -> list[Weights | None]:
            from nmt.decoding.limits import within_limit

            translator = self.load()
            fits = [within_limit(translator.vocabulary, *pair) for pair in zip(sources, outputs, strict=True)]
            found = iter(translator.align_tokens([*compress(sources, fits)], [*compress(outputs, fits)], shown_words))
            return [next(found).weights.astype(float).round(2).tolist() if fit else None for fit in fits]

        return self._cached("attention", [sources, outputs], align) if self.has_attention else None

    def has_translated(self, sources: list[str]) -> bool:
        """Tells whether the translations of `sources` are in the cache."""
        path = self._cache_file("translations", [sources, self.search])
        return load_result(path, path.name) is not None

    def _cache_file(self, kind: str, inputs: list[Any]) -> Path:
        key = value_digest([dependency_digest(*TRANSLATING_CODE), list(map(_model_key, self.runs)), inputs])
        return self.runs[0].cache_folder / f"{kind}-{key}.json"

    def _cached(self, kind: str, inputs: list[Any], compute: Callable[[], Any]) -> Any:
        path = self._cache_file(kind, inputs)
        if (result := load_result(path, path.name)) is not None:
            return result
        result = compute()
        try:
            save_result(path, path.name, result)
        except NmtError:
            note(f"The {kind} will not be cached: {path.parent} cannot be written.")
        return result


def open_attention_models(
    specs: Sequence[str], search: dict[str, Any], device: str, threads: int | None
) -> dict[str, CachedTranslator]:
    """Opens each `[NAME=]DIR`, or else the newest run that has attention. A run without attention is refused."""
    if not specs:
        runs = find_runs()
        specs = [str(next((run for run in reversed(runs) if run.has_attention), runs[-1]).path)]
        note(f"Using {specs[0]}")
    models = {}
    for name, path in label_systems(specs).items():
        for member in ensemble_members(path):
            open_run_or_export(member)  # Refuses a pretrained translator.
        models[name] = CachedTranslator.open(path, search, device, threads)
        if not models[name].has_attention:
            raise NmtError(f"{path} has no attention, so it links no words. Train a model with --attention bahdanau.")
    return models


def _model_key(run: Run) -> list[Any]:
    if run.is_pretrained:
        return [run.weights_digest]
    model = run.config.model
    if run.is_export:  # Its graphs hold the code of any plug-in.
        return [[file_digest(path) for path in sorted(run.path.glob("*coder.onnx"))], file_digest(run.vocabulary_file)]
    return [run.weights_digest, file_digest(run.vocabulary_file), model.model_dump(), plugin_digest(model)]
