"""Worker processes that never outlive the program."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait

from nmt.errors import NmtError


@contextmanager
def process_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """On an error or Ctrl-C, the work under way is dropped, not waited for."""
    context = multiprocessing.get_context("spawn")
    watched, held = context.Pipe(duplex=False)
    try:
        with watched, held, ProcessPoolExecutor(workers, context, _follow_parent, (watched,)) as pool:
            try:
                yield pool
            except BaseException:
                held.close()
                raise
    except BrokenExecutor as error:
        raise NmtError("a worker process died, perhaps out of memory. Try --threads 1.") from error


def _follow_parent(pipe: Connection) -> None:
    """Leaves Ctrl-C to the parent, and ends when the parent's end of the pipe closes, as it does at a kill too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        wait([pipe])
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
