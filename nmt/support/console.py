"""Notes and progress, on stderr. Results never pass through here."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from nmt.support.text import printable

SECONDS_BETWEEN_LINES = 15
SECONDS_BETWEEN_NOTEBOOK_UPDATES = 0.5
NOTHING = {"text/plain": "", "text/html": ""}  # An empty output in Jupyter.

Update = Callable[..., None]


def note(message: str) -> None:
    """Prints a message on stderr, with its control characters made harmless."""
    with suppress(OSError):  # A run outlives the terminal or pipe that it reports to.
        print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"warning: {message}")


def counted(count: int, noun: str) -> str:
    """Returns a count with its noun, such as "1 line" or "1,200 lines"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """Returns a time in the unit that suits it, such as "40 s" or "2.5 h"."""
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


@contextmanager
def progress(label: str, total: float | None = None, quiet: bool = False) -> Iterator[Update]:
    """Yields `update(done, detail="")`, which shows how far some work is.

    A terminal and Jupyter show a bar, which goes when the work ends. A log gets a line now and then. Quick work
    shows nothing outside a terminal, and then spares the import of rich.
    """
    if quiet:
        yield lambda *_: None
        return
    pause = SECONDS_BETWEEN_NOTEBOOK_UPDATES if _in_notebook() else 0 if sys.stderr.isatty() else SECONDS_BETWEEN_LINES
    show: Update | None = None
    shown_at = time.monotonic()

    def update(done: float, detail: str = "") -> None:
        nonlocal show, shown_at
        if time.monotonic() - shown_at >= pause:
            shown_at = time.monotonic()
            show = show or shown.enter_context(_bar(label, total))
            show(done, detail)

    with ExitStack() as shown:
        if not pause:
            update(0)
        yield update


@contextmanager
def _bar(label: str, total: float | None) -> Iterator[Update]:
    """Yields a function that updates rich's progress bar, and shows it in the way that suits the place."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    status = ("{task.percentage:.0f}%" if total else "{task.completed:,.0f}") + "  {task.fields[detail]}"
    columns = TextColumn("{task.description}", markup=False), BarColumn(20), TextColumn(status, markup=False)
    console = Console(stderr=True, soft_wrap=True)
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2)
    task = bar.add_task(label, total=total, detail="")

    def update(done: float, detail: str) -> None:
        bar.update(task, completed=done, detail=detail)
        if output:
            output.update(bar.make_tasks_table(bar.tasks))
        elif not bar.live.is_started:
            note(f"{label} {status.format(task=bar.tasks[0])}".rstrip())

    with ExitStack() as ending:
        output = None
        if _in_notebook():  # There rich's own live display would need ipywidgets.
            from IPython.display import display

            output = display(NOTHING, raw=True, display_id=True)
            ending.callback(output.update, NOTHING, raw=True)
        elif sys.stderr.isatty():
            ending.enter_context(bar)
        yield update


def _in_notebook() -> bool:
    """Tells whether this is a Jupyter kernel, and not IPython in a terminal."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython is not None and hasattr(get_ipython(), "kernel")
