"""Lists all runs under a folder, finished or not."""

from pathlib import Path
from typing import Any

from nmt.runs.folder import Run
from nmt.support.console import warn
from nmt.support.errors import NmtError

STUDY_MARK = ".study"  # The file that marks a folder as a study's.


def runs_under(folder: Path) -> list[Run]:
    """Returns the runs at any depth under `folder`, sorted by path. It includes those that have no weights yet."""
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
