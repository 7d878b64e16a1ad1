"""Sampling with a temperature and top-k, for translators, exports and language models alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class RowOps(NamedTuple):
    """What sampling needs from an array library. With torch's, the distributions never leave their device."""

    softmax: Callable[[Any], Any]  # (R, V) -> (R, V)
    kth_largest: Callable[[Any, int], Any]  # (R, V), k -> (R, 1)
    searchsorted: Callable[[Any, Any], Any]  # (R, V), (R, count) -> (R, count)


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


NUMPY = RowOps(
    softmax=_softmax,
    kth_largest=lambda values, k: np.partition(values, -k)[:, -k, None],
    searchsorted=lambda rows, values: np.array([np.searchsorted(*pair) for pair in zip(rows, values, strict=True)]),
)


def sample_tokens(log_probs: Any, uniforms: Any, temperature: float, top_k: int | None, ops: RowOps = NUMPY) -> Any:
    """Draws tokens (R, count) from each row of `log_probs` (R, V), by inverting its cumulative distribution.

    `uniforms` (R, count) are the random numbers, in (0, 1]. The rows need not be normalised, and a token whose
    log-probability is minus infinity is never drawn. Tokens that tie with the k-th likeliest are kept.
    """
    logits, size = log_probs / temperature, log_probs.shape[1]
    if top_k and top_k < size:
        logits[logits < ops.kth_largest(logits, top_k)] = -np.inf
    cumulative = ops.softmax(logits).cumsum(1)
    # A diverged model's NaN would give an index past the end. Its caller reports the divergence.
    return ops.searchsorted(cumulative, uniforms * cumulative[:, -1:]).clip(max=size - 1)
