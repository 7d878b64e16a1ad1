"""Writes a run's `log.jsonl`, and on request the same figures for TensorBoard."""

import json
import math
from importlib.util import find_spec
from typing import Any

from nmt.runs.folder import Run
from nmt.support.errors import NmtError
from nmt.support.files import write_atomic


def check_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise NmtError("training.tensorboard needs TensorBoard: pip install tensorboard")


def finite_or_none(value: Any) -> Any:
    """Returns `value` with None in place of NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: finite_or_none(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [finite_or_none(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Log:
    """A run's log, open for writing."""

    def __init__(self, run: Run, from_step: int, tensorboard: bool) -> None:
        """Opens the log and drops its rows after `from_step`: a resumed run takes those steps again."""
        self.run, self.board = run, None
        write_atomic(run.log_file, "".join(json.dumps(row) + "\n" for row in run.log() if row["step"] <= from_step))
        if tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(run.tensorboard_folder, purge_step=from_step + 1)

    def write(self, row: dict[str, Any]) -> None:
        """Appends a row, which must have a `step`."""
        try:
            with self.run.log_file.open("a", encoding="utf-8", newline="\n") as log:
                log.write(json.dumps(finite_or_none(row)) + "\n")
        except OSError as error:
            raise NmtError(f"cannot write {self.run.log_file}: {error.strerror}") from error
        if self.board is not None:
            for name, value in row.items():
                if name != "step" and isinstance(value, int | float):
                    self.board.add_scalar(name, value, row["step"])
            self.board.flush()
