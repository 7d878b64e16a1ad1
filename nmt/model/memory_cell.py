"""`--cell memory`: a cell whose state is a matrix for each head, which it writes and reads at every token."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model import titans
from nmt.model.cells import Cell
from nmt.model.ops import CellState, Ops, linear_layer
from nmt.model.packing import Packed
from nmt.model.titans import Gates, Layer, address, by_head

WIDEST_HEAD = 32


class MemoryCell(Cell):
    """Its state is the output, the last input projection (R, 4H), and the weights and surprise (R, heads, D, D)."""

    gates = 4  # The query, the key, the value and the output's gate.

    def build_recurrence(self) -> None:
        self.width = max(width for width in range(1, WIDEST_HEAD + 1) if self.size % width == 0)
        self.heads = self.size // self.width
        # Each unit also sees the token before, or no word could be stored under the one that it follows.
        self.shift = nn.Parameter(torch.empty(self.gates * self.size).uniform_(-1, 1))
        self.rates = linear_layer(self.size, 3 * self.heads, gain=0.25)
        self.rates.bias.data.view(self.heads, 3)[:] = torch.tensor(titans.GATE_BIASES)

    def set_keep_bias(self, bias: Tensor) -> None:
        self.rates.bias.data.view(self.heads, 3)[:, 2] = -bias[: self.heads]

    def zero_state(self, rows: int) -> CellState:
        zeros = self.shift.new_zeros
        matrices = zeros(rows, self.heads, self.width, self.width)
        return zeros(rows, self.size), zeros(rows, len(self.shift)), matrices, matrices

    def bridge(self, ops: Ops, layers: list[nn.Linear], finals: list[CellState]) -> CellState:
        """Starts the cell with the source's summary as the previous token, because no step reads the last output."""
        summary, _, *matrices = super().bridge(ops, layers, finals)
        return summary, summary.repeat(1, self.gates), *matrices

    def project(
        self, ops: Ops, projected: Tensor, previous: Tensor, real: Tensor
    ) -> tuple[Gates, Tensor, Tensor, Tensor, Tensor]:
        """Returns the gates, the keys, values and queries (B, heads, T, D), and the output gate.

        `projected` and `previous` (B, T, 4H) are the input projections of each token and of the one before it.
        """
        query, key, value, show = torch.addcmul(projected, self.shift, previous).chunk(4, dim=-1)
        logits, query, key, value = (by_head(x, self.heads) for x in (ops.linear(show, self.rates), query, key, value))
        return Gates.of(logits, real), address(key), value, address(query), F.silu(show)

    def step(self, ops: Ops, from_input: Tensor, state: CellState) -> CellState:
        real = from_input.new_ones(1, 1, 1)
        gates, key, value, query, show = self.project(ops, from_input[:, None], state[1][:, None], real)
        memory = titans.write_token(Layer(*state[2:]), gates, key, value)
        output = show * titans.joined_reads(query @ memory.weights)
        return output[:, 0], from_input, *memory

    def unroll(self, ops: Ops, from_inputs: Tensor, packed: Packed, state: CellState) -> tuple[Tensor, CellState]:
        """Runs whole sequences in chunks. A subclass goes token by token, since it may have a step of its own."""
        if type(self) is not MemoryCell:
            return super().unroll(ops, from_inputs, packed, state)
        last_projected, *first = (part.index_select(0, packed.rank) for part in state[1:])
        projected, real = packed.pad(from_inputs), packed.pad(from_inputs.new_ones(len(from_inputs)))
        previous = torch.cat([last_projected[:, None], projected[:, :-1]], dim=1)
        *written, show = self.project(ops, projected, previous, real[:, None])
        memory, reads = titans.write_matrix(Layer(*first), *written)  # type: ignore[arg-type]
        outputs = packed.unpad(show * titans.joined_reads(torch.cat(reads, dim=2)))
        return outputs, (outputs.index_select(0, packed.last), from_inputs.index_select(0, packed.last), *memory)
