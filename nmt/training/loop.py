"""The training loop: spends a budget on a task, and reports, validates and saves on the way."""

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
from nmt.runs.checksums import meaning
from nmt.runs.folder import Run
from nmt.runs.lineage import text_sources
from nmt.runs.progress import Progress
from nmt.settings.schema import Config
from nmt.support.console import duration, note, progress, warn
from nmt.support.digests import code_digest, file_digest
from nmt.support.errors import NmtError
from nmt.support.hardware import adapt_threads, peak_memory_gb
from nmt.support.processes import caught_signals
from nmt.training.folder import keep_checkpoint
from nmt.training.log import Log, strict
from nmt.training.optimizers import rate_factor
from nmt.training.tasks import Task
from nmt.training.update import StopAfterUpdate, Updater

MAX_SKIPPED_IN_A_ROW = 10
LONG_RUN_SECONDS = 6 * 3600
SECONDS_BETWEEN_READS_ON_GPU = 1  # Reading the loss at every step would stall it.


class Trainer:
    def __init__(self, run: Run, config: Config, task: Task, updater: Updater) -> None:
        self.run, self.settings, self.task = run, config.training, task
        self.config, self.updater, self.world = config, updater, updater.world
        self.vocabulary_digest = file_digest(run.vocabulary_file)
        self.on_cpu = updater.device.type == "cpu"
        self.progress = run.read_progress() or Progress(task.fingerprint, code_digest(), legacy_spans=False)
        if not self.progress.step:
            self.progress.learned_from = text_sources(config)
        self.loss: float | None = None  # The mean in the last report.
        self.log: Log | None = None
        self.rate = self.clock = self.saved_at = self.shown_at = 0.0
        self.may_note_long_run = self.on_cpu and self.world.leads
        if self.progress.data != task.fingerprint:
            raise NmtError(f"the corpus (data.sources) has changed since {run.path} began. Use --init or --overwrite.")
        self.carried = {f"carried.{name}": part for name, part in task.carry_for(updater.model).items()}
        if run.resume_file.exists():
            saved, _ = load_tensors(run.resume_file)
            updater.restore(saved, run.resume_file)
            copy_tensors(self.carried, {name: saved[name] for name in saved.keys() & self.carried}, run.resume_file)
        if self.world.any(self.progress.step != self.world.from_leader(self.progress.step)):
            raise NmtError(f"the processes see different saves in {run.path}: all machines must share that folder")

    def is_finished(self) -> bool:
        """Whether the run has ended, and its budget has not grown since."""
        if self.progress.finished is None:
            return False
        budgets = zip(self.settings.budgets, self.progress.finished, strict=True)
        return self.spent() >= 1 or all((new or math.inf) <= (old or math.inf) for new, old in budgets)

    def spent(self) -> float:
        return self.progress.share_of(self.settings.budgets, self.task.epoch_size)

    def train(self, max_minutes: float | None) -> str | None:
        """Trains until the run is finished, or returns why it stopped before: a signal's name, or `time`."""
        now, settings = self.progress, self.settings
        if now.finished:
            now.finished, now.since_best = None, 0
        now.spent = self.spent()
        self.log = Log(self.run, now.step, settings.tensorboard) if self.world.leads else None
        if not now.step:
            self.save(with_model=False)  # From here on, a run with weights always has its resume state too.
        if not now.step and settings.init:  # The weights that it starts from are the ones to beat.
            now.best = {}
            self._validate()
            self.save(with_model=bool(now.best))
        began = self.saved_at = self.clock = time.monotonic()
        with caught_signals() as caught, progress("training", 1.0, quiet=not self.world.leads) as show:
            for validating in self._steps():
                moment = time.monotonic()
                signalled = self.world.any(bool(caught))
                out_of_time = max_minutes is not None and self.world.any(moment - began >= 60 * max_minutes)
                long_unsaved = self.world.any(moment - self.saved_at >= 60 * settings.save_minutes)
                save_due = long_unsaved or now.step % settings.save_every == 0
                saving = signalled or out_of_time or save_due or validating
                if saving or now.step == 1 or now.step % settings.report_every == 0:
                    self._pause(validating, saving)
                if self.on_cpu or moment - self.shown_at >= SECONDS_BETWEEN_READS_ON_GPU:
                    self._show(show)
                if now.finished:
                    break
                if signalled:
                    return caught[0] if caught else "a signal"
                if out_of_time:
                    return "time"
        return None

    def _steps(self) -> Iterator[bool]:
        """Takes one step at a time, and yields whether a validation is due."""
        now, settings = self.progress, self.settings
        for examples, corpus_items, following in self.task.batches(now.position, self.spent):
            before = now.spent
            now.step += 1
            now.position = following
            now.pairs += corpus_items
            now.source_tokens += examples.source_tokens
            now.target_tokens += examples.target_tokens
            now.spent = self.spent()
            self.rate = settings.learning_rate * rate_factor(settings, before, now.spent)
            adapt_threads()
            self.updater.check_backend(examples)
            try:
                self.updater.update(examples, self.rate, now.step)
            except StopAfterUpdate:
                self._pause(validating=False, saving=True)
                raise
            yield int(now.spent * settings.validations) > int(before * settings.validations) or now.spent >= 1

    def _pause(self, validating: bool, saving: bool) -> None:
        """Reports, and validates and saves where that is due. The clock stands still meanwhile."""
        now = self.progress
        report = self.updater.take_report()
        now.seconds += time.monotonic() - self.clock
        self.loss = report["loss"]
        row = {name: getattr(now, name) for name in ("step", "target_tokens", "source_tokens", "seconds")}
        row |= {**report, "learning_rate": self.rate, "budget_spent": now.spent}
        try:
            self._check_health(saving)
            if validating:
                row |= self._validate()
        finally:
            if self.log:
                moment = datetime.now(UTC).isoformat(timespec="seconds")
                self.log.write(row | {"time": moment, "peak_memory_gb": peak_memory_gb(self.updater.device)})
        if validating and self.settings.keep_checkpoints and self.world.leads:
            scores = strict({name: value for name, value in row.items() if name.startswith("valid_")})
            keep_checkpoint(self.run, now.step, self.settings.keep_checkpoints, partial(self._save_model, scores))
        if validating and (now.spent >= 1 or now.since_best >= (self.settings.patience or math.inf)):
            now.finished = self.settings.budgets
        if saving:
            self.save(with_model=not now.best or now.best["step"] == now.step)
        self.clock = time.monotonic()

    def _check_health(self, saving: bool) -> None:
        allowed = min(MAX_SKIPPED_IN_A_ROW, max(2, self.progress.step))
        stuck = self.updater.counters["skipped_in_a_row"].item() >= allowed
        if stuck or (saving and not all(weight.isfinite().all() for weight in self.updater.model.parameters())):
            raise NmtError(
                f"training diverged by step {self.progress.step}: the loss or its gradient is no longer finite. "
                "The last save is intact: go on with --resume and a lower --set training.learning_rate."
            )

    def _validate(self) -> dict[str, Any]:
        now, task = self.progress, self.task
        scores = task.validate(self.updater.result, self.updater.backend) if self.world.leads else {}
        if scores:
            is_finite = all(map(math.isfinite, scores.values()))
            is_best = is_finite and (not now.best or task.rank(scores) > task.rank(now.best))
            now.since_best = 0 if is_best else now.since_best + 1
            if is_best:
                now.best = strict({"step": now.step, **scores})
            note(f"step {now.step:,}: {task.describe(scores)}{' (best)' if is_best else ''}")
            if is_finite and (sample := task.sample(self.updater.result, self.updater.backend)):
                note(f"  {sample}")
        now.since_best = int(self.world.from_leader(now.since_best))
        return {**scores, "spectral_radius": spectral_radii(self.updater.model)} if self.world.leads else {}

    def save(self, with_model: bool) -> None:
        """The model first: a kill between the two files repeats some steps, and loses no best weights."""
        now, state = self.progress, self.updater.state()
        state |= {name: self.world.summed(part) if now.step else part for name, part in self.carried.items()}
        if self.world.leads:
            if with_model:
                self._save_model(now.best, self.run.weights_file)
            facts = {"progress": asdict(now), "trained_with": self._meaning("training.optimizer")}
            save_tensors(self.run.resume_file, state, facts)
        self.saved_at = time.monotonic()

    def _save_model(self, scores: dict[str, Any], path: Path) -> None:
        now, model = self.progress, self.updater.result
        facts = {"started": now.started, "code": now.code, "step": now.step} | scores | self.task.facts
        facts |= {"parameters": model.parameter_count, "trained_with": self._meaning()}
        facts["learned_from"] = now.learned_from
        save_tensors(path, weights_of(model), facts)

    def _meaning(self, *further_keys: str) -> dict[str, Any]:
        return meaning(self.config, self.vocabulary_digest, *further_keys)

    def _show(self, show: Callable[..., None]) -> None:
        now, loss = self.progress, self.updater.latest_loss.item()
        self.shown_at = time.monotonic()
        seconds = now.seconds + self.shown_at - self.clock
        left = seconds * (1 - now.spent) / now.spent
        speed = now.target_tokens / seconds
        show(now.spent, f"step {now.step:,}  loss {loss:.3g}  {speed:,.0f} tokens/s  {duration(left)} left")
        if left > LONG_RUN_SECONDS * max(1, 10 / now.step) and self.may_note_long_run:  # The first steps are slow.
            self.may_note_long_run = False
            warn(f"on this CPU the run will take about {duration(left)}. Use a GPU, or {self.task.quicker}")
