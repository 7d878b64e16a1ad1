"""A run's weights as layers of a graph, in float32 or in int8."""

from collections.abc import Mapping

import numpy as np

from nmt.exporting.graph import FLOAT, INTEGER, RUNTIME_DOMAIN, Graph, Value
from nmt.settings.schema import ModelSettings

WEIGHT_LEVELS = 127
# Inputs get 7 bits: without VNNI, an x86 core adds two products in 16 bits, and 8-bit inputs would overflow them.
INPUT_STEP, ZERO_INPUT = 1 / 63, np.uint8(64)
SMALLEST_SCALE = 1e-12


class Layers(Graph):
    """Layers are named as in `model.safetensors`. Rows lie as (B, K, width) throughout."""

    def __init__(self, settings: ModelSettings, weights: Mapping[str, np.ndarray], int8: bool) -> None:
        super().__init__()
        self.settings, self.weights, self.int8 = settings, weights, int8
        self._stored: dict[str, tuple[Value, Value | None]] = {}

    def matrix(self, name: str) -> tuple[Value, Value | None]:
        """As (in, out), and in int8 a scale for each output. Tied embeddings are stored once."""
        name = name if name in self.weights else "source_embedding"
        if name not in self._stored:
            matrix = self.weights[name].T
            self._stored[name] = self._quantized(matrix) if self.int8 else (self.value(matrix), None)
        return self._stored[name]

    def _quantized(self, matrix: np.ndarray) -> tuple[Value, Value]:
        scales = np.abs(matrix).max(0).clip(min=SMALLEST_SCALE) / WEIGHT_LEVELS
        return self.value(np.rint(matrix / scales).astype(np.int8)), self.value(scales)

    def linear(self, inputs: Value, name: str, bounded: bool = False, last_axis: int = -1) -> Value:
        """`bounded` inputs lie between -1 and 1. One scale suits them all, and the layer is one pass."""
        (matrix, scales), bias = self.matrix(f"{name}.weight"), self.weights.get(f"{name}.bias")
        if scales is None:
            outputs = inputs @ matrix
        elif bounded:
            return integer_product(rounded(inputs), matrix, scales, bias)
        else:
            inputs, row_scales = by_rows(inputs, last_axis)
            outputs = integer_product(rounded(inputs), matrix, scales) * row_scales
        return outputs if bias is None else outputs + bias

    def embed(self, tokens: Value, name: str) -> Value:
        matrix, scales = self.matrix(name)
        rows = matrix.permute(1, 0).op("Gather", tokens)
        if scales is not None:
            rows = rows.op("Cast", to=FLOAT) * scales.unsqueeze(1).op("Gather", tokens)
        return rows * self.settings.embedding_size**0.5 if self.settings.scale_embeddings else rows

    def norm(self, inputs: Value, name: str) -> Value:
        """A model without that norm has no weights for it."""
        if not self.has(name):
            return inputs
        return inputs.op("LayerNormalization", self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def has(self, name: str) -> bool:
        return f"{name}.weight" in self.weights

    def tokens(self, *shape: str) -> Value:
        return self.input("tokens", shape, INTEGER)

    def predict(self, features: Value) -> Value:
        """(B, K, E) -> the log-probabilities (L, V) of the rows that the input `live` names."""
        live = self.input("live", ["L"], INTEGER)
        rows = features.reshape(-1, self.settings.embedding_size).op("Gather", live)
        # With a shortlist L may be 0, and ONNX Runtime 1.20 reduces an empty tensor only along a positive axis.
        return self.linear(rows, "output", last_axis=1).op("LogSoftmax", axis=-1)


def by_rows(inputs: Value, last_axis: int = -1) -> tuple[Value, Value]:
    """Rows between -1 and 1, and their scales. Each has its own, so that no line depends on the lines beside it."""
    scales = inputs.op("Abs").reduce("Max", last_axis).op("Max", SMALLEST_SCALE)
    return inputs / scales, scales


def rounded(inputs: Value) -> Value:
    return inputs.op("QuantizeLinear", INPUT_STEP, ZERO_INPUT)


def integer_product(levels: Value, matrix: Value, scales: Value, bias: np.ndarray | None = None) -> Value:
    added = [] if bias is None else [np.int8(0), bias]
    return levels.op("MatMulIntegerToFloat", matrix, INPUT_STEP, scales, ZERO_INPUT, *added, domain=RUNTIME_DOMAIN)


def by_head(rows: Value, heads: int) -> Value:
    """(B, K, heads * D) -> (B, heads, K, D)"""
    return rows.reshape(0, 0, heads, -1).permute(0, 2, 1, 3)


def joined_heads(rows: Value) -> Value:
    """The reverse."""
    return rows.permute(0, 2, 1, 3).reshape(0, 0, -1)
