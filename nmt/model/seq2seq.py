"""The recurrent model: an encoder and a decoder of cells."""

from typing import NamedTuple

import torch
from torch import Tensor

from nmt.model.attention import EncodedSource
from nmt.model.cells import Cell
from nmt.model.decoder import Decoder, State
from nmt.model.encoder import Encoder
from nmt.model.encoder_decoder import Decoded, EncoderDecoder
from nmt.model.interface import Held
from nmt.model.ops import Dropout, Ops, norm_layer
from nmt.model.packing import Batch, Packed
from nmt.settings.kinds import resolve
from nmt.settings.schema import ModelSettings


class RecurrentSearchState(NamedTuple):
    """The state of a search. `encoded` has a row for each sentence, and `state` a row for each hypothesis."""

    encoded: EncodedSource
    state: State

    def select(self, rows: Tensor, sentences: Tensor | None) -> "RecurrentSearchState":
        return RecurrentSearchState(
            self.encoded if sentences is None else self.encoded.select(sentences), self.state.select(rows)
        )


class Seq2Seq(EncoderDecoder):
    def __init__(self, settings: ModelSettings, vocabulary_size: int) -> None:
        super().__init__(settings, vocabulary_size)
        self.encoder = Encoder(settings)
        self.decoder: Decoder = resolve(settings.kind.decoder)(settings)
        self.norm = norm_layer(settings.embedding_size, settings.layer_norm)
        self.dropout = Dropout(settings.dropout)
        for module in self.modules():
            if isinstance(module, Cell) and settings.memory_span:
                module.remember_for(settings.memory_span)

    def held(self) -> Held:
        first_state = sum(part.numel() for cell in self.decoder.stack for part in cell.zero_state(1))
        fixed, per_token = self.decoder.held()
        return Held(first_state + fixed, per_token)

    def start(self, ops: Ops, source: Packed, embedded: Tensor | None = None) -> RecurrentSearchState:
        embedded = self.embed(ops, self.source_embedding, source.tokens) if embedded is None else embedded
        states, finals = self.encoder(ops, embedded, source)
        return RecurrentSearchState(*self.decoder.start(ops, states, finals, source.lengths))

    def features(self, ops: Ops, outputs: tuple[Tensor, ...], embedded: Tensor) -> Tensor:
        return self.dropout(self.norm(self.decoder.features(ops, outputs, embedded)))

    def follow(self, ops: Ops, current: RecurrentSearchState, target: Packed) -> Tensor:
        embedded = self.dropout(self.embed(ops, self.target_embedding, target.previous))
        outputs = self.decoder.unroll(ops, *current, embedded, target)
        return self.features(ops, outputs, embedded)

    def decode_token(self, ops: Ops, current: RecurrentSearchState, tokens: Tensor, live: Tensor | None) -> Decoded:
        embedded, *word = ops.per_token(self._read, tokens, self.output.out_features)
        following, outputs, attended = self.decoder.step(ops, *current, tuple(word))
        if live is not None:
            outputs = tuple(part.index_select(0, live) for part in outputs)
            embedded = embedded.index_select(0, live)
        shown = (attended.weights, attended.centre) if attended else ()
        return Decoded(RecurrentSearchState(current.encoded, following), self.features(ops, outputs, embedded), *shown)

    def _read(self, ops: Ops, tokens: Tensor) -> tuple[Tensor, ...]:
        """Returns the tokens' embeddings, followed by the parts of the decoder's `WordInputs`."""
        embedded = self.embed(ops, self.target_embedding, tokens)
        return embedded, *self.decoder.project_words(ops, embedded)

    def attend(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        ops, target = Ops(), batch.target
        embedded = self.embed(ops, self.target_embedding, target.previous)
        steps = self.decoder.steps(ops, *self.start(ops, batch.source), embedded, target)
        results = [step.attended for step in steps if step.attended]
        weights = target.pad(torch.cat([result.weights[:, 0] for result in results]))
        centres = [result.centre for result in results if result.centre is not None]
        if not centres:
            return weights, None
        distances = torch.arange(weights.shape[-1], device=self.device) - target.pad(torch.cat(centres)).floor()
        return weights, distances.abs() <= self.settings.window
