"""Runs a cell over whole sequences without a Python loop: by torch's recurrent kernels, or by a parallel scan."""

import warnings
from typing import Any

import torch
from torch import Tensor

from nmt.model.cells import GRU, LSTM, Cell, Elman
from nmt.model.ops import CellState
from nmt.model.packing import Packed

KERNELS: dict[type[Cell], Any] = {LSTM: torch.lstm, GRU: torch.gru, Elman: torch.rnn_tanh}


def by_kernel(
    cell: Cell, inputs: Tensor, fed: Tensor | None, packed: Packed, state: CellState, dtype: torch.dtype
) -> tuple[Tensor, CellState]:
    """Computes `Ops.recur` as one call of torch's recurrent layer, which is cuDNN on a GPU."""
    matrix = cell.input.weight
    if fed is not None and cell.feed is not None:
        inputs = torch.cat([inputs, fed.index_select(0, packed.sentence)], dim=1)
        matrix = torch.cat([matrix, cell.feed.weight], dim=1)
    state_bias = cell.state.bias if cell.state_bias else torch.zeros_like(cell.input.bias)
    weights = [weight.to(dtype) for weight in (matrix, cell.state.weight, cell.input.bias, state_bias)]
    first = [part[None].to(dtype).contiguous() for part in state]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "RNN module weights")  # One copy of the weights per sequence is cheap.
        outputs, *final = KERNELS[type(cell)](
            inputs.to(dtype),
            torch.tensor(packed.sizes, device="cpu"),
            first if len(first) > 1 else first[0],
            weights,
            True,  # has biases
            1,  # layers
            0.0,  # dropout
            torch.is_grad_enabled(),
            False,  # bidirectional
        )
    rank = packed.rank
    return outputs.to(inputs.dtype), tuple(part[0].index_select(0, rank).to(inputs.dtype) for part in final)


def by_scan(factors: Tensor, terms: Tensor, packed: Packed, state: CellState) -> tuple[Tensor, CellState]:
    """Computes `Ops.recur` from a linear cell's coefficients, each (N, H)."""
    first = packed.sizes[0]
    terms = torch.cat([terms[:first] + factors[:first] * state[0], terms[first:]])
    outputs = packed.unpad(scan(packed.pad(factors), packed.pad(terms)))
    return outputs, (outputs.index_select(0, packed.last),)


def scan(factors: Tensor, terms: Tensor) -> Tensor:
    """Returns every h_t = factors_t * h_(t-1) + terms_t from h = 0, along dimension 1, in 2 log T rounds.

    Two neighbouring steps make one step of the same form, so the odd positions are a scan of half the length.
    """
    length = terms.shape[1]
    if length == 1:
        return terms
    if length % 2:
        head = scan(factors[:, :-1], terms[:, :-1])
        return torch.cat([head, factors[:, -1:] * head[:, -1:] + terms[:, -1:]], dim=1)
    even_factors, odd_factors = factors.unflatten(1, (-1, 2)).unbind(2)
    even_terms, odd_terms = terms.unflatten(1, (-1, 2)).unbind(2)
    odd = scan(odd_factors * even_factors, torch.addcmul(odd_terms, odd_factors, even_terms))
    before_even = torch.cat([torch.zeros_like(odd[:, :1]), odd[:, :-1]], dim=1)
    return torch.stack([torch.addcmul(even_terms, even_factors, before_even), odd], dim=2).flatten(1, 2)
