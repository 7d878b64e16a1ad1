"""The cache of a model's translations, from which distillation and back-translation take their pairs.

Each sentence is stored by itself. So a stopped run goes on where it was, and a text that has grown costs only its new
sentences.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from nmt.support.digests import value_digest
from nmt.support.errors import NmtError
from nmt.support.files import cache_folder

_TABLE = "CREATE TABLE IF NOT EXISTS outputs (source TEXT PRIMARY KEY, text TEXT, flaw TEXT)"
WAIT_SECONDS = 600  # For another process that is reading or writing the same file.


class Output(NamedTuple):
    text: str
    flaw: str = ""
    """Why the translation should not be trained on, if it should not."""


class TranslationCache:
    """One model's translations. `made_by` holds all that they depend on besides their sources."""

    def __init__(self, made_by: Any) -> None:
        self.key = value_digest(made_by)
        self.path: Path = cache_folder() / "translations" / f"{self.key}.sqlite"

    def look_up(self, sources: Iterable[str]) -> Iterator[tuple[str, Output | None]]:
        """Yields each source with its output, or with None if it has not been translated."""
        with self._connection() as database:
            for source in sources:
                rows = database.execute("SELECT text, flaw FROM outputs WHERE source = ?", (source,)).fetchall()
                yield source, Output(*rows[0]) if rows else None

    def missing(self, sources: Iterable[str]) -> Iterator[str]:
        return (source for source, output in self.look_up(sources) if output is None)

    def add(self, sources: list[str], outputs: list[Output]) -> None:
        """Saves all of these outputs or none. A source that already has one keeps it."""
        rows = [(source, *output) for source, output in zip(sources, outputs, strict=True)]
        with self._connection() as database, database:
            database.executemany("INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", rows)

    def discard_if_damaged(self) -> None:
        try:
            with closing(sqlite3.connect(self.path, WAIT_SECONDS)) as database:
                is_damaged = database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]
        except sqlite3.DatabaseError as error:
            is_damaged = not isinstance(error, sqlite3.OperationalError)  # A full disk or a lock is no damage.
        if is_damaged:
            self.path.unlink(missing_ok=True)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # A generator that was left unfinished may be closed by the garbage collector, in any thread.
            with closing(sqlite3.connect(self.path, WAIT_SECONDS, check_same_thread=False)) as database:
                database.execute(_TABLE)
                yield database
        except (sqlite3.DatabaseError, OSError) as error:
            advice = "What is saved there is kept. The cache needs free space, or set NMT_CACHE to another folder."
            raise NmtError(f"cannot use the translations in {self.path}: {error}. {advice}") from error
