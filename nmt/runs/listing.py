"""All runs under a folder, whatever their state."""

from pathlib import Path
from typing import Any

from nmt.runs.folder import Run
from nmt.support.console import warn
from nmt.support.errors import NmtError

STUDY_MARK = ".study"  # A file in a study's folder.


def runs_under(folder: Path) -> list[Run]:
    """By name, at any depth, with those that have no weights yet."""
    runs = [Run(config.parent) for config in sorted(folder.glob("**/*/config.yaml"))]
    return [run for run in runs if run.exists and (not run.is_checkpoint or run.path.parent == folder)]


def summaries_under(folder: Path) -> list[dict[str, Any]]:
    summaries = []
    for run in runs_under(folder):
        try:
            summaries.append(run.summary())
        except NmtError as error:
            warn(f"skipping {run.path}: {error}")
    return summaries
