"""How far a run has come. This is stored in the header of its resume state."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from nmt.runs.migrate.data_rules import CURRENT_RULES


@dataclass
class Progress:
    """The counters of a run. A new field needs a default that is right for the stored runs that lack it."""

    data: str  # The prepared corpus's fingerprint.
    code: str | None = None  # The digest of the code that began the run.
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    step: int = 0
    target_tokens: int = 0
    source_tokens: int = 0
    pairs: int = 0  # The pairs trained on, or for a language model the tokens. Epochs are counted from this.
    seconds: float = 0.0
    spent: float = 0.0  # The fraction of the budget that is spent.
    position: tuple[int, ...] = ()  # The position of the next batch, for `Task.batches`.
    best: dict[str, Any] = field(default_factory=dict)  # The scores of the best validation, with its step.
    since_best: int = 0  # The validations since the best one, for early stopping.
    learned_from: list[str] = field(default_factory=list)  # The names of its training texts, for an export's card.
    finished: list[float | None] | None = None  # If the run has ended, the budgets that it had then.
    data_rules: int = CURRENT_RULES.version  # The version of the rules by which its data is prepared.

    def fraction_spent(self, budgets: Sequence[float | None], epoch_size: float) -> float:
        """Returns the largest fraction spent of the three `budgets`: target tokens, steps and epochs."""
        used = (self.target_tokens, self.step, self.pairs / epoch_size)
        return min(1.0, max(amount / budget for amount, budget in zip(used, budgets, strict=True) if budget))
