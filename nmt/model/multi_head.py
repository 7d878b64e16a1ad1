"""Multi-head additive attention, as in RNMT+ (Chen et al. 2018). Beside the shapes of `packing`: h heads."""

import torch
from torch import Tensor

from nmt.model.attention import Additive
from nmt.model.ops import Ops, linear_layer
from nmt.settings.schema import ModelSettings


class MultiHead(Additive):
    """Each head scores with its own slice of the additive score's units, and fills its own slice of the context."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.heads = settings.heads
        self.value = linear_layer(settings.memory_size, settings.memory_size, bias=False)
        self.vector.data *= self.heads**0.5  # So that a head's scores start as far apart as a single one's.

    def source_values(self, ops: Ops, states: Tensor) -> Tensor:
        return ops.linear(states, self.value)

    def forward(self, ops: Ops, queries: Tensor, keys: Tensor) -> Tensor:
        """Returns each head's scores: (B, K, A), (B, S, A) -> (h, B, K, S)."""
        units = ops.tanh(queries[:, :, None] + keys[:, None])
        by_head = torch.block_diag(*self.vector.view(self.heads, 1, -1))  # (h, A)
        return (units @ by_head.T).movedim(-1, 0)

    def read_source(self, ops: Ops, weights: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the context and the heads' mean weights, from weights (h, B, K, S) and values (B, S, M).

        Every head mixes whole values and keeps its slice, so that the values are read once and never copied.
        """
        whole = ops.mix(weights.permute(1, 2, 0, 3).flatten(1, 2), values)  # (B, K * h, M)
        slices = whole.view(*weights.shape[1:3], self.heads, self.heads, -1).diagonal(dim1=2, dim2=3)
        return slices.mT.flatten(2), weights.mean(0)
