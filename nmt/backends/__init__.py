"""Faster versions of the operations in `model/ops.py`. Tests check that they give the same outputs and gradients."""

from typing import Literal, NamedTuple

import torch

from nmt.backends.fast import FastOps
from nmt.model.ops import Ops


class Backend(NamedTuple):
    """Which operations a model is computed with, plain or fast, and in what precision."""

    name: Literal["plain", "fast"] = "fast"
    dtype: torch.dtype = torch.float32  # Of matrix products.

    @classmethod
    def of(cls, fast: bool, dtype: torch.dtype = torch.float32) -> "Backend":
        return cls("fast" if fast else "plain", dtype)

    def ops(self) -> Ops:
        """Returns new operations. They may keep copies of weights, so they are valid only until the next update."""
        kind = FastOps if self.name == "fast" else Ops
        return kind(None if self.dtype == torch.float32 else self.dtype)
