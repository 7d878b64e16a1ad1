"""Failures that a user can act on. `nmt.cli.main` turns them into a message and an exit status."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class NmtError(Exception):
    """A failure that its message explains in a line or two."""

    exit_status = 1


class UsageError(NmtError):
    """Arguments that are out of range, or do not go together."""

    exit_status = 2


class OutOfTime(Exception):
    """`--max-minutes` ran out before training began. The message says how far the work came."""


@contextmanager
def as_usage() -> Iterator[None]:
    """Turns an `NmtError` into a `UsageError`, for a check that serves both files and flags."""
    try:
        yield
    except NmtError as error:
        raise UsageError(*error.args) from None


def require_extra(extra: str, user: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise NmtError(f'{user} needs the extra `{extra}`. In a clone of nmt: pip install ".[{extra}]"')


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def first_cause(error: BaseException) -> BaseException:
    """Returns the earliest error in the chain that led to this one."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error


def is_out_of_memory(error: Exception) -> bool:
    """Tells whether memory ran out. On a CPU, torch says so only in the message."""
    said = re.search("out of memory|can't allocate memory|not enough memory", str(error))
    return bool(said) or type(error).__name__.endswith("MemoryError")


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns the choice that is nearest to a mistyped word."""
    return get_close_matches(word, list(choices), n=1, cutoff=0)[0]
