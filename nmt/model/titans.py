"""A memory that learns while it reads (Titans: Behrouz, Zhong and Mirrokni 2024). At each token:

    S_t = eta_t S_(t-1) - theta_t grad |M_(t-1)(k_t) - v_t|^2 / 2      surprise, with momentum
    M_t = (1 - alpha_t) M_(t-1) + S_t                                  forgetting

A matrix's gradient is an outer product, so a chunk's writes add up in a few products, with no loop over its tokens.
Shapes: `...` is (B, heads), C the tokens of a chunk, and D a head's width.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

GATE_BIASES = (-1.0, -1.0, -5.0)  # Of theta, eta and alpha: at first it writes a little, and forgets slowly.
MOST_MOMENTUM = 0.5  # Momentum multiplies a write by up to 1 / (1 - eta), and past 2 an error would grow.
MATRIX_CHUNK = 32  # Any size gives the same result.
MLP_CHUNK = 8  # Part of the model: a chunk's gradients are all taken at its first weights.


class Layer(NamedTuple):
    """One matrix of a memory. It maps rows: x -> x M."""

    weights: Tensor  # (..., D, D), M
    surprise: Tensor  # (..., D, D), S


Layers = tuple[Layer, ...]
"""A whole memory: one matrix, or the two of an MLP."""


class Gates(NamedTuple):
    """The gates of each token (..., C). Two are logarithms, since products over many tokens are needed."""

    theta: Tensor
    log_eta: Tensor
    log_keep: Tensor  # Of 1 - alpha.
    real: Tensor  # 0 for padding, which changes nothing.

    @classmethod
    def of(cls, logits: Tensor, real: Tensor) -> "Gates":
        """Returns the gates for logits (..., C, 3). `real` (B, 1, C) is 0 for padding and 1 elsewhere."""
        write, momentum, forget = logits.unbind(-1)
        log_eta = F.logsigmoid(momentum) + math.log(MOST_MOMENTUM)
        return cls(write.sigmoid() * real, log_eta * real, F.logsigmoid(-forget) * real, real)


class Chunk:
    """How much of the first weights, the first surprise and each write is in M_t, for t = 0 ... C."""

    def __init__(self, gates: Gates, keys: Tensor, values: Tensor) -> None:
        self.theta, self.keys, self.values = gates.theta[..., None], keys, values
        kept, self.momentum = _decays(gates.log_keep), _decays(gates.log_eta)
        amounts = (kept[..., 1:] * gates.real[..., None, :]) @ self.momentum[..., 1:, :]
        self.of_weights, self.of_surprise, self.of_writes = kept[..., :1], amounts[..., :1], amounts[..., 1:]

    def from_start(self, layer: Layer, inputs: Tensor, times: slice) -> Tensor:
        """Returns what M_t would make of input t (..., C, D), had nothing been written in this chunk."""
        by_weights = self.of_weights[..., times, :] * (inputs @ layer.weights)
        return by_weights + self.of_surprise[..., times, :] * (inputs @ layer.surprise)

    def overlaps(self, inputs: Tensor, times: slice) -> Tensor:
        """Returns (..., C, C): how much of write j is in what M_t makes of input t."""
        return self.of_writes[..., times, :] * (inputs @ self.keys.mT)

    def written(self, layer: Layer, inputs: Tensor, writes: Tensor) -> Layer:
        """Returns the layer after the outer products of `inputs` and `writes`, each (..., C, D)."""
        weights = self.of_weights[..., -1:, :] * layer.weights + self.of_surprise[..., -1:, :] * layer.surprise
        weights = weights + (inputs.mT * self.of_writes[..., -1:, :]) @ writes
        lasting = self.momentum[..., -1:, :]
        return Layer(weights, lasting[..., :1] * layer.surprise + (inputs.mT * lasting[..., 1:]) @ writes)


def _decays(logs: Tensor) -> Tensor:
    """Returns (..., C + 1, C + 1): at [t, j] the product of the factors of tokens j + 1 to t, and 0 for j > t."""
    totals = F.pad(logs, (1, 0)).cumsum(-1)
    return (totals[..., :, None] - totals[..., None, :]).tril().exp().tril()


def _chunks(gates: Gates, keys: Tensor, values: Tensor, size: int) -> Iterator[Chunk]:
    by_chunk = zip(*(gate.split(size, -1) for gate in gates), strict=True)
    for own_gates, *rows in zip(by_chunk, keys.split(size, -2), values.split(size, -2), strict=True):
        yield Chunk(Gates(*own_gates), *rows)


def write_matrix(
    layer: Layer, gates: Gates, keys: Tensor, values: Tensor, queries: Tensor | None = None
) -> tuple[Layer, list[Tensor]]:
    """Applies `write_token` to whole sequences (..., T, D), and also returns each chunk's reads, M_t(q_t).

    A token's error depends linearly on the writes before it, so a chunk's writes solve a triangular system.
    """
    before, after, reads = slice(None, -1), slice(1, None), []
    for number, chunk in enumerate(_chunks(gates, keys, values, MATRIX_CHUNK)):
        errors = chunk.values - chunk.from_start(layer, chunk.keys, before)
        system = chunk.theta * chunk.overlaps(chunk.keys, before)
        writes = torch.linalg.solve_triangular(system, chunk.theta * errors, upper=False, unitriangular=True)
        if queries is not None:
            asked = queries.narrow(-2, number * MATRIX_CHUNK, writes.shape[-2])
            reads.append(chunk.from_start(layer, asked, after) + chunk.overlaps(asked, after) @ writes)
        layer = chunk.written(layer, chunk.keys, writes)
    return layer, reads


def write_token(layer: Layer, gates: Gates, key: Tensor, value: Tensor) -> Layer:
    """Writes one key and value (..., 1, D) into a matrix, exactly as the equations say."""
    gradient = key.mT @ (key @ layer.weights - value)
    surprise = gates.log_eta.exp()[..., None] * layer.surprise - gates.theta[..., None] * gradient
    return Layer(gates.log_keep.exp()[..., None] * layer.weights + surprise, surprise)


def write_mlp(first: Layer, second: Layer, gates: Gates, keys: Tensor, values: Tensor) -> tuple[Layer, Layer]:
    """Writes into the MLP M(k) = hidden_layer(k) W2. Its gradients are explicit, since search has no autograd."""
    scale = keys.shape[-1] ** -0.5
    for chunk in _chunks(gates, keys, values, MLP_CHUNK):
        hidden = hidden_layer(chunk.keys, first.weights)
        # A chunk's tokens cannot see each other's writes, so together they must not write more than one may.
        of_second = chunk.theta / MLP_CHUNK * (chunk.values - hidden @ second.weights)
        of_first = (of_second @ second.weights.mT) * (scale - hidden.square() / scale)
        first, second = chunk.written(first, chunk.keys, of_first), chunk.written(second, hidden, of_second)
    return first, second


def hidden_layer(inputs: Tensor, weights: Tensor) -> Tensor:
    """Returns the MLP's hidden vector. Its length is at most 1, which keeps writes to the second layer stable."""
    return torch.tanh(inputs @ weights) * inputs.shape[-1] ** -0.5


def by_head(rows: Tensor, heads: int) -> Tensor:
    """Splits rows (B, T, heads * D) into heads (B, heads, T, D)."""
    return rows.unflatten(-1, (heads, -1)).transpose(1, 2)


def address(rows: Tensor) -> Tensor:
    """Returns keys or queries, which have unit length."""
    return F.normalize(F.silu(rows), dim=-1, eps=1e-6)


def joined_reads(reads: Tensor) -> Tensor:
    """Normalises each head's reads (B, heads, T, D), and joins them as (B, T, heads * D)."""
    return F.rms_norm(reads, reads.shape[-1:], eps=1e-4).transpose(1, 2).flatten(2)
