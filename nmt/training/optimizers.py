"""Optimizers and the learning-rate schedule."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from nmt.model.interface import Model
from nmt.model.ops import Ops
from nmt.settings.schema import TrainingSettings

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # The coefficients of the iteration's polynomial, from Jordan et al. 2024.
ITERATIONS = 4
MOMENTUM = 0.9
MUON_SCALE = 0.1  # Muon moves a typical weight by about this fraction of the learning rate, which it shares with Adam.


def learning_rate_factor(settings: TrainingSettings, before: float, after: float) -> float:
    """Returns the fraction of the peak learning rate for one step: a linear warm-up, a plateau and a linear decay.

    `before` and `after` are the fractions of the budget that are spent before and after the step.
    """
    rising = after / settings.warmup if settings.warmup else 1.0
    falling = (1 - before) / settings.decay if settings.decay else 1.0
    return min(1.0, rising, falling)


def orthogonalize(ops: Ops, matrix: Tensor) -> Tensor:
    """Returns the matrix with its singular values brought near 1, by Newton-Schulz iterations.

    The iterations run on the small Gram matrix alone. That needs float32: in bf16 the Gram matrix gets negative
    eigenvalues, which then grow. The usual form works in bf16, but takes 1.7 times the multiplications for an LSTM's
    gates, so on a CPU it would gain little from bf16's double speed.
    """
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalize(ops, matrix.T).T
    if ops.dtype == torch.bfloat16 and not matrix.is_cpu:
        return orthogonalize_in_bf16(matrix)
    constant, linear, square = NEWTON_SCHULZ
    tall = matrix / (matrix.norm() + 1e-20)
    gram, total = ops.gram(tall), None
    for iterations_left in reversed(range(ITERATIONS)):  # All these matrices are symmetric.
        polynomial = ops.product(gram, gram).mul_(square).add_(gram, alpha=linear)
        polynomial.diagonal().add_(constant)
        total = polynomial if total is None else ops.product(total, polynomial)
        if iterations_left:
            gram = ops.product(polynomial, ops.product(gram, polynomial))
    assert total is not None
    return ops.product(tall, total)


def orthogonalize_in_bf16(tall: Tensor) -> Tensor:
    """Runs the usual form of the same iterations. It is for a GPU, where bf16 is many times as fast as float32."""
    constant, linear, square = NEWTON_SCHULZ
    result = (tall / (tall.norm() + 1e-20)).bfloat16()
    for _ in range(ITERATIONS):
        gram = result.T @ result
        polynomial = torch.addmm(gram, gram, gram, beta=linear, alpha=square)
        result = torch.addmm(result, result, polynomial, beta=constant)
    return result.to(tall.dtype)


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al. 2024): Nesterov momentum, orthogonalized so that a step is equally large in all directions.

    torch's own Muon always computes in bf16, which is very slow on most CPUs. It also has no `found_inf`, which lets a
    step be skipped without waiting for the GPU.
    """

    found_inf: Tensor  # 1 to skip the step, as in torch's fused optimizers.

    def __init__(self, matrices: list[Tensor], lr: float, weight_decay: float, ops: Callable[[], Ops]) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        self.ops = ops

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        taken = 1 - self.found_inf
        # The step's size is `number * tensor`. In a CUDA graph the learning rate is a tensor, and has to go into the
        # second factor, since `addcmul_` takes only a number as its `value`.
        if torch.is_tensor(group["lr"]):
            number, tensor = 1.0, taken * group["lr"]
        else:
            number, tensor = group["lr"], taken
        for matrix in group["params"]:
            if matrix.grad is None:  # Frozen, or unused in this batch.
                continue
            state = self.state[matrix]
            if not state:
                state["momentum"] = torch.zeros_like(matrix)
            state["momentum"].lerp_(matrix.grad, (1 - MOMENTUM) * taken)
            direction = orthogonalize(self.ops(), matrix.grad.lerp(state["momentum"], MOMENTUM))
            if group["weight_decay"]:
                matrix.mul_(1 - number * group["weight_decay"] * tensor)
            matrix.addcmul_(direction, tensor, value=-number * MUON_SCALE * max(matrix.shape) ** 0.5)


def build_optimizers(model: Model, settings: TrainingSettings, ops: Callable[[], Ops]) -> list[torch.optim.Optimizer]:
    """Returns the optimizers of a model. Muon takes the hidden matrices only, and leaves the other weights to AdamW.

    An optimizer's state is saved by position, so the order of groups and weights is part of the stored format.
    """
    hidden = model.hidden_matrices() if settings.optimizer == "muon" else []
    others = [weight for weight in model.parameters() if not any(weight is matrix for matrix in hidden)]
    learning_rate, decay = settings.learning_rate, settings.weight_decay
    groups = [
        {"params": [weight for weight in others if weight.dim() >= 2], "weight_decay": decay},
        {"params": [weight for weight in others if weight.dim() < 2], "weight_decay": 0.0},
    ]
    if settings.optimizer == "sgd":
        return [torch.optim.SGD(groups, learning_rate, fused=True)]
    if settings.optimizer == "adadelta":
        return [torch.optim.Adadelta(groups, learning_rate, rho=0.95, eps=1e-6)]
    adam = torch.optim.AdamW(groups, learning_rate, betas=(0.9, 0.98), eps=1e-9, fused=True)
    return [adam, Muon(hidden, learning_rate, decay, ops)] if hidden else [adam]
