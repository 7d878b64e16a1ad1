"""Reads the test set and the translations that a command names."""

import os
from collections.abc import Sequence

from nmt.corpora.formats.segments import read_segments
from nmt.evaluation.report import EvaluationSet
from nmt.runs.folder import Run
from nmt.support.console import warn
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import join_langs, same_languages, split_langs
from nmt.support.text import read_parallel, unequal_lengths


def read_texts(
    runs: Sequence[Run],
    hypotheses: Sequence[str] = (),
    data: str | os.PathLike[str] | None = None,
    source: str | os.PathLike[str] | None = None,
    references: Sequence[str] = (),
    langs: str | None = None,
    encoding: str | None = None,
    columns: str | None = None,
) -> tuple[EvaluationSet, list[list[str]]]:
    """Returns the test set, and the lines of each file in `hypotheses`.

    The test set comes from the files `source` and `references`, from the corpus `data`, or else from the first run.
    """
    if data is not None and (source is not None or references):
        raise UsageError("give either --data, or --src and --ref")
    if data is None and columns is not None:
        raise UsageError("--columns goes with --data")
    if data is None and not references and (source is not None or not runs):
        raise UsageError("there is nothing to score against: give --ref FILE, or --data SOURCE")
    source_files = [] if source is None else [("--src", os.fspath(source))]
    given = [*source_files, *(("--ref", path) for path in references), *(("--hyp", path) for path in hypotheses)]
    texts = read_files(given, encoding)
    languages = None
    if langs:
        languages = split_langs(langs)
    elif runs:
        languages = runs[0].languages

    teacher = None
    if references:
        sources = texts[0] if source_files else None
        targets = texts[len(source_files) : len(source_files) + len(references)]
    elif data is not None:
        from nmt.corpora.evaluation_set import evaluation_pairs

        trained_on = {str(run.path): run.config.data.sources for run in runs}
        direction = join_langs(*languages) if languages else None
        languages, pairs, further = evaluation_pairs(os.fspath(data), direction, encoding, trained_on, columns)
        sources, targets = [pair[0] for pair in pairs], [[pair[1] for pair in pairs], *further]
    else:
        sources, *targets = _read_own_test_set(runs)
        if (record := runs[0].teacher) and record["is_reference"]:
            teacher = record["name"]

    outputs = texts[len(texts) - len(hypotheses) :]
    count = len(targets[0])
    if outputs and (len(outputs[0]) < count or any(line.strip() for lines in outputs for line in lines[count:])):
        raise unequal_lengths({"the test set": count, f"--hyp {hypotheses[0]}": len(outputs[0])})
    if not any(line.strip() for lines in targets for line in lines):
        raise NmtError(f"the test set is empty: there is no text in {', '.join(references) or data or runs[0].path}")
    for run in runs:
        if languages and not same_languages(run.languages, languages):
            warn(f"{run.path} translates {join_langs(*run.languages)}, but the test set is {join_langs(*languages)}")
    return EvaluationSet(targets, sources, *(languages or ("", "")), teacher), [lines[:count] for lines in outputs]


def read_files(given: Sequence[tuple[str, str]], encoding: str | None) -> list[list[str]]:
    """Reads the lines of each (flag, path). The files must have the same number of lines."""
    if [path for _, path in given].count("-") > 1:
        raise UsageError("only one file can be -, the standard input")
    paths = {f"{flag} {path}": path for flag, path in given}
    texts = {label: list(read_segments(path, encoding)) for label, path in paths.items()}
    count = min(map(len, texts.values()), default=0)
    # Extra blank lines at the end of a file are allowed, since they put no line out of step.
    if any(line.strip() for lines in texts.values() for line in lines[count:]):
        raise unequal_lengths({label: len(lines) for label, lines in texts.items()})
    return [texts[f"{flag} {path}"][:count] for flag, path in given]


def _read_own_test_set(runs: Sequence[Run]) -> list[list[str]]:
    first, *others = runs
    source, target = first.test_files
    if not (source.is_file() and target.is_file()):
        raise NmtError(f"{first.path} has no test set. Name one with --src and --ref, or with --data.")
    for run in others:
        if run.test_digests != first.test_digests:
            risk = "which it may have been trained on"
            warn(f"{run.path} has another test set. It is scored on that of {first.path}, {risk}.")
    return read_parallel({"source": source, "reference": target})
