"""Estimates how long a study will take, by timing a few real updates of each model."""

import time
from collections.abc import Collection, Sequence
from itertools import islice

import torch

from nmt.data.batches import Batches, Position
from nmt.data.prepare import Prepared
from nmt.model.build import build_model
from nmt.settings.schema import Config
from nmt.studies.plan import Job, StudyPlan
from nmt.support.hardware import find_precision
from nmt.training.distributed import Processes
from nmt.training.tasks.translation import Pairs
from nmt.training.update import Updater

TIMED_STEPS = 3
START_SECONDS = 8
SEARCH_COST = 0.4  # Searching one source word with a beam of 1 costs as much as training on so many target tokens.


def estimate_seconds(
    plan: StudyPlan, jobs: Sequence[Job], replaced: Collection[str], device: torch.device
) -> dict[str, float]:
    """Returns the seconds left for each job, by name. `replaced` names the jobs that start again from scratch.

    A job that cannot even be timed counts as almost nothing here, and fails when it is run.
    """
    seconds_per_token: dict[str, float] = {}
    seconds = {}
    for job in jobs:
        config, data = job.config, plan.setups[job.arm.variant].data
        tokens = job.tokens - (0 if job.name in replaced else trained_tokens(job))
        key = f"{config.model} {len(data.vocabulary)} {config.training.batch_tokens} {config.training.optimizer}"
        if key not in seconds_per_token:
            try:
                seconds_per_token[key] = _seconds_per_token(config, data, device)
            except (RuntimeError, MemoryError):
                seconds_per_token[key] = 0.0
        validated = config.training.validations * sum(len(source.split()) for source, _ in data.valid)
        searched = SEARCH_COST * config.search.beam * sum(len(line.split()) for lines in job.sources for line in lines)
        work = tokens + validated + searched if job.trains else searched * len(job.paths)
        seconds[job.name] = START_SECONDS + work * seconds_per_token[key]
    return seconds


def trained_tokens(job: Job) -> int:
    log = job.run.log()
    return min(job.tokens, log[-1]["target_tokens"]) if log else 0


def _seconds_per_token(config: Config, data: Prepared, device: torch.device) -> float:
    """Measures the training time per target token. The first update only warms up."""
    settings = config.training
    model = build_model(config.model, len(data.vocabulary)).to(device)
    updater = Updater(model, settings, find_precision(settings.precision, device), Processes())
    batches = Batches(data.train, settings.batch_tokens, settings.seed, config.data.join)
    tokens, start = 0, 0.0
    for step, draw in enumerate(islice(batches.draws(Position()), 1 + TIMED_STEPS)):
        pairs = batches.read(draw)
        updater.update(Pairs(pairs), 0.0, step)
        updater.take_report()  # Waits for the device.
        if step:
            tokens += sum(len(target) + 1 for _, target in pairs)
        else:
            start = time.perf_counter()
    return (time.perf_counter() - start) / tokens


def parallel_seconds(seconds: Sequence[float], slots: int) -> float:
    """Returns the total time of these jobs if `slots` of them run at once, and the longest start first."""
    ends = [0.0] * slots
    for taken in sorted(seconds, reverse=True):
        ends[ends.index(min(ends))] += taken
    return max(ends)
