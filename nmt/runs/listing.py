"""Lists the runs under a folder: all of them, or those that hold a trained model."""

import os
from pathlib import Path
from typing import Any

from nmt.runs.folder import RUNS_FOLDER, Run
from nmt.support.console import warn
from nmt.support.errors import NmtError

STUDY_MARK = ".study"  # The file that marks a folder as a study's.
_WEIGHTS = "**/*/model.safetensors"


def runs_under(folder: Path) -> list[Run]:
    """Returns the runs at any depth under `folder`, sorted by path. It includes those that have no weights yet."""
    runs = [Run(config.parent) for config in sorted(folder.glob("**/*/config.yaml"))]
    return [run for run in runs if run.exists and _is_listed(run, folder)]


def summaries_under(folder: Path) -> list[dict[str, Any]]:
    summaries = []
    for run in runs_under(folder):
        try:
            summaries.append(run.summary())
        except NmtError as error:
            warn(f"skipping {run.path}: {error}")
    return summaries


def is_folder_of_runs(folder: Path) -> bool:
    """Tells whether `folder` holds trained runs at some depth, and is no model itself."""
    own = Run(folder)
    if not os.path.isdir(folder) or own.exists or own.holds_export or own.holds_pretrained:
        return False
    return any(folder.glob(_WEIGHTS))


def find_runs(folder: Path = RUNS_FOLDER, task: str | None = "translation") -> list[Run]:
    """Returns the trained runs at any depth under `folder`, oldest first. It raises an error if there are none."""
    started = {}
    for weights in sorted(folder.glob(_WEIGHTS)):
        try:
            run = Run.open(weights.parent, None)
            if _is_listed(run, folder) and (not task or run.is_for(task)):
                started[run] = (run.metadata.get("started", ""), run.metadata.get("step", 0))
        except NmtError as error:
            warn(f"skipping {weights.parent}: {error}")
    if not started:
        what, train = ("language model", "nmt lm train") if task == "language" else ("model", "nmt train")
        message = f"no trained {what} under {folder}/. Name one with -m DIR, or train one with `{train}`."
        if task == "translation":
            message += (
                "\nTo translate without training, name a pretrained model: -m hf:google-t5/t5-small --langs en-de"
            )
        raise NmtError(message)
    return sorted(started, key=started.__getitem__)


def _is_listed(run: Run, folder: Path) -> bool:
    """Checkpoints are listed only if `folder` is the one that holds them."""
    return not run.is_checkpoint or run.path.parent == folder
