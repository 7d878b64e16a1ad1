"""Spreads the work on a large corpus over several cores."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import TypeVar

from nmt.console import progress
from nmt.data.reader import Pair
from nmt.errors import NmtError

CHUNK_CHARACTERS = 2_000_000
PAIRS_PER_WORKER = 100_000
"""With fewer, starting a process costs more than it saves."""
MAX_WORKERS = 8
"""One reader feeds no more than these."""

T = TypeVar("T")


def map_chunks(
    work: Callable[[list[Pair]], T], pairs: Iterable[Pair], total: int, label: str, threads: int | None
) -> Iterator[T]:
    """`work` on consecutive chunks of about `total` pairs, in order, with progress and in level memory."""
    workers = min(threads or os.cpu_count() or 1, MAX_WORKERS, total // PAIRS_PER_WORKER)
    chunks = _chunks(pairs, total, label)
    if workers < 2:
        yield from map(work, chunks)
        return
    waiting: deque[Future[T]] = deque()
    try:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent) as pool:
            for chunk in chunks:
                waiting.append(pool.submit(work, chunk))
                if len(waiting) > 2 * workers:
                    yield waiting.popleft().result()
            yield from (result.result() for result in waiting)
    except BrokenExecutor as error:
        raise NmtError("a process that prepares the data died, perhaps out of memory. Try --threads 1.") from error


def _chunks(pairs: Iterable[Pair], total: int, label: str) -> Iterator[list[Pair]]:
    chunk: list[Pair] = []
    characters = 0
    with progress(label, total) as update:
        for done, pair in enumerate(pairs, 1):
            chunk.append(pair)
            characters += len(pair[0]) + len(pair[1]) + 1
            if characters > CHUNK_CHARACTERS:
                yield chunk
                update(done)
                chunk, characters = [], 0
    yield chunk


def _follow_parent() -> None:
    """Leaves Ctrl-C to the parent, and ends with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def end_with_parent() -> None:
        wait([parent.sentinel])
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
