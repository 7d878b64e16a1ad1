"""The training loop. It updates a model until the budget is spent, and logs, validates and saves on the way.

The budget is a limit on target tokens, steps or epochs, whichever is reached first. The learning rate, the length
curriculum and the validations are all scheduled by the fraction of the budget that is spent.
"""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from nmt.model.cells import spectral_radii
from nmt.runs.checkpoint import copy_tensors, load_tensors, save_tensors, weights_of
from nmt.runs.checksums import training_record
from nmt.runs.folder import Run
from nmt.runs.lineage import text_sources
from nmt.runs.progress import Progress
from nmt.settings.schema import Config
from nmt.support.console import duration, note, warn
from nmt.support.console import progress as progress_bar
from nmt.support.digests import code_digest, file_digest
from nmt.support.errors import NmtError
from nmt.support.hardware import adapt_threads, peak_memory_gb
from nmt.support.processes import caught_signals
from nmt.training.folder import keep_checkpoint
from nmt.training.log import Log, finite_or_none
from nmt.training.optimizers import learning_rate_factor
from nmt.training.tasks import Task
from nmt.training.update import StopAfterUpdate, Updater

MAX_SKIPPED_IN_A_ROW = 10  # A step is skipped if its gradient is not finite. So many in a row mean divergence.
LONG_RUN_SECONDS = 6 * 3600  # A run on a CPU that will take longer gets a warning.
SECONDS_BETWEEN_READS_ON_GPU = 1  # Reading the loss at every step would stall the GPU.


class Trainer:
    """Trains one run. The `task` supplies batches and validation, and the `updater` changes the weights.

    In distributed training every process has a trainer, but only rank 0 validates and writes files.
    """

    def __init__(self, run: Run, config: Config, task: Task, updater: Updater) -> None:
        """Continues from the run's resume state, if it has one."""
        self.run, self.task, self.updater = run, task, updater
        self.config, self.settings = config, config.training
        self.processes = updater.processes
        self.vocabulary_digest = file_digest(run.vocabulary_file)
        self.on_cpu = updater.device.type == "cpu"
        self.progress = run.read_progress() or Progress(
            task.fingerprint, code_digest(), data_rules=task.data_rules.version
        )
        if self.progress.step == 0:
            self.progress.learned_from = text_sources(config)
        self.loss: float | None = None  # The mean training loss in the log's last row.
        self.log: Log | None = None
        self.learning_rate = 0.0
        self.timed_since = self.saved_at = self.shown_at = 0.0  # Readings of `time.monotonic()`.
        self.may_warn_of_long_run = self.on_cpu and self.processes.is_rank_0
        if self.progress.data != task.fingerprint:
            raise NmtError(f"the corpus (data.sources) has changed since {run.path} began. Use --init or --overwrite.")
        self.carried = {f"carried.{name}": part for name, part in task.carried_state(updater.model).items()}
        if run.resume_file.exists():
            saved, _ = load_tensors(run.resume_file)
            updater.restore(saved, run.resume_file)
            copy_tensors(self.carried, {name: saved[name] for name in saved.keys() & self.carried}, run.resume_file)
        step_of_rank_0 = self.processes.from_rank_0(self.progress.step)
        if self.processes.any(self.progress.step != step_of_rank_0):
            raise NmtError(
                f"the processes see different checkpoints in {run.path}: all machines must share that folder"
            )

    def is_finished(self) -> bool:
        """Tells whether the run has ended, and has not been given a larger budget to spend since."""
        if self.progress.finished is None:
            return False
        budgets = zip(self.settings.budgets, self.progress.finished, strict=True)
        has_grown = any((new or math.inf) > (old or math.inf) for new, old in budgets)  # None means no limit.
        return self.fraction_spent() >= 1 or not has_grown

    def fraction_spent(self) -> float:
        """Returns the fraction of the budget that is spent, from 0 to 1."""
        return self.progress.fraction_spent(self.settings.budgets, self.task.epoch_size)

    def train(self, max_minutes: float | None) -> str | None:
        """Trains until the run is finished, and returns None.

        If it has to stop sooner, it saves a checkpoint and returns the reason: a signal's name, or `time`.
        """
        progress, settings, processes = self.progress, self.settings, self.processes
        self._begin()
        began = self.saved_at = self.timed_since = time.monotonic()
        with caught_signals() as caught, progress_bar("training", 1.0, quiet=not processes.is_rank_0) as show:
            for validating in self._steps():
                now = time.monotonic()
                # Signals and clocks differ between the processes, which must all take the same decisions.
                signalled = processes.any(bool(caught))
                out_of_time = max_minutes is not None and processes.any(now - began >= 60 * max_minutes)
                long_unsaved = processes.any(now - self.saved_at >= 60 * settings.save_minutes)
                checkpoint_due = long_unsaved or progress.step % settings.save_every == 0
                saving = signalled or out_of_time or checkpoint_due or validating
                if saving or progress.step == 1 or progress.step % settings.report_every == 0:
                    self._log_validate_and_save(validating, saving)
                if self.on_cpu or now - self.shown_at >= SECONDS_BETWEEN_READS_ON_GPU:
                    self._show_progress(show)
                if progress.finished:
                    break
                if signalled:
                    return caught[0] if caught else "a signal"
                if out_of_time:
                    return "time"
        return None

    def _begin(self) -> None:
        """Opens the log, and saves the first checkpoint of a new run."""
        progress = self.progress
        if progress.finished:  # The run goes on under a larger budget.
            progress.finished = None
            progress.since_best = 0
        progress.spent = self.fraction_spent()
        if self.processes.is_rank_0:
            self.log = Log(self.run, progress.step, self.settings.tensorboard)
        if progress.step == 0:
            self.save(with_model=False)  # From here on, a run with weights always has its resume state too.
            if self.settings.init:  # In fine-tuning, the initial weights stay the best until others beat them.
                progress.best = {}
                self._validate()
                self.save(with_model=bool(progress.best))

    def _steps(self) -> Iterator[bool]:
        """Updates the weights on one batch after another. After each update, yields whether a validation is due."""
        progress, settings = self.progress, self.settings
        for examples, corpus_items, next_position in self.task.batches(progress.position, self.fraction_spent):
            spent_before = progress.spent
            progress.step += 1
            progress.position = next_position
            progress.pairs += corpus_items
            progress.source_tokens += examples.source_tokens
            progress.target_tokens += examples.target_tokens
            progress.spent = self.fraction_spent()
            self.learning_rate = settings.learning_rate * learning_rate_factor(settings, spent_before, progress.spent)
            adapt_threads()
            self.updater.check_backend(examples)
            try:
                self.updater.update(examples, self.learning_rate, progress.step)
            except StopAfterUpdate:
                self._log_validate_and_save(validating=False, saving=True)
                raise
            # The validations divide the budget into equal intervals.
            ends_interval = int(progress.spent * settings.validations) > int(spent_before * settings.validations)
            yield ends_interval or progress.spent >= 1

    def _log_validate_and_save(self, validating: bool, saving: bool) -> None:
        """Writes a row of the log, and validates and saves if asked to. None of this counts as training time."""
        progress, settings = self.progress, self.settings
        report = self.updater.take_report()
        progress.seconds += time.monotonic() - self.timed_since
        self.loss = report["loss"]
        row = {name: getattr(progress, name) for name in ("step", "target_tokens", "source_tokens", "seconds")}
        row |= {**report, "learning_rate": self.learning_rate, "budget_spent": progress.spent}
        try:
            self._check_divergence(saving)
            if validating:
                row |= self._validate()
        finally:
            if self.log:
                now = datetime.now(UTC).isoformat(timespec="seconds")
                self.log.write(row | {"time": now, "peak_memory_gb": peak_memory_gb(self.updater.device)})
        if validating and settings.keep_checkpoints and self.processes.is_rank_0:
            scores = finite_or_none({name: value for name, value in row.items() if name.startswith("valid_")})
            keep_checkpoint(self.run, progress.step, settings.keep_checkpoints, partial(self._save_model, scores))
        stops_early = settings.patience is not None and progress.since_best >= settings.patience
        if validating and (progress.spent >= 1 or stops_early):
            progress.finished = settings.budgets
        if saving:
            # The model file holds the best weights, or the latest as long as no validation has chosen any.
            self.save(with_model=not progress.best or progress.best["step"] == progress.step)
        self.timed_since = time.monotonic()

    def _check_divergence(self, saving: bool) -> None:
        """Stops training if it skips step after step, or is about to save weights that are not finite."""
        limit = min(MAX_SKIPPED_IN_A_ROW, max(2, self.progress.step))  # Early on, it is enough that all were skipped.
        is_stuck = self.updater.counters["skipped_in_a_row"].item() >= limit
        if is_stuck or (saving and not all(weight.isfinite().all() for weight in self.updater.model.parameters())):
            raise NmtError(
                f"training diverged by step {self.progress.step}: the loss or its gradient is no longer finite. "
                "The last checkpoint is intact: go on with --resume and a lower --set training.learning_rate."
            )

    def _validate(self) -> dict[str, Any]:
        """Scores the model on the validation set, tracks the best scores, and returns the figures for the log."""
        progress, task, updater = self.progress, self.task, self.updater
        scores = task.validate(updater.kept_model, updater.backend) if self.processes.is_rank_0 else {}
        if scores:
            is_finite = all(map(math.isfinite, scores.values()))
            is_best = is_finite and (not progress.best or task.rank(scores) > task.rank(progress.best))
            if is_best:
                progress.best = finite_or_none({"step": progress.step, **scores})
                progress.since_best = 0
            else:
                progress.since_best += 1
            note(f"step {progress.step:,}: {task.describe(scores)}{' (best)' if is_best else ''}")
            if is_finite and (sample := task.sample(updater.kept_model, updater.backend)):
                note(f"  {sample}")
        # Every process needs this count, so that all of them stop early at the same step.
        progress.since_best = int(self.processes.from_rank_0(progress.since_best))
        if not self.processes.is_rank_0:
            return {}
        return {**scores, "spectral_radius": spectral_radii(updater.model)}

    def save(self, with_model: bool) -> None:
        """Writes the resume state, and with `with_model` also the model file. Every process must call it.

        The model is written first. A crash between the two files then repeats some steps, but loses no best weights.
        """
        progress, state = self.progress, self.updater.state()
        for name, part in self.carried.items():
            # After a step each process holds its own rows, and zeros elsewhere, so their sum is the whole state.
            state[name] = self.processes.summed(part) if progress.step else part
        if self.processes.is_rank_0:
            if with_model:
                self._save_model(progress.best, self.run.weights_file)
            trained_with = training_record(self.config, self.vocabulary_digest, "training.optimizer")
            save_tensors(self.run.resume_file, state, {"progress": asdict(progress), "trained_with": trained_with})
        self.saved_at = time.monotonic()

    def _save_model(self, scores: dict[str, Any], path: Path) -> None:
        progress, model = self.progress, self.updater.kept_model
        metadata = {
            "started": progress.started,
            "code": progress.code,
            "step": progress.step,
            **scores,
            **self.task.metadata,
            "parameters": model.parameter_count,
            "trained_with": training_record(self.config, self.vocabulary_digest),
            "learned_from": progress.learned_from,
        }
        save_tensors(path, weights_of(model), metadata)

    def _show_progress(self, show: Callable[..., None]) -> None:
        """Updates the progress bar, and warns once if the run will take very long on this CPU."""
        progress, loss = self.progress, self.updater.latest_loss.item()
        self.shown_at = time.monotonic()
        seconds = progress.seconds + self.shown_at - self.timed_since
        seconds_left = seconds * (1 - progress.spent) / progress.spent
        left, speed = duration(seconds_left), progress.target_tokens / seconds
        show(progress.spent, f"step {progress.step:,}  loss {loss:.3g}  {speed:,.0f} tokens/s  {left} left")
        margin = max(1, 10 / progress.step)  # The first steps are slow, so early estimates are too high.
        if self.may_warn_of_long_run and seconds_left > LONG_RUN_SECONDS * margin:
            self.may_warn_of_long_run = False
            warn(f"on this CPU the run will take about {left}. Use a GPU, or {self.task.advice_if_slow}")
