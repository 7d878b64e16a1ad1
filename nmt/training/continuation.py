"""Checks that a run may go on from a saved one, through `--resume` or `--init`."""

import filecmp
import os
from pathlib import Path

from nmt.runs.folder import Run
from nmt.settings.keys import keys_with
from nmt.settings.resolve import SettingsRequest, changes
from nmt.settings.schema import Config
from nmt.support.errors import NmtError
from nmt.support.files import full_path


def resuming(request: SettingsRequest, run: Run) -> SettingsRequest:
    """Returns the request for resuming `run`, after checking that its task fits and its plug-ins are loaded."""
    run.require_task(request.task)
    run.require_plugins()
    return request.resuming(run.config)


def check_resumable(run: Run, config: Config) -> None:
    """Refuses to resume with other values for the settings that are fixed for a run.

    A changed corpus is noticed later, once it has been read.
    """
    moved = _moved_paths(run, config)
    if changed := changes(run.config, config, (key for key in keys_with(fixed=True) if key not in moved)):
        raise NmtError(f"cannot resume {run.path} with other settings: {changed}. Use another --out, or --overwrite.")


def _moved_paths(run: Run, config: Config) -> set[str]:
    """Returns the keys of paths that may differ from the run's, because they lead to the same content."""
    moved = set()
    old_init, new_init = run.config.training.init, config.training.init
    if run.config.data.monolingual and config.data.monolingual:
        moved |= {"data.monolingual", "data.reverse"}  # The back-translations are checked with the corpus.
    old = run.config.data
    if old.teacher and config.data.teacher:  # Likewise, but the check may take hours, so only a real move passes.
        paths = {"data.teacher": [old.teacher], "data.texts": old.texts or []}
        moved |= {key for key in paths if any(os.path.isabs(path) and not os.path.exists(path) for path in paths[key])}
    if not (config.data.vocabulary and _differ(run.vocabulary_file, Path(config.data.vocabulary))):
        moved.add("data.vocabulary")
    if old_init and new_init and not _differ(Run(Path(old_init)).weights_file, Run(Path(new_init)).weights_file):
        moved.add("training.init")
    return moved


def _differ(first: Path, second: Path) -> bool:
    """Tells whether both files exist and have different content."""
    return first.is_file() and second.is_file() and not filecmp.cmp(first, second, shallow=False)


def open_init(request: SettingsRequest) -> Run | None:
    """Opens the run that `--init` names. A resumed run has its own weights, and no longer needs that one."""
    path = request.preview().training.init
    if not path or request.is_resumed:
        return None
    init = Run.open(os.path.expanduser(path), request.task)
    init.require_plugins()
    return init


def check_init(init: Run, config: Config, run: Run) -> None:
    """Refuses settings that the weights of `init` do not fit, and a folder in which training would destroy them."""
    if changed := changes(init.config, config, keys_with(inherited=True, defines_weights=True)):
        raise NmtError(f"--init takes its model from {init.path}, so these cannot change: {changed}")
    if full_path(init.path) == full_path(run.path):
        raise NmtError(f"--init {init.path} would train into that same folder. Name another with --out.")
    if full_path(init.path) in [full_path(checkpoint.path) for checkpoint in run.checkpoints]:
        raise NmtError(f"--init {init.path} is a checkpoint of {run.path}, and would be deleted. Name another --out.")
