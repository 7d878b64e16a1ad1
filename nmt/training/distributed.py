"""Data-parallel training in the processes that `torchrun` starts. Without `torchrun` there is just one process."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import compress
from typing import Any

import torch
from torch import Tensor, distributed

from nmt.support.console import note
from nmt.support.errors import OutOfTime

TIMEOUT = timedelta(hours=12)  # The other processes wait while rank 0 prepares a large corpus, or validates.


class Processes:
    """The processes that train one model together, as seen from one of them.

    A method that exchanges values must be called by every process, in the same order.
    """

    def __init__(self, rank: int = 0, size: int = 1, cpu_group: Any = None) -> None:
        self.rank, self.size = rank, size
        self.cpu_group = cpu_group  # Numbers are exchanged through this group, so as not to wait for a GPU.

    @property
    def is_rank_0(self) -> bool:
        """Whether this is the one process that writes files and prints."""
        return self.rank == 0

    def total(self, value: float) -> float:
        """Returns the sum of `value` over all processes."""
        if self.size == 1:
            return value
        summed = torch.tensor(value, dtype=torch.float64)
        distributed.all_reduce(summed, group=self.cpu_group)
        return summed.item()

    def from_rank_0(self, value: float) -> float:
        """Returns the `value` that rank 0 gave."""
        return self.total(value if self.is_rank_0 else 0)

    def any(self, condition: bool) -> bool:
        """Tells whether `condition` holds in any process."""
        return self.total(condition) > 0

    def wait(self) -> None:
        """Waits until every process has come here."""
        self.total(0)

    @contextmanager
    def rank_0_first(self) -> Iterator[None]:
        """Lets rank 0 finish the block before the other processes enter it. If it runs out of time, so do they."""
        if not self.is_rank_0:
            if self.from_rank_0(False):
                raise OutOfTime("in rank 0")
            yield
            return
        try:
            yield
        except OutOfTime:
            self.from_rank_0(True)
            raise
        self.from_rank_0(False)

    def say(self, message: str) -> None:
        """Prints the message on rank 0 only."""
        if self.is_rank_0:
            note(message)

    def summed(self, tensor: Tensor) -> Tensor:
        """Returns the sum of `tensor` over all processes, as a new tensor."""
        total = tensor.clone()
        if self.size > 1:
            distributed.all_reduce(total)
        return total

    def copy_from_rank_0(self, weights: Iterable[Tensor]) -> None:
        if self.size > 1:
            for weight in weights:
                distributed.broadcast(weight.detach(), 0)

    def sum_gradients(self, weights: list[Tensor]) -> None:
        """Replaces each gradient with its sum over all processes.

        This comes after all backward passes, not during them, so that a process that runs out of memory can try again.
        """
        if self.size == 1:
            return
        processes_with_gradient = torch.tensor([weight.grad is not None for weight in weights], dtype=torch.int32)
        distributed.all_reduce(processes_with_gradient, group=self.cpu_group)
        exchanges = []
        for weight in compress(weights, processes_with_gradient.tolist()):
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            exchanges.append(distributed.all_reduce(weight.grad, async_op=True))
        for exchange in exchanges:
            exchange.wait()


@contextmanager
def join_processes(device: torch.device) -> Iterator[Processes]:
    """Connects this process to the others that `torchrun` started, for the duration of the block."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes()
        return
    if not distributed.is_initialized():  # It is still initialized if an earlier call failed.
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=TIMEOUT)
    cpu_group = distributed.new_group(backend="gloo", timeout=TIMEOUT)
    yield Processes(distributed.get_rank(), distributed.get_world_size(), cpu_group)
    # This is not in a `finally`. After an error NCCL would hang here, waiting for the other processes while they wait
    # for this one, and the error would never be printed.
    distributed.destroy_process_group()
