"""Reads lines from a pipe or a terminal, whose writer may wait for each translation before it sends more."""

import queue
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from nmt.decoding.limits import CHUNK_LINES

PATIENCE_SECONDS = 0.05  # How long a line waits for others to share a batch with.

T = TypeVar("T")


def arriving_chunks(lines: Iterable[T]) -> Iterator[list[T]]:
    """Yields lines in chunks as they arrive. A chunk waits at most `PATIENCE_SECONDS` for more lines."""
    arrived: queue.Queue[T | Exception | None] = queue.Queue(CHUNK_LINES)  # None marks the end of the input.

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [arrived.get()]
        deadline = time.monotonic() + PATIENCE_SECONDS
        with suppress(queue.Empty):
            while not isinstance(items[-1], Exception | None) and len(items) < CHUNK_LINES:
                items.append(arrived.get(timeout=max(0, deadline - time.monotonic())))
        if chunk := [item for item in items if item is not None and not isinstance(item, Exception)]:
            yield chunk
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return


def has_bad_bytes(line: str) -> bool:
    """Returns whether a line that was decoded with `surrogateescape` has bytes that do not fit its encoding.

    NUL counts too, since UTF-16 read as another encoding is full of it.
    """
    return bool(re.search("[\0\udc80-\udcff]", line))
