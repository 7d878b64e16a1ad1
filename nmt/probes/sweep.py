"""Runs many small trainings side by side, and remembers each, so that a sweep goes on where it stopped."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import torch

from nmt.settings.plugins import plugin_digest
from nmt.support.cache import cache_folder
from nmt.support.console import progress
from nmt.support.cores import usable_cores
from nmt.support.digests import code_digest, value_digest
from nmt.support.files import write_atomic
from nmt.support.hardware import use_threads
from nmt.support.processes import process_pool

Row = dict[str, Any]


class Measurement(NamedTuple):
    """What a probe found, under the names of its JSON."""

    probe: str
    settings: Row
    results: list[Row]


@dataclass(frozen=True)
class Sweep:
    device: torch.device
    threads: int | None = None
    fresh: bool = False

    def map(self, label: str, work: Callable[..., Row], experiments: Sequence[Any]) -> list[Row]:
        """In order. Each has one thread, so no figure depends on the number of cores."""
        count = len(experiments)
        workers = min(self.threads or usable_cores(), count) if self.device.type == "cpu" else 1
        with progress(label, count) as show, process_pool(workers) as pool:
            results = [pool.submit(_in_worker, work, experiment) for experiment in experiments]
            while (waited := wait(results, timeout=0.5)).not_done:
                for result in waited.done:
                    result.result()  # An error ends the sweep at once.
                show(len(waited.done), f"{len(waited.done)} of {count}")
            return [result.result() for result in results]

    def result(self, experiment: Any) -> Row:
        """What its `run` finds, or found before. It is a dataclass, whose `model` names the kinds that it uses."""
        code = [code_digest(), plugin_digest(experiment.model), torch.__version__]
        path = cache_folder() / "probes" / f"{value_digest([code, self.device.type, asdict(experiment)])}.json"
        if not self.fresh:
            with suppress(OSError, ValueError, TypeError):
                return dict(json.loads(path.read_bytes()))
        found = experiment.run(self.device)
        write_atomic(path, json.dumps(found))
        return found


def _in_worker(work: Callable[..., Row], experiment: Any) -> Row:
    use_threads(1)
    torch.set_flush_denormal(True)  # A vanishing gradient passes through denormals, which some CPUs compute slowly.
    return work(experiment)
