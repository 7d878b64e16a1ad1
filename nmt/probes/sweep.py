"""Runs many small trainings side by side, and caches each result, so that a sweep goes on where it stopped."""

from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import torch

from nmt.settings.plugins import plugin_digest
from nmt.support.cache import load_result, save_result
from nmt.support.console import progress
from nmt.support.cores import usable_cores
from nmt.support.digests import dependency_digest, value_digest
from nmt.support.files import cache_folder
from nmt.support.hardware import use_threads
from nmt.support.processes import ProcessPool

CLIP_NORM = 1.0

Row = dict[str, Any]


class Measurement(NamedTuple):
    """What a probe found, under the names of its JSON."""

    probe: str
    settings: Row
    results: list[Row]


@dataclass(frozen=True)
class Sweep:
    """Where experiments run, and how many at once (`threads`). With `fresh`, cached results are ignored."""

    device: torch.device
    threads: int | None = None
    fresh: bool = False

    def map(self, label: str, work: Callable[..., Row], experiments: Sequence[Any]) -> list[Row]:
        """Returns `work(experiment)` for each, in order. Each gets one thread, so no figure depends on the cores."""
        count = len(experiments)
        workers = min(self.threads or usable_cores(), count) if self.device.type == "cpu" else 1
        with progress(label, count) as show, ProcessPool(workers) as pool:
            results = [pool.submit(_in_worker, work, experiment) for experiment in experiments]
            while (waited := wait(results, timeout=0.5)).not_done:
                for result in waited.done:
                    result.result()  # An error ends the sweep at once.
                show(len(waited.done), f"{len(waited.done)} of {count}")
            return [result.result() for result in results]

    def result(self, experiment: Any) -> Row:
        """Returns what `experiment.run` finds, from the cache if it has run before.

        An experiment is a dataclass. Its property `model` names the cell and the attention, which may be a plug-in's.
        """
        own_code = dependency_digest(type(experiment).__module__, "nmt.model")
        code = [own_code, plugin_digest(experiment.model), torch.__version__]
        key = value_digest([code, self.device.type, asdict(experiment)])
        path = cache_folder() / "probes" / f"{key}.json"
        found = None if self.fresh else load_result(path, key)
        if found is None:
            found = experiment.run(self.device)
            save_result(path, key, found)
        return found


def clipped_step(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    """Takes one step down `loss` with the gradient clipped, or none if the gradient is not finite."""
    optimizer.zero_grad()
    loss.backward()
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    if torch.nn.utils.clip_grad_norm_(weights, CLIP_NORM).isfinite():
        optimizer.step()


def _in_worker(work: Callable[..., Row], experiment: Any) -> Row:
    use_threads(1)
    torch.set_flush_denormal(True)  # A vanishing gradient passes through denormals, which some CPUs compute slowly.
    return work(experiment)
