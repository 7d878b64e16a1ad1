"""The model's operations with 8-bit weights, and products in integers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nmt.exporting.calibration import input_ranges
from nmt.exporting.ops import ExportOps
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.model.ops import is_plain

WEIGHT_LEVELS = 127
# Inputs get 7 bits: without VNNI, an x86 core adds two products in 16 bits, and 8-bit inputs would overflow them.
INPUT_LEVELS, ZERO_LEVEL = 63, torch.tensor(64, dtype=torch.uint8)
SMALLEST_SCALE = 1e-12


class Int8Inputs(NamedTuple):
    """Rounded inputs, which stand for `(levels - ZERO_LEVEL) * step * row_scales`."""

    levels: Tensor  # (..., inputs), uint8
    step: Tensor  # A scalar.
    row_scales: Tensor | None = None  # (..., 1)

    @classmethod
    def within(cls, inputs: Tensor, largest: float) -> "Int8Inputs":
        """Rounds values whose magnitude is at most `largest`."""
        step = torch.tensor(largest / INPUT_LEVELS)
        return cls(onnx_op("QuantizeLinear", [inputs, step, ZERO_LEVEL], torch.uint8, inputs.shape), step)

    @classmethod
    def by_row(cls, inputs: Tensor) -> "Int8Inputs":
        """Rounds values of any size, with a scale for each row."""
        # The axis is positive because ONNX Runtime 1.20 cannot otherwise reduce a tensor with no rows.
        scales = inputs.abs().amax(inputs.dim() - 1, keepdim=True).clamp(min=SMALLEST_SCALE)
        return cls.within(inputs / scales, 1.0)._replace(row_scales=scales)


class Int8Matrix(NamedTuple):
    levels: Tensor  # (inputs, outputs), int8
    scales: Tensor  # (outputs,)

    @classmethod
    def of(cls, weight: Tensor) -> "Int8Matrix":
        """Rounds a layer's weight (outputs, inputs), with a scale for each output."""
        scales = weight.abs().amax(1).clamp(min=SMALLEST_SCALE) / WEIGHT_LEVELS
        return cls((weight / scales[:, None]).round().to(torch.int8).T.contiguous(), scales)

    def multiply(self, inputs: Int8Inputs, bias: Tensor | None) -> Tensor:
        """Multiplies inputs (..., inputs) by the matrix and adds the bias. Returns floats (..., outputs)."""
        if inputs.row_scales is not None:
            outputs = self.multiply(inputs._replace(row_scales=None), None) * inputs.row_scales
            return outputs if bias is None else outputs + bias
        operands = [inputs.levels, self.levels, inputs.step, self.scales, ZERO_LEVEL, None, bias]
        shape = (*inputs.levels.shape[:-1], self.scales.shape[-1])
        return onnx_op("com.microsoft::MatMulIntegerToFloat", operands, torch.float32, shape, version=1)


class Int8Ops(ExportOps):
    """Stores weights in 8 bits, and multiplies in integers.

    An input's scale is either fixed, which is faster, or found for each row. One scale for a whole batch would make a
    line depend on its neighbours.
    """

    def __init__(self, model: EncoderDecoder) -> None:
        super().__init__(model)
        layers = [module for module in model.modules() if isinstance(module, nn.Linear) and is_plain(module)]
        weights = [*model.embeddings(), *(layer.weight for layer in layers)]
        self.matrices = {weight: Int8Matrix.of(weight) for weight in weights}
        self.ranges = input_ranges(model)

    def linear(self, inputs: Tensor, layer: nn.Linear) -> Tensor:
        if not is_plain(layer):
            return layer(inputs)
        return self.matrices[layer.weight].multiply(self.rounded(inputs, layer), layer.bias)

    def rounded(self, inputs: Tensor, layer: nn.Linear) -> Int8Inputs:
        """Rounds what a layer reads."""
        return Int8Inputs.within(inputs, self.ranges[layer]) if layer in self.ranges else Int8Inputs.by_row(inputs)

    def lookup(self, table: Tensor, tokens: Tensor) -> Tensor:
        """Reads the matrix that the output layer multiplies by, so that tied embeddings are stored once."""
        levels, scales = self.matrices[table]
        return levels.T.index_select(0, tokens).float() * scales[:, None].index_select(0, tokens)


def onnx_op(
    name: str, inputs: Sequence[Tensor | None], dtype: torch.dtype, shape: Sequence[int], **more: Any
) -> Tensor:
    """Puts an ONNX operator that torch lacks into the traced graph."""
    return torch.onnx.ops.symbolic(name, inputs, dtype=dtype, shape=shape, **more)
