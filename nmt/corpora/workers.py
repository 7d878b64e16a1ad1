"""Spreads the work on a large corpus over the cores, and saves it as it goes."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from nmt.corpora.formats.reader import Pair
from nmt.support.console import progress
from nmt.support.cores import usable_cores
from nmt.support.files import write_atomic
from nmt.support.processes import ProcessPool

CHUNK_CHARACTERS = 2_000_000
PAIRS_PER_WORKER = 50_000
"""With fewer, starting a process costs more than it saves."""
MAX_WORKERS = 60  # One reader feeds about so many, and Windows allows no more.

Arrays = Sequence[np.ndarray]


def map_chunks(
    work: Callable[[list[Pair]], Arrays],
    pairs: Iterable[Pair],
    total: int,
    label: str,
    threads: int | None,
    saved: Path | None = None,
) -> Iterator[Arrays]:
    """Yields `work(chunk)` for consecutive chunks of `pairs`, in order. Only a few chunks are in memory at once.

    `total` is about how many pairs there are.
    Each result is kept in the folder `saved`, if given, where a later call with this `label` finds it.
    """
    workers = worker_count(total, threads)
    waiting: deque[Future[Arrays]] = deque()
    with ProcessPool(workers) if workers > 1 else nullcontext() as pool:
        for number, chunk in enumerate(_chunks(pairs, total, label)):
            file = saved / f"{label}-{number}.npz" if saved else None
            if not pool:
                yield _work_once(work, chunk, file)
                continue
            waiting.append(pool.submit(_work_once, work, chunk, file))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        yield from (result.result() for result in waiting)


def worker_count(pairs: int, threads: int | None) -> int:
    """Returns how many processes are worth starting for so many pairs."""
    return max(1, min(threads or usable_cores(), MAX_WORKERS, pairs // PAIRS_PER_WORKER))


def _work_once(work: Callable[[list[Pair]], Arrays], chunk: list[Pair], file: Path | None) -> Arrays:
    """Returns `work(chunk)`, from `file` if an earlier call saved it there."""
    if file is None:
        return work(chunk)
    with suppress(OSError, ValueError, EOFError, BadZipFile), file.open("rb") as saved:  # A damaged one fails its CRC.
        return list(np.load(saved).values())
    arrays = work(chunk)
    np.savez(content := io.BytesIO(), *arrays)
    write_atomic(file, content.getvalue())
    return arrays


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
