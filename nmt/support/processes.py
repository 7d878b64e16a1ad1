"""Signals, and worker processes that never outlive the program."""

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
    """Starts deaf to Ctrl-C, which would otherwise end its imports with a traceback, and runs only nmt's code."""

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


@contextmanager
def process_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """On an error or Ctrl-C, the work under way is dropped, not waited for."""
    context = _Context()
    watched, held = context.Pipe(duplex=False)
    try:
        with watched, held, ProcessPoolExecutor(workers, context, follow_parent, (watched,)) as pool:
            try:
                yield pool
            except BaseException:
                held.close()
                raise
    except BrokenExecutor as error:
        raise NmtError("a worker process died, perhaps out of memory. Try --threads 1.") from error


def follow_parent(*pipes: Connection) -> None:
    """Leaves Ctrl-C to the parent, and ends with it even if it is killed, or when it closes one of `pipes`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def end_with_parent() -> None:
        wait([parent.sentinel, *pipes])
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def stop_on_request(request: Connection) -> None:
    """Gives this process SIGTERM when the other end of the pipe is closed.

    On Windows, `terminate` from outside ends a process on the spot, before it can save.
    """

    def wait_and_stop() -> None:
        wait([request])
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=wait_and_stop, daemon=True).start()


def redirect_stderr(log: Path) -> None:
    """Sends stderr to a file: its descriptor, and Python's stream, which on a Windows console bypasses that."""
    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    sys.stderr = open(2, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115


@contextmanager
def caught_signals() -> Iterator[list[str]]:
    """Turns Ctrl-C, SIGTERM and SIGUSR1, by which a cluster warns a job, into entries of a list.

    So the work under way can finish.
    """
    caught: list[str] = []
    kinds = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]
    handled = kinds if threading.current_thread() is threading.main_thread() else []

    def catch(number: int, _: object) -> None:
        caught.append(signal.Signals(number).name)
        if caught.count("SIGINT") > 2:  # Whoever insists gets out at once, with the last save.
            raise KeyboardInterrupt

    before = [signal.signal(kind, catch) for kind in handled]
    try:
        yield caught
    finally:
        for kind, handler in zip(handled, before, strict=True):
            signal.signal(kind, handler)
