"""The header of a run's resume state."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any


@dataclass
class Progress:
    """How far a run is. A new field needs a default that is right for the runs that lack it."""

    data: str  # The prepared corpus's fingerprint.
    code: str | None = None  # The digest of the code that began it.
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    step: int = 0
    target_tokens: int = 0
    source_tokens: int = 0
    pairs: int = 0
    seconds: float = 0.0
    spent: float = 0.0  # The share of the budget.
    position: tuple[int, ...] = ()  # Where the task's batches go on.
    best: dict[str, Any] = field(default_factory=dict)  # The best validation, with its step.
    since_best: int = 0
    learned_from: list[str] = field(default_factory=list)  # The texts behind it, for an export's card.
    finished: list[float | None] | None = None  # The budgets under which the run ended.
    legacy_spans: bool = False  # Whether it began before 0.3.0, when other spans were found in a line.

    def fraction_spent(self, budgets: Sequence[float | None], epoch_size: float) -> float:
        """How much is spent of the first to run out of these budgets: in tokens, in steps and in epochs."""
        used = (self.target_tokens, self.step, self.pairs / epoch_size)
        return min(1.0, max(amount / budget for amount, budget in zip(used, budgets, strict=True) if budget))
