"""Runs a study's jobs side by side, each in a process of its own, so that one's failure costs no other."""

import math
import time
import traceback
from collections.abc import Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import torch

from nmt.evaluation.systems import CachedTranslator
from nmt.runs.folder import Run
from nmt.studies.estimate import trained_tokens
from nmt.studies.plan import Job
from nmt.studies.speed import translate_timed
from nmt.support.console import note, progress, warn
from nmt.support.cores import usable_cores
from nmt.support.errors import NmtError, first_line
from nmt.support.hardware import find_device
from nmt.support.processes import ProcessPool, caught_signals, redirect_stderr
from nmt.training.launch import launch
from nmt.training.plan import make_plan
from nmt.training.train import TranslationPlan


class Slot(NamedTuple):
    """The hardware that one job gets."""

    device: str
    threads: int


class Running(NamedTuple):
    job: Job
    slot: Slot
    pool: ProcessPool


def find_slots(device: str, threads: int | None, jobs: int, at_once: int | None = None) -> list[Slot]:
    """Returns `at_once` slots, by default one for each GPU or core. There are never more slots than jobs or cores."""
    place, cores = find_device(device), threads or usable_cores()
    devices = [str(place)]
    if place.type == "cuda" and ":" not in device:
        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    wanted = at_once or (cores if place.type == "cpu" else len(devices))
    count = min(wanted, jobs, max(cores, len(devices)))
    return [Slot(devices[index % len(devices)], max(1, cores // count)) for index in range(count)]


def translator_of(job: Job, slot: Slot) -> CachedTranslator:
    return CachedTranslator([Run.open(path) for path in job.paths], dict(job.config.search), *slot)


def run_jobs(
    jobs: Sequence[Job], slots: Sequence[Slot], replaced: Collection[str], logs: Path, max_minutes: float | None
) -> dict[str, str] | None:
    """Runs the jobs in the order given, but an ensemble only after its members.

    Returns the reason for each job that failed, by its name, or None if time ran out.
    """
    deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
    waiting, free = list(jobs), list(slots)
    running: dict[Future[str], Running] = {}
    failures: dict[str, str] = {}
    trained = {job.name: trained_tokens(job) for job in jobs}
    logs.mkdir(exist_ok=True)
    total = sum(job.tokens for job in jobs) or None
    with caught_signals() as caught, progress("study", total) as show, ExitStack() as pools:
        while (waiting or running) and not caught and time.monotonic() < deadline:
            to_come = {job.name for job in [*waiting, *(each.job for each in running.values())]}
            for job in [job for job in waiting if to_come.isdisjoint(job.members)]:
                if lost := [member for member in job.members if member in failures]:
                    failures[job.name] = f"it needs {lost[0]}, which failed"
                    waiting.remove(job)
                elif free:
                    # A pool for each job, since a worker that is killed breaks its whole pool.
                    slot, pool = free.pop(0), pools.enter_context(ProcessPool(1, graceful=True))
                    outcome = pool.submit(_work, job, slot, job.name in replaced, logs / f"{job.name}.log")
                    running[outcome] = Running(job, slot, pool)
                    waiting.remove(job)
            ended = wait(running, timeout=2, return_when=FIRST_COMPLETED).done
            for outcome in () if caught else ended:
                job, slot, pool = running.pop(outcome)
                pool.close()
                free.append(slot)
                trained[job.name] = trained_tokens(job)
                if reason := _failure(outcome):
                    failures[job.name] = f"{reason} (see {logs / job.name}.log)"
                    warn(f"{job.name} failed: {failures[job.name]}")
                else:
                    note(f"{job.name} is done")
            live = [each.job for each in running.values()]
            trained |= {job.name: trained_tokens(job) for job in live}
            show(sum(trained.values()), ", ".join(job.name for job in live))
        for each in running.values():  # All are told before any is waited for, so that they save side by side.
            each.pool.stop()
    if caught:
        raise NmtError(f"stopped by {caught[0]}, with every run saved. To go on: the same command.")
    return None if waiting or running else failures


def _work(job: Job, slot: Slot, overwrite: bool, log: Path) -> str:
    """Trains a job's run and translates its test sets, in a worker. Returns the reason if that fails."""
    redirect_stderr(log)
    try:
        if job.trains and (overwrite or not is_trained(job.run)):
            _train(job, slot, overwrite)
        for sources in job.sources:
            translate_timed(job, translator_of(job, slot), sources)
    except NmtError as error:
        note(str(error))
        return " ".join(str(error).splitlines())
    except Exception as error:  # A bug, or a fault in a plug-in.
        traceback.print_exc()
        return f"{type(error).__name__}: {first_line(error)}"
    return ""


def _train(job: Job, slot: Slot, overwrite: bool) -> None:
    """Starts or resumes a job's run from its stored settings, under the study's data rules."""

    def plan() -> TranslationPlan:
        found = make_plan(job.config_file, [], job.run.path, resume=not overwrite)
        return TranslationPlan(found.config, found.corpus, found.run, slot.device, "", job.data_rules, found.teacher)

    launch(plan, resume=not overwrite, overwrite=overwrite, max_minutes=None, device=slot.device, threads=slot.threads)


def _failure(outcome: Future[str]) -> str:
    """Returns why a job that has ended failed, or "" if it did not."""
    if isinstance(outcome.exception(), BrokenExecutor):
        return "its process died, perhaps out of memory"
    return first_line(error) if (error := outcome.exception()) else outcome.result()


def unfinished(jobs: Sequence[Job], replaced: Collection[str]) -> list[Job]:
    """Returns the jobs that still have to train or to translate."""

    def is_done(job: Job) -> bool:
        trained = all(path.name not in replaced and is_trained(Run(path)) for path in job.paths)
        return trained and all(map(translator_of(job, Slot("cpu", 1)).has_translated, job.sources))

    return [job for job in jobs if not is_done(job)]


def is_trained(run: Run) -> bool:
    """Tells whether a run has finished training, also if its resume state was deleted since to save space."""
    with suppress(NmtError, OSError):
        summary = run.summary()
        whole = summary["target_tokens"] >= run.config.training.max_tokens
        return run.weights_file.exists() and (whole if summary["finished"] is None else summary["finished"])
    return False
