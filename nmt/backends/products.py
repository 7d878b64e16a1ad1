"""Matrix products, by whichever of torch's two libraries, MKL or oneDNN, is faster on this processor."""

import os

import torch
from torch import Tensor

# oneDNN compiles a kernel for each shape, at 0.6 ms and 0.6 MB. This bounds the memory of those it keeps.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "256")  # torch holds on to the same kernels in a cache of its own.

SMALLEST_FOR_ONEDNN = 500_000  # Multiplications. Below this, its call costs more than it saves.
ROWS_TO_PACK_FOR = 64


def _onednn(inputs: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """Returns `inputs @ matrix.T + bias`, computed by oneDNN."""
    return torch.ops.mkldnn._linear_pointwise.default(inputs, matrix, bias, "none", [], "")


def _packed(matrix: Tensor) -> Tensor:
    """Returns `matrix` in the memory layout that oneDNN's kernel reads."""
    return torch.ops.mkldnn._reorder_linear_weight(matrix, ROWS_TO_PACK_FOR)


def _onednn_types() -> set[torch.dtype]:
    """Returns the types whose products go to oneDNN on this machine.

    On x86, torch's `@` calls MKL. That beats oneDNN on an Intel core, but leaves half of a recent AMD core unused.
    oneDNN's operations are private to torch, so they are tried once here. If they fail, `@` does all the work.
    """
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return set()
    is_intel = hasattr(torch.cpu, "get_capabilities") and "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
    try:
        _onednn(torch.ones(8, 8), _packed(torch.ones(8, 8)))
        wanted = {torch.float32: not is_intel, torch.bfloat16: torch.ops.mkldnn._is_mkldnn_bf16_supported()}
    except (AttributeError, RuntimeError):
        return set()
    return {dtype for dtype, suits in wanted.items() if suits}


ONEDNN_TYPES = _onednn_types()


def _suits_onednn(matrix: Tensor, dtype: torch.dtype) -> bool:
    return matrix.is_cpu and dtype in ONEDNN_TYPES


def _with_round_rows(inputs: Tensor, dtype: torch.dtype) -> Tensor:
    """Pads with rows of zeros, so that oneDNN sees few shapes: eight row counts between one power of 2 and the next."""
    rows, width = inputs.shape
    extra = -rows % max(8, 1 << max(0, rows.bit_length() - 4))
    if not extra:
        return inputs.to(dtype)
    rounded = torch.empty(rows + extra, width, dtype=dtype)
    rounded[:rows] = inputs
    rounded[rows:] = 0
    return rounded


class Product:
    """Computes x W^T + b for one W and many x. At its second use, it copies W into the layout of the kernel."""

    def __init__(self, matrix: Tensor, bias: Tensor | None = None, dtype: torch.dtype | None = None) -> None:
        self.matrix = matrix.detach()
        self.bias = None if bias is None else bias.detach()
        self.dtype = dtype or matrix.dtype
        self.onednn_from_rows = SMALLEST_FOR_ONEDNN / matrix.numel() if _suits_onednn(matrix, self.dtype) else None
        self.prepared: Tensor | None = None

    def __call__(self, inputs: Tensor) -> Tensor:
        """Returns the outputs (R, out) for inputs (R, in), in the type of W."""
        rows = inputs.shape[0]
        if self.onednn_from_rows is None:
            if self.prepared is None:
                self.prepared = self.matrix.to(self.dtype).T
            elif self.prepared.is_cpu:
                self.prepared = self.prepared.contiguous()
            outputs = (inputs.to(self.dtype) @ self.prepared).to(self.matrix.dtype)
        elif rows < self.onednn_from_rows:
            outputs = torch.mm(inputs.to(self.matrix.dtype), self.matrix.T)
        else:
            if self.prepared is None:
                self.prepared = self.matrix.to(self.dtype)
            elif not self.prepared.is_mkldnn:
                self.prepared = _packed(self.prepared)
            outputs = _onednn(_with_round_rows(inputs, self.dtype), self.prepared, self.bias)
            return (outputs if outputs.shape[0] == rows else outputs[:rows]).float()
        return outputs if self.bias is None else outputs.add_(self.bias)


def add_outer_sum(total: Tensor, left: Tensor, right: Tensor, dtype: torch.dtype) -> None:
    """Adds `outer_sum(left, right)` to `total`, in one pass where the kernel can."""
    if dtype == total.dtype and not _suits_onednn(total, dtype):
        total.addmm_(left.T, right)
    else:
        total += outer_sum(left, right, dtype)


def outer_sum(left: Tensor, right: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Returns left^T right (P, Q) for left (N, P) and right (N, Q), computed in `dtype`."""
    dtype = dtype or left.dtype
    if not _suits_onednn(left, dtype):
        return left.to(dtype).T @ right.to(dtype)
    # oneDNN reads its second operand transposed for free, but copies its first: let that be the narrow one.
    if left.shape[1] > right.shape[1]:
        return outer_sum(right, left, dtype).T
    return _onednn(_with_round_rows(left, dtype).T, _with_round_rows(right, dtype).contiguous().T)
