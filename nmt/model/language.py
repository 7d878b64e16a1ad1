"""A language model: a stack of cells that predicts each token of a text from those before it."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nmt.model.cells import Cell
from nmt.model.interface import Model
from nmt.model.ops import CellState, Dropout, Ops, linear_layer, norm_layer
from nmt.model.packing import Packed
from nmt.settings.kinds import find_kind
from nmt.settings.schema import ModelSettings

States = list[CellState]
"""One for each layer."""


class Window(NamedTuple):
    """The next T tokens of B streams. The state passes from window to window, and the gradient does not.

    A pass reads `before` and writes `after`, so computing it twice does no harm.
    """

    tokens: Tensor  # (1 + T, B), from the last token of the window before
    streams: Tensor  # (B,) their rows in the two states
    before: States
    after: States

    def tensors(self) -> list[Tensor]:
        return [self.tokens, self.streams]


class StartState(nn.Module):
    """A layer's mean state in its last batch. Training meets a state of zeros only once, and never learns from it."""

    def __init__(self, cell: Cell) -> None:
        super().__init__()
        for number, part in enumerate(cell.zero_state(1)):
            self.register_buffer(str(number), part.detach().clone())


class LanguageModel(Model):
    def __init__(self, settings: ModelSettings, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings
        kind, width, hidden = find_kind("cell", settings.cell), settings.embedding_size, settings.hidden_size
        tied = settings.tie_embeddings
        self.output = linear_layer(width if tied else hidden, vocabulary_size)
        self.embedding = self.output.weight if tied else linear_layer(width, vocabulary_size).weight
        self.stack: list[Cell] = [kind(size, hidden) for size in [width] + [hidden] * (settings.layers - 1)]
        self.cells = nn.ModuleList(self.stack)
        self.norms = nn.ModuleList(norm_layer(hidden, settings.layer_norm) for _ in self.stack)
        self.narrow = linear_layer(hidden, width) if tied and hidden != width else None
        self.dropout = Dropout(settings.dropout)
        if settings.memory_span:
            for cell in self.stack:
                cell.remember_for(settings.memory_span)
        self.starts = nn.ModuleList(StartState(cell) for cell in self.stack)

    def embeddings(self) -> list[Tensor]:
        return [self.embedding, *super().embeddings()]

    def start_states(self, streams: int) -> States:
        return [tuple(part.repeat_interleave(streams, 0) for part in start.buffers()) for start in self.starts]

    def read(
        self, ops: Ops, tokens: Tensor, states: States, layer_inputs: list[Tensor] | None = None
    ) -> tuple[Tensor, States]:
        """Reads tokens (T, B), and returns the output layer's input (T * B, width) and the next states.

        Each layer's input is appended to `layer_inputs`, if that is given.
        """
        layout, finals = rectangle(*tokens.shape, tokens.device), []
        inputs = stream = self.embedding.index_select(0, tokens.flatten()) * self.settings.embedding_size**0.5
        for cell, norm, state in zip(self.stack, self.norms, states, strict=True):
            if layer_inputs is not None:
                layer_inputs.append(inputs)
            outputs, final = ops.recur(cell, self.dropout(inputs), None, layout, state)
            finals.append(final)
            stream = stream + outputs if self.settings.residual and stream.shape == outputs.shape else outputs
            inputs = norm(stream)
        features = self.dropout(inputs)
        return features if self.narrow is None else ops.linear(features, self.narrow), finals

    def forward(self, ops: Ops, batch: Window, smoothing: float = 0.0) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        before = [tuple(part.index_select(0, batch.streams) for part in state) for state in batch.before]
        features, finals = self.read(ops, batch.tokens[:-1], before)
        if self.training:
            for kept, start, final in zip(parts_of(batch.after), self.starts.buffers(), parts_of(finals), strict=True):
                kept.index_copy_(0, batch.streams, final.detach())
                start.copy_(final.detach().mean(0, keepdim=True).nan_to_num(0.0, 0.0, 0.0))
        return ops.cross_entropy(features, self.output, batch.tokens[1:].flatten(), smoothing)


def parts_of(states: States) -> list[Tensor]:
    return [part for state in states for part in state]


@lru_cache(maxsize=64)
def rectangle(steps: int, streams: int, device: torch.device) -> Packed:
    """Returns the layout of sequences that are all equally long."""
    return Packed.of([[0] * (steps - 1)] * streams).to(device)
