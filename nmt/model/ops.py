"""The operations that the model is written in, each as plain torch.

`nmt.backends` has a subclass that computes them faster, and `nmt.exporting` has subclasses for ONNX and int8.
"""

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
    """The plain operations. An instance is valid only while the weights stay unchanged.

    Matrix products run in `dtype`, and everything else in the weights' own type.
    """

    def __init__(self, dtype: torch.dtype | None = None) -> None:
        self.dtype = dtype

    def linear(self, inputs: Tensor, layer: nn.Linear) -> Tensor:
        """Returns `layer(inputs)`."""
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
        """Returns an LSTM's next state, from the input and state projections (R, 4H) and the memory cell (R, H)."""
        input_gate, forget_gate, candidate, output_gate = (from_input + from_state).chunk(4, dim=-1)
        memory = forget_gate.sigmoid() * memory + input_gate.sigmoid() * candidate.tanh()
        return output_gate.sigmoid() * memory.tanh(), memory

    def recur(
        self, cell: Any, inputs: Tensor, fed: Tensor | None, packed: Packed, state: CellState
    ) -> tuple[Tensor, CellState]:
        """Runs a `Cell` over whole sequences (N, E), and returns its outputs (N, H) and its final state.

        `fed` (B, M) is a vector for each sentence, which every step gets as a second input.
        """
        return cell.unroll(self, cell.from_inputs(self, inputs, fed, packed), packed, state)

    def per_token(self, function: TokenFunction, tokens: Tensor, vocabulary_size: int) -> tuple[Tensor, ...]:
        """Applies a function to tokens (R,). Each row of its results depends on one token alone, so may be reused."""
        return function(self, tokens)

    def additive(self, queries: Tensor, keys: Tensor, vector: Tensor) -> Tensor:
        """Returns the additive scores v . tanh(q + k): (B, K, A), (B, S, A), (A,) -> (B, K, S)."""
        return torch.tanh(queries[:, :, None] + keys[:, None]) @ vector

    def dot(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Returns the dot-product scores q . k: (B, K, A), (B, S, A) -> (B, K, S)."""
        return queries @ keys.mT

    def mix(self, weights: Tensor, values: Tensor) -> Tensor:
        """Returns the weighted sums of the values: (B, K, S), (B, S, M) -> (B, K, M)."""
        return weights @ values

    def gather(self, table: Tensor, positions: Tensor) -> Tensor:
        """Returns a sentence's rows at the positions of each window: (B, S, A), (B, K, W) -> (B * K, W, A)."""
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
        """Returns the summed, label-smoothed loss of features (N, E), and each target's log-probability (N,).

        A padding token, for which `real` (N,) is False, counts as 0 in both.
        """
        log_probs = self.linear(features, layer).log_softmax(-1)
        if real is not None:
            log_probs = log_probs * real[:, None]
        chosen = log_probs.gather(1, targets[:, None])[:, 0]
        return -((1 - smoothing) * chosen + smoothing * log_probs.mean(-1)).sum(), chosen.detach()

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        """Multiplies matrices for an optimizer, in their own type: (P, C), (Q, C) -> (P, Q)."""
        return left @ right.T

    def gram(self, matrix: Tensor) -> Tensor:
        """Returns the Gram matrix for an optimizer: (P, Q) -> (Q, Q)."""
        return matrix.T @ matrix


def is_plain(layer: nn.Module) -> bool:
    """Tells whether a layer is an ordinary `nn.Linear`, which no subclass, hook or parametrization changes."""
    altered = layer._forward_pre_hooks or layer._forward_hooks or "forward" in vars(layer)
    return type(layer) is nn.Linear and not altered


class Dropout(nn.Dropout):
    """Dropout that is faster on a CPU, where it draws one 64-bit random number for four units."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and self.p and inputs.is_cpu):
            return super().forward(inputs)
        draws = torch.empty((inputs.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        unit_draws = draws.view(torch.int16)[: inputs.numel()].view(inputs.shape)
        keep = unit_draws.to(inputs.dtype).ge_(dropped - 2**15)
        return inputs * keep.mul_(1 / (1 - dropped / 2**16))


def linear_layer(inputs: int, outputs: int, bias: bool = True, gain: float = 1.0) -> nn.Linear:
    """Returns a linear layer whose outputs start out `gain` times as large as its inputs."""
    layer = nn.Linear(inputs, outputs, bias)
    bound = gain * (3 / inputs) ** 0.5
    nn.init.uniform_(layer.weight, -bound, bound)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def norm_layer(width: int, wanted: bool) -> nn.Module:
    """Returns a layer normalisation if one is wanted, and otherwise a layer that does nothing."""
    return nn.LayerNorm(width) if wanted else nn.Identity()
