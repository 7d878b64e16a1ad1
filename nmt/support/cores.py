"""How many cores other programs leave free. Only Linux tells; elsewhere all count as free."""

import math
import os
import time
from pathlib import Path

SECONDS_BETWEEN_LOOKS = 1.0
FIRST_LOOK_SECONDS = 0.1
BUSY_SHARE = 0.3  # A core that others use for more than this share of the time is theirs.


def usable_cores() -> int:
    """Returns how many cores this process may run on, within a container's limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _quota() or cores)


class FreeCores:
    """Counts the cores that other programs have left free lately, up to `most`."""

    def __init__(self, most: int) -> None:
        self.last = self.most = min(most, usable_cores())
        self.looked_at = math.inf
        if self.most > 1 and Path("/proc/stat").exists():
            self.last = 1
            self.looked_at, self.available = time.monotonic(), _available_seconds()
            self.wait = FIRST_LOOK_SECONDS

    def count(self) -> int:
        now = time.monotonic()
        if self.looked_at < now and now - self.looked_at >= self.wait:
            available = _available_seconds()
            free = (available - self.available) / (now - self.looked_at)
            self.last = max(1, min(self.most, int(free + BUSY_SHARE)))
            self.looked_at, self.available, self.wait = now, available, SECONDS_BETWEEN_LOOKS
        return self.last


def _available_seconds() -> float:
    """Returns the time that our cores have spent idle, or on this process."""
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    idle = sum(int(row[4]) + int(row[5]) for row in rows if row and row[0] in ours)
    return idle / os.sysconf("SC_CLK_TCK") + time.process_time()


def _quota() -> int | None:
    """Returns a container's limit in cores, or None if there is none."""
    try:
        allowed, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, int(allowed) // int(period))
    except (OSError, ValueError):
        return None
