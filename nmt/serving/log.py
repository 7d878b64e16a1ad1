"""Warnings that clients can cause, and so must not be able to fill a disk with."""

import time

from nmt.display.names import shortened
from nmt.support.console import warn

MAX_WARNINGS = 10
PERIOD_SECONDS = 3600
MAX_WARNING_CHARACTERS = 4_000


class BoundedLog:
    """Prints at most `MAX_WARNINGS` different warnings an hour, each of them once."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._printed: set[str] = set()
        self._period_start = time.monotonic()

    def warn(self, message: str) -> None:
        if time.monotonic() - self._period_start >= PERIOD_SECONDS:
            self._printed, self._period_start = set(), time.monotonic()
        message = shortened(message, MAX_WARNING_CHARACTERS)
        if message in self._printed or len(self._printed) == MAX_WARNINGS:
            return
        self._printed.add(message)
        warn(message)
        if len(self._printed) == MAX_WARNINGS:
            warn(f"further {self._subject} are not printed for up to an hour.")
