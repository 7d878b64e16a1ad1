"""The interfaces `Task` and `Examples`. They are all that the training loop knows of what a model learns."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, Self

import torch

from nmt.backends import Backend
from nmt.backends.shapes import Shape
from nmt.data.vocabulary import Vocabulary
from nmt.model.interface import Model
from nmt.runs.folder import Run
from nmt.runs.migrate.data_rules import DataRules
from nmt.runs.progress import Progress

Scores = dict[str, Any]


class Examples(Protocol):
    """The examples of one batch, before they become tensors. A slice is one process's part, or a micro-batch."""

    target_tokens: int
    source_tokens: int
    shape: Shape  # The number of examples, and the longest length of each side.
    size: int  # A number that grows with the memory that the batch needs.

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice) -> Self: ...

    def batch(self, device: torch.device, shape: Shape | None = None) -> Any:
        """Returns the tensors that the model computes its loss on, padded to `shape` if one is given.

        Batches of one shape differ only in the values of their `tensors()`, so that a CUDA graph can be reused.
        """


class TrainingBatch(NamedTuple):
    examples: Examples
    corpus_items: int  # The pairs or tokens that the batch uses up, in the unit of `Task.epoch_size`.
    next_position: tuple[int, ...]  # Given this position, `Task.batches` continues with the next batch.


class Task(Protocol):
    """What a model is trained to do, such as translation: its data, its batches and its validation."""

    fingerprint: str  # A digest of the data, by which a resumed run notices a changed corpus.
    data_rules: DataRules  # The rules by which that data was prepared.
    epoch_size: int  # The pairs or tokens in one epoch.
    metadata: dict[str, Any]  # What to save with the weights, such as the longest source so far.
    files: dict[str, bytes]  # The files to write into the run folder, by name.
    introduction: list[str]  # The lines that describe the data before training starts.
    advice_if_slow: str  # Completes "Use a GPU, or ..." when the run would take very long.

    @property
    def vocabulary(self) -> Vocabulary: ...

    def initialize(self, model: Model) -> None:
        """Sets those of a new model's initial weights that the task derives from its data, if any."""

    def carried_state(self, model: Model) -> dict[str, torch.Tensor]:
        """Creates the tensors that pass from one batch to the next, such as a language model's hidden state.

        At each step a process fills in the rows of its own examples, and leaves the others at zero.
        """

    def batches(self, position: tuple[int, ...], spent: Callable[[], float]) -> Iterator[TrainingBatch]:
        """Yields batches without end, from `position` on. `spent` returns the fraction of the budget spent so far."""

    def shapes(self) -> Iterator[Shape]:
        """Yields the shapes of the batches, or of a representative sample of them."""

    def validate(self, model: Model, backend: Backend) -> Scores:
        """Returns the model's scores on the validation set. They are empty if there is no such set."""

    def rank(self, scores: Scores) -> tuple[float, ...]:
        """Returns a key by which validations are compared. Higher is better."""

    def describe(self, scores: Scores) -> str:
        """Returns the scores as a phrase for the console."""

    def sample(self, model: Model, backend: Backend) -> str:
        """Returns an example of the model's output to show after a validation, or an empty string."""

    def conclude(self, run: Run, progress: Progress, training_loss: float | None) -> None:
        """Prints the outcome of the run, and the commands to try next."""
