"""The arithmetic that the model is written in, as plainly as torch allows. `nmt.backends` has it again, faster."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model import titans
from nmt.model.packing import Packed

CellState = tuple[Tensor, ...]
"""A cell's output (R, H), then whatever else it keeps, each (R, ...), such as an LSTM's memory cell."""
TokenFunction = Callable[["Ops", Tensor], tuple[Tensor, ...]]


class Ops:
    """Serves one pass over unchanged weights. Only matrix products run in `dtype`; all else keeps the weights' type."""

    def __init__(self, dtype: torch.dtype | None = None) -> None:
        self.dtype = dtype

    def linear(self, inputs: Tensor, layer: nn.Linear) -> Tensor:
        if not is_plain(layer):
            return layer(inputs)
        dtype = self.dtype or inputs.dtype
        outputs = F.linear(inputs.to(dtype), layer.weight.to(dtype)).to(inputs.dtype)
        return outputs if layer.bias is None else outputs + layer.bias

    def lookup(self, table: Tensor, tokens: Tensor) -> Tensor:
        """Returns each token's row of an embedding table: (V, E), (N,) -> (N, E)."""
        return table.index_select(0, tokens)

    def tanh(self, inputs: Tensor) -> Tensor:
        return torch.tanh(inputs)

    def lstm(self, from_input: Tensor, from_state: Tensor, memory: Tensor) -> CellState:
        """The two shares of the gates (R, 4H) and the memory cell (R, H) -> the next state."""
        write, keep, candidate, show = (from_input + from_state).chunk(4, dim=-1)
        memory = keep.sigmoid() * memory + write.sigmoid() * candidate.tanh()
        return show.sigmoid() * memory.tanh(), memory

    def recur(
        self, cell: Any, inputs: Tensor, fed: Tensor | None, packed: Packed, state: CellState
    ) -> tuple[Tensor, CellState]:
        """Whole sequences (N, E), with a vector per sentence (B, M) fed to each step -> outputs (N, H), final state."""
        return cell.unroll(self, cell.from_inputs(self, inputs, fed, packed), packed, state)

    def per_token(self, function: TokenFunction, tokens: Tensor, vocabulary_size: int) -> tuple[Tensor, ...]:
        """A function whose row for a token (R,) depends on that token alone."""
        return function(self, tokens)

    def additive(self, queries: Tensor, keys: Tensor, vector: Tensor) -> Tensor:
        """(B, K, A), (B, S, A), (A,) -> (B, K, S)"""
        return torch.tanh(queries[:, :, None] + keys[:, None]) @ vector

    def dot(self, queries: Tensor, keys: Tensor) -> Tensor:
        """(B, K, A), (B, S, A) -> (B, K, S)"""
        return queries @ keys.mT

    def mix(self, weights: Tensor, values: Tensor) -> Tensor:
        """(B, K, S), (B, S, M) -> (B, K, M)"""
        return weights @ values

    def gather(self, table: Tensor, positions: Tensor) -> Tensor:
        """(B, S, A), (B, K, W) -> (B * K, W, A)"""
        sentence = torch.arange(len(table), device=table.device)
        return table[sentence[:, None, None], positions].flatten(0, 1)

    def extend_cache(self, cache: Tensor, parents: Tensor, new: Tensor) -> Tensor:
        """Gives each hypothesis its parent's cache (R', h, t, d), and appends `new` (R, h, d) -> (R, h, t + 1, d)."""
        # It is stored step by step, so that one copy both reorders and extends it.
        grown = cache.new_empty(cache.shape[2] + 1, *new.shape)
        torch.index_select(cache.movedim(2, 0), 1, parents, out=grown[:-1])
        grown[-1] = new
        return grown.movedim(0, 2)

    def attend_to_cache(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Returns scaled dot-product attention: (R, h, 1, d), (R, h, t, d), (R, h, t, d) -> (R, h, 1, d)."""
        return F.scaled_dot_product_attention(queries, keys, values)

    def write_memory(self, layers: titans.Layers, gates: titans.Gates, keys: Tensor, values: Tensor) -> titans.Layers:
        """Returns a neural memory's one or two matrices after it has read these keys and values (B, heads, S, D)."""
        if len(layers) == 1:
            return (titans.write_matrix(layers[0], gates, keys, values)[0],)
        return titans.write_mlp(layers[0], layers[1], gates, keys, values)

    def cross_entropy(
        self, features: Tensor, layer: nn.Linear, targets: Tensor, smoothing: float, real: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """(N, E), (N,) -> the summed, smoothed loss to train on, and each token's log-probability (N,).

        Both are 0 for a token that `real` (N,) calls padding.
        """
        log_probs = self.linear(features, layer).log_softmax(-1)
        if real is not None:
            log_probs = log_probs * real[:, None]
        chosen = log_probs.gather(1, targets[:, None])[:, 0]
        return -((1 - smoothing) * chosen + smoothing * log_probs.mean(-1)).sum(), chosen.detach()

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        """For optimizers, in the operands' own type: (P, C), (Q, C) -> (P, Q)"""
        return left @ right.T

    def gram(self, matrix: Tensor) -> Tensor:
        """Likewise: (P, Q) -> (Q, Q)"""
        return matrix.T @ matrix


def is_plain(layer: nn.Module) -> bool:
    """Whether its weight and bias say all that it does: no subclass, hook or parametrization has a say."""
    altered = layer._forward_pre_hooks or layer._forward_hooks or "forward" in vars(layer)
    return type(layer) is nn.Linear and not altered


class Dropout(nn.Dropout):
    """On a CPU, one 64-bit draw decides four units: torch's draw per unit costs as much as a layer."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and self.p and inputs.is_cpu):
            return super().forward(inputs)
        draws = torch.empty((inputs.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        unit_draws = draws.view(torch.int16)[: inputs.numel()].view(inputs.shape)
        keep = unit_draws.to(inputs.dtype).ge_(dropped - 2**15)
        return inputs * keep.mul_(1 / (1 - dropped / 2**16))


def linear_layer(inputs: int, outputs: int, bias: bool = True, gain: float = 1.0) -> nn.Linear:
    """A layer that starts out multiplying its input's scale by `gain`."""
    layer = nn.Linear(inputs, outputs, bias)
    bound = gain * (3 / inputs) ** 0.5
    nn.init.uniform_(layer.weight, -bound, bound)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def norm_layer(width: int, wanted: bool) -> nn.Module:
    return nn.LayerNorm(width) if wanted else nn.Identity()
