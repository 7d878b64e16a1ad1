"""Reads `log.jsonl`. Training does not depend on the log, so a damaged line is simply skipped."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Amount = Annotated[int, Field(ge=0, lt=2**63)]


class _Row(BaseModel):
    """The fields of a row that readers rely on. A row may have others."""

    model_config = ConfigDict(strict=True, extra="allow", allow_inf_nan=False)

    step: Amount
    target_tokens: Amount
    seconds: float
    loss: float | None
    budget_spent: float = 0.0
    valid_loss: float | None = None
    valid_bleu: float | None = None


def read_log(path: Path) -> list[dict[str, Any]]:
    rows = []
    with suppress(OSError):
        for line in path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines():
            with suppress(ValueError):
                rows.append(_Row.model_validate_json(line).model_dump(exclude_unset=True))
    return rows
