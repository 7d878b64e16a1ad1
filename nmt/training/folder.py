"""Locks a run folder for training, and writes and deletes a run's files without harming any others."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nmt.runs.folder import CHECKPOINTS, Run
from nmt.settings.layers import dump_config
from nmt.settings.schema import Config
from nmt.support.errors import NmtError
from nmt.support.files import LOCK, check_writable, is_partial, locked, write_atomic
from nmt.training.tasks import Task


@contextmanager
def claimed(run: Run, may_hold_run: bool) -> Iterator[None]:
    """Locks the run's folder for the block, and deletes the half-written files that a crash left there.

    It refuses a folder that another process is training in, or that holds a run unless `may_hold_run` allows it.
    """
    check_writable(run.config_file)
    if run.holds_export:
        raise NmtError(f"{run.path} holds an export. Name another --out.")
    new_folders = [folder for folder in (run.path, *run.path.parents) if not folder.exists()]
    refusal = f"a run is live in {run.path}. Use another --out, or stop it and then use --resume or --overwrite."
    with ExitStack() as lock:
        lock.enter_context(locked(run.path, refusal))
        try:
            if run.exists and not may_hold_run:
                raise NmtError(
                    f"{run.path} holds a run. Go on with --resume, replace it with --overwrite, or name another --out."
                )
            for leftover in filter(is_partial, run.path.iterdir()):
                leftover.unlink()
            yield
        finally:
            lock.close()
            if new_folders and not run.exists:  # A refused start leaves nothing behind.
                with suppress(OSError):
                    (run.path / LOCK).unlink(missing_ok=True)
                    for folder in new_folders:
                        folder.rmdir()


def start_afresh(run: Run, config: Config, task: Task) -> None:
    """Deletes the files of an earlier run, and no others. Then writes the new run's config, vocabulary and data."""
    contents = {run.vocabulary_file: task.vocabulary.model, run.log_file: b""}
    contents |= {run.path / name: content for name, content in task.files.items()}
    contents[run.config_file] = dump_config(config).encode()
    earlier = Run(run.path).own_files()
    for path, content in contents.items():
        if path.exists() and path not in earlier and path.read_bytes() != content:
            raise NmtError(f"{path} is not a run's file, and training would replace it. Use another --out.")
    if earlier:
        caches = [*run.cache_folder.glob("*-*.json"), *run.tensorboard_folder.glob("events.out.tfevents.*")]
        for checkpoint in run.checkpoints:
            _delete_checkpoint(checkpoint)
        for path in [*caches, *(path for path in earlier if path not in contents)]:
            path.unlink(missing_ok=True)
    for path, content in contents.items():
        write_atomic(path, content)


def keep_checkpoint(run: Run, step: int, count: int, save_weights: Callable[[Path], None]) -> None:
    """Saves this step's weights as a run folder under `checkpoints/`, and deletes all but the last `count` of those."""
    checkpoint = Run(run.path / CHECKPOINTS / f"step-{step}")
    for file in run.own_files():
        if file.is_file() and file not in (run.resume_file, run.weights_file, run.finished_file):
            write_atomic(checkpoint.path / file.name, file.read_bytes())
    save_weights(checkpoint.weights_file)
    for earlier in run.checkpoints[:-count]:
        _delete_checkpoint(earlier)


def _delete_checkpoint(checkpoint: Run) -> None:
    """Deletes the checkpoint's own files, and its folder if nothing else is in it."""
    for path in [*checkpoint.cache_folder.glob("*-*.json"), *checkpoint.own_files()]:
        path.unlink(missing_ok=True)
    for folder in (checkpoint.cache_folder, checkpoint.path):
        with suppress(OSError):
            folder.rmdir()
