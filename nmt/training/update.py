"""One update of the weights: the backward pass, gradient clipping, the optimizers' step and the moving average.

An update never reads a tensor's value into Python, because that would make the CPU wait for the GPU. So its decisions,
such as skipping a step, are written as arithmetic on tensors.

The model's tensor operations come from a *backend*. The plain backend is ordinary PyTorch with autograd. The fast
backend computes the same values faster, partly with hand-written gradients.
"""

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
from nmt.training.distributed import Processes
from nmt.training.optimizers import build_optimizers
from nmt.training.sampled import with_sampled_softmax
from nmt.training.tasks import Examples

# The size limit of a micro-batch on a CPU. Larger ones are no faster, and a CPU run that exhausts its memory is killed.
MICRO_BATCH_TOKENS_ON_CPU = 4096
# In fp16, the loss scale grows a little at each step, doubling over 2,000 steps. It halves when a gradient overflows.
LOSS_SCALE_GROWTH = 2 ** (1 / 2000)
CHECKED_EXAMPLES = 16  # The number of examples on which the two backends' gradients are compared.
SUMS = ("loss", "tokens", "gradient_norm", "clipped", "steps")  # The counters that each report resets.


class Scalars(NamedTuple):
    """The numbers that change from step to step. Inside a CUDA graph they are tensors."""

    learning_rate: Any
    tokens: Any  # The target tokens in the batch.
    divisor: Any  # What the summed loss is divided by: the number of tokens or of sentences.
    averaging: Any  # The fraction of the moving average that comes from the new weights.


class StopAfterUpdate(NmtError):
    """Tells the training loop to save the run and exit. The last update is complete.

    graphs.py raises it if recording a CUDA graph fails, since that can leave the GPU unusable for this process.
    """


class Updater:
    """Updates a model's weights, one batch at a time. It owns the optimizers and the running statistics."""

    def __init__(self, model: Model, settings: TrainingSettings, dtype: torch.dtype, processes: Processes) -> None:
        self.model, self.settings, self.processes, self.device = model, settings, processes, model.device
        self.backend = Backend.of(settings.fast, dtype)
        # Our tests cover built-in models on a CPU. On a GPU or with a plug-in, we check the fast backend at the start.
        self.needs_check = self.device.type != "cpu" or uses_plugins(model.settings)
        self.micro_batches = settings.accumulate or 1
        if not settings.accumulate and self.device.type == "cpu":
            self.micro_batches = math.ceil(settings.batch_tokens / (processes.size * MICRO_BATCH_TOKENS_ON_CPU))
        # The largest micro-batch allowed, measured in target tokens times the longest source length, which is a proxy
        # for its memory use. It is lowered after each out-of-memory error.
        self.largest_micro_batch = math.inf
        # The Muon optimizer uses the backend's matrix multiplication. `check_backend` may replace the backend, so we
        # pass a function that looks up the current one. That function refers to `self` weakly, because a reference
        # cycle would keep GPU memory in use until garbage collection.
        updater = weakref.proxy(self)
        self.optimizers = build_optimizers(model, settings, lambda: updater.backend.ops())
        self.averaged = copy.deepcopy(model).eval() if settings.average else None
        counters = (*SUMS, "skipped", "skipped_in_a_row")
        self.counters = {name: torch.zeros((), device=self.device) for name in counters}
        self.counters["loss_scale"] = torch.ones((), device=self.device)
        self.latest_loss = torch.zeros((), device=self.device)  # Per token, on this process's part of the last batch.

    @property
    def kept_model(self) -> Model:
        """The model that is validated and saved: the moving average of the weights, if there is one."""
        return self.model if self.averaged is None else self.averaged

    def update(self, examples: Examples, learning_rate: float, step: int) -> None:
        """Takes one training step. Every process is given the whole batch, and computes its own part of it."""
        self.model.train()
        loss = self._compute_gradients(examples, step)
        self.apply_gradients(loss, self.scalars(examples, learning_rate, step))

    def scalars(self, examples: Examples, learning_rate: float, step: int) -> Scalars:
        divisor = examples.target_tokens if self.settings.normalize_by == "tokens" else len(examples)
        # The average follows the weights closely at first, so that it soon forgets their random start.
        averaging = max(1 - self.settings.average, 9 / (10 + step))
        return Scalars(learning_rate, examples.target_tokens, divisor, averaging)

    def apply_gradients(self, loss: Tensor, scalars: Scalars) -> None:
        """Clips the gradient, steps the optimizers, and updates the moving average and the counters.

        The step is skipped if the gradient is not finite.
        """
        norm, finite = self._clip(self.counters["loss_scale"] * scalars.divisor)
        skipped = 1 - finite.float()
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = scalars.learning_rate
            # `found_inf = 1` makes an optimizer skip the step. Torch's fused optimizers and our Muon both honour it.
            optimizer.found_inf = skipped  # type: ignore[attr-defined]
            optimizer.step()
        self.model.zero_grad()
        if self.averaged is not None:
            self._average(self.averaged, scalars.averaging)
        was_clipped = norm > self.settings.clip_norm
        addends: list[Any] = [loss, scalars.tokens, norm, was_clipped, 1]
        for name, value in zip(SUMS, addends, strict=True):
            self.counters[name] += torch.where(finite, value, 0)
        self.counters["skipped"] += skipped
        self.counters["skipped_in_a_row"].add_(1).mul_(skipped)  # A step that is taken resets it to 0.
        if self.backend.dtype == torch.float16:
            self.counters["loss_scale"] *= torch.where(finite, LOSS_SCALE_GROWTH, 0.5)

    @torch.no_grad()
    def _average(self, averaged: Model, fraction: Any) -> None:
        for mean, weight in zip(averaged.parameters(), self.model.parameters(), strict=True):
            mean.lerp_(weight, fraction)
        for kept, current in zip(averaged.buffers(), self.model.buffers(), strict=True):
            kept.copy_(current)

    def _compute_gradients(self, examples: Examples, step: int) -> Tensor:
        """Fills every `.grad` by gradient accumulation, and returns this process's summed cross-entropy.

        If GPU memory runs out, it starts again with twice as many micro-batches.
        """
        own = examples[self.processes.rank :: self.processes.size]
        while True:
            seed_step(self.device, self.settings.seed, step, self.processes.rank)
            self.model.zero_grad()
            count = max(self._planned_micro_batches(examples), math.ceil(own.size / self.largest_micro_batch))
            count = min(count, len(own))  # This is 0 for a process that is left without an example.
            try:
                losses = [self.backward(own[first::count].batch(self.device)) for first in range(count)]
                break
            except torch.OutOfMemoryError:
                if count >= len(own):
                    raise NmtError("out of memory on one sentence: lower data.max_length or the model's size") from None
            self.largest_micro_batch = own.size / (2 * count) + 1
            torch.cuda.empty_cache()
            note(f"Out of memory: splitting batches like this into {2 * count} micro-batches, for the same update.")
        self.processes.sum_gradients(list(self.model.parameters()))
        loss = torch.stack(losses).sum() if losses else torch.zeros_like(self.latest_loss)
        self.latest_loss.copy_(loss / max(1, own.target_tokens))
        return loss

    def _planned_micro_batches(self, examples: Examples) -> int:
        """Returns the number of micro-batches that this batch is split into, as long as memory suffices."""
        if self.settings.accumulate:
            return self.settings.accumulate
        # Normally this is `self.micro_batches`. A small batch, as from a small corpus, is split into fewer parts,
        # because micro-batches under half of `MICRO_BATCH_TOKENS_ON_CPU` waste time.
        enough = math.ceil(2 * examples.target_tokens / (self.processes.size * MICRO_BATCH_TOKENS_ON_CPU))
        return min(self.micro_batches, enough)

    def backward(self, batch: Any) -> Tensor:
        """Runs the forward and backward pass of one micro-batch, which adds to every `.grad`.

        Returns the summed cross-entropy, without label smoothing.
        """
        ops = with_sampled_softmax(self.backend.ops(), self.settings.output_samples)
        loss, log_probs = self.model(ops, batch, self.settings.label_smoothing)
        (loss * self.counters["loss_scale"]).backward()
        return -log_probs.sum()

    def _clip(self, divisor: Tensor) -> tuple[Tensor, Tensor]:
        """Divides the gradient by `divisor` and clips its norm. A gradient that is not finite is set to zero.

        Returns the norm before clipping, and whether that norm is finite.
        """
        gradients = [parameter.grad for parameter in self.model.parameters() if parameter.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients) / divisor
        finite = norm.isfinite()
        factor = torch.where(finite, (self.settings.clip_norm / norm).clamp(max=1) / divisor, 0)
        for gradient in gradients:
            gradient.mul_(factor).nan_to_num_(0.0, 0.0, 0.0)
        return norm, finite

    def check_backend(self, examples: Examples) -> None:
        """Compares the two backends' gradients, once. If they differ, switches to the plain backend.

        The check uses fewer examples if memory runs out. If not even one fits, it waits for the next batch.
        """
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
        """Returns the log's statistics for the steps since the last report, and resets their sums.

        `skipped_steps` counts over the whole run. Unlike an update, a report waits for the GPU.
        """
        sums = {name: self.counters[name].item() for name in SUMS}
        for name in SUMS:
            self.counters[name].zero_()
        loss = self.processes.total(sums["loss"])
        steps = sums["steps"]
        return {
            "loss": loss / sums["tokens"] if steps else None,
            "gradient_norm": sums["gradient_norm"] / steps if steps else None,
            "clipped_share": sums["clipped"] / steps if steps else None,
            "skipped_steps": int(self.counters["skipped"].item()),
        }

    def _models(self) -> dict[str, Model]:
        if self.averaged is None:
            return {"model": self.model}
        return {"model": self.model, "average": self.averaged}

    def live_state(self) -> dict[str, dict[str, Tensor]]:
        """Returns the tensors that an update changes, without copying them, as {group: {name: tensor}}.

        The groups are `model`, `average`, `counter`, and `optimizer.N` for each optimizer.
        """
        groups = {name: weights_of(model) for name, model in self._models().items()}
        groups["counter"] = self.counters
        for number, optimizer in enumerate(self.optimizers):
            group = groups[f"optimizer.{number}"] = {}
            for index, state in optimizer.state_dict()["state"].items():
                group |= {f"{index}.{name}": tensor for name, tensor in state.items()}
        return groups

    def state(self) -> dict[str, Tensor]:
        """Returns all tensors that an exact resume needs.

        All processes must call this together, because it sums the loss across processes.
        """
        groups = self.live_state()
        total_loss = self.processes.total(self.counters["loss"].item())
        groups["counter"] = self.counters | {"loss": torch.tensor(total_loss)}
        return {f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}

    def restore(self, tensors: dict[str, Tensor], origin: Path) -> None:
        """Loads the tensors that `state` returned. `origin` is their file, for error messages."""

        def under(group: str) -> dict[str, Tensor]:
            return {key.removeprefix(group): tensor for key, tensor in tensors.items() if key.startswith(group)}

        for name, model in self._models().items():
            load_weights(model, under(f"{name}."), origin)
        copy_tensors(self.counters, under("counter."), origin)
        if not self.processes.is_rank_0:  # The saved loss is the sum over all processes, and must count only once.
            self.counters["loss"].zero_()
        for number, optimizer in enumerate(self.optimizers):
            saved = optimizer.state_dict()
            for key, tensor in under(f"optimizer.{number}.").items():
                index, name = key.split(".")
                saved["state"].setdefault(int(index), {})[name] = tensor.clone()
            optimizer.load_state_dict(saved)


def seed_step(device: torch.device, *keys: int) -> None:
    """Seeds torch from `keys`: the run's seed, the step and the rank. A resumed run thus draws the same dropout."""
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.manual_seed(seed)
