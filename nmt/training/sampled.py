"""A sampled output layer (Jean et al. 2015): in training, each target competes with a part of the vocabulary only."""

import copy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.ops import Ops, is_plain

SURVEYED_ROWS = 96
NEVER = -40.0  # A logit whose probability is nothing, yet no denormal number.
FLOOR_KEPT = 0.2  # Label smoothing keeps a floor under subwords that are never right. They need few draws.


def sampling(ops: Ops, count: int | None) -> Ops:
    """`ops`, with a loss that is taken over `count` rivals. Its shapes do not depend on the batch's words."""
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
    if count >= layer.out_features or not is_plain(layer):
        return ops.cross_entropy(features, layer, targets, smoothing, real)
    rivals, chances = draw(_importance(ops, features, layer, targets, smoothing), count)
    chosen = (features * layer.weight.index_select(0, targets)).sum(-1) + layer.bias.index_select(0, targets)
    loss, log_probs = ops.cross_entropy(*_among(rivals, chances, features, layer, targets, chosen), 0.0, real)
    # Smoothing uses the same rivals: on the others it would be the only gradient, which Adam follows at full rate.
    shares = torch.zeros_like(layer.bias).index_copy_(0, rivals, F.normalize(1 / chances, p=1, dim=0))
    above_mean = chosen - features @ (shares @ layer.weight) - shares @ layer.bias
    return loss + smoothing * (above_mean if real is None else above_mean * real).sum(), log_probs


@torch.no_grad()
def _importance(ops: Ops, features: Tensor, layer: nn.Linear, targets: Tensor, smoothing: float) -> Tensor:
    """(V,) how often the model expects each subword in this batch, judged on a few rows, and how often it is there."""
    surveyed = features[:: max(1, len(features) // SURVEYED_ROWS)]
    expected = ops.linear(surveyed, layer).softmax(-1).mean(0)
    above_floor = torch.maximum(expected - smoothing / len(expected), FLOOR_KEPT * expected)
    return above_floor.index_add_(0, targets, expected.new_full(targets.shape, 1 / len(targets))).clamp_min_(1e-12)


def draw(importance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """(V,) -> `count` different subwords, and the chance that each had, by priority sampling (Duffield et al. 2007).

    A sum over them, with each term divided by its chance, is an unbiased estimate of the sum over all.
    """
    priorities, drawn = (importance / (1 - torch.rand_like(importance))).topk(count + 1)
    return drawn[:-1], (importance[drawn[:-1]] / priorities[-1]).clamp(max=1)


def _among(
    rivals: Tensor, chances: Tensor, features: Tensor, layer: nn.Linear, targets: Tensor, chosen: Tensor
) -> tuple[Tensor, nn.Linear, Tensor]:
    """The same task with a class for each rival (C,), and a spare one for any target that was not drawn.

    The spare class has no weights of its own: it copies one further feature, the target's logit `chosen` (N,).
    """
    spare = len(rivals)
    classes = targets.new_full((layer.out_features,), spare)
    classes = classes.index_copy_(0, rivals, torch.arange(spare, device=rivals.device)).index_select(0, targets)
    further = torch.where(classes == spare, chosen, NEVER)[:, None]
    weight = torch.block_diag(layer.weight.index_select(0, rivals), features.new_ones(1, 1))
    bias = F.pad(layer.bias.index_select(0, rivals) - chances.log(), (0, 1))
    return torch.cat([features, further], dim=1), _layer_of(weight, bias), classes


def _layer_of(weight: Tensor, bias: Tensor) -> nn.Linear:
    """A layer through which the gradient passes on to these tensors."""
    layer = nn.Linear.__new__(nn.Linear)
    nn.Module.__init__(layer)
    layer.weight, layer.bias = weight, bias  # type: ignore[assignment]
    return layer
