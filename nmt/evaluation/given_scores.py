"""Reads the scores that another program gave each sentence, for `--scores NAME=FILE`."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from nmt.evaluation.measures import BOUNDS_AND_P, USUAL_KEYS, Measure, Tally, mean_tally
from nmt.support.console import counted, note
from nmt.support.errors import NmtError, UsageError
from nmt.support.text import printable, read_lines

LARGEST_SCORE = 1e12
_NAME = re.compile(r"[^\W\d_][\w.+-]{0,39}")
_TAKEN = re.compile(  # The keys that a system's JSON and the CSV files have already.
    rf"({'|'.join(USUAL_KEYS)}|ter|similarity|missing|repeated|invented|precision_\d|recall_.*|reference.*|name|system"
    r"|min|max|sentences|thin|part|search|max_training_length|buckets|short|long|positions|frequencies|diagnosis"
    rf"|variant|seeds?|runs|line|source|translation|length|.*_({'|'.join(BOUNDS_AND_P)}|sd))",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_HEADER = re.compile(
    r"\W*(?!(nan|inf|none|null|n/?a)\W*$)[^\W\d]", re.IGNORECASE
)  # A word, but not one for "no score".
_COMET_LINE = re.compile(r"(.*)\tSegment \d+\tscore: (\S+)(\t.*)?")  # As `comet-score` prints it.

GivenScores = Mapping[str, Any]
"""For each metric's name: a file or a sequence of numbers, or a list with one of those for each system."""


class Column(NamedTuple):
    """One system's score for each line."""

    origin: str  # For messages.
    scores: list[float]
    scored_file: str  # The file of translations, if the scores name it.


def parse_scores(arguments: Iterable[str]) -> dict[str, list[str]]:
    """Returns the files of each NAME in arguments of the form NAME=FILE."""
    files: dict[str, list[str]] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not (name and path):
            raise UsageError(f"--scores takes NAME=FILE, such as comet=scores.txt, not {argument[:100]!r}")
        files.setdefault(name, []).append(path)
    return files


def given_tallies(scores: GivenScores, systems: Mapping[str, str], sentences: int, encoding: str | None) -> list[Tally]:
    """Returns a tally for each metric, whose score is the mean over the sentences. `systems` has each one's path."""
    tallies = []
    for name, given in scores.items():
        if not _NAME.fullmatch(name) or _TAKEN.fullmatch(name):
            rule = "begins with a letter, has at most 40 letters, digits and ._+-, and is none of nmt's own columns"
            raise UsageError(f"--scores cannot use the name {name[:50]!r}: a name {rule}")
        columns = [column for part in _parts(given) for column in _columns(name, part, sentences, encoding)]
        if len(columns) != len(systems):
            problem = f"--scores {name} has scores for {counted(len(columns), 'system')}"
            raise UsageError(f"{problem}. Give it once for each of these, in this order: {', '.join(systems)}")
        columns = _in_order_of(list(systems.values()), columns)
        if len(systems) > 1:
            pairs = (f"{column.origin} for {system}" for column, system in zip(columns, systems, strict=True))
            note(f"Taking {name} from {', '.join(pairs)}")
        values = np.array([column.scores for column in columns]).T
        decimals = 3 if np.abs(values).mean() < 2 else 2
        tallies.append(mean_tally(Measure(name, name, None, (-math.inf, math.inf), decimals), values))
    return tallies


def _parts(given: Any) -> list[Any]:
    """Returns a list of files, or of sequences of numbers."""
    if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable):
        return [given]
    parts = list(given)
    return [parts] if parts and isinstance(parts[0], Real) else parts


def _columns(name: str, part: Any, sentences: int, encoding: str | None) -> list[Column]:
    """Returns the scores of each system in a file or a sequence."""
    if isinstance(part, str | os.PathLike):
        columns = _read_file(os.fspath(part), encoding)
    elif isinstance(part, Iterable):
        columns = [_column(f"a list of {name}", list(enumerate(map(str, part), start=1)))]
    else:
        raise UsageError(f"the scores of {name} must be a file or a sequence of numbers")
    for origin, scores, _ in columns:
        if len(scores) != sentences:
            raise NmtError(f"{origin} has {counted(len(scores), 'score')}, but the test set has {sentences:,} lines")
    return columns


def _read_file(path: str, encoding: str | None) -> list[Column]:
    """Reads a number from each line below any header, or COMET's output, which may hold several systems."""
    lines = list(enumerate(read_lines(path, encoding), start=1))
    by_file: dict[str, list[tuple[int, str]]] = {}
    for number, line in lines:
        if match := _COMET_LINE.fullmatch(line):
            by_file.setdefault(match[1], []).append((number, match[2]))
    if by_file:
        return [_column(f"{path} ({printable(file)})", found, file) for file, found in by_file.items()]
    while lines and not lines[-1][1].strip():
        lines.pop()
    has_header = lines and _HEADER.match(lines[0][1])
    return [_column(path, lines[1:] if has_header else lines)]


def _column(origin: str, lines: list[tuple[int, str]], scored_file: str = "") -> Column:
    return Column(origin, [_number(text, f"{origin}, line {number}") for number, text in lines], scored_file)


def _in_order_of(paths: Sequence[str], columns: Sequence[Column]) -> list[Column]:
    """Gives each system the column that names its file. The other systems get the other columns in turn."""
    column_of: dict[int, int] = {}
    for form in (os.path.normpath, os.path.basename):
        systems, scored = (
            list(map(form, paths)),
            [column.scored_file and form(column.scored_file) for column in columns],
        )
        for index, file in enumerate(scored):
            if file and systems.count(file) == scored.count(file) == 1:
                column_of[systems.index(file)] = index
    others = (index for index in range(len(columns)) if index not in column_of.values())
    return [columns[column_of[system] if system in column_of else next(others)] for system in range(len(paths))]


def _number(text: str, place: str) -> float:
    text = text.strip().strip('"')
    if not _NUMBER.fullmatch(text) or abs(float(text)) > LARGEST_SCORE:
        raise NmtError(f"{place}: {text[:40]!r} is not a score. Each line needs one number, such as 0.84.")
    return float(text)
