"""The decoders: one with a fixed vector, Bahdanau's and Luong's.

Each is defined by its method `step`, which advances by one target word. There is one shortcut: if attention's output is
not fed back into the RNN, training skips `step`, and runs each layer over the whole target in one call.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nmt.model.attention import Attended, Attention, EncodedSource
from nmt.model.cells import Cell
from nmt.model.encoder import Finals
from nmt.model.interface import Held
from nmt.model.ops import CellState, Dropout, Ops, linear_layer, norm_layer
from nmt.model.packing import Packed
from nmt.settings.schema import ModelSettings


class State(NamedTuple):
    """What a decoder carries from one step to the next, with a row for each hypothesis."""

    layers: tuple[CellState, ...]
    fed: Tensor | None = None  # (R, E), for input feeding: Luong's attentional state from the step before
    carried: Tensor | None = None  # (R, ...), the score function's own state, such as coverage
    time: int = 0

    def select(self, rows: Tensor | slice) -> "State":
        def pick(part: Tensor) -> Tensor:
            return part[rows] if isinstance(rows, slice) else part.index_select(0, rows)

        layers = tuple(tuple(map(pick, layer)) for layer in self.layers)
        fed, carried = (None if part is None else pick(part) for part in (self.fed, self.carried))
        return State(layers, fed, carried, self.time)


WordInputs = tuple[Tensor, ...]
"""Projections of the previous word's embedding.

Item 0 goes to the bottom cell. Item 1, if there is one, goes to attention's query.
They do not depend on the decoder's state, so training computes them for all steps before the loop.
"""


class Step(NamedTuple):
    """The result of one step of a decoder."""

    state: State
    outputs: tuple[Tensor, ...]  # each (R, width): what the next word is predicted from, such as state and context
    attended: Attended | None


class Decoder(nn.Module):
    """The base class of the decoders: a stack of cells, its initial state, and the loop over a known target."""

    attention: Attention

    def __init__(self, settings: ModelSettings, fed_size: int) -> None:
        """`fed_size` is the width of the vector that the bottom cell is fed beside the word, or 0 if there is none.

        That vector is the fixed vector, Bahdanau's context, or Luong's previous attentional state.
        """
        super().__init__()
        self.settings = settings
        cell, width = settings.cell_class, settings.hidden_size
        self.stack: list[Cell] = [cell(settings.embedding_size, width, fed_size)]
        self.stack += [cell(width, width) for _ in range(settings.layers - 1)]
        self.cells = nn.ModuleList(self.stack)  # Registers the parameters. The plain list is faster to index.
        self.norms = nn.ModuleList(norm_layer(width, settings.layer_norm) for _ in self.stack[1:])
        # A bridge maps the encoder's final states to the initial state of one of the cells.
        self.starts_from_backward = settings.start_from == "backward"  # Otherwise it starts from both directions.
        final_size = settings.memory_size // 2 if self.starts_from_backward else settings.memory_size
        self.bridge_layers = [cell.build_bridge(final_size) for cell in self.stack]
        self.bridges = nn.ModuleList(layer for layers in self.bridge_layers for layer in layers)
        self.dropout = Dropout(settings.dropout)

    def start(self, ops: Ops, states: Tensor, finals: Finals, lengths: Tensor) -> tuple[EncodedSource, State]:
        """Prepares the encoder's outputs (B, S, M) for attention, and builds the decoder's initial state."""
        encoded, carried = self.attention.prepare(ops, states, lengths)
        return encoded, State(self.first_layers(ops, finals), carried=carried)

    def step(self, ops: Ops, encoded: EncodedSource, state: State, word: WordInputs) -> Step:
        """Reads the previous word, and advances by one target position."""
        raise NotImplementedError

    def features(self, ops: Ops, outputs: tuple[Tensor, ...], embedded: Tensor) -> Tensor:
        """Combines `Step.outputs` and the previous words' embeddings into the vector (R, E) that the softmax reads."""
        raise NotImplementedError

    def held(self) -> Held:
        """Counts the numbers that a step can read from the source: a fixed count, plus a count per source token.

        `Seq2Seq.held` adds the decoder's initial state to this, for the column "numbers held" of a study's report.
        """
        return Held(fixed=0, per_token=self.settings.memory_size)

    def project_words(self, ops: Ops, embedded: Tensor) -> WordInputs:
        """Returns the `WordInputs` for the embeddings (R, E) of the previous words."""
        return (ops.linear(embedded, self.stack[0].input),)

    def unroll(
        self, ops: Ops, encoded: EncodedSource, state: State, embedded: Tensor, target: Packed
    ) -> tuple[Tensor, ...]:
        """Returns the outputs, each (N, width), of all steps over a known target, with teacher forcing.

        `FixedVector` and `Luong` can run the whole target at once, without calling `step`. They check their exact type
        first, so that a subclass with its own `step` still uses this loop.
        """
        steps = self.steps(ops, encoded, state, embedded, target)
        by_output = zip(*(step.outputs for step in steps), strict=True)
        return tuple(map(torch.cat, by_output))

    def steps(self, ops: Ops, encoded: EncodedSource, state: State, embedded: Tensor, target: Packed) -> list[Step]:
        """Takes one step for each position of a known target, and drops each sentence when it ends."""
        steps = []
        for word in zip(*(part.split(target.sizes) for part in self.project_words(ops, embedded)), strict=True):
            if len(word[0]) < len(encoded.lengths):
                running = slice(len(word[0]))
                encoded, state = encoded.select(running), state.select(running)
            steps.append(self.step(ops, encoded, state, word))
            state = steps[-1].state
        return steps

    def first_layers(self, ops: Ops, finals: Finals) -> tuple[CellState, ...]:
        """Returns the first state of each layer, from the encoder's final states."""
        if self.starts_from_backward:
            finals = [[backward] for _, backward in finals]
        parts = zip(self.stack, self.bridge_layers, finals, strict=True)
        return tuple(cell.bridge(ops, layers, final) for cell, layers, final in parts)

    def advance(self, ops: Ops, state: State, from_input: Tensor, fed: Tensor | None) -> tuple[State, Tensor]:
        """Advances every layer by one step, and returns the next state and the top layer's output (R, H)."""
        first = self.stack[0]
        if fed is not None and first.feed is not None:
            from_input = from_input + ops.linear(fed, first.feed)
        layers = [first.step(ops, from_input, state.layers[0])]
        top = layers[0][0]
        for cell, norm, layer in zip(self.stack[1:], self.norms, state.layers[1:], strict=True):
            inputs = self.dropout(norm(top))
            layers.append(cell.step(ops, ops.linear(inputs, cell.input), layer))
            top = top + layers[-1][0] if self.settings.residual else layers[-1][0]
        return State(tuple(layers), None, state.carried, state.time + 1), top

    def advance_all(self, ops: Ops, state: State, embedded: Tensor, fed: Tensor | None, target: Packed) -> Tensor:
        """Runs the cells over whole targets, a layer at a time, and returns the top layer's outputs (N, H).

        Use this only if attention's output is not fed back into the cells.
        """
        top, _ = ops.recur(self.stack[0], embedded, fed, target, state.layers[0])
        for cell, norm, layer in zip(self.stack[1:], self.norms, state.layers[1:], strict=True):
            outputs, _ = ops.recur(cell, self.dropout(norm(top)), None, target, layer)
            top = top + outputs if self.settings.residual else outputs
        return top


class ReadoutDecoder(Decoder):
    """Decoders that feed the cell a context c from the source, and predict from [state; previous word; c]."""

    def __init__(self, settings: ModelSettings, fed_size: int) -> None:
        super().__init__(settings, fed_size)
        self.top_norm = norm_layer(settings.hidden_size, settings.layer_norm)
        pieces = 2 if settings.readout == "maxout" else 1
        read_size = settings.hidden_size + settings.embedding_size + fed_size
        self.readout = linear_layer(read_size, pieces * settings.embedding_size)

    def features(self, ops: Ops, outputs: tuple[Tensor, ...], embedded: Tensor) -> Tensor:
        top, *context = outputs
        features = ops.linear(torch.cat([self.top_norm(top), embedded, *context], dim=-1), self.readout)
        if self.settings.readout == "maxout":
            return features.unflatten(-1, (-1, 2)).amax(-1)
        return ops.tanh(features) if self.settings.readout == "tanh" else features


class FixedVector(ReadoutDecoder):
    """Cho et al. 2014, or Sutskever et al. 2014: the source is one vector, the encoder's final state."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, settings.memory_size if settings.feed_summary else 0)
        self.summary_norm = norm_layer(settings.memory_size, settings.layer_norm and settings.feed_summary)

    def held(self) -> Held:
        return Held(fixed=self.settings.memory_size if self.settings.feed_summary else 0, per_token=0)

    def start(self, ops: Ops, states: Tensor, finals: Finals, lengths: Tensor) -> tuple[EncodedSource, State]:
        """Returns the fixed vector and the initial state.

        There is no attention here, so `EncodedSource` only serves as storage. Its `values` hold the fixed vector, also
        called the summary. Its `keys` hold the summary's projection for the bottom cell, so that it is computed once.
        """
        last_outputs = torch.cat([final[0] for final in finals[-1]], dim=-1)
        summary = self.summary_norm(last_outputs)[:, None]
        feed = self.stack[0].feed
        projected = summary if feed is None else ops.linear(summary, feed)
        encoded = EncodedSource(summary, projected, summary.new_zeros(summary.shape[0], 1, 1), lengths[:, None])
        return encoded, State(self.first_layers(ops, finals))

    def step(self, ops: Ops, encoded: EncodedSource, state: State, word: WordInputs) -> Step:
        if not self.settings.feed_summary:
            state, top = self.advance(ops, state, word[0], None)
            return Step(state, (top,), None)
        from_input = by_sentence(word[0], encoded) + encoded.keys
        state, top = self.advance(ops, state, from_input.flatten(0, 1), None)
        summary = encoded.values.expand(-1, from_input.shape[1], -1).flatten(0, 1)
        return Step(state, (top, summary), None)

    def unroll(
        self, ops: Ops, encoded: EncodedSource, state: State, embedded: Tensor, target: Packed
    ) -> tuple[Tensor, ...]:
        if type(self) is not FixedVector:
            return super().unroll(ops, encoded, state, embedded, target)
        summary = encoded.values[:, 0] if self.settings.feed_summary else None
        top = self.advance_all(ops, state, embedded, summary, target)
        return (top,) if summary is None else (top, summary.index_select(0, target.sentence))


class Bahdanau(ReadoutDecoder):
    """Bahdanau, Cho and Bengio 2015: attend from the previous state, then step with the context."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, settings.memory_size)
        self.attention = Attention(settings)
        width = settings.attention_size or settings.hidden_size
        self.word_query = linear_layer(settings.embedding_size, width, gain=0.5) if settings.query_sees_word else None

    def project_words(self, ops: Ops, embedded: Tensor) -> WordInputs:
        word = super().project_words(ops, embedded)
        return word if self.word_query is None else (*word, ops.linear(embedded, self.word_query))

    def step(self, ops: Ops, encoded: EncodedSource, state: State, word: WordInputs) -> Step:
        word_query = None if self.word_query is None else by_sentence(word[1], encoded)
        previous = by_sentence(state.layers[-1][0], encoded)
        attended = self.attention(ops, encoded, previous, state.time, state.carried, word_query)
        context = attended.context.flatten(0, 1)
        state, top = self.advance(ops, state, word[0], context)
        return Step(state._replace(carried=attended.carried), (top, context), attended)


class Luong(Decoder):
    """Luong, Pham and Manning 2015: step, attend from the new state, and combine the two: o = tanh(W [c; s])."""

    attention_class: Any = Attention  # A subclass may replace this with another way to compute the context c.

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, settings.embedding_size if settings.input_feeding else 0)
        self.attention = self.attention_class(settings)
        combined_size = self.attention.context_size + settings.hidden_size
        self.combine = linear_layer(combined_size, settings.embedding_size, bias=False)

    def step(self, ops: Ops, encoded: EncodedSource, state: State, word: WordInputs) -> Step:
        following, top = self.advance(ops, state, word[0], state.fed)
        attended = self.attention(ops, encoded, by_sentence(top, encoded), state.time, state.carried)
        output = self._attentional(ops, attended.context.flatten(0, 1), top)
        fed = output if self.settings.input_feeding else None
        return Step(following._replace(fed=fed, carried=attended.carried), (output,), attended)

    def unroll(
        self, ops: Ops, encoded: EncodedSource, state: State, embedded: Tensor, target: Packed
    ) -> tuple[Tensor, ...]:
        if self.settings.input_feeding or state.carried is not None or type(self) is not Luong:
            return super().unroll(ops, encoded, state, embedded, target)
        top = self.advance_all(ops, state, embedded, None, target)
        times = torch.arange(len(target.sizes), device=top.device)
        attended = self.attention(ops, encoded, target.pad(top), times)
        return (self._attentional(ops, target.unpad(attended.context), top),)

    def features(self, ops: Ops, outputs: tuple[Tensor, ...], embedded: Tensor) -> Tensor:
        return outputs[0]

    def _attentional(self, ops: Ops, context: Tensor, top: Tensor) -> Tensor:
        return ops.tanh(ops.linear(torch.cat([context, top], dim=-1), self.combine))


def by_sentence(rows: Tensor, encoded: EncodedSource) -> Tensor:
    """Reshapes (R, width) to (B, K, width), so that a sentence's K hypotheses share one source."""
    return rows.view(encoded.lengths.shape[0], -1, rows.shape[-1])
