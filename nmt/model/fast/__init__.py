"""The operations of `nmt.model.ops` again, for speed. Tests hold the two equal, in outputs and gradients."""

from nmt.model.fast.ops import FastOps

__all__ = ["FastOps"]
