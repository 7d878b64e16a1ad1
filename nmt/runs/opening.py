"""Opens the models that a command names, where an export serves as well as a run."""

from pathlib import Path

from nmt.runs.export import Export
from nmt.runs.folder import Run, find_folder, find_runs
from nmt.support.console import note


def open_run_or_export(path: str | Path, task: str | None = "translation") -> Run:
    """Opens a run as `Run.open` does, or an export."""
    run = Run(find_folder(path))
    if run.holds_export:
        run = Export(run.path)
    run.require_model(path, task)
    return run


def choose_runs(paths: list[str] | None, task: str | None = "translation") -> list[Run]:
    """Opens the runs or exports at `paths`, or the newest run if no path is given."""
    if paths:
        return [open_run_or_export(path, task) for path in paths]
    newest = find_runs(task=task)[-1]
    note(f"Using the newest run, {newest.path}")
    return [newest]
