"""One update of the weights. Nothing in it reads a tensor back to the host, so a GPU never waits."""

import copy
import math
import weakref
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt.backends import Backend
from nmt.backends.check import checked
from nmt.model.interface import Model
from nmt.runs.checkpoint import copy_tensors, load_weights, weights_of
from nmt.settings.plugins import uses_plugins
from nmt.settings.schema import TrainingSettings
from nmt.support.console import note
from nmt.support.errors import NmtError, is_out_of_memory
from nmt.training.distributed import World
from nmt.training.optimizers import build_optimizers
from nmt.training.sampled import sampling
from nmt.training.tasks import Examples

TOKENS_AT_ONCE_ON_CPU = 4096  # More is no faster there, and a CPU gives no warning before memory runs out.
SCALE_GROWTH = 2 ** (1 / 2000)  # The fp16 loss scale doubles in 2,000 good steps, and halves at a bad one.
CHECKED_EXAMPLES = 16
SUMS = ("loss", "tokens", "gradient_norm", "clipped", "steps")


class Scalars(NamedTuple):
    """What differs from step to step, beside the batch: numbers, or for a graph tensors."""

    rate: Any
    tokens: Any
    divisor: Any  # Of the summed loss.
    averaging: Any  # The new weights' share in the moving average.


class StopAfterUpdate(NmtError):
    """The update was made, and the run can be saved, but this process cannot make another."""


class Updater:
    def __init__(self, model: Model, settings: TrainingSettings, dtype: torch.dtype, world: World) -> None:
        self.model, self.settings, self.world, self.device = model, settings, world, model.device
        self.backend = Backend.of(settings.fast, dtype)
        self.needs_check = self.device.type != "cpu" or uses_plugins(model.settings)  # Tests cover the rest.
        self.pieces = settings.accumulate or 1
        if not settings.accumulate and self.device.type == "cpu":
            self.pieces = -(-settings.batch_tokens // (world.size * TOKENS_AT_ONCE_ON_CPU))
        self.largest_piece = math.inf  # In `Examples.size`.
        updater = weakref.proxy(self)  # In a reference cycle, its graphs would hold their memory until a collection.
        self.optimizers = build_optimizers(model, settings, lambda: updater.backend.ops())  # The backend may change.
        self.averaged = copy.deepcopy(model).eval() if settings.average else None
        counters = (*SUMS, "skipped", "skipped_in_a_row")
        self.counters = {name: torch.zeros((), device=self.device) for name in counters}
        self.counters["loss_scale"] = torch.ones((), device=self.device)
        self.latest_loss = torch.zeros((), device=self.device)  # A token, on this process's share of the last batch.

    @property
    def result(self) -> Model:
        """The model to validate and keep."""
        return self.model if self.averaged is None else self.averaged

    def update(self, examples: Examples, rate: float, step: int) -> None:
        """Learns from the batch of all processes, of which this one computes its share."""
        self.model.train()
        self.apply(self._gradients(examples, step), self.scalars(examples, rate, step))

    def scalars(self, examples: Examples, rate: float, step: int) -> Scalars:
        divisor = examples.target_tokens if self.settings.normalize_by == "tokens" else len(examples)
        averaging = max(1 - self.settings.average, 9 / (10 + step))  # Early on, the past is worth little.
        return Scalars(rate, examples.target_tokens, divisor, averaging)

    def apply(self, loss: Tensor, scalars: Scalars) -> None:
        """Clips the gradients, takes the optimizers' step unless they are not finite, and counts."""
        norm, finite = self._clip(self.counters["loss_scale"] * scalars.divisor)
        taken = finite.float()
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = scalars.rate
            optimizer.found_inf = 1 - taken  # type: ignore[attr-defined]
            optimizer.step()
        self.model.zero_grad()
        if self.averaged is not None:
            self._average(self.averaged, scalars.averaging)
        addends: list[Any] = [loss, scalars.tokens, norm, norm > self.settings.clip_norm, 1]
        for name, value in zip(SUMS, addends, strict=True):
            self.counters[name] += torch.where(finite, value, 0)
        self.counters["skipped"] += 1 - taken
        self.counters["skipped_in_a_row"].add_(1).mul_(1 - taken)
        if self.backend.dtype == torch.float16:
            self.counters["loss_scale"] *= torch.where(finite, SCALE_GROWTH, 0.5)

    @torch.no_grad()
    def _average(self, averaged: Model, share: Any) -> None:
        for mean, weight in zip(averaged.parameters(), self.model.parameters(), strict=True):
            mean.lerp_(weight, share)
        for kept, current in zip(averaged.buffers(), self.model.buffers(), strict=True):
            kept.copy_(current)

    def _gradients(self, examples: Examples, step: int) -> Tensor:
        """Fills every `.grad`, in smaller pieces if memory runs out. Returns the summed cross-entropy."""
        share = examples[self.world.rank :: self.world.size]
        while True:
            seed_step(self.device, self.settings.seed, step, self.world.rank)
            self.model.zero_grad()
            count = max(self._planned_pieces(examples), math.ceil(share.size / self.largest_piece))
            count = min(count, len(share))  # 0 for a process that is left without an example.
            try:
                losses = [self.backward(share[piece::count].batch(self.device)) for piece in range(count)]
                break
            except torch.OutOfMemoryError:
                if count >= len(share):
                    raise NmtError("out of memory on one sentence: lower data.max_length or the model's size") from None
            self.largest_piece = share.size / (2 * count) + 1
            torch.cuda.empty_cache()
            note(f"Out of memory: computing batches like this one in {2 * count} pieces. The update stays the same.")
        self.world.sum_gradients(list(self.model.parameters()))
        loss = torch.stack(losses).sum() if losses else torch.zeros_like(self.latest_loss)
        self.latest_loss.copy_(loss / max(1, share.target_tokens))
        return loss

    def _planned_pieces(self, examples: Examples) -> int:
        """Fewer for a batch far below its set size, as a whole small corpus can be."""
        enough = math.ceil(2 * examples.target_tokens / (self.world.size * TOKENS_AT_ONCE_ON_CPU))
        return self.settings.accumulate or min(self.pieces, enough)

    def backward(self, batch: Any) -> Tensor:
        """Adds to every `.grad`, and returns the summed cross-entropy."""
        ops = sampling(self.backend.ops(), self.settings.output_samples)
        loss, log_probs = self.model(ops, batch, self.settings.label_smoothing)
        (loss * self.counters["loss_scale"]).backward()
        return -log_probs.sum()

    def _clip(self, divisor: Tensor) -> tuple[Tensor, Tensor]:
        """Divides and clips the gradient, or zeroes one that is not finite. Returns its norm, and whether it was."""
        gradients = [parameter.grad for parameter in self.model.parameters() if parameter.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients) / divisor
        finite = norm.isfinite()
        factor = torch.where(finite, (self.settings.clip_norm / norm).clamp(max=1) / divisor, 0)
        for gradient in gradients:
            gradient.mul_(factor).nan_to_num_(0.0, 0.0, 0.0)
        return norm, finite

    def check_backend(self, examples: Examples) -> None:
        """Once, on as many of these as fit the memory. If not even one does, the next batch is tried."""
        count = CHECKED_EXAMPLES
        while self.needs_check and count:
            try:
                self.backend = checked(self.backend, self.model, examples[:count].batch(self.device))
                self.needs_check = False
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                count //= 4

    def take_report(self) -> dict[str, Any]:
        """Means since the last report. This waits for the device."""
        sums = {name: self.counters[name].item() for name in SUMS}
        for name in SUMS:
            self.counters[name].zero_()
        loss = self.world.total(sums["loss"])
        steps = sums["steps"]
        return {
            "loss": loss / sums["tokens"] if steps else None,
            "gradient_norm": sums["gradient_norm"] / steps if steps else None,
            "clipped_share": sums["clipped"] / steps if steps else None,
            "skipped_steps": int(self.counters["skipped"].item()),
        }

    def _models(self) -> dict[str, Model]:
        return {"model": self.model} | ({} if self.averaged is None else {"average": self.averaged})

    def live_state(self) -> dict[str, dict[str, Tensor]]:
        """The very tensors that an update changes, in groups."""
        groups = {name: weights_of(model) for name, model in self._models().items()} | {"counter": self.counters}
        for number, optimizer in enumerate(self.optimizers):
            group = groups[f"optimizer.{number}"] = {}
            for index, state in optimizer.state_dict()["state"].items():
                group |= {f"{index}.{name}": tensor for name, tensor in state.items()}
        return groups

    def state(self) -> dict[str, Tensor]:
        """All that an exact resume needs. Every process of the world must ask."""
        groups = self.live_state()
        groups["counter"] = self.counters | {"loss": torch.tensor(self.world.total(self.counters["loss"].item()))}
        return {f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}

    def restore(self, tensors: dict[str, Tensor], origin: Path) -> None:
        def under(group: str) -> dict[str, Tensor]:
            return {key.removeprefix(group): tensor for key, tensor in tensors.items() if key.startswith(group)}

        for name, model in self._models().items():
            load_weights(model, under(f"{name}."), origin)
        copy_tensors(self.counters, under("counter."), origin)
        if not self.world.leads:
            self.counters["loss"].zero_()
        for number, optimizer in enumerate(self.optimizers):
            saved = optimizer.state_dict()
            for key, tensor in under(f"optimizer.{number}.").items():
                index, name = key.split(".")
                saved["state"].setdefault(int(index), {})[name] = tensor.clone()
            optimizer.load_state_dict(saved)


def seed_step(device: torch.device, *keys: int) -> None:
    """Dropout depends on the seed and the step alone, not on the steps that this process has seen."""
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)
