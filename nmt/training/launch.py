"""From a plan to a trained run, whatever the task."""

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
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import write_atomic
from nmt.support.hardware import find_device, find_precision, use_threads
from nmt.training.distributed import World, join_world
from nmt.training.folder import claimed, start_afresh
from nmt.training.graphs import build_updater
from nmt.training.log import check_tensorboard
from nmt.training.loop import Trainer
from nmt.training.tasks import Task


class TaskPlan(Protocol):
    @property
    def config(self) -> Config: ...

    @property
    def run(self) -> Run: ...

    @property
    def why_preset(self) -> str: ...

    def load_task(self, origin: Run | None, threads: int | None) -> Task:
        """Prepares the data, with the vocabulary of `origin`: the run that is resumed or started from."""


def launch(
    make_plan: Callable[[], TaskPlan],
    resume: bool,
    overwrite: bool,
    max_minutes: float | None,
    device: str,
    threads: int | None,
) -> Path:
    """Returns the run's folder. `max_minutes` count from here, preparation included."""
    if resume and overwrite:
        raise UsageError("--resume and --overwrite do not go together")
    began, place = time.monotonic(), find_device(device)
    use_threads(threads)
    if place.type == "cuda":
        torch.cuda.reset_peak_memory_stats(place)  # An earlier run of this process had its own.
    with join_world(place) as world:
        plan = make_plan()
        world.wait()  # Everyone has read the folder before the leader changes it.
        with claimed(plan.run, resume or overwrite) if world.leads else nullcontext():
            if trainer := _set_up(plan, world, place, threads, resume):
                _mark_finished(plan.run, world, False)
                _train(trainer, None if max_minutes is None else max_minutes - (time.monotonic() - began) / 60)
            _mark_finished(plan.run, world, not trainer or bool(trainer.progress.finished))
    return plan.run.path


def _mark_finished(run: Run, world: World, is_finished: bool) -> None:
    if world.leads and is_finished:
        run.finished_file.touch()
    elif world.leads and run.finished_file in run.own_files():
        run.finished_file.unlink()


def _set_up(plan: TaskPlan, world: World, device: torch.device, threads: int | None, resume: bool) -> Trainer | None:
    """None if nothing is left to do."""
    run, config, settings = plan.run, plan.config, plan.config.training
    resuming = resume and run.resume_file.exists()
    if resume and not resuming and run.weights_file.exists():
        raise NmtError(f"{run.path} has no resume state. Start from its weights with --init, or use --overwrite.")
    if settings.tensorboard:
        check_tensorboard()
    world.say(
        ", ".join(filter(None, [f"Run {run.path}", config.preset and f"preset {config.preset}", plan.why_preset]))
    )

    origin = run if resuming else Run.open(settings.init, config.model.task) if settings.init else None
    if resuming:
        run.verify_resume_state()
        if run.config.training.budgets != settings.budgets:
            _mark_finished(run, world, False)  # Before the data, so that a start that fails does not look finished.
    elif origin:
        origin.verify_model()
    with world.leader_first():  # It fills the cache, and the others find it filled.
        task = plan.load_task(origin, threads)
    world.say("\n".join(task.introduction))
    torch.manual_seed(settings.seed)
    model = build_model(config.model, len(task.vocabulary))
    if origin and not resuming:
        load_weights(model, load_tensors(origin.weights_file)[0], origin.weights_file)
    elif world.leads and not resuming:
        task.initialize(model)
    world.copy_from_leader(model.to(device).parameters())
    dtype = find_precision(settings.precision, device)
    updater = build_updater(model, settings, dtype, world, task.shapes)
    if world.leads and not resuming:
        start_afresh(run, config, task)
    world.wait()
    trainer = Trainer(run, config, task, updater)
    if trainer.is_finished():
        world.say(f"{run.path} is finished. A larger budget (--max-tokens, --max-steps or --epochs) trains it further.")
        return None
    if resuming and world.leads:
        write_atomic(run.config_file, dump_config(config))
        note(f"Resuming at step {trainer.progress.step:,}.")
    hardware = f"{world.size} processes" if world.size > 1 else str(device)
    precision = str(dtype).removeprefix("torch.")
    world.say(f"Model: {config.model.label}, {model.parameter_count:,} parameters, {precision} on {hardware}")
    return trainer


def _train(trainer: Trainer, max_minutes: float | None) -> None:
    stopped_by, now, say = trainer.train(max_minutes), trainer.progress, trainer.world.say
    if stopped_by:
        message = f"at step {now.step:,}, and saved. To go on: the same command, with --resume."
        if stopped_by != "time":
            raise NmtError(f"stopped by {stopped_by} {message}")
        say(f"Stopped by --max-minutes {message}")
    if now.finished and now.spent < 1:
        say(f"Stopped early: no new best in {counted(now.since_best, 'validation')}.")
    say(f"Trained on {now.target_tokens:,} target tokens in {counted(now.step, 'step')} and {duration(now.seconds)}.")
    if trainer.world.leads:
        trainer.task.conclude(Run(trainer.run.path), now, trainer.loss)
