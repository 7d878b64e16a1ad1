"""Failures that a user can act on. `nmt.cli.main` turns them into a message and an exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class NmtError(Exception):
    """A failure that its message explains in a line or two."""

    exit_status = 1


class UsageError(NmtError):
    """Arguments that do not go together."""

    exit_status = 2


def suggest(word: str, choices: Iterable[str]) -> str:
    """The choice that is nearest to a mistyped word."""
    return get_close_matches(word, list(choices), n=1, cutoff=0)[0]
