"""The Transformer of Vaswani et al. 2017, with the norm before each sublayer.

Tokens stay packed, and are padded only to attend. Beside the shapes of `packing`: h heads, each d wide.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from nmt.model.encoder_decoder import Decoded, EncoderDecoder
from nmt.model.interface import Held
from nmt.model.ops import Dropout, Ops, linear_layer
from nmt.model.packing import Batch, Packed
from nmt.settings.schema import ModelSettings

GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Not cuDNN's, which is planned anew for each shape of a batch."""
LONGEST_WAVE = 10_000  # In positions, over 2 pi.

Turn = tuple[Tensor, Tensor] | None
"""For rotary positions, the cosines and sines (N, 1, d / 2) of each token's angles."""


def angles(positions: Tensor, width: int) -> Tensor:
    """Returns the angles (N, width / 2) of positions (N,), one for each wavelength."""
    exponents = torch.arange(0, width, 2, dtype=positions.dtype, device=positions.device) / width
    return positions[:, None] * LONGEST_WAVE**-exponents


def rotate(vectors: Tensor, turn: Turn) -> Tensor:
    """Applies rotary positions (Su et al. 2021) to (N, h, d), whose halves are the x and y of d / 2 planes."""
    if turn is None:
        return vectors
    (cos, sin), (x, y) = turn, vectors.chunk(2, dim=-1)
    return torch.cat([x * cos - y * sin, x * sin + y * cos], dim=-1)


def by_head(vectors: Tensor, packed: Packed) -> Tensor:
    """Turns packed vectors (N, h, d) into padded ones (B, h, steps, d)."""
    return packed.pad(vectors).transpose(1, 2)


def by_token(vectors: Tensor, packed: Packed) -> Tensor:
    """Turns padded vectors (B, h, steps, d) into packed ones (N, h, d)."""
    return packed.unpad(vectors.transpose(1, 2))


def attend(ops: Ops, queries: Tensor, keys: Tensor, values: Tensor, padding: Tensor | None) -> Tensor:
    """Returns scaled dot-product attention over tensors (B, h, steps, d). Without `padding`, it is causal."""
    if queries.is_cpu:
        return scaled_dot_product_attention(queries, keys, values, padding, is_causal=padding is None)
    dtype = ops.dtype or queries.dtype  # A GPU's fused kernels need the low precision.
    mask = None if padding is None else padding.to(dtype)
    with sdpa_kernel(GPU_KERNELS):
        mixed = scaled_dot_product_attention(queries.to(dtype), keys.to(dtype), values.to(dtype), mask, 0, mask is None)
    return mixed.to(queries.dtype)


class Source(NamedTuple):
    """What one decoder layer reads of the source."""

    keys: Tensor  # (B, h, S, d)
    values: Tensor  # (B, h, S, d)
    padding: Tensor  # (B, 1, 1, S): minus infinity past a sentence's end, else 0

    def weights(self, queries: Tensor) -> Tensor:
        """Returns the attention weights (B, h, K, S) of queries (B, h, K, d)."""
        return (queries @ self.keys.mT * queries.shape[-1] ** -0.5 + self.padding).softmax(-1)


class Cache(NamedTuple):
    """What one decoder layer keeps of the t target tokens so far."""

    keys: Tensor  # (rows, h, t, d)
    values: Tensor  # (rows, h, t, d)


class TransformerSearchState(NamedTuple):
    """The state of a search. The sources have a row for each sentence, which its hypotheses share."""

    sources: tuple[Source, ...]  # For each layer.
    caches: tuple[Cache, ...]  # For each layer.
    parents: Tensor  # (R,) each hypothesis's row in the caches. They are reordered as they grow, which saves a copy.

    def select(self, rows: Tensor, sentences: Tensor | None) -> "TransformerSearchState":
        sources = self.sources
        if sentences is not None:
            sources = tuple(Source(*(part.index_select(0, sentences) for part in source)) for source in sources)
        return TransformerSearchState(sources, self.caches, self.parents.index_select(0, rows))


class Sublayer(nn.Module):
    """Reads the residual stream through a norm, and adds to it."""

    def __init__(self, settings: ModelSettings, read_size: int, written_size: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(settings.embedding_size)
        self.input = linear_layer(settings.embedding_size, read_size)
        self.output = linear_layer(written_size, settings.embedding_size, gain=(2 * settings.layers) ** -0.5)
        self.dropout = Dropout(settings.dropout)

    def read(self, ops: Ops, stream: Tensor) -> Tensor:
        return ops.linear(self.norm(stream), self.input)

    def write(self, ops: Ops, stream: Tensor, result: Tensor) -> Tensor:
        return stream + self.dropout(ops.linear(result.flatten(1), self.output))


class FeedForward(Sublayer):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, settings.hidden_size, settings.hidden_size)

    def forward(self, ops: Ops, stream: Tensor) -> Tensor:
        return self.write(ops, stream, self.read(ops, stream).relu())


class SelfAttention(Sublayer):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, 3 * settings.heads_size, settings.heads_size)
        self.heads = settings.heads

    def project(self, ops: Ops, stream: Tensor, turn: Turn) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the queries, keys and values, each (N, h, d), of the residual stream (N, E)."""
        queries, keys, values = self.read(ops, stream).unflatten(1, (3, self.heads, -1)).unbind(1)
        return rotate(queries, turn), rotate(keys, turn), values

    def forward(self, ops: Ops, stream: Tensor, turn: Turn, packed: Packed, padding: Tensor | None = None) -> Tensor:
        """Lets each token attend to all but the `padding`. Without that, it attends to itself and earlier tokens."""
        queries, keys, values = (by_head(part, packed) for part in self.project(ops, stream, turn))
        mixed = attend(ops, queries, keys, values, padding)
        return self.write(ops, stream, by_token(mixed, packed))

    def step(self, ops: Ops, stream: Tensor, turn: Turn, cache: Cache, parents: Tensor) -> tuple[Tensor, Cache]:
        """Reads one more token (R, E), and returns the stream and the cache with that token."""
        query, key, value = self.project(ops, stream, turn)
        cache = Cache(ops.extend_cache(cache.keys, parents, key), ops.extend_cache(cache.values, parents, value))
        return self.write(ops, stream, ops.attend_to_cache(query[:, :, None], *cache)), cache


class CrossAttention(Sublayer):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, settings.heads_size, settings.heads_size)
        self.heads = settings.heads
        self.source = linear_layer(settings.embedding_size, 2 * settings.heads_size)

    def remember(self, ops: Ops, states: Tensor, packed: Packed, padding: Tensor) -> Source:
        keys, values = ops.linear(states, self.source).unflatten(1, (2, self.heads, -1)).unbind(1)
        return Source(by_head(keys, packed).contiguous(), by_head(values, packed).contiguous(), padding)

    def queries(self, ops: Ops, stream: Tensor) -> Tensor:
        """Returns the queries (N, h, d) of the residual stream (N, E)."""
        return self.read(ops, stream).unflatten(1, (self.heads, -1))

    def forward(self, ops: Ops, stream: Tensor, source: Source, target: Packed) -> tuple[Tensor, Tensor]:
        """Attends from a whole target (N, E), and returns the stream and the queries (B, h, T, d)."""
        queries = by_head(self.queries(ops, stream), target)
        mixed = attend(ops, queries, *source)
        return self.write(ops, stream, by_token(mixed, target)), queries

    def step(self, ops: Ops, stream: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        """Attends from one token (R, E), and returns the stream and the weights (B, h, K, S)."""
        queries = self.queries(ops, stream).unflatten(0, (source.keys.shape[0], -1)).transpose(1, 2)
        weights = source.weights(queries)
        mixed = (weights @ source.values).transpose(1, 2).flatten(0, 1)
        return self.write(ops, stream, mixed), weights


class EncoderLayer(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.attention = SelfAttention(settings)
        self.feed_forward = FeedForward(settings)


class DecoderLayer(EncoderLayer):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.cross_attention = CrossAttention(settings)


class Transformer(EncoderDecoder):
    def __init__(self, settings: ModelSettings, vocabulary_size: int) -> None:
        super().__init__(settings, vocabulary_size)
        self.encoder_layers = [EncoderLayer(settings) for _ in range(settings.layers)]
        self.decoder_layers = [DecoderLayer(settings) for _ in range(settings.layers)]
        self.encoder, self.decoder = nn.ModuleList(self.encoder_layers), nn.ModuleList(self.decoder_layers)
        self.encoder_norm = nn.LayerNorm(settings.embedding_size)
        self.decoder_norm = nn.LayerNorm(settings.embedding_size)
        self.dropout = Dropout(settings.dropout)
        self.head_size = settings.heads_size // settings.heads

    def held(self) -> Held:
        return Held(fixed=0, per_token=self.settings.embedding_size)

    def place(self, embedded: Tensor, positions: Tensor) -> tuple[Tensor, Turn]:
        """Returns the stream for embeddings (N, E) at positions (N,) or (1,), and the rotation, if that is used."""
        positions = positions.to(embedded.dtype)
        if self.settings.positions == "rotary":
            turns = angles(positions, self.head_size)[:, None]
            return self.dropout(embedded), (turns.cos(), turns.sin())
        waves = angles(positions, self.settings.embedding_size)
        return self.dropout(embedded + torch.cat([waves.sin(), waves.cos()], dim=-1)), None

    def start(self, ops: Ops, source: Packed, embedded: Tensor | None = None) -> TransformerSearchState:
        embedded = self.embed(ops, self.source_embedding, source.tokens) if embedded is None else embedded
        stream, turn = self.place(embedded, source.position)
        outside = torch.arange(source.steps, device=self.device) >= source.lengths[:, None, None, None]
        padding = stream.new_zeros(outside.shape).masked_fill_(outside, -torch.inf)
        for layer in self.encoder_layers:
            stream = layer.attention(ops, stream, turn, source, padding)
            stream = layer.feed_forward(ops, stream)
        states = self.encoder_norm(stream)
        sources = tuple(layer.cross_attention.remember(ops, states, source, padding) for layer in self.decoder_layers)
        sentences = source.sizes[0]
        empty = stream.new_zeros(sentences, self.settings.heads, 0, self.head_size)
        return TransformerSearchState(
            sources, (Cache(empty, empty),) * len(sources), torch.arange(sentences, device=self.device)
        )

    def decode(self, ops: Ops, current: TransformerSearchState, target: Packed) -> tuple[Tensor, list[Tensor]]:
        """Returns the stream (N, E) for a known target, and each layer's cross-attention queries (B, h, T, d)."""
        stream, turn = self.place(self.embed(ops, self.target_embedding, target.previous), target.position)
        all_queries = []
        for layer, source in zip(self.decoder_layers, current.sources, strict=True):
            stream = layer.attention(ops, stream, turn, target)
            stream, queries = layer.cross_attention(ops, stream, source, target)
            stream = layer.feed_forward(ops, stream)
            all_queries.append(queries)
        return stream, all_queries

    def follow(self, ops: Ops, current: TransformerSearchState, target: Packed) -> Tensor:
        return self.decoder_norm(self.decode(ops, current, target)[0])

    @torch.no_grad()
    def decode_token(self, ops: Ops, current: TransformerSearchState, tokens: Tensor, live: Tensor | None) -> Decoded:
        position = tokens.new_full((1,), current.caches[0].keys.shape[2])
        stream, turn = self.place(self.embed(ops, self.target_embedding, tokens), position)
        caches, by_layer = [], []
        for layer, source, cache in zip(self.decoder_layers, current.sources, current.caches, strict=True):
            stream, cache = layer.attention.step(ops, stream, turn, cache, current.parents)
            stream, weights = layer.cross_attention.step(ops, stream, source)
            stream = layer.feed_forward(ops, stream)
            caches.append(cache)
            by_layer.append(weights)
        features = self.decoder_norm(stream if live is None else stream.index_select(0, live))
        following = TransformerSearchState(
            current.sources, tuple(caches), torch.arange(tokens.shape[0], device=self.device)
        )
        return Decoded(following, features, upper_mean([weights.mean(1) for weights in by_layer]))

    def attend(self, batch: Batch) -> tuple[Tensor, None]:
        ops = Ops()
        current = self.start(ops, batch.source)
        _, all_queries = self.decode(ops, current, batch.target)
        by_layer = [
            source.weights(queries).mean(1) for source, queries in zip(current.sources, all_queries, strict=True)
        ]
        return upper_mean(by_layer), None


def upper_mean(by_layer: list[Tensor]) -> Tensor:
    """Returns the mean attention of the upper layers. The lower ones do not know yet which word comes next."""
    return torch.stack(by_layer[len(by_layer) // 2 :]).mean(0)
