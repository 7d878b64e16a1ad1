"""The processes that `torchrun` starts. Without it, a world of one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import compress
from typing import Any

import torch
from torch import Tensor, distributed

from nmt.support.console import note

PATIENCE = timedelta(hours=12)  # The others wait while the leader prepares a large corpus, or validates.


class World:
    def __init__(self, rank: int = 0, size: int = 1, on_host: Any = None) -> None:
        self.rank, self.size = rank, size
        self.on_host = on_host  # A group on the CPU: agreeing through it never waits for a GPU.

    @property
    def leads(self) -> bool:
        """The leader alone writes files and reports."""
        return self.rank == 0

    def total(self, value: float) -> float:
        if self.size == 1:
            return value
        summed = torch.tensor(value, dtype=torch.float64)
        distributed.all_reduce(summed, group=self.on_host)
        return summed.item()

    def from_leader(self, value: float) -> float:
        return self.total(value if self.leads else 0)

    def any(self, condition: bool) -> bool:
        return self.total(condition) > 0

    def wait(self) -> None:
        self.total(0)

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        if not self.leads:
            self.wait()
        yield
        if self.leads:
            self.wait()

    def say(self, message: str) -> None:
        if self.leads:
            note(message)

    def summed(self, tensor: Tensor) -> Tensor:
        total = tensor.clone()
        if self.size > 1:
            distributed.all_reduce(total)
        return total

    def copy_from_leader(self, weights: Iterable[Tensor]) -> None:
        if self.size > 1:
            for weight in weights:
                distributed.broadcast(weight.detach(), 0)

    def sum_gradients(self, weights: list[Tensor]) -> None:
        """After all backward passes, not during them, so that a process that runs out of memory can try again."""
        if self.size == 1:
            return
        users = torch.tensor([weight.grad is not None for weight in weights], dtype=torch.int32)
        distributed.all_reduce(users, group=self.on_host)
        exchanges = []
        for weight in compress(weights, users.tolist()):
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            exchanges.append(distributed.all_reduce(weight.grad, async_op=True))
        for exchange in exchanges:
            exchange.wait()


@contextmanager
def join_world(device: torch.device) -> Iterator[World]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield World()
        return
    if not distributed.is_initialized():  # A call that failed has left it so.
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    on_host = distributed.new_group(backend="gloo", timeout=PATIENCE)
    yield World(distributed.get_rank(), distributed.get_world_size(), on_host)
    # Not after a failure: NCCL would wait for the others, who wait for this one, with its message unprinted.
    distributed.destroy_process_group()
