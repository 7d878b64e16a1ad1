"""The LSTM over whole sequences, and tanh, with their backward passes written out for a CPU."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from nmt.backends.products import Product, outer_sum
from nmt.model.packing import Packed

aten = torch.ops.aten


@cache
def _constants(size: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Returns minus one, and the factor per gate unit that lets one sigmoid serve the candidate's tanh too."""
    with torch.inference_mode(False):
        factors = torch.ones(4, size, dtype=dtype, device=device)
        factors[2] = 2
        return torch.full((), -1, dtype=dtype, device=device), factors.flatten()


def _tanh(inputs: Tensor, out: Tensor | None = None) -> Tensor:
    units = torch.add(inputs, inputs, out=out).sigmoid_()
    return torch.add(_constants(1, inputs.dtype, inputs.device)[0], units, alpha=2, out=units)


class Tanh(torch.autograd.Function):
    """2 sigmoid(2x) - 1: torch's sigmoid is several times as fast as its tanh on a CPU."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor) -> Tensor:
        outputs = _tanh(inputs)
        ctx.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return aten.tanh_backward(grad, *ctx.saved_tensors)


class LstmSequence(torch.autograd.Function):
    """Computes `Cell.unroll` as one autograd node. Backward takes all local derivatives before its loop."""

    @staticmethod
    def forward(
        ctx: Any, projections: Tensor, weight: Tensor, output: Tensor, memory: Tensor, packed: Packed, dtype: Any
    ) -> tuple[Tensor, Tensor]:
        """Returns every output (N, H) and each sentence's last memory cell (B, H), from input projections (N, 4H)."""
        sizes, first = packed.sizes, packed.sizes[0]
        factors = _constants(memory.shape[1], memory.dtype, memory.device)[1]
        gates, from_state = projections * factors, Product(weight * factors[:, None], None, dtype)
        # Both begin with the first state, so that every step finds the one before it.
        outputs, memories, squashes = (memory.new_empty(first + len(projections), memory.shape[1]) for _ in range(3))
        outputs[:first], memories[:first] = output, memory
        wholes = (gates, *gates.chunk(4, dim=1), outputs[first:], memories[first:], squashes[first:])
        for rows, step in zip(sizes, zip(*(whole.split(sizes) for whole in wholes), strict=True), strict=True):
            all_gates, write, keep, half_candidate, show, next_output, next_memory, squashed = step
            if rows < output.shape[0]:
                output, memory = output[:rows], memory[:rows]
            all_gates.add_(from_state(output)).sigmoid_()
            memory = torch.mul(keep, memory, out=next_memory).addcmul_(write, half_candidate, value=2).sub_(write)
            output = torch.mul(show, _tanh(memory, squashed), out=next_output)
        ctx.save_for_backward(gates, weight, outputs, memories, squashes[first:])
        ctx.packed, ctx.dtype = packed, dtype
        return outputs[first:], memories[first:].index_select(0, packed.last)

    @staticmethod
    def backward(ctx: Any, of_outputs: Tensor, of_last_memory: Tensor) -> Any:
        gates, weight, outputs, memories, squashes = ctx.saved_tensors
        sizes, first = ctx.packed.sizes, ctx.packed.sizes[0]

        def before(states: Tensor) -> Tensor:
            steps = states.split([first, *sizes])
            return torch.cat([step[:rows] for step, rows in zip(steps, sizes, strict=False)])

        writes, keeps, half_candidates, shows = gates.chunk(4, dim=1)
        of_gates = torch.addcmul(gates, gates, gates, value=-1)
        by_gate = of_gates.unflatten(1, (4, -1))
        for gate, factor in enumerate((2 * half_candidates - 1, before(memories), 4 * writes, squashes)):
            by_gate[:, gate].mul_(factor)
        of_memories = torch.zeros_like(squashes).index_copy_(0, ctx.packed.last, of_last_memory)
        wholes = (of_gates, by_gate[:, :3], by_gate[:, 3], of_outputs.clone(), of_memories, of_memories[:, None], keeps)
        steps = zip(*(whole.split(sizes) for whole in (*wholes, aten.tanh_backward(shows, squashes))), strict=True)
        to_state = Product(weight.T, None, ctx.dtype)
        of_output_before = of_memory_before = squashes[:0]
        for all_gates, of_inner, of_show, of_output, of_memory, of_memory_by_gate, keep, slope in list(steps)[::-1]:
            going = of_output_before.shape[0]
            of_output[:going].add_(of_output_before)
            of_memory[:going].add_(of_memory_before)
            of_memory.addcmul_(of_output, slope)
            of_inner.mul_(of_memory_by_gate)
            of_show.mul_(of_output)
            of_output_before, of_memory_before = to_state(all_gates), of_memory * keep
        of_weight = outer_sum(of_gates, before(outputs), ctx.dtype).to(weight.dtype)
        return of_gates, of_weight, of_output_before, of_memory_before, None, None
