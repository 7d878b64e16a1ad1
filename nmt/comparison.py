"""Gathers systems and a test set from runs and files, and hands them to `nmt.evaluation` as text."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt import __version__
from nmt.config import validated
from nmt.console import note, warn
from nmt.data.folders import read_segments
from nmt.errors import NmtError, UsageError
from nmt.evaluation.buckets import DEFAULT_EDGES, check_edges
from nmt.evaluation.report import EvaluationSet, Report, System, Weights, build_report
from nmt.files import write_atomic
from nmt.runs import Run, find_runs
from nmt.settings import SearchSettings
from nmt.text import join_langs, printable, read_parallel, split_langs, unequal_lengths

if TYPE_CHECKING:
    from nmt.decoding.translator import Translator

Location = str | os.PathLike[str]
Locations = Location | Sequence[Location]


@dataclass
class Model:
    """A run, or an ensemble of runs, whose results are kept in the first run's cache."""

    runs: list[Run]
    overrides: dict[str, Any]
    device: str = "auto"
    threads: int | None = None

    @classmethod
    def open(cls, path: str, overrides: dict[str, Any], device: str = "auto", threads: int | None = None) -> "Model":
        """From `DIR` or `DIR+DIR`."""
        parts = [path] if os.path.exists(path) else path.split("+")
        return cls([Run.open(part) for part in parts], overrides, device, threads)

    @property
    def name(self) -> str:
        return "+".join(run.name for run in self.runs)

    @property
    def has_attention(self) -> bool:
        return any(run.config.model.attention != "none" for run in self.runs)

    @cached_property
    def search(self) -> dict[str, Any]:
        return validated(SearchSettings, dict(self.runs[0].config.search) | self.overrides, "search.").model_dump()

    def load(self) -> "Translator":
        from nmt.decoding.translator import Translator

        return Translator.load([run.path for run in self.runs], device=self.device, threads=self.threads, **self.search)

    def system(self, name: str, sources: list[str]) -> System:
        def translate() -> list[str]:
            note(f"Translating {len(sources):,} lines with {name}")
            return self.load().translate(sources)

        outputs = self._cached("translations", [sources, self.search], translate)
        cap = min(run.max_training_length for run in self.runs)
        log = self.runs[0].log() if len(self.runs) == 1 else []
        return System(name, outputs, self.search, cap, log, self.attention)

    def attention(self, sources: list[str], outputs: list[str]) -> list[Weights] | None:
        def align() -> list[Weights]:
            return [found.weights.astype(float).round(2).tolist() for found in self.load().align(sources, outputs)]

        return self._cached("attention", [sources, outputs], align) if self.has_attention else None

    def has_translated(self, sources: list[str]) -> bool:
        return self._cache_file("translations", [sources, self.search]).is_file()

    def _cache_file(self, kind: str, inputs: list[Any]) -> Path:
        models = [
            [_digest(run.weights_file), _digest(run.vocabulary_file), run.config.model.model_dump()]
            for run in self.runs
        ]
        key = hashlib.sha256(json.dumps([__version__, models, inputs]).encode()).hexdigest()
        return self.runs[0].cache_folder / f"{kind}-{key[:32]}.json"

    def _cached(self, kind: str, inputs: list[Any], compute: Callable[[], Any]) -> Any:
        path = self._cache_file(kind, inputs)
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        result = compute()
        try:
            write_atomic(path, json.dumps(result, ensure_ascii=False))
        except NmtError:
            note(f"The {kind} will not be cached: {path.parent} cannot be written.")
        return result


def evaluate(
    models: Locations = (),
    hypotheses: Locations = (),
    *,
    data: Location | None = None,
    source: Location | None = None,
    references: Locations = (),
    langs: str | None = None,
    by_length: bool = False,
    buckets: Sequence[int] | None = None,
    baseline: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    **search: Any,
) -> Report:
    """Scores run folders and files of translations as `nmt eval` does; `Report.as_dict()` is its JSON.

    `search` overrides the runs' search settings, such as `beam=1`.
    """
    model_labels, hypothesis_labels, reference_paths = map(_strings, (models, hypotheses, references))
    edges = buckets if buckets is not None else DEFAULT_EDGES if by_length else None
    if edges is not None:
        check_edges(edges)
    if not model_labels and not hypothesis_labels:
        model_labels = [str(run.path) for run in _comparable_runs()]
    labels, paths = zip(*map(split_label, model_labels + hypothesis_labels), strict=True)
    opened = [Model.open(path, search, device, threads) for path in paths[: len(model_labels)]]
    for model in opened:  # Before any other has spent time on translating.
        if model.search["coverage_penalty"] and not model.has_attention:
            raise NmtError(f"a coverage penalty needs attention, and {model.name} has none")
    files = paths[len(opened) :]
    names = system_names(labels, [*(model.name for model in opened), *(Path(path).name for path in files)], paths)
    baseline_index = _find_baseline(baseline, names, paths)

    runs = [run for model in opened for run in model.runs]
    test_set, outputs = read_texts(runs, files, data, source, reference_paths, langs, encoding)
    if test_set.sources is None and (opened or edges):
        raise UsageError(f"{'translating' if opened else 'scoring by length'} needs the source text: give --src FILE")
    systems = [model.system(name, test_set.sources or []) for name, model in zip(names, opened, strict=False)]
    systems += map(System, names[len(opened) :], outputs)
    return build_report(test_set, systems, edges, baseline_index)


def split_label(text: str) -> tuple[str | None, str]:
    """`NAME=PATH` as its two parts. An existing path wins, since a sweep may name a run `lr=0.1`."""
    label, equals, path = text.partition("=")
    if not (label and equals and path) or os.path.exists(text) or all(map(os.path.exists, text.split("+"))):
        return None, text
    return label, path


def system_names(labels: Sequence[str | None], short_names: Sequence[str], paths: Sequence[str]) -> list[str]:
    """A distinct name for each system: its label, else its short name, else its path, with a number at need."""
    names: list[str] = []
    for label, short, path in zip(labels, short_names, paths, strict=True):
        namesakes = {other for other, name in zip(paths, short_names, strict=True) if name == short}
        name = wanted = printable(label or (path if len(namesakes) > 1 else short))
        copies = 1
        while name in names:
            copies += 1
            name = f"{wanted} ({copies})"
        names.append(name)
    return names


def _strings(locations: Locations) -> list[str]:
    return [os.fspath(item) for item in ([locations] if isinstance(locations, str | os.PathLike) else locations)]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _test_digests(run: Run) -> list[str | None]:
    return [_digest(path) if path.is_file() else None for path in run.test_files]


def _comparable_runs() -> list[Run]:
    """The newest run and all that share its test set, oldest first."""
    *older, newest = find_runs()
    wanted, runs = _test_digests(newest), []
    for run in older:
        try:
            if run.languages == newest.languages and _test_digests(run) == wanted:
                runs.append(run)
            else:
                note(f"Leaving out {run.path}: its test set is not that of the newest run, {newest.path}.")
        except NmtError as error:
            warn(f"skipping {run.path}: {error}")
    return [*runs, newest]


def _find_baseline(baseline: str | None, names: Sequence[str], paths: Sequence[str]) -> int:
    if baseline is None:
        return 0
    if baseline in names:
        return names.index(baseline)
    if Path(baseline) in (places := [Path(path) for path in paths]):
        return places.index(Path(baseline))
    raise UsageError(f"--baseline {baseline} is not one of the systems: {', '.join(names)}")


def read_texts(
    runs: Sequence[Run],
    hypotheses: Sequence[str] = (),
    data: Location | None = None,
    source: Location | None = None,
    references: Sequence[str] = (),
    langs: str | None = None,
    encoding: str | None = None,
) -> tuple[EvaluationSet, list[list[str]]]:
    """The test set, from a corpus, from files or from the first run, and each file of translations."""
    if data is not None and (source is not None or references):
        raise UsageError("give either --data, or --src and --ref")
    if data is None and not references and (source is not None or not runs):
        raise UsageError("there is nothing to score against: give --ref FILE, or --data SOURCE")
    source_files = [] if source is None else [("--src", os.fspath(source))]
    given = [*source_files, *(("--ref", path) for path in references), *(("--hyp", path) for path in hypotheses)]
    texts = read_files(given, encoding)
    languages = split_langs(langs) if langs else runs[0].languages if runs else None

    if references:
        sources = texts[0] if source_files else None
        targets = texts[len(source_files) : len(source_files) + len(references)]
    elif data is not None:
        from nmt.data.corpus import evaluation_pairs

        languages, pairs = evaluation_pairs(os.fspath(data), join_langs(*languages) if languages else None, encoding)
        for run in runs:
            if Path(data).is_file() and str(Path(data).resolve()) in run.config.data.sources:
                warn(f"{run.path} was trained on {data}. Leave --data out to score it on its held-out test set.")
        sources, targets = [pair[0] for pair in pairs], [[pair[1] for pair in pairs]]
    else:
        sources, *targets = _read_own_test_set(runs)

    outputs = texts[len(texts) - len(hypotheses) :]
    if outputs and len(outputs[0]) != len(targets[0]):
        raise unequal_lengths({"the test set": len(targets[0]), f"--hyp {hypotheses[0]}": len(outputs[0])})
    if not any(line.strip() for lines in targets for line in lines):
        raise NmtError(f"the test set is empty: there is no text in {', '.join(references) or data or runs[0].path}")
    for run in runs:
        if languages and run.languages != languages:
            warn(f"{run.path} translates {join_langs(*run.languages)}, but the test set is {join_langs(*languages)}")
    return EvaluationSet(targets, sources, *(languages or ())), outputs


def read_files(given: Sequence[tuple[str, str]], encoding: str | None) -> list[list[str]]:
    """The lines behind each (flag, path), all of one length."""
    if [path for _, path in given].count("-") > 1:
        raise UsageError("only one file can be -, the standard input")
    paths = {f"{flag} {path}": path for flag, path in given}
    texts = dict(zip(paths, read_parallel(paths, encoding, read_segments), strict=True))
    return [texts[f"{flag} {path}"] for flag, path in given]


def _read_own_test_set(runs: Sequence[Run]) -> list[list[str]]:
    first, *others = runs
    source, target = first.test_files
    if not (source.is_file() and target.is_file()):
        raise NmtError(f"{first.path} has no test set. Name one with --src and --ref, or with --data.")
    for run in others:
        if _test_digests(run) != _test_digests(first):
            warn(f"{run.path} has another test set. It is scored on that of {first.path}, and may know it.")
    return read_parallel({"source": source, "reference": target})
