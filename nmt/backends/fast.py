"""Chooses the fast form of each operation. docs/performance.md says what each one gains."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from nmt.backends.loss import OutputLoss
from nmt.backends.lstm import LstmSequence, Tanh
from nmt.backends.operands import AdditiveKeys, Collect, Keys, Operand, Use, Values, Weights, Windows
from nmt.backends.products import Product, outer_sum
from nmt.backends.sequences import KERNELS, by_kernel, by_scan
from nmt.model.cells import LSTM, Cell, Linear
from nmt.model.ops import CellState, Ops, TokenFunction, is_plain
from nmt.model.packing import Packed

SOURCE_OPERANDS_KEPT_IN_SEARCH = 4
LARGEST_TOKEN_TABLE = 2**24  # Numbers.
FUSED_CELL_DEVICES = {"cuda"}


class FastOps(Ops):
    """Computes what `Ops` does, faster. Each method is documented there."""

    def __init__(self, dtype: torch.dtype | None = None) -> None:
        super().__init__(dtype)
        self._weights: dict[Any, tuple[Operand, Tensor | None]] = {}
        self._sources: dict[Any, tuple[Operand, Tensor | None]] = {}
        self._token_tables: dict[TokenFunction, tuple[Tensor, ...]] = {}
        self._tokens_read: Counter[TokenFunction] = Counter()

    def _use(self, known: dict, kind: Callable[..., Operand], inputs: Tensor, *arguments: Any) -> Tensor:
        """Applies the operand `kind(*arguments)` to `inputs`.

        Operands are cached in `known` by `id()`. An operand keeps its arguments alive, so their ids are not reused.
        """
        key = (kind, torch.is_grad_enabled(), *map(id, arguments))
        if key not in known:
            operand = kind(*arguments)
            known[key] = operand, Collect.apply(operand, *operand.tensors) if torch.is_grad_enabled() else None
        operand, handle = known[key]
        return operand.forward(inputs)[0] if handle is None else Use.apply(operand, handle, inputs)

    def _use_source(self, kind: Callable[..., Operand], inputs: Tensor, *arguments: Any) -> Tensor:
        if not torch.is_grad_enabled() and len(self._sources) > SOURCE_OPERANDS_KEPT_IN_SEARCH:
            self._sources.clear()  # Search goes through many sentences with one set of weights.
        return self._use(self._sources, kind, inputs, *arguments)

    def linear(self, inputs: Tensor, layer: nn.Linear) -> Tensor:
        if not is_plain(layer):
            return layer(inputs)
        if inputs.dim() != 2:
            return self.linear(inputs.reshape(-1, inputs.shape[-1]), layer).view(*inputs.shape[:-1], -1)
        return self._use(self._weights, Weights, inputs, layer.weight, layer.bias, self.dtype)

    def additive(self, queries: Tensor, keys: Tensor, vector: Tensor) -> Tensor:
        return self._use_source(AdditiveKeys, queries, keys, vector)

    def dot(self, queries: Tensor, keys: Tensor) -> Tensor:
        return self._use_source(Keys, queries, keys)

    def mix(self, weights: Tensor, values: Tensor) -> Tensor:
        return self._use_source(Values, weights, values)

    def gather(self, table: Tensor, positions: Tensor) -> Tensor:
        return self._use_source(Windows, positions, table)

    def tanh(self, inputs: Tensor) -> Tensor:
        return Tanh.apply(inputs) if inputs.is_cpu else torch.tanh(inputs)

    def lstm(self, from_input: Tensor, from_state: Tensor, memory: Tensor) -> CellState:
        # The fused cell is one kernel launch each way. It is private to torch, so it may be missing.
        if from_input.device.type in FUSED_CELL_DEVICES and hasattr(torch.ops.aten, "_thnn_fused_lstm_cell"):
            return tuple(torch.ops.aten._thnn_fused_lstm_cell(from_input, from_state, memory)[:2])
        return super().lstm(from_input, from_state, memory)

    def recur(
        self, cell: Cell, inputs: Tensor, fed: Tensor | None, packed: Packed, state: CellState
    ) -> tuple[Tensor, CellState]:
        """Takes a faster route for the built-in cells only, since a subclass may compute anything."""
        if not all(map(is_plain, cell.children())):
            return super().recur(cell, inputs, fed, packed, state)
        if type(cell) is Linear:
            return by_scan(*cell.coefficients(cell.from_inputs(self, inputs, fed, packed)), packed, state)
        if inputs.device.type in FUSED_CELL_DEVICES and packed.real is not None:
            # cuDNN gives no memory cell from before the padding, and in a graph the loop's launches cost little.
            return super().recur(cell, inputs, fed, packed, state)
        if inputs.is_cuda and type(cell) in KERNELS:
            # Only recent cuDNN takes bf16 sequences. In float32 it uses TF32, which has the same range.
            dtype = torch.half if self.dtype == torch.half else inputs.dtype
            return by_kernel(cell, inputs, fed, packed, state, dtype)
        if type(cell) is LSTM:
            projections = cell.from_inputs(self, inputs, fed, packed)
            outputs, memory = LstmSequence.apply(projections, cell.state.weight, *state, packed, self.dtype)
            return outputs, (outputs.index_select(0, packed.last), memory)
        return super().recur(cell, inputs, fed, packed, state)

    def per_token(self, function: TokenFunction, tokens: Tensor, vocabulary_size: int) -> tuple[Tensor, ...]:
        """Tabulates `function` for the whole vocabulary, once it has been called on more tokens than that has."""
        if function in self._token_tables:
            return tuple(part.index_select(0, tokens) for part in self._token_tables[function])
        rows = function(self, tokens)
        self._tokens_read[function] += len(tokens)
        fits = vocabulary_size * max(part[0].numel() for part in rows) <= LARGEST_TOKEN_TABLE
        if fits and self._tokens_read[function] > vocabulary_size:
            self._token_tables[function] = function(self, torch.arange(vocabulary_size, device=tokens.device))
        return rows

    def cross_entropy(
        self, features: Tensor, layer: nn.Linear, targets: Tensor, smoothing: float, real: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if not is_plain(layer):
            return super().cross_entropy(features, layer, targets, smoothing, real)
        weights, learning = Weights(layer.weight, layer.bias, self.dtype), torch.is_grad_enabled()
        return OutputLoss.apply(features, layer.weight, layer.bias, targets, smoothing, real, weights, learning)

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        return Product(right)(left)

    def gram(self, matrix: Tensor) -> Tensor:
        return outer_sum(matrix, matrix)
