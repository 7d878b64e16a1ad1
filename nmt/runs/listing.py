"""Lists the runs under a folder: all of them, or those that hold a trained model."""

from pathlib import Path
from typing import Any

from nmt.runs.folder import RUNS_FOLDER, Run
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


def find_runs(folder: Path = RUNS_FOLDER, task: str | None = "translation") -> list[Run]:
    """Returns the trained runs at any depth under `folder`, oldest first. It raises an error if there are none."""
    started = {}
    for weights in sorted(folder.glob("**/*/model.safetensors")):
        try:
            run = Run.open(weights.parent, None)
            if not run.is_checkpoint and (not task or run.is_for(task)):
                started[run] = run.metadata.get("started", "")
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
