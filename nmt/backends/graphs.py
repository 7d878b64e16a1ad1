"""Records a step's kernels as a CUDA graph, so that the host need not launch them one by one."""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

import torch

from nmt.support.allocator import collector_paused


class CaptureFailed(Exception):
    """Recording failed. The device's random numbers may stay in capture mode, and fail the next dropout."""


class Recorder(Protocol):
    def warming_up(self) -> AbstractContextManager:
        """Returns the context for an ordinary run of the step. That must come first, to do all one-time setup."""

    def record(self, step: Callable[[], None]) -> Callable[[], None]:
        """Returns a function that replays `step`: on the very same tensors, and with none of its Python code."""


class CudaRecorder:
    """Records CUDA graphs that share one memory pool. Any order of replay is safe, as a step leaves no tensor there.

    The pool starts as one block of `pool_bytes`, which every shape can cut up as it needs. Grown tensor by tensor, it
    would reach twice the size, since the blocks of one shape are too small for the tensors of the next.
    """

    def __init__(self, pool_bytes: int) -> None:
        self.pool, self.first_block = torch.cuda.graph_pool_handle(), pool_bytes
        self.stream = torch.cuda.Stream()

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """Runs the block on the stream of the capture, for which cuBLAS keeps a workspace of its own."""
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
    gc.collect()
    with collector_paused():
        yield


def find_recorder(device: torch.device, pool_bytes: int) -> Recorder | None:
    return CudaRecorder(pool_bytes) if device.type == "cuda" else None
