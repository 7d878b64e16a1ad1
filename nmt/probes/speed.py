"""What it costs that a recurrence cannot run in parallel: the same tokens, in ever fewer and longer sequences."""

import time
from collections.abc import Sequence
from statistics import median

import torch

from nmt.backends.fast import FastOps
from nmt.model.ops import Ops
from nmt.model.packing import Packed
from nmt.probes.sweep import Measurement, Row
from nmt.settings.kinds import CELLS
from nmt.support.console import progress

# A cell, and the way through its sequences. All share the fast matrix products.
METHODS = {
    "linear_loop": ("linear", Ops.recur),
    "linear_scan": ("linear", FastOps.recur),
    "lstm": ("lstm", FastOps.recur),
}


def measure_speed(
    lengths: Sequence[int], tokens: int, width: int, repeats: int, seed: int, device: torch.device
) -> Measurement:
    """Measures the median seconds for a forward and backward pass. The methods take turns, after a warm-up."""
    torch.manual_seed(seed)
    cells = {name: CELLS[name](width, width).to(device) for name in ("linear", "lstm")}
    rows: list[Row] = []
    with progress("speed", len(lengths)) as show:
        for length in lengths:
            sequences = round(tokens / length)
            packed = Packed.of([[0] * (length - 1)] * sequences).to(device)
            inputs = torch.randn(sequences * length, width).to(device).requires_grad_()
            times: dict[str, list[float]] = {method: [] for method in METHODS}
            outputs = {}
            for method, (kind, recur) in [*METHODS.items()] * (1 + repeats):
                cell, start = cells[kind], time.perf_counter()
                outputs[method], _ = recur(FastOps(), cell, inputs, None, packed, cell.zero_state(sequences))
                gradient, *_ = torch.autograd.grad(outputs[method].sum(), [inputs, *cell.parameters()])
                gradient[0, 0].item()  # Waits for the device.
                times[method].append((time.perf_counter() - start) * tokens / len(inputs))
            difference = (outputs["linear_scan"] - outputs["linear_loop"]).abs().max().item()
            seconds = {method: median(taken[1:]) for method, taken in times.items()}
            rows.append({"length": length, "sequences": sequences, "seconds": seconds, "scan_difference": difference})
            show(len(rows))
    settings = {"tokens": tokens, "width": width, "repeats": repeats, "seed": seed}
    return Measurement("speed", settings | {"device": str(device), "threads": torch.get_num_threads()}, rows)
