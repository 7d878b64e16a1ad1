"""The lines of a pipe or a terminal, where whoever writes is waiting for the answer."""

import queue
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from nmt.decoding.limits import WINDOW_LINES

PATIENCE_SECONDS = 0.05  # How long a line waits for others to share a batch with.


T = TypeVar("T")


def arriving_windows(lines: Iterable[T]) -> Iterator[list[T]]:
    """The lines of a pipe or a terminal, grouped as they arrive: no line waits for one that is not yet written."""
    arrived: queue.Queue[T | Exception | None] = queue.Queue(WINDOW_LINES)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items, deadline = [arrived.get()], time.monotonic() + PATIENCE_SECONDS
        with suppress(queue.Empty):
            while not isinstance(items[-1], Exception | None) and len(items) < WINDOW_LINES:
                items.append(arrived.get(timeout=max(0, deadline - time.monotonic())))
        if window := [item for item in items if item is not None and not isinstance(item, Exception)]:
            yield window
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return


def has_bad_bytes(line: str) -> bool:
    """Of a line that was decoded with `surrogateescape`. NUL is what UTF-16 looks like to other codecs."""
    return bool(re.search("[\0\udc80-\udcff]", line))
