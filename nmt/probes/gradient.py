"""How much of a gradient reaches the state k steps back, in cells as they are before training."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor, nn

from nmt.model.cells import Cell, Elman
from nmt.model.ops import Ops
from nmt.probes.sweep import Measurement, Row
from nmt.settings.kinds import CELLS
from nmt.support.console import progress

INPUT_SIZE = 32
SEQUENCES = 32
FLOAT32 = torch.finfo(torch.float32)
SMALLEST = FLOAT32.tiny / FLOAT32.eps  # Below this, terms lose their digits.


@dataclass(frozen=True)
class CellSetup:
    cell: str
    radius: float | None = None
    """Elman: the recurrent matrix is this times a rotation, so that every singular value is the radius."""
    memory_span: int | None = None

    def build(self, width: int) -> Cell:
        cell = CELLS[self.cell](INPUT_SIZE, width)
        if self.radius is not None:
            nn.init.orthogonal_(cell.state.weight, gain=self.radius)
        if self.memory_span:
            cell.remember_for(self.memory_span)
        return cell.requires_grad_(False)


def choose_setups(cells: Sequence[str], radii: Sequence[float], memory_span: int | None) -> list[CellSetup]:
    """Returns each cell as nmt initialises it, followed by its variations."""
    setups = []
    for cell in cells:
        setups.append(CellSetup(cell))
        if issubclass(CELLS[cell], Elman):
            setups += [CellSetup(cell, radius=radius) for radius in radii]
        elif memory_span and CELLS[cell].gates > 1:
            setups.append(CellSetup(cell, memory_span=memory_span))
    return setups


def gradient_sizes(cell: Cell, inputs: Tensor, direction: Tensor, truncation: int | None = None) -> Tensor:
    """Returns the gradient's norm 0 to T steps back (T + 1, B), for inputs (T, B, E).

    `direction` (B, H) is the gradient at the last output.
    The norm is over all parts of the state, such as an LSTM's output and its memory cell.
    """
    ops, state = Ops(), tuple(part.clone().requires_grad_() for part in cell.zero_state(inputs.shape[1]))
    states = [state]
    inputs = inputs.detach().requires_grad_()  # A part of a state may depend on its input alone.
    for back, from_input in zip(range(len(inputs), 0, -1), ops.linear(inputs, cell.input), strict=True):
        if truncation is not None and back == truncation + 1:
            state = tuple(part.detach().requires_grad_() for part in state)
        # Copies, so that a memory cell is not also credited with what flows through its own step's output.
        state = tuple(part.clone() for part in cell.step(ops, from_input, state))
        states.append(state)
    parts = [part for state in reversed(states) for part in state]
    gradients = torch.autograd.grad(parts[0], parts, direction, materialize_grads=True)
    squares = [part.cpu().double().square().reshape(len(part), -1).sum(1) for part in gradients]
    return torch.stack(squares).unflatten(0, (len(states), -1)).sum(1).sqrt()


def summarize(sizes: Tensor, truncation: int | None) -> Row:
    """Returns the geometric mean of `sizes` (T + 1, B) at each step, and the factor per step that fits them.

    A mean is None from the step at which float32 underflows or overflows.
    """
    reached = sizes if truncation is None else sizes[: truncation + 1]
    held = (reached.isfinite() & (reached >= SMALLEST)).all(1).cumprod(0)
    count, end = int(held.sum()), None
    if count < len(reached):
        end = {"step": count, "cause": "underflow" if reached[count].isfinite().all() else "overflow"}
    elif count < len(sizes):
        end = {"step": count, "cause": "truncation"}
    logs = reached[:count].log().mean(1).numpy()
    past_the_cut = sizes[len(reached) :].amax(1).tolist()
    return {
        "sizes": [*np.exp(logs).tolist(), *[None] * (len(reached) - count), *past_the_cut],
        "factor": float(np.exp(np.polyfit(np.arange(count), logs, 1)[0])) if count > 1 else None,
        "end": end,
    }


def measure_gradients(
    setups: Sequence[CellSetup],
    steps: int,
    width: int,
    input_scale: float,
    truncation: int | None,
    seeds: Sequence[int],
    device: torch.device,
) -> Measurement:
    rows: list[Row] = []
    with progress("gradient", len(setups)) as show:
        for setup in setups:
            sizes, radii = [], []
            for seed in seeds:
                torch.manual_seed(seed)
                inputs = input_scale * torch.randn(steps, SEQUENCES, INPUT_SIZE)
                direction = nn.functional.normalize(torch.randn(SEQUENCES, width), dim=1)
                cell = setup.build(width)
                radii.append(cell.spectral_radii())
                sizes.append(gradient_sizes(cell.to(device), inputs.to(device), direction.to(device), truncation))
            found = summarize(torch.cat(sizes, dim=1), truncation)
            rows.append(asdict(setup) | {"spectral_radius": np.mean(radii, axis=0).tolist()} | found)
            show(len(rows))
    settings = {"steps": steps, "width": width, "input_scale": input_scale, "truncation": truncation}
    return Measurement("gradient", settings | {"seeds": seeds}, rows)
