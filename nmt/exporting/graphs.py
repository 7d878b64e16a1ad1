"""An export's two graphs, traced from the model's own `start` and `decode_token`.

`nmt.decoding.exported` describes their inputs and outputs.
"""

from functools import partial

import torch
from torch import Tensor

from nmt.decoding.exported import GRAPH_VERSION
from nmt.exporting.int8 import Int8Ops
from nmt.exporting.onnx_graph import Input, Named, keep_outputs, serialize, trace
from nmt.exporting.ops import ExportOps
from nmt.exporting.shortlist import Shortlist, ShortlistLayer
from nmt.exporting.state import EXAMPLE, StateLayout
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.model.packing import Packed


class TracedPacking(Packed):
    """Lays out a batch as `Packed.fixed` does, with tensor operations alone, so that all its sizes can vary."""

    def __init__(self, tokens: Tensor, lengths: Tensor, positions: Tensor) -> None:
        """Takes the padded tokens (B, longest), the lengths (B,), and the positions 0, 1, ... (S,) to pad states to."""
        sentences, longest = tokens.shape
        step, sentence = torch.arange(longest)[:, None], torch.arange(sentences)
        inside = step < lengths
        vars(self).update(
            sizes=[sentences],
            tokens=tokens.T.flatten(),
            slot=(sentence * positions.shape[0] + step).flatten(),
            flip=(torch.where(inside, lengths - 1 - step, step) * sentences + sentence).flatten(),
            last=(lengths - 1) * sentences + sentence,
            lengths=lengths,
            real=inside.flatten(),
        )
        self.step_of_token = step.expand(longest, sentences).flatten()
        # Where each padded place finds its token. Past a sentence's end, that is one row after the last.
        places = positions * sentences + sentence[:, None]
        self.origin = torch.where(positions < lengths[:, None], places, longest * sentences)

    @property
    def steps(self) -> int:
        return self.origin.shape[1]

    @property
    def position(self) -> Tensor:
        return self.step_of_token

    def pad(self, values: Tensor) -> Tensor:
        with_zeros = torch.cat([values, values.new_zeros(1, *values.shape[1:])])
        return with_zeros.index_select(0, self.origin.flatten()).unflatten(0, self.origin.shape)


@torch.no_grad()
def graphs(model: EncoderDecoder, int8: bool, shortlist: Shortlist | None = None) -> tuple[bytes, bytes]:
    """Returns the encoder, and one step of the decoder, as ONNX files. A shortlist needs `int8`."""
    model = model.eval().requires_grad_(False)
    ops = Int8Ops(model) if int8 else ExportOps(model)
    layout = StateLayout(model)
    listed = ShortlistLayer(shortlist, ops) if shortlist and isinstance(ops, Int8Ops) else None

    encoder_inputs = {
        "tokens": Input(_indices(EXAMPLE.sentences, EXAMPLE.positions - 2), {0: "B", 1: "length"}),
        "token_counts": Input(torch.full((EXAMPLE.sentences,), EXAMPLE.positions - 2), {0: "B"}),
        "positions": Input(torch.arange(EXAMPLE.positions), {0: "S"}),
    }
    decoder_inputs = layout.inputs | {
        "tokens": Input(_indices(EXAMPLE.sentences, EXAMPLE.hypotheses), {0: "B", 1: "K"}),
        "live": Input(_indices(4), {0: "L"}),
    }
    if listed:
        encoder_inputs |= listed.encoder_inputs()
        decoder_inputs |= listed.decoder_inputs(EXAMPLE.sentences)
    encoder = trace(partial(_encode, model, ops, layout, listed), encoder_inputs)
    decoder = trace(partial(_decode, model, ops, layout, listed), decoder_inputs)

    # Only what a step reads is passed to it.
    outputs = {str(value.name) for value in decoder.graph.outputs}
    unread = decoder_inputs.keys() - keep_outputs(decoder, outputs)
    keep_outputs(decoder, outputs - {name.replace("state.", "next.") for name in unread})
    keep_outputs(encoder, {str(value.name) for value in encoder.graph.outputs} - unread)
    return serialize(encoder, GRAPH_VERSION), serialize(decoder, GRAPH_VERSION)


def _encode(
    model: EncoderDecoder, ops: ExportOps, layout: StateLayout, listed: ShortlistLayer | None, inputs: Named
) -> Named:
    state = model.start(ops, TracedPacking(inputs["tokens"], inputs["token_counts"], inputs["positions"]))
    return layout.first(state, inputs["tokens"].shape[0]) | (listed.choose(inputs) if listed else {})


def _decode(
    model: EncoderDecoder, ops: ExportOps, layout: StateLayout, listed: ShortlistLayer | None, inputs: Named
) -> Named:
    tokens, live = inputs["tokens"], inputs["live"]
    decoded = model.decode_token(ops, layout.build(inputs), tokens.flatten(), None if listed else live)
    outputs, features = layout.following(decoded.state, tokens.shape), decoded.features
    if listed:
        outputs["listed_log_probs"] = listed.predict(features.unflatten(0, tokens.shape), inputs)
        features = features.index_select(0, live)
    outputs["log_probs"] = ops.linear(features, model.output).log_softmax(-1)
    if decoded.attention is not None:
        outputs["attention"] = decoded.attention
    if decoded.centre is not None:
        outputs["centre"] = decoded.centre[..., None]
    return outputs


def _indices(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.int64)
