"""What the recurrent model and the Transformer share: embeddings, the output layer and the loss."""

from typing import Any, NamedTuple

from torch import Tensor

from nmt.model.interface import Model, Prediction, SearchState
from nmt.model.ops import Ops, linear_layer
from nmt.model.packing import Batch, Packed
from nmt.settings.schema import ModelSettings


class Decoded(NamedTuple):
    """What one step gives before the output layer."""

    state: SearchState
    features: Tensor  # (L, E)
    attention: Tensor | None = None  # (B, K, S)
    centre: Tensor | None = None  # (B, K), of a local window


class EncoderDecoder(Model):
    def __init__(self, settings: ModelSettings, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings
        width = settings.embedding_size
        self.output = linear_layer(width, vocabulary_size)
        tied = self.output.weight if settings.tie_embeddings else None
        self.embedding_scale = width**0.5 if settings.scale_embeddings else 1.0
        gain = width**0.5 / self.embedding_scale  # An untied table gives unit variance, scaled or not.
        self.source_embedding = linear_layer(width, vocabulary_size, gain=gain).weight if tied is None else tied
        self.target_embedding = linear_layer(width, vocabulary_size, gain=gain).weight if tied is None else tied

    def embeddings(self) -> list[Tensor]:
        return [self.source_embedding, self.target_embedding, *super().embeddings()]

    def embed(self, ops: Ops, table: Tensor, tokens: Tensor) -> Tensor:
        """Returns embeddings (N, E). They are scaled up, since a tied table starts small to suit the output layer."""
        return ops.lookup(table, tokens) * self.embedding_scale

    def start(self, ops: Ops, source: Packed, embedded: Tensor | None = None) -> SearchState:
        """Encodes the source, and returns the first state. `embedded` (N, E), if given, replaces its embeddings."""
        raise NotImplementedError

    def follow(self, ops: Ops, current: Any, target: Packed) -> Tensor:
        """Returns the output layer's input (N, E) for each token of a known target, from the state of `start`."""
        raise NotImplementedError

    def decode_token(self, ops: Ops, current: Any, tokens: Tensor, live: Tensor | None) -> Decoded:
        """Reads each row's last subword (R,), and gives the features of the rows in `live`, or for None of all."""
        raise NotImplementedError

    def step(self, ops: Ops, state: Any, tokens: Tensor, live: Tensor) -> Prediction:
        decoded = self.decode_token(ops, state, tokens, live if len(live) < len(tokens) else None)
        return Prediction(decoded.state, ops.linear(decoded.features, self.output), decoded.attention)

    def forward(self, ops: Ops, batch: Batch, smoothing: float = 0.0) -> tuple[Tensor, Tensor]:
        features = self.follow(ops, self.start(ops, batch.source), batch.target)
        return ops.cross_entropy(features, self.output, batch.target.tokens, smoothing, batch.target.real)
