"""Attention in three small parts: keys, prepared once per sentence; a score; and a window."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nmt.model.ops import Ops, linear_layer
from nmt.settings.kinds import find_kind, resolve
from nmt.settings.schema import ModelSettings

GATHER_FROM_WINDOWS = 3  # In a source shorter than this many windows, masking costs less than copying the window out.


class Memory(NamedTuple):
    """The encoded source, as the decoder attends to it."""

    values: Tensor  # (B, S, M)
    keys: Tensor  # (B, S, A)
    padding: Tensor  # (B, 1, S): minus infinity past a sentence's end, else 0
    lengths: Tensor  # (B, 1)

    def select(self, sentences: Tensor | slice) -> "Memory":
        return Memory(*(part[sentences] for part in self))


class Score(nn.Module):
    """Luong's `dot`: s . h. Another score replaces any of these methods."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()

    def keys(self, ops: Ops, states: Tensor) -> Tensor:
        """Returns the keys (B, S, A) of the encoder's states (B, S, M), once for each sentence."""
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
        """Returns the context (B, K, M) for these attention weights, and the weights to show to users (B, K, S)."""
        return ops.mix(weights, values), weights

    def start(self, ops: Ops, keys: Tensor) -> Tensor | None:
        """Returns the score's own first state (B, ...), if it has one. `forward` then gets it too, as (B, K, ...)."""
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


LOCAL_SCORES = (Score, General, Additive, Location)
"""The scores that look at one key at a time, and so need only a window's keys. A user's score may look at more."""


class Monotonic(nn.Module):
    """Luong's local-m: the window follows the target position."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.radius = settings.window

    def centre(self, ops: Ops, states: Tensor, time: Tensor | int, lengths: Tensor) -> Tensor:
        """Returns the window's centre (B, K), from decoder states (B, K, H), target positions and lengths (B, 1)."""
        return (lengths - 1).clamp(max=time).expand(states.shape[:2])

    def shape(self, weights: Tensor, distances: Tensor) -> Tensor:
        """Returns the final weights, from the softmax over the window and each position's distance from the centre."""
        return weights

    def weigh(self, scores: Tensor, positions: Tensor, centre: Tensor) -> Tensor:
        """Turns the scores (B, K, W) of these source positions into weights, which are 0 outside the window."""
        outside = (positions - centre.detach().floor()[..., None]).abs() > self.radius
        weights = scores.masked_fill(outside, -torch.inf).softmax(-1)
        return self.shape(weights, positions - centre[..., None])

    def is_narrow(self, memory: Memory) -> bool:
        """Returns whether copying the window out pays. An exported graph serves every length, so it always masks."""
        if torch.compiler.is_exporting():
            return False
        return memory.values.shape[1] > GATHER_FROM_WINDOWS * (2 * self.radius + 1)


class Predictive(Monotonic):
    """Luong's local-p: p = S sigmoid(v . tanh(W s)), and a Gaussian around p that is not normalised again."""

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
    carried: Tensor | None = None  # (R, ...), the score's next state


class Attention(nn.Module):
    """Joins a score and, for local attention, a window."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.score: Score = find_kind("score", settings.kinds["score"])(settings)
        self.context_size = settings.memory_size
        window = resolve(settings.kind.window)
        self.window: Monotonic | None = window and window(settings)

    def remember(self, ops: Ops, states: Tensor, lengths: Tensor) -> tuple[Memory, Tensor | None]:
        """Returns the memory and the score's first state, from the encoder's states (B, S, M) and lengths (B,)."""
        outside = torch.arange(states.shape[1], device=states.device) >= lengths[:, None, None]
        padding = states.new_zeros(outside.shape).masked_fill_(outside, -torch.inf)
        keys, values = self.score.keys(ops, states), self.score.source_values(ops, states)
        return Memory(values, keys, padding, lengths[:, None].to(states.dtype)), self.score.start(ops, keys)

    def forward(
        self,
        ops: Ops,
        memory: Memory,
        states: Tensor,
        time: Tensor | int,
        carried: Tensor | None = None,
        hint: Tensor | None = None,
    ) -> Attended:
        """Attends from decoder states (B, K, H) at target position(s) `time`. `hint` (B, K, A) adds to the queries."""
        queries = self.score.queries(ops, states)
        if hint is not None:
            queries = queries + hint
        window, centre = self.window, None
        if window:
            centre = window.centre(ops, states, time, memory.lengths)
            if type(self.score) in LOCAL_SCORES and window.is_narrow(memory):
                return self._attend_within(ops, memory, queries, window, centre)
        own_state = () if carried is None else (carried.unflatten(0, states.shape[:2]),)
        scores = self.score(ops, queries, memory.keys, *own_state) + memory.padding
        if window and centre is not None:
            weights = window.weigh(scores, torch.arange(scores.shape[-1], device=scores.device), centre)
        else:
            weights = scores.softmax(-1)
        context, weights = self.score.read_source(ops, weights, memory.values)
        if own_state:
            carried = self.score.update(ops, *own_state, weights).flatten(0, 1)
        return Attended(context, weights, centre, carried)

    def _attend_within(self, ops: Ops, memory: Memory, queries: Tensor, window: Monotonic, centre: Tensor) -> Attended:
        """Attends to a copy of each query's window, so that a step's cost does not grow with the source's length."""
        rows, length, width = centre.shape, memory.values.shape[1], 2 * window.radius + 1
        first = (centre.detach().floor().long() - window.radius).clamp(0, length - width)
        positions = first[..., None] + torch.arange(width, device=centre.device)  # (B, K, W)
        keys, values = ops.gather(memory.keys, positions), ops.gather(memory.values, positions)
        padding = memory.padding.expand(*rows, -1).gather(2, positions)
        ops = Ops(ops.dtype)  # The fast operations gain only on keys that are used many times.
        scores = self.score(ops, queries.reshape(len(keys), 1, -1), keys).view(*rows, -1) + padding
        weights = window.weigh(scores, positions, centre)
        context = ops.mix(weights.view(len(values), 1, -1), values).view(*rows, -1)
        in_place = weights.new_zeros(*rows, length).scatter_(2, positions, weights.detach())
        return Attended(context, in_place, centre)
