"""The one sampler, against a distribution that is worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from nmt.decoding.ensemble import TorchStepper
from nmt.decoding.sampling import sample_tokens


def by_torch(log_probs, uniforms, temperature, top_k):
    stepper = SimpleNamespace(log_probs=torch.from_numpy(log_probs), _tensor=torch.from_numpy)
    return TorchStepper.draw(stepper, uniforms, temperature, top_k)[1]


@pytest.mark.parametrize("sample", [sample_tokens, by_torch])
@pytest.mark.parametrize(
    ("temperature", "top_k", "weights"),
    [
        (1, None, [0, 1, 16, 4, 9, 0]),
        (2, None, [0, 1, 4, 2, 3, 0]),
        (2, 2, [0, 0, 4, 0, 3, 0]),
        (1e-4, 9, np.eye(6)[2]),
    ],
)
def test_evenly_spread_numbers_give_the_tempered_distribution(sample, temperature, top_k, weights):
    log_probs = np.array([[-np.inf, *np.log([0.01, 0.16, 0.04, 0.09]), -np.inf]])
    before, uniforms = log_probs.copy(), np.linspace(1e-9, 1, 1000)[None]
    counts = np.bincount(sample(log_probs, uniforms, temperature, top_k)[0], minlength=6)
    assert counts / 1000 == pytest.approx(np.array(weights) / sum(weights), abs=0.002)
    assert not counts[np.array(weights) == 0].any() and (log_probs == before).all()
