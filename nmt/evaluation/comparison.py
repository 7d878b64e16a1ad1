"""`evaluate()`, which collects the systems and the test set from runs and files, and scores the systems."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt.evaluation.buckets import DEFAULT_EDGES, check_edges
from nmt.evaluation.labels import Location, Locations, as_strings, label_systems
from nmt.evaluation.report import EvaluationReport, build_report
from nmt.evaluation.systems import CachedTranslator, System
from nmt.evaluation.texts import read_texts
from nmt.evaluation.tokenizers import load_bleu
from nmt.runs.folder import Run, search_settings
from nmt.runs.listing import find_runs
from nmt.support.console import note, warn
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import same_languages


class DisplayedReport(EvaluationReport):
    """A report that Jupyter shows as tables and a plot."""

    def _repr_html_(self) -> str:
        from nmt.evaluation.notebook import report_html  # It imports matplotlib, which is slow.

        return report_html(self)


def evaluate(
    models: Locations = (),
    hypotheses: Locations = (),
    *,
    data: Location | None = None,
    source: Location | None = None,
    references: Locations = (),
    langs: str | None = None,
    tokenize: str | None = None,
    by_length: bool = False,
    buckets: Sequence[int] | None = None,
    baseline: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    **search: Any,
) -> EvaluationReport:
    """Scores run folders and files of translations, as `nmt eval` does.

    The result's `as_dict()` is what `nmt eval --json` prints. Other keyword arguments override the runs' search
    settings, such as `beam=1`.
    """
    search_settings([], search)  # Refuses a mistyped keyword argument, even if there is no model to search with.
    model_labels, hypothesis_labels, reference_paths = map(as_strings, (models, hypotheses, references))
    edges = buckets
    if edges is None and by_length:
        edges = DEFAULT_EDGES
    if edges is not None:
        check_edges(edges)
    if tokenize is not None:
        load_bleu(tokenize)  # Refuses a tokenizer that is unknown or not installed, before anything is translated.
    if not model_labels and not hypothesis_labels:
        model_labels = [str(run.path) for run in _comparable_runs()]
    labelled = label_systems(model_labels, hypothesis_labels)
    names, paths = list(labelled), list(labelled.values())
    opened = [CachedTranslator.open(path, search, device, threads, langs) for path in paths[: len(model_labels)]]
    files = paths[len(opened) :]
    baseline_index = _find_baseline(baseline, names, paths)

    runs = [run for model in opened for run in model.runs]
    test_set, outputs = read_texts(runs, files, data, source, reference_paths, langs, encoding, columns)
    if test_set.sources is None and (opened or edges):
        raise UsageError(f"{'translating' if opened else 'scoring by length'} needs the source text: give --src FILE")
    systems = [model.system(name, test_set.sources or []) for name, model in zip(names, opened, strict=False)]
    systems += map(System, names[len(opened) :], outputs)
    return DisplayedReport(**vars(build_report(test_set, systems, edges, baseline_index, tokenize)))


def _comparable_runs() -> list[Run]:
    """Returns the newest run and all runs with the same languages and test set, oldest first."""
    *older, newest = find_runs()
    wanted, runs = newest.test_digests, []
    for run in older:
        try:
            if same_languages(run.languages, newest.languages) and run.test_digests == wanted:
                runs.append(run)
            else:
                note(f"Leaving out {run.path}: its test set is not that of the newest run, {newest.path}.")
        except NmtError as error:
            warn(f"skipping {run.path}: {error}")
    return [*runs, newest]


def _find_baseline(baseline: str | None, names: Sequence[str], paths: Sequence[str]) -> int:
    """Returns the index of the system that `baseline` gives by name or by path. The default is the first."""
    if baseline is None:
        return 0
    if baseline in names:
        return names.index(baseline)
    if Path(baseline) in (places := [Path(path) for path in paths]):
        return places.index(Path(baseline))
    raise UsageError(f"--baseline {baseline} is not one of the systems: {', '.join(names)}")
