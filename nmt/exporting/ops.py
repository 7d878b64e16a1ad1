"""The model's operations as an export needs them: with loops that ONNX can hold, and in float32 or int8."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nmt.exporting.onnx_graph import SCAN_BEGIN, SCAN_END
from nmt.model import titans
from nmt.model.cells import GRU, LSTM, Cell, Elman
from nmt.model.decoder import Luong
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.model.ops import CellState, Ops, TokenFunction, is_plain
from nmt.model.packing import Packed
from nmt.settings.plugins import uses_plugins

WEIGHT_LEVELS = 127
# Inputs get 7 bits: without VNNI, an x86 core adds two products in 16 bits, and 8-bit inputs would overflow them.
INPUT_STEP, ZERO_LEVEL = torch.tensor(1 / 63), torch.tensor(64, dtype=torch.uint8)
SMALLEST_SCALE = 1e-12

Tensors = Sequence[Tensor]


def scan(step: Callable[[Tensors, Tensors], Tensors], state: Tensors, sequences: Tensors) -> tuple[Tensor, Tensors]:
    """Applies `step(state, items)` along the first axis of the sequences.

    Returns the state's first part after each step, and the last state. The step is traced once between two markers,
    and `onnx_graph` turns what lies between them into the body of an ONNX `Scan`.
    """
    inside = _marker(
        SCAN_BEGIN, [*state, *sequences], [part.shape for part in state] + [s.shape[1:] for s in sequences]
    )
    following = step(inside[: len(state)], inside[len(state) :])
    shapes: list[Sequence[int]] = [*(part.shape for part in state), (sequences[0].shape[0], *state[0].shape)]
    *last, outputs = _marker(SCAN_END, [inside[-1], *following], shapes)
    return outputs, last


def _marker(name: str, inputs: Tensors, shapes: Sequence[Sequence[int]]) -> Tensors:
    dtypes = [torch.float32] * len(shapes)
    return torch.onnx.ops.symbolic_multi_out(name, inputs, dtypes=dtypes, shapes=shapes, version=1)


class ExportOps(Ops):
    """The model's operations in a form that ONNX can hold. They work only under tracing, on sentences of one length."""

    def linear(self, inputs: Tensor, layer: nn.Linear) -> Tensor:
        return layer(inputs)

    def recur(
        self, cell: Cell, inputs: Tensor, fed: Tensor | None, packed: Packed, state: CellState
    ) -> tuple[Tensor, CellState]:
        def step(state: Tensors, items: Tensors) -> Tensors:
            return cell.step(self, items[0], tuple(state))

        projected = cell.from_inputs(self, inputs, fed, packed)
        outputs, last = scan(step, state, [projected.unflatten(0, (-1, packed.sizes[0]))])
        return outputs.flatten(0, 1), tuple(last)

    def per_token(self, function: TokenFunction, tokens: Tensor, vocabulary_size: int) -> tuple[Tensor, ...]:
        """Computes each distinct token's rows once, since most hypotheses end in the same token as another."""
        distinct, places = torch.unique(tokens, return_inverse=True)
        return tuple(part.index_select(0, places) for part in function(self, distinct))

    def extend_cache(self, cache: Tensor, parents: Tensor, new: Tensor) -> Tensor:
        """Only appends, because search reorders all of an export's state between steps."""
        return torch.cat([cache, new[:, :, None]], dim=2)

    def attend_to_cache(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Scales only the queries. torch's own translation would also scale, and so copy, the whole cache."""
        return (queries * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1) @ values

    def write_memory(self, layers: titans.Layers, gates: titans.Gates, keys: Tensor, values: Tensor) -> titans.Layers:
        """Writes an MLP chunk by chunk, and a matrix token by token, since ONNX cannot solve a triangular system."""
        if len(layers) == 1:
            return (_write_by_tokens(layers[0], gates, keys, values),)
        return _write_by_chunks(layers[0], layers[1], gates, keys, values)


def _write_by_tokens(layer: titans.Layer, gates: titans.Gates, keys: Tensor, values: Tensor) -> titans.Layer:
    def step(state: Tensors, items: Tensors) -> Tensors:
        *own_gates, key, value = items
        return titans.write_token(titans.Layer(*state), titans.Gates(*own_gates), key, value)

    # No momentum reaches the padding, so that the padding changes nothing.
    gates = gates._replace(log_eta=gates.log_eta + gates.real.log())
    _, last = scan(step, layer, [rows.movedim(2, 0).unsqueeze(3) for rows in (*gates, keys, values)])
    return titans.Layer(*last)


def _write_by_chunks(
    first: titans.Layer, second: titans.Layer, gates: titans.Gates, keys: Tensor, values: Tensor
) -> titans.Layers:
    def step(state: Tensors, items: Tensors) -> Tensors:
        *own_gates, keys, values = items
        layers = titans.Layer(*state[:2]), titans.Layer(*state[2:])
        first, second = titans.write_mlp(*layers, titans.Gates(*own_gates), keys, values)
        return *first, *second

    _, last = scan(step, [*first, *second], _in_chunks([*gates, keys, values], titans.MLP_CHUNK))
    return titans.Layer(*last[:2]), titans.Layer(*last[2:])


def _in_chunks(sequences: Tensors, size: int) -> Tensors:
    """Cuts each (B, heads, S, ...) into (S / size, B, heads, size, ...), and fills the last chunk with zeros."""
    length = sequences[0].shape[2]
    # As a tensor's value, the count is unknown to the tracer, which would otherwise insist on two chunks or more.
    count = (torch.arange(length) % size == 0).sum().item()
    places = torch.arange(count * size).clamp(max=length)
    padded = (torch.cat([rows, torch.zeros_like(rows[:, :, :1])], dim=2).index_select(2, places) for rows in sequences)
    return [rows.unflatten(2, (count, size)).movedim(2, 0) for rows in padded]


class Int8Matrix(NamedTuple):
    levels: Tensor  # (inputs, outputs), int8
    scales: Tensor  # (outputs,)

    @classmethod
    def of(cls, weight: Tensor) -> "Int8Matrix":
        """Rounds a layer's weight (outputs, inputs), with a scale for each output."""
        scales = weight.abs().amax(1).clamp(min=SMALLEST_SCALE) / WEIGHT_LEVELS
        return cls((weight / scales[:, None]).round().to(torch.int8).T.contiguous(), scales)

    def multiply(self, levels: Tensor, bias: Tensor | None = None) -> Tensor:
        """Multiplies inputs (..., inputs) that `rounded` gave by the matrix, and returns floats (..., outputs)."""
        operands = [levels, self.levels, INPUT_STEP, self.scales, ZERO_LEVEL, None, bias]
        shape = (*levels.shape[:-1], self.scales.shape[-1])
        return onnx_op("com.microsoft::MatMulIntegerToFloat", operands, torch.float32, shape, version=1)


class Int8Ops(ExportOps):
    """Stores weights in 8 bits, and multiplies in integers.

    Each row of an input is scaled by itself. One scale for a whole batch would make a line depend on its neighbours.
    """

    def __init__(self, model: EncoderDecoder) -> None:
        super().__init__()
        layers = [module for module in model.modules() if isinstance(module, nn.Linear) and is_plain(module)]
        weights = [*model.embeddings(), *(layer.weight for layer in layers)]
        self.matrices = {weight: Int8Matrix.of(weight) for weight in weights}
        self.bounded = _layers_with_bounded_inputs(model)

    def linear(self, inputs: Tensor, layer: nn.Linear) -> Tensor:
        if not is_plain(layer):
            return layer(inputs)
        matrix = self.matrices[layer.weight]
        if layer in self.bounded:
            return matrix.multiply(rounded(inputs), layer.bias)
        scales = row_scales(inputs)
        outputs = matrix.multiply(rounded(inputs / scales)) * scales
        return outputs if layer.bias is None else outputs + layer.bias

    def lookup(self, table: Tensor, tokens: Tensor) -> Tensor:
        """Reads the matrix that the output layer multiplies by, so that tied embeddings are stored once."""
        levels, scales = self.matrices[table]
        return levels.T.index_select(0, tokens).float() * scales[:, None].index_select(0, tokens)


def _layers_with_bounded_inputs(model: EncoderDecoder) -> set[nn.Module | None]:
    """Returns the layers that read only values between -1 and 1, and so need no scale for each row."""
    if uses_plugins(model.settings):  # A user's code may feed them anything.
        return set()
    recurrent = {cell.state for cell in model.modules() if isinstance(cell, LSTM | GRU | Elman)}
    return {*recurrent, *(decoder.stack[0].feed for decoder in model.modules() if isinstance(decoder, Luong))}


def row_scales(inputs: Tensor) -> Tensor:
    """Returns each row's largest magnitude (..., 1)."""
    # The axis is positive because ONNX Runtime 1.20 cannot otherwise reduce a tensor with no rows.
    return inputs.abs().amax(inputs.dim() - 1, keepdim=True).clamp(min=SMALLEST_SCALE)


def rounded(inputs: Tensor) -> Tensor:
    """Rounds values between -1 and 1 to the levels that `Int8Matrix.multiply` takes."""
    return onnx_op("QuantizeLinear", [inputs, INPUT_STEP, ZERO_LEVEL], torch.uint8, inputs.shape)


def onnx_op(
    name: str, inputs: Sequence[Tensor | None], dtype: torch.dtype, shape: Sequence[int], **more: Any
) -> Tensor:
    """Puts an ONNX operator that torch lacks into the traced graph."""
    return torch.onnx.ops.symbolic(name, inputs, dtype=dtype, shape=shape, **more)
