"""What a model is trained to do. The loop and the update know only these two interfaces."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, Self

import torch

from nmt.backends import Backend
from nmt.backends.shapes import Shape
from nmt.data.vocabulary import Vocabulary
from nmt.model.interface import Model
from nmt.runs.folder import Run
from nmt.runs.progress import Progress

Scores = dict[str, Any]


class Examples(Protocol):
    """What one update learns from. A slice of it is a process's share, or a piece that fits the memory."""

    target_tokens: int
    source_tokens: int
    shape: Shape  # The smallest that holds it.
    size: int  # Grows with the memory that it needs.

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice) -> Self: ...

    def batch(self, device: torch.device, shape: Shape | None = None) -> Any:
        """What the model computes its loss on. Padded to a shape, it differs from others only in its `tensors()`."""


class TrainingBatch(NamedTuple):
    examples: Examples
    corpus_items: int  # How many it uses up, of the task's `epoch_size`.
    following: tuple[int, ...]  # The position from which `batches` goes on after it.


class Task(Protocol):
    fingerprint: str  # Of its data.
    epoch_size: int
    facts: dict[str, Any]  # Of what it has trained on so far, to be saved with the weights.
    files: dict[str, bytes]  # That its run folder gets, by name.
    introduction: list[str]  # Lines about its data.
    quicker: str  # What to advise when it would take very long.

    @property
    def vocabulary(self) -> Vocabulary: ...

    def initialize(self, model: Model) -> None:
        """Gives a new model what can be known from the data without training."""

    def carry_for(self, model: Model) -> dict[str, torch.Tensor]:
        """Makes what goes from one batch to the next. A process fills in its share, and leaves the rest at zero."""

    def batches(self, position: tuple[int, ...], spent: Callable[[], float]) -> Iterator[TrainingBatch]:
        """Endless. `spent` gives the share of the budget that is used so far."""

    def shapes(self) -> Iterator[Shape]:
        """Those of its batches, or of a fair sample."""

    def validate(self, model: Model, backend: Backend) -> Scores:
        """Empty if nothing is held out."""

    def rank(self, scores: Scores) -> tuple[float, ...]:
        """Higher is better."""

    def describe(self, scores: Scores) -> str: ...

    def sample(self, model: Model, backend: Backend) -> str:
        """What to show beside a validation, if anything."""

    def conclude(self, run: Run, progress: Progress, training_loss: float | None) -> None:
        """Says what has come of the run, and what to do next."""
