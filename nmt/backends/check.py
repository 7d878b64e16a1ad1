"""Compares the fast backend with the plain one where no test has: on this GPU, or with a user's plug-in."""

from typing import Any

import torch
from torch import Tensor

from nmt.backends import Backend
from nmt.model.interface import Model
from nmt.support.console import warn
from nmt.support.errors import first_line, is_out_of_memory

TOLERANCE_ON_GPU = 0.05  # Of the gradient's norm. Rounding in bf16 gives about 0.01.
TOLERANCE_ON_CPU = 0.001  # There the check is in float32.


def gradient(model: Model, backend: Backend, batch: Any) -> Tensor:
    """Returns the gradient of all weights as one vector. Dropout is off, and other noise is the same in each call."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        loss, _ = model.eval()(backend.ops(), batch, 0.1)
        parts = torch.autograd.grad(loss, weights, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


def relative_difference(found: Tensor, expected: Tensor) -> float:
    return ((found - expected).norm() / expected.norm()).item()


def tolerance(device: torch.device) -> float:
    return TOLERANCE_ON_CPU if device.type == "cpu" else TOLERANCE_ON_GPU


def checked(backend: Backend, model: Model, batch: Any) -> Backend:
    """Returns `backend`, or the plain one if it fails or gives another gradient. Running out of memory is raised."""
    if backend.name == "plain":
        return backend
    on_cpu = model.device.type == "cpu"
    expected = gradient(model, Backend("plain"), batch)
    try:
        difference = relative_difference(gradient(model, Backend() if on_cpu else backend, batch), expected)
        if difference < tolerance(model.device):
            return backend
        fault = f"differs from the plain one by {difference:.1%}"
    except Exception as error:
        if is_out_of_memory(error):
            raise
        fault = f"failed ({first_line(error)})"
    warn(f"on {model.device} the fast path {fault}. Going on with the plain, slower one.")
    return backend._replace(name="plain")
