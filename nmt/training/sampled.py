"""Sampled softmax (Jean et al. 2015): in training, the softmax runs over a sample of the vocabulary only.

In the shapes, N is the number of target tokens, V the size of the vocabulary, and C the size of the sample.
"""

import copy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.ops import Ops, is_plain

SURVEYED_ROWS = 96  # The full softmax of about so many tokens decides which subwords are worth sampling.
IMPOSSIBLE_LOGIT = -40.0  # Its probability is negligible, but not a denormal number, which would be slow.
# Label smoothing gives some probability even to subwords that are never right, and these need few samples. So that
# probability is subtracted from a subword's importance, but at least this fraction of the importance remains.
MIN_IMPORTANCE_KEPT = 0.2


def with_sampled_softmax(ops: Ops, count: int | None) -> Ops:
    """Returns `ops` with a cross-entropy over `count` sampled subwords, or unchanged if `count` is None.

    The shapes of its tensors do not depend on the words in the batch, so it works inside a CUDA graph.
    """
    if not count:
        return ops
    sampled = copy.copy(ops)
    sampled.cross_entropy = partial(_cross_entropy, ops, count)  # type: ignore[method-assign]
    return sampled


def _cross_entropy(
    ops: Ops,
    count: int,
    features: Tensor,
    layer: nn.Linear,
    targets: Tensor,
    smoothing: float,
    real: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Estimates `Ops.cross_entropy` from `count` candidates, which all tokens of the batch share."""
    if count >= layer.out_features or not is_plain(layer):
        return ops.cross_entropy(features, layer, targets, smoothing, real)
    candidates, inclusion = draw(_importance(ops, features, layer, targets, smoothing), count)
    target_logits = (features * layer.weight.index_select(0, targets)).sum(-1) + layer.bias.index_select(0, targets)
    reduced = _reduced_problem(candidates, inclusion, features, layer, targets, target_logits)
    loss, log_probs = ops.cross_entropy(*reduced, 0.0, real)
    # Label smoothing uses the same candidates. On any other subword it would be the only gradient, and Adam would
    # follow that at the full learning rate, however small it is.
    weights = torch.zeros_like(layer.bias).index_copy_(0, candidates, F.normalize(1 / inclusion, p=1, dim=0))
    above_mean = target_logits - features @ (weights @ layer.weight) - weights @ layer.bias
    if real is not None:
        above_mean = above_mean * real
    return loss + smoothing * above_mean.sum(), log_probs


@torch.no_grad()
def _importance(ops: Ops, features: Tensor, layer: nn.Linear, targets: Tensor, smoothing: float) -> Tensor:
    """Returns each subword's sampling weight (V,): its mean predicted probability plus its frequency as a target."""
    surveyed = features[:: max(1, len(features) // SURVEYED_ROWS)]
    expected = ops.linear(surveyed, layer).softmax(-1).mean(0)
    above_floor = torch.maximum(expected - smoothing / len(expected), MIN_IMPORTANCE_KEPT * expected)
    frequencies = expected.new_full(targets.shape, 1 / len(targets))
    return above_floor.index_add_(0, targets, frequencies).clamp_min_(1e-12)


def draw(importance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Draws `count` different subwords by their importance (V,), with priority sampling (Duffield et al. 2007).

    Returns the subwords (C,) and their inclusion probabilities (C,). A sum over the sample, with each term divided by
    its inclusion probability, is an unbiased estimate of the sum over the vocabulary.
    """
    priorities, drawn = (importance / (1 - torch.rand_like(importance))).topk(count + 1)
    return drawn[:-1], (importance[drawn[:-1]] / priorities[-1]).clamp(max=1)


def _reduced_problem(
    candidates: Tensor, inclusion: Tensor, features: Tensor, layer: nn.Linear, targets: Tensor, target_logits: Tensor
) -> tuple[Tensor, nn.Linear, Tensor]:
    """Returns the features, the output layer and the targets of a softmax over C + 1 classes.

    Each of the candidates (C,) is a class. One extra class stands for a token's target if that was not drawn. It has no
    weights of its own: it copies one extra feature, which holds the target's logit from `target_logits` (N,).
    """
    extra_class = len(candidates)
    class_of_subword = targets.new_full((layer.out_features,), extra_class)
    class_of_subword.index_copy_(0, candidates, torch.arange(extra_class, device=candidates.device))
    classes = class_of_subword.index_select(0, targets)
    extra_feature = torch.where(classes == extra_class, target_logits, IMPOSSIBLE_LOGIT)[:, None]
    weight = torch.block_diag(layer.weight.index_select(0, candidates), features.new_ones(1, 1))
    bias = F.pad(layer.bias.index_select(0, candidates) - inclusion.log(), (0, 1))
    return torch.cat([features, extra_feature], dim=1), _layer_of(weight, bias), classes


def _layer_of(weight: Tensor, bias: Tensor) -> nn.Linear:
    """Returns a linear layer that uses these very tensors, so that the gradient flows back through them."""
    layer = nn.Linear.__new__(nn.Linear)
    nn.Module.__init__(layer)
    layer.weight, layer.bias = weight, bias  # type: ignore[assignment]
    return layer
