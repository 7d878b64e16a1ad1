"""How long a study will take, from a few real updates of each model."""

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
SEARCH_COST = 0.4  # Of a source word in each beam, in target tokens of training.


def estimate_seconds(
    plan: StudyPlan, jobs: Sequence[Job], replaced: Collection[str], device: torch.device
) -> dict[str, float]:
    """What is left of each job. One that cannot even be timed counts as nothing here, and fails in its turn."""
    rates: dict[str, float] = {}
    seconds = {}
    for job in jobs:
        config, data = job.config, plan.setups[job.arm.variant].data
        tokens = job.tokens - (0 if job.name in replaced else trained_tokens(job))
        model = f"{config.model} {len(data.vocabulary)} {config.training.batch_tokens} {config.training.optimizer}"
        if model not in rates:
            try:
                rates[model] = _seconds_per_token(config, data, device)
            except (RuntimeError, MemoryError):
                rates[model] = 0.0
        validated = config.training.validations * sum(len(source.split()) for source, _ in data.valid)
        searched = SEARCH_COST * config.search.beam * sum(len(line.split()) for lines in job.sources for line in lines)
        work = tokens + validated + searched if job.trains else searched * len(job.paths)
        seconds[job.name] = START_SECONDS + work * rates[model]
    return seconds


def trained_tokens(job: Job) -> int:
    log = job.run.log()
    return min(job.tokens, log[-1]["target_tokens"]) if log else 0


def _seconds_per_token(config: Config, data: Prepared, device: torch.device) -> float:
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


def side_by_side(seconds: Sequence[float], slots: int) -> float:
    """When the last job ends, if the longest start first."""
    ends = [0.0] * slots
    for taken in sorted(seconds, reverse=True):
        ends[ends.index(min(ends))] += taken
    return max(ends)
