"""Attention that knows where it has been: the Markov and fertility biases of Cohn et al. 2016, on `general`."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt.model.attention import General
from nmt.model.ops import Ops, linear_layer
from nmt.settings.schema import ModelSettings

FIRST_GAINS = (0.0, 0.5, -0.5)  # Attention starts out inclined to move on by one, and to avoid what it has covered.
GAIN_SCALE = 4.0  # The traces lie near 0 to 1, and must be able to outweigh a dot product.


class Structural(General):
    """Adds three traces of past attention to the score, each with a gain that the decoder's state sets.

    At position j they are the last step's weight on j, its weight on j - 1, and the sum of all weights on j so far.
    """

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.gains = linear_layer(settings.hidden_size, len(FIRST_GAINS), gain=0.1)
        self.gains.bias.data += torch.tensor(FIRST_GAINS)

    def start(self, ops: Ops, keys: Tensor) -> Tensor:
        """Returns the first traces (B, 3, S). The position before the first counts as just read."""
        traces = keys.new_zeros(keys.shape[0], len(FIRST_GAINS), keys.shape[1])
        traces[:, 1, 0] = 1
        return traces

    def forward(self, ops: Ops, queries: Tensor, keys: Tensor, traces: Tensor) -> Tensor:  # type: ignore[override]
        """Returns the scores with their biases: (B, K, A), (B, S, A), (B, K, 3, S) -> (B, K, S)."""
        gains = GAIN_SCALE * self.gains(queries)
        return ops.dot(queries, keys) + (gains[..., None] * traces).sum(2)

    def update(self, ops: Ops, state: Tensor, weights: Tensor) -> Tensor:
        return torch.stack([weights, F.pad(weights, (1, -1)), state[:, :, 2] + weights], dim=2)
