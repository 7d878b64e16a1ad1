"""Records a step's kernels once, so that the host need not launch them one by one."""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

import torch


class CaptureFailed(Exception):
    """After this, the device's random numbers may stay in capture mode, and fail the next dropout."""


class Recorder(Protocol):
    def warming_up(self) -> AbstractContextManager:
        """For an ordinary run of the step, which must come first: it makes whatever is made only once."""

    def record(self, step: Callable[[], None]) -> Callable[[], None]:
        """A replay reads and writes the very tensors that `step` did, and runs none of its Python."""


class CudaRecorder:
    """All its graphs share one pool of memory. That is safe in any order, since a step leaves no tensor in it.

    The pool starts as one block of `pool_bytes`, which every shape can cut up as it needs. Grown tensor by tensor, it
    would reach twice the size, since the blocks of one shape are too small for the tensors of the next.
    """

    def __init__(self, pool_bytes: int) -> None:
        self.pool, self.first_block = torch.cuda.graph_pool_handle(), pool_bytes
        self.stream = torch.cuda.Stream()

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """On the stream of the capture, for which cuBLAS keeps a workspace of its own."""
        usual = torch.cuda.current_stream()
        self.stream.wait_stream(usual)
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            usual.wait_stream(self.stream)

    def record(self, step: Callable[[], None]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer context restores the stream, which a failed capture does not.
            with without_collection(), torch.cuda.stream(self.stream), torch.cuda.graph(graph, self.pool, self.stream):
                torch.empty(self.first_block, dtype=torch.uint8, device="cuda")  # Freed at once, into the pool.
                self.first_block = 0
                step()
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            raise CaptureFailed from error
        return graph.replay


@contextmanager
def without_collection() -> Iterator[None]:
    """Collects garbage beforehand, and not meanwhile: a graph that is freed during a capture makes it fail."""
    was_enabled = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def find_recorder(device: torch.device, pool_bytes: int) -> Recorder | None:
    return CudaRecorder(pool_bytes) if device.type == "cuda" else None
