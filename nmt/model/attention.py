"""Attention: a score function rates each source position, and for local attention a window limits the positions.

Methods get an `ops` argument, which supplies the tensor operations. For example, `ops.linear(x, layer)` computes
`layer(x)`. The class `Ops` uses plain PyTorch. Some of its subclasses are faster, and others export the model.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nmt.model.ops import Ops, linear_layer
from nmt.settings.schema import ModelSettings

GATHER_THRESHOLD = 3
"""Local attention can score the whole source and mask it, or copy out the window and score only that.
Copying is faster once the source is more than this many times as long as the window."""


class EncodedSource(NamedTuple):
    """The encoder's states, prepared for the decoder to attend to."""

    values: Tensor  # (B, S, M)
    keys: Tensor  # (B, S, A)
    padding: Tensor  # (B, 1, S): minus infinity past a sentence's end, else 0
    lengths: Tensor  # (B, 1)

    def select(self, sentences: Tensor | slice) -> "EncodedSource":
        return EncodedSource(*(part[sentences] for part in self))


class Score(nn.Module):
    """The base class of all score functions. By itself it is Luong's `dot`: s . h.

    A subclass overrides the methods that it needs.
    """

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()

    def keys(self, ops: Ops, states: Tensor) -> Tensor:
        """Computes the keys (B, S, A) from the encoder's states (B, S, M). This runs once, before decoding."""
        return states

    def queries(self, ops: Ops, states: Tensor) -> Tensor:
        """Returns the queries (B, K, A) of the decoder's states (B, K, H)."""
        return states

    def forward(self, ops: Ops, queries: Tensor, keys: Tensor) -> Tensor:
        """Returns the scores (B, K, S) of queries (B, K, A) against keys (B, S, A)."""
        return ops.dot(queries, keys)

    def source_values(self, ops: Ops, states: Tensor) -> Tensor:
        """Returns the values (B, S, M) that attention averages, from the encoder's states."""
        return states

    def read_source(self, ops: Ops, weights: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the context (B, K, M), and one attention weight for each source position (B, K, S).

        The base class returns `weights` unchanged. The multi-head score has an extra axis for its heads in its scores
        and `weights`, and averages over that axis here.
        """
        return ops.mix(weights, values), weights

    def start(self, ops: Ops, keys: Tensor) -> Tensor | None:
        """Returns the initial value (B, ...) of a state that the score keeps between target steps, or None.

        An example is coverage: the attention that each position has had so far. If this method returns a state,
        `forward` must accept it as an extra argument, of shape (B, K, ...).
        """
        return None

    def update(self, ops: Ops, state: Tensor, weights: Tensor) -> Tensor:
        """Returns the score's next state, from its state (B, K, ...) and this step's attention (B, K, S)."""
        return state


class General(Score):
    """Luong's `general`: s . (W h)."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.key = linear_layer(settings.memory_size, settings.hidden_size, bias=False, gain=0.25)

    def keys(self, ops: Ops, states: Tensor) -> Tensor:
        return ops.linear(states, self.key)


class Additive(Score):
    """Bahdanau's score, and Luong's `concat`: v . tanh(W s + U h)."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        width = settings.attention_size or settings.hidden_size
        self.key = linear_layer(settings.memory_size, width, bias=False)
        self.query = linear_layer(settings.hidden_size, width, bias=False)
        self.vector = nn.Parameter(torch.randn(width) * 2 * width**-0.5)

    def keys(self, ops: Ops, states: Tensor) -> Tensor:
        return ops.linear(states, self.key)

    def queries(self, ops: Ops, states: Tensor) -> Tensor:
        return ops.linear(states, self.query)

    def forward(self, ops: Ops, queries: Tensor, keys: Tensor) -> Tensor:
        return ops.additive(queries, keys, self.vector)


class Location(Score):
    """Luong's `location`: W s. Row j of W is the key of position j, whatever word stands there."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.positions = linear_layer(settings.hidden_size, settings.max_positions, bias=False)

    def keys(self, ops: Ops, states: Tensor) -> Tensor:
        rows = torch.arange(states.shape[1], device=states.device).clamp(max=self.positions.out_features - 1)
        return self.positions.weight.index_select(0, rows).repeat(states.shape[0], 1, 1)


PER_KEY_SCORES = (Score, General, Additive, Location)
"""With these, a position's score depends on its own key alone. So a window can be scored without the other keys."""


class Monotonic(nn.Module):
    """Luong's local-m: the window follows the target position."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.radius = settings.window

    def centre(self, ops: Ops, states: Tensor, time: Tensor | int, lengths: Tensor) -> Tensor:
        """Returns the window's centre (B, K), from the decoder's states (B, K, H).

        `time` is the target position, and `lengths` (B, 1) are the source lengths.
        """
        return (lengths - 1).clamp(max=time).expand(states.shape[:2])

    def shape(self, weights: Tensor, distances: Tensor) -> Tensor:
        """Reweights the window's softmax by each position's distance from the centre. Local-m changes nothing."""
        return weights

    def weigh(self, scores: Tensor, positions: Tensor, centre: Tensor) -> Tensor:
        """Turns the scores (B, K, W) of these source positions into weights, which are 0 outside the window."""
        outside = (positions - centre.detach().floor()[..., None]).abs() > self.radius
        weights = scores.masked_fill(outside, -torch.inf).softmax(-1)
        return self.shape(weights, positions - centre[..., None])

    def should_gather(self, encoded: EncodedSource) -> bool:
        """Tells whether copying the window is faster than masking the whole source."""
        if torch.compiler.is_exporting():  # An export must work for any source length, so it always masks.
            return False
        return encoded.values.shape[1] > GATHER_THRESHOLD * (2 * self.radius + 1)


class Predictive(Monotonic):
    """Luong's local-p: the window's centre is p = S sigmoid(v . tanh(W s)).

    The weights are multiplied by a Gaussian around p, and are not renormalised.
    """

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        width = settings.attention_size or settings.hidden_size
        self.hidden = linear_layer(settings.hidden_size, width, bias=False)
        self.vector = nn.Parameter(torch.randn(width) * width**-0.5)

    def centre(self, ops: Ops, states: Tensor, time: Tensor | int, lengths: Tensor) -> Tensor:
        hidden = ops.tanh(ops.linear(states, self.hidden))
        return lengths * torch.sigmoid(hidden @ self.vector)

    def shape(self, weights: Tensor, distances: Tensor) -> Tensor:
        return weights * torch.exp(distances * distances * (-2 / self.radius**2))  # sigma = D / 2


class Attended(NamedTuple):
    """The result of attending once."""

    context: Tensor  # (B, K, M)
    weights: Tensor  # (B, K, S)
    centre: Tensor | None = None  # (B, K), of a local window
    carried: Tensor | None = None  # (R, ...), the next value of the state that `Score.start` began


class Attention(nn.Module):
    """Joins a score and, for local attention, a window."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.score: Score = settings.score_class(settings)
        self.window: Monotonic | None = settings.window_class(settings) if settings.window_class else None
        self.context_size = settings.memory_size

    def prepare(self, ops: Ops, states: Tensor, lengths: Tensor) -> tuple[EncodedSource, Tensor | None]:
        """Prepares the encoder's states (B, S, M) for attention. Also returns the score's initial state."""
        outside = torch.arange(states.shape[1], device=states.device) >= lengths[:, None, None]
        padding = states.new_zeros(outside.shape).masked_fill_(outside, -torch.inf)
        keys, values = self.score.keys(ops, states), self.score.source_values(ops, states)
        return EncodedSource(values, keys, padding, lengths[:, None].to(states.dtype)), self.score.start(ops, keys)

    def forward(
        self,
        ops: Ops,
        encoded: EncodedSource,
        states: Tensor,
        time: Tensor | int,
        carried: Tensor | None = None,
        word_query: Tensor | None = None,
    ) -> Attended:
        """Attends to the source from decoder states (B, K, H), which are at the target position(s) `time`.

        `carried` is the score's state, if it keeps one. `word_query` (B, K, A) is a projection of the previous target
        word, which is added to the queries.
        """
        queries = self.score.queries(ops, states)
        if word_query is not None:
            queries = queries + word_query
        window, centre = self.window, None
        if window:
            centre = window.centre(ops, states, time, encoded.lengths)
            if type(self.score) in PER_KEY_SCORES and window.should_gather(encoded):
                return self._attend_within(ops, encoded, queries, window, centre)
        score_state = () if carried is None else (carried.unflatten(0, states.shape[:2]),)
        scores = self.score(ops, queries, encoded.keys, *score_state) + encoded.padding
        if window and centre is not None:
            weights = window.weigh(scores, torch.arange(scores.shape[-1], device=scores.device), centre)
        else:
            weights = scores.softmax(-1)
        context, weights = self.score.read_source(ops, weights, encoded.values)
        if score_state:
            carried = self.score.update(ops, *score_state, weights).flatten(0, 1)
        return Attended(context, weights, centre, carried)

    def _attend_within(
        self, ops: Ops, encoded: EncodedSource, queries: Tensor, window: Monotonic, centre: Tensor
    ) -> Attended:
        """Attends to a copy of each query's window, so that a step's cost does not grow with the source's length."""
        rows, length, width = centre.shape, encoded.values.shape[1], 2 * window.radius + 1
        first = (centre.detach().floor().long() - window.radius).clamp(0, length - width)
        positions = first[..., None] + torch.arange(width, device=centre.device)  # (B, K, W)
        keys, values = ops.gather(encoded.keys, positions), ops.gather(encoded.values, positions)
        padding = encoded.padding.expand(*rows, -1).gather(2, positions)
        # The fast `Ops` save time by computing the keys' gradient once, after all steps. That needs the same keys at
        # every step. Here each step copies out different keys, so we use the plain `Ops`.
        ops = Ops(ops.dtype)
        scores = self.score(ops, queries.reshape(len(keys), 1, -1), keys).view(*rows, -1) + padding
        weights = window.weigh(scores, positions, centre)
        context = ops.mix(weights.view(len(values), 1, -1), values).view(*rows, -1)
        weights_over_source = weights.new_zeros(*rows, length).scatter_(2, positions, weights.detach())
        return Attended(context, weights_over_source, centre)
