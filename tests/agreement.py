"""A model against the oracle, and its fast arithmetic against its plain one."""

import numpy as np
import pytest
import torch
from models import CPU
from oracle import EOS, Oracle

from nmt.backends import Backend
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.search import Search
from nmt.model.packing import Batch
from nmt.settings.schema import SearchSettings


def assert_matches_oracle(model, pairs, kind=Oracle):
    batch, oracle = Batch.of(pairs, CPU), kind(model)
    attended = model.attend(batch)[0].detach().numpy() if model.settings.has_attention else None
    for fast in (False, True):
        loss, log_probs = model(Backend.of(fast).ops(), batch, 0.2)
        expected_loss = 0
        for row, index in enumerate(batch.order):
            source, target = pairs[index]
            rows, attention = oracle.run(source, target)
            chosen = rows[np.arange(len(rows)), [*target, EOS]]
            np.testing.assert_allclose(batch.target.pad(log_probs)[row, : len(rows)], chosen, atol=1e-9)
            expected_loss -= 0.8 * chosen.sum() + 0.2 * rows.mean(1).sum()
            for step, weights in enumerate(attention):
                np.testing.assert_allclose(attended[row, step, : len(weights)], weights, atol=1e-9)
                assert not attended[row, step, len(weights) :].any()
            assert bool(len(attention)) == (attended is not None)
        assert loss.item() == pytest.approx(expected_loss, abs=1e-8)


def gradients(model, pairs, fast):
    torch.manual_seed(3)
    loss, _ = model(Backend.of(fast).ops(), Batch.of(pairs, CPU), 0.1)
    return loss, torch.autograd.grad(loss * 0.7, list(model.parameters()))


def assert_fast_equals_plain(model, pairs, tolerance=1e-9):
    model.train()
    torch.testing.assert_close(
        gradients(model, pairs, True), gradients(model, pairs, False), atol=tolerance, rtol=tolerance
    )


def assert_search_equals_forcing(model):
    ensemble, sources = Ensemble([model.eval()], Backend()), [[4, 5, 6, 7], [9]]
    options = SearchSettings(beam=3, max_output_ratio=0.5, coverage_penalty=0.1)
    for source, found in zip(sources, Search(ensemble.start(sources), sources, options, 3).run(), strict=True):
        forced = ensemble.force([(source, one.ids) for one in found])
        assert list(map(sum, forced)) == pytest.approx([one.log_prob for one in found], abs=1e-6)
