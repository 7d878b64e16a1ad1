"""Lays out a model's search state, a nest of tuples, as the named tensors that pass between an export's graphs.

The layout is found by running the model on two small batches, so it needs no knowledge of any kind of model.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nmt.data.vocabulary import BOS, EOS
from nmt.exporting.onnx_graph import Input, Named
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.model.ops import Ops
from nmt.model.packing import Packed


class Sizes(NamedTuple):
    sentences: int
    hypotheses: int
    positions: int
    steps: int


EXAMPLE, OTHER = Sizes(3, 5, 11, 2), Sizes(2, 7, 13, 4)
"""They differ in everything. No size is 0 or 1, which the tracer would take for a constant."""


class StateLayout:
    """A tensor with a row for each sentence is named `sentence.N`, and one for each hypothesis `state.N` (B, K, ...).

    An integer that counts the steps is the input `time`. All other values must stay the same from step to step.
    """

    def __init__(self, model: EncoderDecoder) -> None:
        self.template = _state_after(model, EXAMPLE)
        self.names: list[str | None] = []
        self.inputs = {"time": Input(torch.tensor(0.0), {})}
        pairs = zip(_leaves(self.template), _leaves(_state_after(model, OTHER)), strict=True)
        for number, (leaf, other) in enumerate(pairs):
            if isinstance(leaf, Tensor):
                self.names.append(self._add_tensor(number, leaf, other))
            elif (leaf, other) == (EXAMPLE.steps, OTHER.steps):
                self.names.append("time")
            elif leaf == other:
                self.names.append(None)
            else:
                raise ValueError(f"the state holds a changing {type(leaf).__name__}, which must be a tensor")
        self._check_zeros_can_start(model)

    def _add_tensor(self, number: int, example: Tensor, other: Tensor) -> str:
        name = f"sentence.{number}"
        if len(example) != EXAMPLE.sentences:
            name = f"state.{number}"
            example, other = example.unflatten(0, EXAMPLE[:2]), other.unflatten(0, OTHER[:2])
        known = dict(zip(zip(EXAMPLE, OTHER, strict=True), "BKST", strict=True))
        sizes = enumerate(zip(example.shape, other.shape, strict=True))
        axes = {axis: known.get(pair, f"N{pair[0]}_{pair[1]}") for axis, pair in sizes if pair[0] != pair[1]}
        self.inputs[name] = Input(example.contiguous(), axes)
        return name

    def build(self, tensors: Named) -> Any:
        """Returns the model's state from a graph's inputs."""
        names = iter(self.names)

        def given(leaf: Any) -> Any:
            if (name := next(names)) is None:
                return leaf
            if name == "time":
                return tensors[name].long()
            return tensors[name].flatten(0, 1) if name.startswith("state.") else tensors[name]

        return _mapped(given, self.template)

    def first(self, state: Any, sentences: int) -> Named:
        """Returns the encoder's outputs, from the state that `start` gave. A part that is still None is zeros."""
        tensors = {}
        for name, leaf in self._named(state, ("sentence.", "state.")):
            if leaf is None:
                leaf = torch.zeros(sentences, *self.inputs[name].example.shape[2:])
            tensors[name] = leaf[:, None] if name.startswith("state.") else leaf
        return tensors

    def following(self, state: Any, rows: torch.Size) -> Named:
        """Returns the decoder's outputs `next.N`, from the state after a step. `rows` is (B, K)."""
        parts = self._named(state, ("state.",))
        return {name.replace("state.", "next."): leaf.unflatten(0, rows) for name, leaf in parts}

    def _named(self, state: Any, prefixes: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        for name, leaf in zip(self.names, _leaves(state), strict=True):
            if name and name.startswith(prefixes):
                yield name, leaf

    def _check_zeros_can_start(self, model: EncoderDecoder) -> None:
        """A graph's input cannot be None, so zeros stand in for it. That is right for Luong's input feeding."""
        start = model.start(Ops(), _sources(EXAMPLE))
        tokens = torch.full((EXAMPLE.sentences,), BOS)
        filled = self.build(self.first(start, EXAMPLE.sentences) | {"time": torch.tensor(0.0)})
        expected, found = (model.decode_token(Ops(), state, tokens, None).features for state in (start, filled))
        if not torch.allclose(expected, found, atol=1e-5):
            raise ValueError("a part of the first state is None, and zeros in its place give another result")


def _sources(sizes: Sizes) -> Packed:
    return Packed.of([[EOS] * (sizes.positions - 1)] * sizes.sentences)


def _state_after(model: EncoderDecoder, sizes: Sizes) -> Any:
    """Returns the state of a search of these sizes."""
    rows = torch.arange(sizes.sentences).repeat_interleave(sizes.hypotheses)
    state = model.start(Ops(), _sources(sizes)).select(rows, None)
    for _ in range(sizes.steps):
        state = model.decode_token(Ops(), state, torch.full_like(rows, BOS), None).state
    return state


def _leaves(nest: Any) -> list[Any]:
    leaves: list[Any] = []
    _mapped(leaves.append, nest)
    return leaves


def _mapped(function: Callable[[Any], Any], nest: Any) -> Any:
    """Returns the same nest of tuples and lists, with `function` applied to everything else in it."""
    if not isinstance(nest, tuple | list):
        return function(nest)
    parts = [_mapped(function, part) for part in nest]
    return type(nest)(*parts) if hasattr(nest, "_fields") else type(nest)(parts)
