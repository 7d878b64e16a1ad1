"""Opens the models that a command names, where an export or a pretrained translator may serve as well as a run."""

from collections.abc import Sequence
from pathlib import Path

from nmt.runs.export import Export
from nmt.runs.folder import Run, find_folder
from nmt.runs.listing import find_runs
from nmt.runs.pretrained import Pretrained
from nmt.support.console import note
from nmt.support.errors import NmtError
from nmt.support.languages import join_langs, same_languages, split_langs


def open_run_or_export(path: str | Path, task: str | None = "translation") -> Run:
    """Opens a run as `Run.open` does, or an export."""
    return _run_or_export(find_folder(path), path, task)


def open_translator(path: str | Path, langs: str | None = None) -> Run:
    """Opens a run, an export or a pretrained translator. `langs` chooses among a pretrained translator's pairs."""
    folder = find_folder(path)
    if Run(folder).holds_pretrained:
        return Pretrained.in_folder(folder, str(path), langs)
    return _run_or_export(folder, path, "translation")


def open_translators(models: Sequence[str | Path | Run], langs: str | None = None) -> list[Run]:
    """Opens those of the models that are not open yet. With `langs`, it refuses a model of another pair."""
    runs = [model if isinstance(model, Run) else open_translator(model, langs) for model in models]
    for run in runs:
        if langs and not same_languages(run.languages, split_langs(langs)):
            raise NmtError(f"{run.path} translates {join_langs(*run.languages)}, not {langs}")
    return runs


def _run_or_export(folder: Path, name: str | Path, task: str | None) -> Run:
    run = Export(folder) if Run(folder).holds_export else Run(folder)
    run.require_model(name, task)
    return run


def choose_runs(paths: list[str] | None, task: str | None = "translation") -> list[Run]:
    """Opens the runs or exports at `paths`, or the newest run if no path is given."""
    if paths:
        return [open_run_or_export(path, task) for path in paths]
    newest = find_runs(task=task)[-1]
    note(f"Using the newest run, {newest.path}")
    return [newest]
