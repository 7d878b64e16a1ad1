"""`--attention memory`: the source is written into a memory of fixed size, and the decoder reads only that."""

import torch
from torch import Tensor, nn

from nmt.model import titans
from nmt.model.attention import Attended, EncodedSource
from nmt.model.decoder import Luong
from nmt.model.interface import Held
from nmt.model.ops import Ops, linear_layer, norm_layer
from nmt.model.titans import Gates, Layer, address, by_head
from nmt.settings.schema import ModelSettings


class MemoryReader(nn.Module):
    """Replaces `Attention`. Its `EncodedSource` holds matrices (B, heads, D, D), and nothing for each position."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.heads, width = settings.memory_heads, settings.memory_width
        self.context_size = self.heads * width
        self.norm = norm_layer(settings.memory_size, settings.layer_norm)
        self.key, self.value = (linear_layer(settings.memory_size, self.context_size) for _ in range(2))
        self.query = linear_layer(settings.hidden_size, self.context_size)
        self.gates = linear_layer(settings.memory_size, 3 * self.heads, gain=0.25)
        self.gates.bias.data.view(self.heads, 3)[:] = torch.tensor(titans.GATE_BIASES)
        self.first_layer = nn.Parameter(torch.randn(self.heads, width, width)) if settings.memory_depth == 2 else None

    def prepare(self, ops: Ops, states: Tensor, lengths: Tensor) -> tuple[EncodedSource, None]:
        """Writes the encoder's states (B, S, M). An MLP's first layer becomes `keys`, and the last `values`."""
        states = self.norm(states)
        keys, values, logits = (
            by_head(ops.linear(states, layer), self.heads) for layer in (self.key, self.value, self.gates)
        )
        real = torch.arange(states.shape[1], device=states.device) < lengths[:, None, None]
        gates, width = Gates.of(logits, real.to(states.dtype)), keys.shape[-1]
        zeros = states.new_zeros(states.shape[0], self.heads, width, width)
        empty, nothing = Layer(zeros, zeros), states.new_zeros(states.shape[0], 1, 1)
        if self.first_layer is None:
            (matrix,) = ops.write_memory((empty,), gates, address(keys), values)
            return EncodedSource(matrix.weights, nothing, nothing, lengths[:, None]), None
        first, second = ops.write_memory((Layer(zeros + self.first_layer, zeros), empty), gates, address(keys), values)
        return EncodedSource(second.weights, first.weights, nothing, lengths[:, None]), None

    def forward(self, ops: Ops, encoded: EncodedSource, states: Tensor, *_: object) -> Attended:
        """Reads the memory for decoder states (B, K, H). Reading changes nothing, and has no attention weights."""
        queries = address(by_head(ops.linear(states, self.query), self.heads))
        if self.first_layer is not None:
            queries = titans.hidden_layer(queries, encoded.keys)
        return Attended(titans.joined_reads(queries @ encoded.values), None)  # type: ignore[arg-type]


class MemoryDecoder(Luong):
    attention_class = MemoryReader

    def held(self) -> Held:
        settings = self.settings
        return Held(fixed=settings.memory_depth * settings.memory_heads * settings.memory_width**2, per_token=0)
