"""Recurrent cells.

A cell's gates add an input projection, W x, to a projection of its state, U h. The input projection is passed to `step`
ready-made, so that it can be computed for all steps at once, before the loop over time.
"""

import torch
from torch import Tensor, nn

from nmt.model.ops import CellState, Ops, linear_layer
from nmt.model.packing import Packed, where_rows

GAIN = 0.6  # Gates start unsaturated, and the recurrence contracting.
WIDEST_FOR_EIGENVALUES = 256  # Their cost grows with the cube of the width.


class Cell(nn.Module):
    """The base of all cells. A subclass sets `gates`, the number of blocks in its projections, and writes `step`."""

    gates = 1
    state_parts = 1  # How many tensors (R, H) the state has. `zero_state` may add others after them.
    state_bias = False

    def __init__(self, input_size: int, size: int, fed_size: int = 0) -> None:
        """`fed_size` is the width of a second input: a context, a summary or an attentional state."""
        super().__init__()
        self.size = size
        self.input = linear_layer(input_size, self.gates * size, gain=GAIN)
        self.feed = linear_layer(fed_size, self.gates * size, bias=False, gain=GAIN) if fed_size else None
        self.build_recurrence()

    def build_recurrence(self) -> None:
        """Creates the weights that act on the state."""
        self.state = linear_layer(self.size, self.gates * self.size, bias=self.state_bias, gain=GAIN)

    def step(self, ops: Ops, from_input: Tensor, state: CellState) -> CellState:
        """Returns the next state, from the input projection (R, gates * H) and the current state."""
        raise NotImplementedError

    def from_inputs(self, ops: Ops, inputs: Tensor, fed: Tensor | None, packed: Packed) -> Tensor:
        """Returns the input projection (N, gates * H) of inputs (N, E) and of a vector for each sentence (B, M)."""
        projected = ops.linear(inputs, self.input)
        if fed is None or self.feed is None:
            return projected
        return projected + ops.linear(fed, self.feed).index_select(0, packed.sentence)

    def unroll(self, ops: Ops, from_inputs: Tensor, packed: Packed, state: CellState) -> tuple[Tensor, CellState]:
        """Returns all outputs (N, H), and each sentence's final state. `state` has the longest sentence first."""
        steps, ended = [], []
        for time, projected in enumerate(from_inputs.split(packed.sizes)):
            running = len(projected)
            if running < len(state[0]):
                ended.append([part[running:] for part in state[1:]])
                state = tuple(part[:running] for part in state)
            before, state = state, self.step(ops, projected, state)
            if packed.real is not None:  # Padding must not change what a sentence ends with.
                real = packed.real.view(-1, running)[time]
                state = (state[0], *(where_rows(real, *parts) for parts in zip(state[1:], before[1:], strict=True)))
            steps.append(state[0])
        outputs = torch.cat(steps)
        by_rank = map(torch.cat, zip(state[1:], *reversed(ended), strict=True))
        return outputs, (outputs.index_select(0, packed.last), *(part.index_select(0, packed.rank) for part in by_rank))

    def zero_state(self, rows: int) -> CellState:
        return (self.input.weight.new_zeros(rows, self.size),) * self.state_parts

    def build_bridge(self, final_size: int) -> list[nn.Linear]:
        """Creates the layers with which `bridge` starts a decoder's cell."""
        return [linear_layer(final_size, self.size) for _ in range(self.state_parts)]

    def bridge(self, ops: Ops, layers: list[nn.Linear], finals: list[CellState]) -> CellState:
        """Returns a decoder's first state from the encoder's final ones. A part with no layer starts at zero."""
        joined = [torch.cat([final[part] for final in finals], dim=-1) for part in range(len(layers))]
        bridged = tuple(ops.tanh(ops.linear(part, layer)) for part, layer in zip(joined, layers, strict=True))
        return bridged + self.zero_state(finals[0][0].shape[0])[len(bridged) :]

    def spectral_radii(self) -> list[float]:
        """Returns the spectral radius of each gate's recurrent matrix, or nothing if the cell has none."""
        matrix = getattr(getattr(self, "state", None), "weight", None)
        if matrix is None or matrix.shape != (self.gates * self.size, self.size):
            return []
        by_gate = matrix.detach().cpu().view(-1, self.size, self.size)
        return torch.linalg.eigvals(by_gate).abs().amax(1).tolist()

    def remember_for(self, steps: int) -> None:
        """Applies chrono initialisation (Tallec and Ollivier 2018), for memories of 1 to `steps` steps."""
        with torch.no_grad():
            self.set_keep_bias(torch.empty_like(self.input.bias[: self.size]).uniform_(1, steps).log())

    def set_keep_bias(self, bias: Tensor) -> None:
        """Sets the bias of the forget gate, which keeps the old state, if the cell has one."""
        if self.gates > 1:
            self.input.bias.data.view(self.gates, -1)[1] = bias


class Elman(Cell):
    """Elman 1990: h' = tanh(W x + U h)."""

    def step(self, ops: Ops, from_input: Tensor, state: CellState) -> CellState:
        return (ops.tanh(from_input + ops.linear(state[0], self.state)),)


class LSTM(Cell):
    """Hochreiter and Schmidhuber 1997, with a forget gate whose bias starts at 1."""

    gates = 4
    state_parts = 2

    def build_recurrence(self) -> None:
        super().build_recurrence()
        super().set_keep_bias(torch.ones(self.size))

    def step(self, ops: Ops, from_input: Tensor, state: CellState) -> CellState:
        return ops.lstm(from_input, ops.linear(state[0], self.state), state[1])

    def set_keep_bias(self, bias: Tensor) -> None:
        super().set_keep_bias(bias)
        self.input.bias.data[: self.size] = -bias  # A unit that keeps for long must write little.


class GRU(Cell):
    """Cho et al. 2014, in torch's form: the reset gate acts after the recurrent product, not before."""

    gates = 3
    state_bias = True

    def step(self, ops: Ops, from_input: Tensor, state: CellState) -> CellState:
        widths = [2 * self.size, self.size]
        input_gates, input_candidate = from_input.split(widths, dim=-1)
        state_gates, state_candidate = ops.linear(state[0], self.state).split(widths, dim=-1)
        reset, keep = torch.sigmoid(input_gates + state_gates).chunk(2, dim=-1)
        candidate = ops.tanh(input_candidate + reset * state_candidate)
        return (torch.lerp(candidate, state[0], keep),)


class Linear(Cell):
    """A gated diagonal linear recurrence: h' = a * h + b, with a = sigmoid(W_a x) and b = (1 - a) * W_b x."""

    gates = 2

    def build_recurrence(self) -> None:
        self.set_keep_bias(torch.ones(self.size))

    def coefficients(self, from_input: Tensor) -> tuple[Tensor, Tensor]:
        """Returns a and b, each (R, H)."""
        candidate, keep = from_input.chunk(2, dim=-1)
        keep = keep.sigmoid()
        return keep, (1 - keep) * candidate

    def step(self, ops: Ops, from_input: Tensor, state: CellState) -> CellState:
        factor, term = self.coefficients(from_input)
        return (factor * state[0] + term,)


def spectral_radii(model: nn.Module) -> dict[str, list[float]]:
    """Returns the spectral radii of a model's cells by name. Very wide cells are left out."""
    cells = {name: module for name, module in model.named_modules() if isinstance(module, Cell)}
    radii = {name: cell.spectral_radii() for name, cell in cells.items() if cell.size <= WIDEST_FOR_EIGENVALUES}
    return {name: found for name, found in radii.items() if found}
