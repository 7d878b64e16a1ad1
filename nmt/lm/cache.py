"""The neural cache (Grave, Joulin and Usunier 2017): attention over a language model's own recent states.

A state of fixed size soon forgets a rare name. The cache favours the tokens that followed states like the present one.
It has no parameters, so it takes no part in training.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

# Both were chosen on WikiText-2's validation text.
CACHE_WEIGHT = 0.25  # In the interpolation with the model: the paper's lambda.
SHARPNESS = 16.0  # Scales the similarities: the paper's theta.
# The cache's weight grows from 0 over so many tokens. Otherwise a sample would only repeat its prompt.
FULL_WEIGHT_TOKENS = 500


class NeuralCache:
    """Holds the features of the last `size` predictions, and the token that came after each."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.keys: Tensor | None = None  # (N, width), of unit length
        self.tokens = torch.empty(0, dtype=torch.long)  # (N,) what came after each

    def remember(self, features: Tensor, tokens: Tensor) -> None:
        """Stores what the output layer read (T, width), and the tokens that then came (T,)."""
        keys = F.normalize(features, dim=-1)
        self.keys = keys if self.keys is None else torch.cat([self.keys[-self.size :], keys])
        self.tokens = torch.cat([self.tokens[-self.size :].to(tokens.device), tokens])

    def read(self, features: Tensor, tokens: Tensor, log_probs: Tensor) -> Tensor:
        """Stores these tokens, and returns their log-probabilities (T,) mixed with the cache's.

        Each token sees only the `size` entries before it.
        """
        self.remember(features, tokens)
        assert self.keys is not None
        places = torch.arange(len(self.keys), device=tokens.device)
        ages = places[-len(tokens) :, None] - places
        scores = SHARPNESS * self.keys[-len(tokens) :] @ self.keys.T
        weights = scores.masked_fill_((ages < 1) | (ages > self.size), -torch.inf).softmax(-1)
        cached = (weights * (tokens[:, None] == self.tokens)).sum(-1)
        return torch.where(ages[:, 0] > 0, self._mixed(log_probs, cached, ages[:, 0]), log_probs)

    def predict(self, features: Tensor, log_probs: Tensor) -> Tensor:
        """Returns the model's log-probabilities (V,) for these features (width,), mixed with the cache's."""
        if self.keys is None or not len(self.keys):
            return log_probs
        weights = (SHARPNESS * self.keys[-self.size :] @ F.normalize(features, dim=0)).softmax(0)
        cached = torch.zeros_like(log_probs).index_add_(0, self.tokens[-self.size :], weights)
        return self._mixed(log_probs, cached, torch.tensor(len(self.keys)))

    def _mixed(self, log_probs: Tensor, cached: Tensor, seen: Tensor) -> Tensor:
        """Interpolates the model's log-probabilities with the cache's probabilities, after `seen` tokens."""
        weight = CACHE_WEIGHT * (seen.to(cached) / min(self.size, FULL_WEIGHT_TOKENS)).clamp(max=1)
        return torch.logaddexp(log_probs + (1 - weight).log(), (weight * cached).log())
