"""A run folder: the paths of its files, and their checks. It needs no torch."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pydantic import TypeAdapter

from nmt.pretrained.families import CONFIG_FILE, Description
from nmt.runs import hub, migrate
from nmt.runs.checksums import changes_since, verify_checksum
from nmt.runs.log import read_log
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules, data_rules_of
from nmt.runs.progress import Progress
from nmt.runs.teacher_record import TeacherRecord
from nmt.settings.layers import check_format, read_config, validated
from nmt.settings.plugins import require_plugins
from nmt.settings.schema import FORMAT, Config, SearchSettings
from nmt.support.digests import file_digest
from nmt.support.errors import NmtError, as_usage
from nmt.support.languages import split_langs

RUNS_FOLDER = Path("runs")
VOCABULARY_FILE = "sentencepiece.model"
EXPORT_FILE = "export.json"
HELD_OUT_FILE = "held-out.txt"
CHECKPOINTS = "checkpoints"
PRETRAINED_USES = "`nmt translate`, `nmt eval`, `nmt serve`, --teacher and --reverse"
# For messages: what each task's model is called, the command that trains it, and one that uses it.
COMMANDS_BY_TASK = {
    "translation": ("a translator", "nmt train", "nmt translate"),
    "language": ("a language model", "nmt lm train", "nmt lm sample"),
}
_PROGRESS = TypeAdapter(Progress)


@dataclass(frozen=True)
class Run:
    """The folder of one model, which may be trained, in training, or not yet begun."""

    path: Path
    is_export: ClassVar[bool] = False
    is_pretrained: ClassVar[bool] = False

    @classmethod
    def open(cls, path: str | Path, task: str | None = "translation") -> "Run":
        """Opens a trained run, or raises an error that says what the folder lacks.

        `path` may be `hf:OWNER/NAME`. The run must be for `task`, unless that is None.
        """
        run = cls(find_folder(path))
        if run.holds_export:
            raise NmtError(f"{path} is an export, which only translates, scores and aligns. Use its run.")
        run.require_model(path, task)
        return run

    def require_model(self, path: str | Path, task: str | None) -> None:
        """Raises an error unless the folder holds a whole model for `task`. `path` is what the user called it."""
        if not self.path.is_dir():
            cause = "it is a file" if self.path.exists() else "it does not exist"
            raise NmtError(f"{path} is not a run folder: {cause}")
        if self.holds_pretrained:
            Description(self.path, str(path))  # Refuses a model that is no translator.
            raise NmtError(f"{path} is a pretrained translator. It works only in {PRETRAINED_USES}.")
        for needed in (self.weights_file, self.config_file, self.vocabulary_file):
            if not needed.is_file():
                raise NmtError(f"{path} holds no model: {needed.name} is missing. {_how_to_train(task)}")
        if task:
            self.require_task(task)

    @property
    def holds_export(self) -> bool:
        return (self.path / EXPORT_FILE).exists()

    @property
    def holds_pretrained(self) -> bool:
        """Whether the folder holds a model in the format of `transformers`."""
        return (self.path / CONFIG_FILE).exists() and not self.config_file.exists()

    def require_own(self, feature: str) -> None:
        """Raises an error if this is a pretrained translator, since only nmt's own models have `feature`."""

    def check_search(self, settings: SearchSettings) -> None:
        if settings.sample:
            self.require_own("sampling")
        if settings.coverage_penalty:
            self.require_own("a coverage penalty")

    def is_for(self, task: str) -> bool:
        """Tells whether the run is for `task`. An unreadable config passes, and is refused later with its own error."""
        with suppress(NmtError):
            return self.config.model.task == task
        return True

    def require_task(self, task: str) -> None:
        if not self.is_for(task):
            what, train, use = COMMANDS_BY_TASK[self.config.model.task]
            wanted = COMMANDS_BY_TASK[task][0]
            raise NmtError(f"{self.path} is {what}, not {wanted}. It goes with `{train}` and `{use}`.")

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def weights_file(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def weights_digest(self) -> str:
        return file_digest(self.weights_file)

    @property
    def vocabulary_file(self) -> Path:
        return self.path / VOCABULARY_FILE

    @property
    def log_file(self) -> Path:
        return self.path / "log.jsonl"

    @property
    def resume_file(self) -> Path:
        return self.path / "resume.safetensors"

    @property
    def finished_file(self) -> Path:
        """An empty file by which a script can tell that the run has ended."""
        return self.path / "finished"

    @property
    def checkpoints(self) -> list["Run"]:
        """The checkpoints that `training.keep_checkpoints` kept, oldest first. Each is a run folder."""
        folders = (folder for folder in self.path.glob(f"{CHECKPOINTS}/step-*") if folder.name[5:].isdecimal())
        return [Run(folder) for folder in sorted(folders, key=lambda folder: int(folder.name[5:]))]

    @property
    def is_checkpoint(self) -> bool:
        return self.path.parent.name == CHECKPOINTS and Run(self.path.parent.parent).exists

    @property
    def cache_folder(self) -> Path:
        return self.path / "cache"

    @property
    def tensorboard_folder(self) -> Path:
        return self.path / "tensorboard"

    @property
    def exists(self) -> bool:
        """Whether training has begun here. It may have no weights yet."""
        if self.weights_file.exists() or self.resume_file.exists():
            return True
        return self.config_file.exists() and self.vocabulary_file.exists()  # A config alone may be the user's own.

    def own_files(self) -> list[Path]:
        """Returns the files that nmt writes in this folder, or none if no run has begun here.

        The resume state is first.
        """
        files = [self.resume_file, self.weights_file, self.log_file, self.config_file, self.vocabulary_file]
        if self.finished_file.is_file() and not self.finished_file.stat().st_size:
            files.append(self.finished_file)
        if self.holds_export:
            files += [self.path / EXPORT_FILE, self.path / "README.md", *self.path.glob("*coder.onnx")]
        with suppress(NmtError):
            files += [self.path / HELD_OUT_FILE] if self.config.model.task == "language" else self.test_files
        return files if self.exists else []

    @cached_property
    def config(self) -> Config:
        return read_config(self.config_file)

    @property
    def languages(self) -> tuple[str, str]:
        if not self.config.data.langs:
            raise NmtError(f"{self.config_file} names no languages: data.langs is missing")
        return split_langs(self.config.data.langs)

    @property
    def test_files(self) -> tuple[Path, Path]:
        source, target = self.languages
        return self.path / f"test.{source}", self.path / f"test.{target}"

    @property
    def test_digests(self) -> list[str | None]:
        return [file_digest(path) if path.is_file() else None for path in self.test_files]

    @property
    def has_attention(self) -> bool:
        self.require_plugins()
        return self.config.model.has_attention

    def require_plugins(self) -> None:
        require_plugins(self.config, self.path)

    @property
    def max_training_length(self) -> int:
        """The length of the longest source trained on.

        If the run did not record it, the most that its settings allow.
        """
        return self.metadata.get("longest_source") or self.config.data.max_length * self.config.data.join

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """The metadata that was saved with the weights: `started`, `step`, `valid_bleu` and more."""
        metadata = read_metadata(self.weights_file)
        if "progress" in metadata:
            raise NmtError(f"{self.weights_file} holds a resume state, not a model. Restore it from a copy.")
        return metadata

    @property
    def teacher(self) -> TeacherRecord | None:
        return self.metadata.get("teacher")

    def verify_model(self) -> None:
        """Refuses weights that are damaged, or were not trained with this folder's vocabulary and settings."""
        self._verify(self.weights_file, self.metadata)

    def verify_resume_state(self) -> None:
        """Checks the resume state as `verify_model` checks the weights, and that both come from one run."""
        progress = self.read_progress()
        if progress:
            self._verify(self.resume_file, read_metadata(self.resume_file))
        if progress and self.weights_file.exists():
            self.verify_model()
            if self.metadata.get("started", progress.started) != progress.started:
                raise NmtError(f"{self.resume_file} and {self.weights_file.name} come from different runs")

    def _verify(self, file: Path, metadata: dict[str, Any]) -> None:
        verify_checksum(file, metadata)
        if not (trained_with := metadata.get("trained_with")):
            return
        if file_digest(self.vocabulary_file) != trained_with["vocabulary"]:
            cause = "it is another run's, or truncated or damaged"
            raise NmtError(f"{self.vocabulary_file} is not the vocabulary that {file.name} was trained with: {cause}")
        if changes := changes_since(trained_with["settings"], self.config):
            raise NmtError(f"{self.config_file} does not fit {file.name}: in training, {changes}")

    @property
    def code(self) -> str | None:
        """The digest of the code that began the run, if it was recorded."""
        if self.weights_file.exists():
            return self.metadata.get("code")
        progress = self.read_progress()
        return progress.code if progress else None

    @property
    def data_rules(self) -> DataRules:
        """The rules by which this run's data was prepared, or the current ones if it has no resume state."""
        progress = self.read_progress()
        return data_rules_of(progress.data_rules, self.path) if progress else CURRENT_RULES

    def read_progress(self) -> Progress | None:
        """Returns the progress in the resume state, or None if the run has no resume state."""
        if not self.resume_file.exists():
            return None
        try:
            return _PROGRESS.validate_python(migrate.upgraded_progress(read_metadata(self.resume_file).get("progress")))
        except ValueError:
            advice = "Restore it from a copy, or start from the run's weights with --init."
            raise NmtError(f"{self.resume_file} holds no resume state. {advice}") from None

    def log(self) -> list[dict[str, Any]]:
        return read_log(self.log_file)

    def summary(self) -> dict[str, Any]:
        """Returns the run's state and settings, as `nmt info` shows them."""
        metadata = self.metadata if self.weights_file.exists() else {}
        progress = None
        with suppress(NmtError, OSError):
            progress = self.read_progress()
        saved = vars(progress) if progress else metadata
        rows = self.log()
        last_row = rows[-1] if rows else saved
        return {
            "path": str(self.path),
            **{name: metadata.get(name) for name in ("started", "parameters", "valid_bleu", "valid_loss")},
            "teacher": metadata.get("teacher"),
            "weights_step": metadata.get("step"),
            **{name: last_row.get(name, 0) for name in ("step", "target_tokens", "seconds")},
            "budget_spent": last_row.get("budget_spent", progress.spent) if progress else None,
            "seconds_left": _seconds_left(last_row, progress),
            "finished": bool(progress.finished) if progress else None,
            "settings": self.config.model_dump(),
        }


def _seconds_left(last_row: Mapping[str, Any], progress: Progress | None) -> float | None:
    """Estimates the training time that is left. It prefers the log, which is newer than the last checkpoint."""
    if not progress or progress.finished or not (spent := last_row.get("budget_spent", progress.spent)):
        return None
    return last_row.get("seconds", 0) * (1 - spent) / spent


def read_metadata(path: Path) -> dict[str, Any]:
    """Returns the JSON metadata that `nmt.runs.checkpoint` stores in the header of a safetensors file."""
    from safetensors import SafetensorError, safe_open

    try:
        # The file is also opened in the plain way, because only that error says why it cannot be read.
        with path.open("rb"), safe_open(path, "numpy") as tensors:
            metadata = dict(json.loads((tensors.metadata() or {}).get("nmt", "{}")))
    except OSError as error:
        raise NmtError(f"cannot read {path}: {error.strerror or error}") from error
    except (SafetensorError, ValueError, TypeError) as error:
        raise NmtError(f"{path} is truncated or damaged ({error})") from error
    check_format(metadata.get("format", FORMAT), path)
    return metadata


def search_settings(runs: Sequence[Run], overrides: Mapping[str, Any]) -> SearchSettings:
    """Returns the search settings for an ensemble of `runs`: those of the first run, with `overrides`."""
    own = dict(runs[0].config.search) if runs else {}
    with as_usage():
        settings = validated(SearchSettings, {**own, **overrides}, "search.")
    for run in runs:
        run.check_search(settings)
    if settings.coverage_penalty and runs and not any(run.has_attention for run in runs):
        raise NmtError(f"a coverage penalty needs attention, and {runs[0].path} has none")
    return settings


def find_folder(path: str | Path) -> Path:
    """Returns the folder that `path` names. For `hf:OWNER/NAME` that is a download."""
    is_on_hub = str(path).startswith(hub.PREFIX) and not Path(path).exists()
    return hub.fetch(str(path)) if is_on_hub else Path(path)


def _how_to_train(task: str | None) -> str:
    return f"Train one with `{COMMANDS_BY_TASK[task or 'translation'][1]}`."
