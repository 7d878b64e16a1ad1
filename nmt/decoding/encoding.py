"""Runs a recurrent model's encoder alone, and gives its states as NumPy arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nmt.model.interface import Model
from nmt.model.ops import Ops
from nmt.model.packing import Ids, Packed
from nmt.model.seq2seq import Seq2Seq
from nmt.support.errors import NmtError
from nmt.support.hardware import adapt_threads


@dataclass(frozen=True, eq=False)
class Encoding:
    """What the encoder makes of one source."""

    tokens: list[str]  # The subwords, and `</s>`. A mark with no text of its own is an empty string.
    states: np.ndarray  # (S, M), the top layer's state at each token, which attention reads
    vector: np.ndarray  # The final state, as `encode_batch` lays it out.


def require_recurrent(model: Model, name: str) -> Seq2Seq:
    """Returns the model, unless it has no recurrent encoder."""
    if not isinstance(model, Seq2Seq):
        raise NmtError(f"{name} is a {model.settings.attention}: it has no recurrent encoder, and so no final state")
    return model


@torch.inference_mode()
def encode_batch(model: Seq2Seq, ops: Ops, sources: Sequence[Ids]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the states (B, S, M), padded with zeros, and the final states (B, layers * parts * M).

    A final state is all that a decoder can start from. For each layer it has the output, and for an LSTM then the
    cell state. Each of these parts has the encoder's first direction before its second.
    """
    adapt_threads()
    packed = Packed.of(sources).to(model.device)
    states, finals = model.encoder(ops, model.embed(ops, model.source_embedding, packed.tokens), packed)
    parts = range(model.settings.cell_class.state_parts)
    vectors = torch.cat([final[part] for layer in finals for part in parts for final in layer], dim=-1)
    if not vectors.isfinite().all():
        raise NmtError("the encoder's states are not finite numbers: its training diverged")
    return states.cpu().numpy(), vectors.cpu().numpy()
