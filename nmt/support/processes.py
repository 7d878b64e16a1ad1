"""The pool of worker processes that all parallel work uses, and the handling of signals.

Workers are spawned, never forked: a fork of a process with torch's threads or with CUDA can hang.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from types import ModuleType

from nmt.support.errors import NmtError

WORKER_SETUP: list[Callable[[], None]] = []
"""What this process has done that its workers must do again, such as loading a plug-in."""


class Worker(SpawnProcess):
    """A spawned process that repeats `WORKER_SETUP`, and does not run the user's script again.

    It starts with Ctrl-C blocked, which would otherwise end its imports with a traceback.
    """

    def run(self) -> None:
        for repeat in self.setup:
            repeat()
        super().run()

    def start(self) -> None:
        self.setup = list(WORKER_SETUP)
        with ExitStack() as undo:
            # A spawned process runs the main module again, and a user's script that calls `train` may have no guard.
            undo.callback(sys.modules.update, __main__=sys.modules["__main__"])
            sys.modules["__main__"] = ModuleType("__main__")
            if sys.platform != "win32":
                resource_tracker.ensure_running()  # Its start would lift the block.
                before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
            super().start()


class _Context(SpawnContext):
    Process = Worker


class ProcessPool(ProcessPoolExecutor):
    """The standard pool, with workers that can be stopped in the middle of a task and never outlive the program.

    An error or Ctrl-C inside its `with` block stops the workers. They end at once, or with `graceful` they get
    SIGTERM, so that a training run can save first. Leaving the block waits for them.
    """

    def __init__(self, workers: int, graceful: bool = False) -> None:
        # A pipe, since on Windows no signal from another process can be caught.
        self._stop_request, self._going_on = multiprocessing.Pipe(duplex=False)
        super().__init__(workers, _Context(), _follow_parent, (self._stop_request, graceful))

    def stop(self) -> None:
        """Tells the workers to stop, and does not wait for them."""
        self._going_on.close()

    def close(self) -> None:
        """Waits for the workers to end."""
        with self._stop_request, self._going_on:
            self.shutdown()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            self.stop()
        self.close()
        if isinstance(error, BrokenExecutor):
            raise NmtError("a worker process died, perhaps out of memory. Try --threads 1.") from error


def _follow_parent(stop_request: Connection, graceful: bool) -> None:
    """Runs in a worker. It leaves Ctrl-C to the parent, and ends the worker when the parent asks for that or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        wait([parent.sentinel, stop_request])
        if graceful and parent.is_alive():
            signal.raise_signal(signal.SIGTERM)
            parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def redirect_stderr(log: Path) -> None:
    """Appends stderr to a file. Python's stream is replaced too, since on a Windows console it skips descriptor 2."""
    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    sys.stderr = open(2, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115


@contextmanager
def caught_signals(interrupts: bool = False) -> Iterator[list[str]]:
    """Yields a list that gets the name of each Ctrl-C, SIGTERM and SIGUSR1, so that the caller can stop when it suits.

    SIGUSR1 is how a cluster warns a job of its end. With `interrupts`, each also raises `KeyboardInterrupt` at once.
    """
    caught: list[str] = []
    kinds = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]
    handled = kinds if threading.current_thread() is threading.main_thread() else []

    def catch(number: int, _: object) -> None:
        caught.append(signal.Signals(number).name)
        if interrupts or caught.count("SIGINT") > 2:  # A third Ctrl-C stops at once, and the last save stands.
            raise KeyboardInterrupt

    before = [signal.signal(kind, catch) for kind in handled]
    try:
        yield caught
    finally:
        for kind, handler in zip(handled, before, strict=True):
            signal.signal(kind, handler)
