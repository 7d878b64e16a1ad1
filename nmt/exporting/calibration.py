"""Finds the layers whose inputs can be rounded with one fixed scale, which is known as static quantization."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn

from nmt.data.vocabulary import BOS, EOS
from nmt.model.cells import GRU, LSTM, Elman
from nmt.model.decoder import Bahdanau, FixedVector, Luong
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.model.interface import SearchState
from nmt.model.ops import Ops
from nmt.model.packing import Packed
from nmt.model.seq2seq import Seq2Seq
from nmt.settings.plugins import uses_plugins

SENTENCES, LONGEST_SOURCE, STEPS = 128, 32, 20  # The size of the random text on which inputs are measured.
WIDEST_SPREAD = 2.0
"""A layer gets a fixed scale only if its largest input is at most this many times the maximum of its median row.
That row then loses at most one bit."""
TANH_CELLS = (LSTM, GRU, Elman)  # Their outputs lie between -1 and 1.


def input_ranges(model: EncoderDecoder) -> dict[nn.Module, float]:
    """Returns the layers that can have a fixed scale, each with the largest magnitude that it reads."""
    if uses_plugins(model.settings) or not isinstance(model, Seq2Seq):  # A user's code may feed a layer anything.
        return {}
    ranges: dict[nn.Module, float] = {}
    if _is_bounded(model):
        for layer, maxima in (_step_maxima(model) | _embedding_maxima(model)).items():
            if 0 < maxima.max() <= WIDEST_SPREAD * maxima.median():
                ranges[layer] = maxima.max().item()
    return ranges | dict.fromkeys(_readers_of_tanh(model), 1.0)


def _is_bounded(model: Seq2Seq) -> bool:
    """Tells whether no value in the decoder grows with a sentence's length, so that short sentences show its range."""
    has_plain_decoder = type(model.decoder) in (Bahdanau, FixedVector, Luong)
    return has_plain_decoder and model.settings.layer_norm and model.settings.cell_class in TANH_CELLS


def _readers_of_tanh(model: Seq2Seq) -> list[nn.Module]:
    """Returns the layers that read only values between -1 and 1."""
    layers: list[nn.Module] = [cell.state for cell in model.modules() if isinstance(cell, TANH_CELLS)]
    feed = model.decoder.stack[0].feed
    return [*layers, feed] if feed and isinstance(model.decoder, Luong) else layers


class _Recorder(Ops):
    """Notes the largest magnitude in each row that a layer reads."""

    def __init__(self) -> None:
        super().__init__()
        self.maxima: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def linear(self, inputs: Tensor, layer: nn.Linear) -> Tensor:
        self.maxima[layer].append(inputs.abs().amax(-1).flatten())
        return super().linear(inputs, layer)


def _embedding_maxima(model: Seq2Seq) -> dict[nn.Module, Tensor]:
    """Returns the row maxima of the layers that read embeddings, for the whole vocabulary."""
    source, target = (table.abs().amax(1) * model.embedding_scale for table in model.embeddings()[:2])
    word_layers = [model.decoder.stack[0].input, getattr(model.decoder, "word_query", None)]
    maxima: dict[nn.Module, Tensor] = {cell.input: source for cell in model.encoder.layers[0]}
    return maxima | dict.fromkeys(filter(None, word_layers), target)


def _step_maxima(model: Seq2Seq) -> dict[nn.Module, Tensor]:
    """Samples translations of random subwords, and returns the row maxima of each layer of the decoder's step.

    That needs no corpus, and so puts nothing of one into the export.
    """
    integers, generator = np.random.default_rng(0).integers, torch.Generator().manual_seed(0)
    lengths = integers(1, LONGEST_SOURCE, SENTENCES)
    sources = [integers(EOS + 1, model.output.out_features, size) for size in lengths]
    state: SearchState = model.start(Ops(), Packed.of(sources))
    recorder, tokens, rows = _Recorder(), torch.full((SENTENCES,), BOS), torch.arange(SENTENCES)
    for _ in range(STEPS):
        prediction = model.step(recorder, state, tokens, rows)
        state = prediction.state
        chances = prediction.logits.softmax(-1).nan_to_num(1.0)  # A diverged model is refused later, by its search.
        tokens = chances.multinomial(1, generator=generator)[:, 0]
    return {layer: torch.cat(maxima) for layer, maxima in recorder.maxima.items()}
