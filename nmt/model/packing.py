"""Lays out a batch of sentences time step by time step, so that no work is spent on padding.

The model's docstrings give tensor shapes with these letters:

    B  sentences                S  source positions       E  width of an embedding
    N  tokens in the batch      T  target positions       H  width of a decoder state
    V  subwords                 W  positions in a window  M  width of an encoder state
                                                          A  width of attention's queries and keys
    K  the number of decoder states that attend to one sentence at once. In search, K is the beam size. In training,
       K is 1 when decoding step by step, and T when all target positions attend in one call.
    R  = B * K, the rows of a decoder's state
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nmt.data.vocabulary import BOS, EOS

Ids = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Packed:
    """A batch as one sequence: all first tokens, then all second tokens, and so on. Longer sentences come first.

    For example, the sentences `a1 a2` and `b1 b2 b3` are packed as `b1 a1 b2 a2 b3`.
    """

    sizes: list[int]  # How many sentences reach each step.
    tokens: Tensor  # (N,) with an end mark after each sentence
    previous: Tensor  # (N,) the token before, or the start mark
    sentence: Tensor  # (N,) the sentence that each token belongs to
    slot: Tensor  # (N,) each token's index in the flattened padded batch: sentence * longest length + position
    flip: Tensor  # (N,) the permutation that reverses each sentence
    last: Tensor  # (B,) where each sentence's end mark lies
    lengths: Tensor  # (B,)
    real: Tensor | None = None  # (N,) True for a token and False for padding. Only `Packed.fixed` pads, and sets this.

    @classmethod
    def of(cls, sentences: Sequence[Ids]) -> "Packed":
        """Packs sentences of subword ids, and adds an end mark to each."""
        lengths = np.array([len(ids) + 1 for ids in sentences])
        order = np.argsort(-lengths, kind="stable")
        step, rank = np.nonzero(np.arange(lengths.max())[:, None] < lengths[order])
        sentence, sizes = order[rank], np.bincount(step)
        starts = sizes.cumsum() - sizes
        arrays = _layout(_marked(sentences, len(sentences), len(sizes)), sentence, step)
        flip, last = starts[lengths[sentence] - 1 - step] + rank, starts[lengths - 1] + np.argsort(order)
        return cls(sizes.tolist(), **_tensors(arrays | {"flip": flip, "last": last, "lengths": lengths}))

    @classmethod
    def fixed(cls, sentences: Sequence[Ids], rows: int, steps: int) -> "Packed":
        """Pads the batch to exactly `rows` sentences of `steps` tokens, since a CUDA graph needs a fixed shape.

        Rows that are left over hold empty sentences.
        """
        lengths = np.ones(rows, int)
        lengths[: len(sentences)] += [len(ids) for ids in sentences]
        step, sentence = np.divmod(np.arange(steps * rows), rows)
        inside = step < lengths[sentence]
        flipped = np.where(inside, lengths[sentence] - 1 - step, step)
        arrays = _layout(_marked(sentences, rows, steps), sentence, step)
        arrays |= {"flip": flipped * rows + sentence, "last": (lengths - 1) * rows + np.arange(rows)}
        real = torch.from_numpy(inside & (sentence < len(sentences)))
        return cls([rows] * steps, **_tensors(arrays | {"lengths": lengths}), real=real)

    def to(self, device: torch.device) -> "Packed":
        """Moves the batch to a device. It goes through pinned memory, so that the CPU need not wait for the GPU."""

        def moved(tensor: Tensor) -> Any:
            return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)

        return replace(self, **{name: moved(value) for name, value in vars(self).items() if isinstance(value, Tensor)})

    @property
    def steps(self) -> int:
        """The number of positions in the padded layout."""
        return len(self.sizes)

    @property
    def rank(self) -> Tensor:
        """Each sentence's place in the longest-first order (B,).

        That is also the index of its first token, because the first tokens are packed first, in that order.
        """
        # `flip` swaps a sentence's first and last token, so `flip[last]` is the index of the first.
        return self.flip.index_select(0, self.last)

    @property
    def position(self) -> Tensor:
        """Each token's position in its sentence (N,)."""
        return self.slot % self.steps

    def pad(self, values: Tensor) -> Tensor:
        """Turns packed values (N, ...) into a padded tensor (B, steps, ...), with zeros past each sentence's end."""
        shape = (self.sizes[0], self.steps)
        if self.real is not None:
            values = where_rows(self.real, values, 0)
        padded = values.new_zeros(shape[0] * shape[1], *values.shape[1:])
        return padded.index_copy_(0, self.slot, values).unflatten(0, shape)

    def unpad(self, padded: Tensor) -> Tensor:
        """Turns a padded tensor (B, steps, ...) into packed values (N, ...)."""
        return padded.flatten(0, 1).index_select(0, self.slot)


def where_rows(condition: Tensor, chosen: Tensor, otherwise: Tensor | float) -> Tensor:
    """Returns the rows of `chosen` (R, ...) where `condition` (R,) holds, and elsewhere those of `otherwise`."""
    return torch.where(condition.view(-1, *[1] * (chosen.dim() - 1)), chosen, otherwise)


def _marked(sentences: Sequence[Ids], rows: int, steps: int) -> np.ndarray:
    """Returns an array (rows, 1 + steps) whose rows hold the start mark, a sentence, and then end marks."""
    marked = np.full((rows, 1 + steps), EOS)
    marked[:, 0] = BOS
    for row, ids in zip(marked, sentences, strict=False):
        row[1 : len(ids) + 1] = ids
    return marked


def _layout(marked: np.ndarray, sentence: np.ndarray, step: np.ndarray) -> dict[str, np.ndarray]:
    previous, tokens = marked[sentence, step], marked[sentence, step + 1]
    slot = sentence * (marked.shape[1] - 1) + step
    return {"tokens": tokens, "previous": previous, "sentence": sentence, "slot": slot}


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: torch.from_numpy(array.astype(np.int64)) for name, array in arrays.items()}


@dataclass(frozen=True)
class Batch:
    """Sentence pairs, sorted with the longest target first.

    The encoder's output and the decoder's state have their rows in this order. So when a target ends, the decoder can
    drop the last rows.
    """

    source: Packed
    target: Packed
    order: list[int]  # The place that each pair had in the input.

    @classmethod
    def of(cls, pairs: Sequence[tuple[Ids, Ids]], device: torch.device) -> "Batch":
        order = sorted(range(len(pairs)), key=lambda index: -len(pairs[index][1]))
        source, target = (Packed.of([pairs[index][side] for index in order]).to(device) for side in (0, 1))
        return cls(source, target, order)

    @classmethod
    def fixed(cls, pairs: Sequence[tuple[Ids, Ids]], device: torch.device, shape: tuple[int, ...]) -> "Batch":
        """Returns a batch that is padded to the shape (B, S, T), with the pairs in the order given."""
        rows, *steps = shape
        source, target = (Packed.fixed([pair[side] for pair in pairs], rows, steps[side]).to(device) for side in (0, 1))
        return cls(source, target, list(range(len(pairs))))

    def tensors(self) -> list[Tensor]:
        values = [*vars(self.source).values(), *vars(self.target).values()]
        return [value for value in values if isinstance(value, Tensor)]
