"""What training, search and alignment may ask of a model. They know nothing else of it."""

from typing import Any, NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn

from nmt.model.ops import Ops
from nmt.model.packing import Batch, Packed
from nmt.settings.schema import ModelSettings


class SearchState(Protocol):
    """Whatever a model carries from step to step."""

    def select(self, rows: Tensor, sentences: Tensor | None) -> Self:
        """Keeps these hypotheses (R,) and these sentences (B,). If `sentences` is None, all sentences stay."""


class Prediction(NamedTuple):
    """The result of one step of search."""

    state: SearchState
    logits: Tensor  # (L, V)
    attention: Tensor | None  # (B, K, S)


class Held(NamedTuple):
    """How many numbers the decoder is given about a source. Keys, which follow from them, do not count."""

    fixed: int
    per_token: int


class Model(nn.Module):
    settings: ModelSettings
    output: nn.Linear

    def forward(self, ops: Ops, batch: Batch, smoothing: float = 0.0) -> tuple[Tensor, Tensor]:
        """Returns the summed loss, and each target token's log-probability (N,)."""
        raise NotImplementedError

    def start(self, ops: Ops, source: Packed) -> SearchState:
        """Returns the state before the first target word, with one row for each sentence."""
        raise NotImplementedError

    def step(self, ops: Ops, state: Any, tokens: Tensor, live: Tensor) -> Prediction:
        """Reads each row's last subword (R,), and predicts the next for the rows in `live` (L,)."""
        raise NotImplementedError

    def attend(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Returns the attention (B, T, S) over the batch's targets, and for local attention the windows as a mask."""
        raise NotImplementedError

    def held(self) -> Held:
        """Returns how many numbers the decoder is given about a source."""
        raise NotImplementedError

    def embeddings(self) -> list[Tensor]:
        """Returns the matrices with a row for each symbol."""
        tables = [module.weight for module in self.modules() if isinstance(module, nn.Embedding)]
        return [self.output.weight, *tables]

    def hidden_matrices(self) -> list[Tensor]:
        """Returns the matrices that are no embeddings, which are those that Muon may train."""
        embeddings = set(self.embeddings())
        return [weight for weight in self.parameters() if weight.dim() == 2 and weight not in embeddings]

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())
