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
    """All its graphs share one pool of memory. That is safe in any order, since a step leaves no tensor in it."""

    def __init__(self) -> None:
        self.pool = torch.cuda.graph_pool_handle()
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


def find_recorder(device: torch.device) -> Recorder | None:
    return CudaRecorder() if device.type == "cuda" else None
