"""Runs a study's jobs side by side, each in a process of its own, so that one's failure costs no other."""

import math
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import NamedTuple

import torch

from nmt.evaluation.systems import CachedTranslator
from nmt.runs.folder import Run
from nmt.settings.layers import as_layer
from nmt.studies.estimate import trained_tokens
from nmt.studies.plan import Job
from nmt.studies.speed import translate_timed
from nmt.support.console import note, progress, warn
from nmt.support.cores import usable_cores
from nmt.support.errors import NmtError
from nmt.support.hardware import find_device
from nmt.support.processes import Worker, caught_signals, follow_parent, redirect_stderr, stop_on_request
from nmt.training.train import train


class Slot(NamedTuple):
    device: str
    threads: int


def find_slots(device: str, threads: int | None, jobs: int, at_once: int | None = None) -> list[Slot]:
    """Room for `at_once` of the jobs, but no more than there are cores. By default, one for each GPU or core."""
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
    """In the order given, but each after its members. Returns why each job that failed did, or None if time ran out."""
    deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
    waiting, free = list(jobs), list(slots)
    running: dict[Worker, tuple[Job, Slot]] = {}
    failures: dict[str, str] = {}
    trained = {job.name: trained_tokens(job) for job in jobs}
    logs.mkdir(exist_ok=True)
    stop_request, going_on = Pipe(duplex=False)
    with (
        stop_request,
        going_on,
        caught_signals() as caught,
        progress("study", sum(job.tokens for job in jobs) or None) as show,
    ):
        while (waiting or running) and not caught and time.monotonic() < deadline:
            to_come = {job.name for job in [*waiting, *(job for job, _ in running.values())]}
            for job in [job for job in waiting if to_come.isdisjoint(job.members)]:
                if lost := [member for member in job.members if member in failures]:
                    failures[job.name] = f"it needs {lost[0]}, which failed"
                    waiting.remove(job)
                elif free:
                    slot = free.pop(0)
                    arguments = (job, slot, job.name in replaced, logs / f"{job.name}.log", stop_request)
                    process = Worker(target=_work, args=arguments)
                    process.start()
                    running[process] = (job, slot)
                    waiting.remove(job)
            wait([process.sentinel for process in running], timeout=2)
            for ended in [process for process in running if process.exitcode is not None and not caught]:
                job, slot = running.pop(ended)
                free.append(slot)
                trained[job.name] = trained_tokens(job)
                if ended.exitcode:
                    failures[job.name] = _last_words(ended.exitcode, logs / f"{job.name}.log")
                    warn(f"{job.name} failed: {failures[job.name]}")
                else:
                    note(f"{job.name} is done")
            live = [job for job, _ in running.values()]
            trained |= {job.name: trained_tokens(job) for job in live}
            show(sum(trained.values()), ", ".join(job.name for job in live))
        going_on.close()  # That stops the workers. A run that is training saves first.
        for each in running:
            each.join()
    if caught:
        raise NmtError(f"stopped by {caught[0]}, with every run saved. To go on: the same command.")
    return None if waiting or running else failures


def _work(job: Job, slot: Slot, overwrite: bool, log: Path, stop_request: Connection) -> None:
    follow_parent()
    stop_on_request(stop_request)
    redirect_stderr(log)
    try:
        if job.trains and (overwrite or not is_trained(job.run)):
            settings = {key: value for key, value in as_layer(job.config).items() if "." in key}
            mode = {"overwrite": overwrite, "resume": not overwrite, **slot._asdict()}
            train(job.config.preset, settings=settings, out=job.run.path, **mode)
        for sources in job.sources:
            translate_timed(job, translator_of(job, slot), sources)
    except NmtError as error:
        sys.exit(str(error))


def unfinished(jobs: Sequence[Job], replaced: Collection[str]) -> list[Job]:
    def is_done(job: Job) -> bool:
        trained = all(path.name not in replaced and is_trained(Run(path)) for path in job.paths)
        return trained and all(map(translator_of(job, Slot("cpu", 1)).has_translated, job.sources))

    return [job for job in jobs if not is_done(job)]


def is_trained(run: Run) -> bool:
    """Also if its resume state has been deleted since, as one may do to save space."""
    with suppress(NmtError, OSError):
        facts = run.summary()
        whole = facts["target_tokens"] >= run.config.training.max_tokens
        return run.weights_file.exists() and (whole if facts["finished"] is None else facts["finished"])
    return False


def _last_words(status: int, log: Path) -> str:
    if status < 0:
        return f"killed by signal {-status}, perhaps out of memory"
    lines = log.read_text("utf-8", "replace").strip().splitlines() if log.is_file() else []
    return f"{lines[-1] if lines else 'no message'} (see {log})"
