"""Deferred gradients for the operands that every step of a loop uses: weights, keys and values.

Autograd would compute such an operand's whole gradient at each step and add them up. Here a step only saves the two
factors of its term, and the gradient is one large matrix product at the end.
"""

from typing import Any

import torch
from torch import Tensor

from nmt.backends.products import Product, outer_sum


class Operand:
    """Tensors that one operation uses many times in a pass, each time with other inputs."""

    def __init__(self, *tensors: Tensor | None) -> None:
        self.tensors = tensors
        self.factors: list[tuple[Tensor, Tensor]] = []

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the result, and what `backward` will need."""
        raise NotImplementedError

    def backward(self, grad: Tensor, saved: Tensor) -> Tensor | None:
        """Returns the gradient of this use's input, and saves what `gradients` will need."""
        raise NotImplementedError

    def gradients(self) -> tuple[Tensor | None, ...]:
        """Returns the gradients of `tensors`, summed over all uses."""
        raise NotImplementedError

    def take_factors(self, dim: int) -> tuple[Tensor, Tensor]:
        """Returns the saved factors of all uses, joined along `dim`, and forgets them."""
        factors, self.factors = self.factors, []
        if len(factors) == 1:
            return factors[0]
        return torch.cat([left for left, _ in factors], dim), torch.cat([right for _, right in factors], dim)


class Collect(torch.autograd.Function):
    """Hands an operand's gradients to autograd. Each `Use` depends on its empty output, so its backward runs last."""

    @staticmethod
    def forward(ctx: Any, operand: Operand, *tensors: Tensor) -> Tensor:
        ctx.operand = operand
        ctx.set_materialize_grads(False)
        return tensors[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Any) -> Any:
        return None, *ctx.operand.gradients()


class Use(torch.autograd.Function):
    """One use of an operand. Its backward gives the gradient of the inputs only."""

    @staticmethod
    def forward(ctx: Any, operand: Operand, handle: Tensor, inputs: Tensor) -> Tensor:
        ctx.operand = operand
        result, saved = operand.forward(inputs)
        ctx.save_for_backward(saved)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        # Detached: a saved factor that held the graph would keep it alive for good if backward ran out of memory.
        return None, None, ctx.operand.backward(grad, ctx.saved_tensors[0].detach())


class Weights(Operand):
    """A layer's weight and bias, for `Ops.linear`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype | None) -> None:
        super().__init__(weight, bias)
        self.product = Product(weight, bias, dtype)
        self.transposed = Product(self.product.matrix.T, None, dtype)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.product(inputs), inputs

    def backward(self, grad: Tensor, saved: Tensor) -> Tensor:
        self.factors.append((grad, saved))
        return self.transposed(grad)

    def gradients(self) -> tuple[Tensor | None, ...]:
        grads, inputs = self.take_factors(0)
        of_weight = outer_sum(grads, inputs, self.product.dtype).to(grads.dtype)
        return of_weight, None if self.product.bias is None else grads.sum(0)


class SourceOperand(Operand):
    """An operand (B, S, width) with a row per source position."""

    def __init__(self, table: Tensor, *others: Tensor) -> None:
        super().__init__(table, *others)
        self.table = table.detach()

    def gradients(self) -> tuple[Tensor | None, ...]:
        by_position, by_width = self.take_factors(1)
        return (by_position.mT * by_width if by_width.shape[1] == 1 else torch.bmm(by_position.mT, by_width),)


class Keys(SourceOperand):
    """Attention's keys, for `Ops.dot`."""

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return torch.bmm(inputs, self.table.mT), inputs

    def backward(self, grad: Tensor, saved: Tensor) -> Tensor:
        self.factors.append((grad, saved))
        return torch.bmm(grad, self.table)


class Values(SourceOperand):
    """Attention's values, for `Ops.mix`."""

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return torch.bmm(inputs, self.table), inputs

    def backward(self, grad: Tensor, saved: Tensor) -> Tensor:
        self.factors.append((saved, grad))
        return torch.bmm(grad, self.table.mT)


class Windows(SourceOperand):
    """Keys or values that local attention takes windows from, for `Ops.gather`."""

    total: Tensor | None = None

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        sentences, length, width = self.table.shape
        rows = (inputs + torch.arange(0, sentences * length, length, device=inputs.device)[:, None, None]).flatten()
        return self.table.flatten(0, 1).index_select(0, rows).view(-1, inputs.shape[-1], width), rows

    def backward(self, grad: Tensor, saved: Tensor) -> None:
        if self.total is None:
            self.total = self.table.new_zeros(self.table.shape)
        self.total.flatten(0, 1).index_add_(0, saved, grad.flatten(0, 1))

    def gradients(self) -> tuple[Tensor | None, ...]:
        total, self.total = self.total, None
        return (total,)


class AdditiveKeys(SourceOperand):
    """Keys for `Ops.additive`. It uses tanh(x) = 2 sigmoid(2x) - 1, since torch's sigmoid is faster on a CPU."""

    totals: tuple[Tensor, Tensor] | None = None

    def __init__(self, keys: Tensor, vector: Tensor) -> None:
        super().__init__(keys, vector)
        self.doubled = 2 * self.table[:, None]
        self.vector = 2 * vector.detach()
        self.offset = vector.detach().sum()

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        units = torch.add(self.doubled, inputs[:, :, None], alpha=2).sigmoid_()  # (B, K, S, A)
        return (units @ self.vector).sub_(self.offset), units

    def backward(self, grad: Tensor, saved: Tensor) -> Tensor:
        of_vector = torch.addmv(grad.sum(), saved.flatten(0, 2).T, grad.flatten(), beta=-1, alpha=2)
        slopes = torch.ops.aten.sigmoid_backward(grad[..., None].expand_as(saved), saved)
        of_queries = slopes.sum(2).mul_(2 * self.vector)
        of_keys = slopes[:, 0] if slopes.shape[1] == 1 else slopes.sum(1)
        self.totals = (
            (of_keys, of_vector)
            if self.totals is None
            else (self.totals[0].add_(of_keys), self.totals[1].add_(of_vector))
        )
        return of_queries

    def gradients(self) -> tuple[Tensor | None, ...]:
        totals, self.totals = self.totals, None
        return (None, None) if totals is None else (totals[0].mul_(2 * self.vector), totals[1])
