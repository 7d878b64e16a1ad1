"""Runs a planned training from start to finish: sets up the folder, the data and the model, and starts the loop."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Protocol

import torch

from nmt.model.build import build_model
from nmt.runs.checkpoint import load_tensors, load_weights
from nmt.runs.folder import Run
from nmt.settings.layers import dump_config
from nmt.settings.schema import Config
from nmt.support.console import counted, duration, note
from nmt.support.errors import NmtError, OutOfTime, UsageError
from nmt.support.files import write_atomic
from nmt.support.hardware import find_device, find_precision, use_threads
from nmt.training.distributed import Processes, join_processes
from nmt.training.folder import claimed, start_afresh
from nmt.training.graphs import build_updater
from nmt.training.log import check_tensorboard
from nmt.training.loop import Trainer
from nmt.training.tasks import Task


class TaskPlan(Protocol):
    """What `launch` needs of a plan, for translation or for a language model."""

    @property
    def config(self) -> Config: ...

    @property
    def run(self) -> Run: ...

    @property
    def why_preset(self) -> str: ...

    def load_task(self, origin: Run | None, threads: int | None, deadline: float) -> Task:
        """Prepares the data, with the vocabulary of `origin`: the run that is resumed or started from.

        If a model is still translating text for it at `deadline`, by `time.monotonic`, it raises `OutOfTime`.
        """


def launch(
    make_plan: Callable[[], TaskPlan],
    resume: bool,
    overwrite: bool,
    max_minutes: float | None,
    device: str,
    threads: int | None,
) -> Path:
    """Trains the run that `make_plan` returns, and returns its folder. `max_minutes` includes preparing the data."""
    if resume and overwrite:
        raise UsageError("--resume and --overwrite do not go together")
    deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
    torch_device = find_device(device)
    use_threads(threads)
    if torch_device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(torch_device)  # The peak may be that of an earlier run in this process.
    with join_processes(torch_device) as processes:
        plan = make_plan()
        processes.wait()  # Every process must have read the folder before rank 0 changes it.
        with claimed(plan.run, resume or overwrite) if processes.is_rank_0 else nullcontext():
            try:
                trainer = _set_up(plan, processes, torch_device, threads, resume, deadline)
            except OutOfTime as progress:
                processes.say(f"Stopped by --max-minutes {progress}, and saved. To go on: the same command.")
                return plan.run.path
            if trainer:
                _mark_finished(plan.run, processes, False)
                minutes_left = None if max_minutes is None else (deadline - time.monotonic()) / 60
                _train(trainer, minutes_left)
            _mark_finished(plan.run, processes, not trainer or bool(trainer.progress.finished))
    return plan.run.path


def _mark_finished(run: Run, processes: Processes, is_finished: bool) -> None:
    """Creates or removes the empty file that says that the run has ended."""
    if processes.is_rank_0 and is_finished:
        run.finished_file.touch()
    elif processes.is_rank_0 and run.finished_file in run.own_files():
        run.finished_file.unlink()


def _set_up(
    plan: TaskPlan, processes: Processes, device: torch.device, threads: int | None, resume: bool, deadline: float
) -> Trainer | None:
    """Prepares the data, the model and the run's files. Returns None if the run is already finished."""
    run, config, settings = plan.run, plan.config, plan.config.training
    resuming = resume and run.resume_file.exists()
    if resume and not resuming and run.weights_file.exists():
        raise NmtError(f"{run.path} has no resume state. Start from its weights with --init, or use --overwrite.")
    if settings.tensorboard:
        check_tensorboard()
    preset = f"preset {config.preset}" if config.preset else ""
    processes.say(", ".join(filter(None, [f"Run {run.path}", preset, plan.why_preset])))

    origin = None  # The run whose weights and vocabulary this one starts from.
    if resuming:
        origin = run
    elif settings.init:
        origin = Run.open(settings.init, config.model.task)
    if resuming:
        run.verify_resume_state()
        if run.config.training.budgets != settings.budgets:
            # This comes before the data is loaded, so that a run that fails there does not look finished.
            _mark_finished(run, processes, False)
    elif origin:
        origin.verify_model()
    with processes.rank_0_first():  # Rank 0 fills the cache, and the other processes read it.
        task = plan.load_task(origin, threads, deadline)
    processes.say("\n".join(task.introduction))
    torch.manual_seed(settings.seed)
    model = build_model(config.model, len(task.vocabulary))
    if origin and not resuming:
        load_weights(model, load_tensors(origin.weights_file)[0], origin.weights_file)
    elif processes.is_rank_0 and not resuming:
        task.initialize(model)
    processes.copy_from_rank_0(model.to(device).parameters())
    dtype = find_precision(settings.precision, device)
    updater = build_updater(model, settings, dtype, processes, task.shapes)
    if processes.is_rank_0 and not resuming:
        start_afresh(run, config, task)
    processes.wait()
    trainer = Trainer(run, config, task, updater)
    if trainer.is_finished():
        processes.say(
            f"{run.path} is finished. A larger budget (--max-tokens, --max-steps or --epochs) trains it further."
        )
        return None
    if resuming and processes.is_rank_0:
        write_atomic(run.config_file, dump_config(config))
        note(f"Resuming at step {trainer.progress.step:,}.")
    hardware = f"{processes.size} processes" if processes.size > 1 else str(device)
    precision = str(dtype).removeprefix("torch.")
    processes.say(f"Model: {config.model.label}, {model.parameter_count:,} parameters, {precision} on {hardware}")
    return trainer


def _train(trainer: Trainer, max_minutes: float | None) -> None:
    """Runs the training loop, and prints how it ended."""
    stopped_by = trainer.train(max_minutes)
    progress, say = trainer.progress, trainer.processes.say
    if stopped_by:
        message = f"at step {progress.step:,}, and saved. To go on: the same command, with --resume."
        if stopped_by != "time":
            raise NmtError(f"stopped by {stopped_by} {message}")
        say(f"Stopped by --max-minutes {message}")
    if progress.finished and progress.spent < 1:
        say(f"Stopped early: no new best in {counted(progress.since_best, 'validation')}.")
    steps = counted(progress.step, "step")
    say(f"Trained on {progress.target_tokens:,} target tokens in {steps} and {duration(progress.seconds)}.")
    if trainer.processes.is_rank_0:
        trainer.task.conclude(Run(trainer.run.path), progress, trainer.loss)
