"""The output layer and its loss, forward and backward together, a chunk of tokens at a time.

The logits of a whole batch never exist at once, and a chunk's are still in the cache when its gradient is taken.
"""

from typing import Any

import torch
from torch import Tensor

from nmt.backends.operands import Weights
from nmt.backends.products import add_outer_sum

CHUNK_ON_CPU = 256
LOGITS_ON_GPU = 2**27


class OutputLoss(torch.autograd.Function):
    """Computes `Ops.cross_entropy`. With `learning`, the forward pass also takes the gradients."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        smoothing: float,
        real: Tensor | None,
        layer: Weights,
        learning: bool,
    ) -> tuple[Tensor, Tensor]:
        rows = CHUNK_ON_CPU if features.is_cpu else max(1, LOGITS_ON_GPU // len(weight))
        log_probs, normalisers, of_features = [], [], []
        of_weight = weight.new_zeros(weight.shape[::-1] if learning else 0)
        of_bias = torch.zeros_like(bias)
        for start in range(0, len(features), rows):
            chunk, wanted = features[start : start + rows], targets[start : start + rows, None]
            logits = layer.product(chunk)
            chosen, highest = logits.gather(1, wanted)[:, 0], logits.amax(1)
            probs = torch.softmax(logits, 1, out=logits)
            normalisers.append(highest - probs.amax(1).log())  # The largest probability cannot underflow.
            log_probs.append(chosen - normalisers[-1])
            if learning:
                probs.sub_(smoothing / len(weight)).scatter_add_(1, wanted, probs.new_full(wanted.shape, smoothing - 1))
                if real is not None:
                    probs.mul_(real[start : start + rows, None])
                of_bias += probs.sum(0)
                of_logits = probs.to(layer.product.dtype)
                of_features.append(layer.transposed(of_logits))
                add_outer_sum(of_weight, chunk, of_logits, layer.product.dtype)
        chosen = torch.cat(log_probs)
        spread = torch.cat(normalisers) - features @ weight.mean(0) - bias.mean()  # Minus the mean log-probability.
        if real is not None:
            chosen, spread = chosen * real, spread * real
        if learning:
            ctx.save_for_backward(torch.cat(of_features), of_weight, of_bias)
        ctx.mark_non_differentiable(chosen)
        return smoothing * spread.sum() - (1 - smoothing) * chosen.sum(), chosen

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> Any:
        of_features, of_weight, of_bias = ctx.saved_tensors
        return of_features * grad, (of_weight * grad).T.contiguous(), of_bias * grad, None, None, None, None, None
