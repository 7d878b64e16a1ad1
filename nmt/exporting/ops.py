"""The model's operations as an export needs them: with loops that ONNX can hold."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.exporting.onnx_graph import SCAN_BEGIN, SCAN_END
from nmt.model import titans
from nmt.model.cells import Cell
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.model.ops import CellState, Ops, TokenFunction
from nmt.model.packing import Packed
from nmt.model.seq2seq import Seq2Seq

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
    """The model's operations in a form that ONNX can hold. They work only under tracing."""

    def __init__(self, model: EncoderDecoder) -> None:
        super().__init__()
        self.model, self.token_readers = model, _token_readers(model)

    def linear(self, inputs: Tensor, layer: nn.Linear) -> Tensor:
        return layer(inputs)

    def recur(
        self, cell: Cell, inputs: Tensor, fed: Tensor | None, packed: Packed, state: CellState
    ) -> tuple[Tensor, CellState]:
        def step(state: Tensors, items: Tensors) -> Tensors:
            projected, real = items
            output, *others = cell.step(self, projected, tuple(state))
            # Padding must not change what a sentence ends with.
            return output, *(_blended(real, *parts) for parts in zip(others, state[1:], strict=True))

        def project_tokens(ops: Ops, tokens: Tensor) -> tuple[Tensor]:
            return (ops.linear(self.model.embed(ops, self.model.source_embedding, tokens), cell.input),)

        if cell in self.token_readers:
            tokens = packed.tokens.index_select(0, packed.flip) if self.token_readers[cell] else packed.tokens
            (projected,) = self.per_token(project_tokens, tokens, self.model.output.out_features)
        else:
            projected = cell.from_inputs(self, inputs, fed, packed)
        assert packed.real is not None
        by_step = [rows.unflatten(0, (-1, packed.sizes[0])) for rows in (projected, packed.real.float())]
        outputs, (_, *others) = scan(step, state, by_step)
        outputs = outputs.flatten(0, 1)
        return outputs, (outputs.index_select(0, packed.last), *others)

    def per_token(self, function: TokenFunction, tokens: Tensor, vocabulary_size: int) -> tuple[Tensor, ...]:
        """Computes each distinct token's rows once, since most tokens of a batch recur in it."""
        distinct, places = torch.unique(tokens, return_inverse=True)
        return tuple(part.index_select(0, places) for part in function(self, distinct))

    def additive(self, queries: Tensor, keys: Tensor, vector: Tensor) -> Tensor:
        """Multiplies by the vector from the left, for which ONNX Runtime has a faster kernel."""
        hidden = torch.tanh(queries[:, :, None] + keys[:, None])
        return F.linear(vector[None], hidden.flatten(0, 2)).view(hidden.shape[:3])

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


def _blended(real: Tensor, new: Tensor, old: Tensor) -> Tensor:
    """Returns the rows of `new` where `real` (R,) is 1, and those of `old` where it is 0. ONNX's `Where` is slower."""
    real = real.view(-1, *[1] * (new.dim() - 1))
    return new * real + old * (1 - real)


def _token_readers(model: EncoderDecoder) -> dict[Cell, bool]:
    """Returns the encoder's cells whose input projection depends on one token, and whether each reads backward."""
    if not isinstance(model, Seq2Seq):
        return {}
    cells = enumerate(model.encoder.layers[0])
    return {
        cell: model.encoder.reads_backward(direction)
        for direction, cell in cells
        if type(cell).from_inputs is Cell.from_inputs
    }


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
