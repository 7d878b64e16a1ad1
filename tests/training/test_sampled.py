"""The sampled output layer, against the whole softmax."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from models import assert_same_run, train_toy
from torch import nn
from torch.nn import functional as F

from nmt.backends import Backend
from nmt.runs.folder import Run
from nmt.training.sampled import draw, with_sampled_softmax


def task(rows=24, subwords=60):
    torch.manual_seed(0)
    features = torch.randn(rows, 8, dtype=torch.float64, requires_grad=True)
    return features, nn.Linear(8, subwords).double(), torch.randint(subwords // 3, (rows,))


def with_gradient(loss, features, layer):
    parts = torch.autograd.grad(loss, [features, *layer.parameters()])
    return loss.detach(), torch.cat([part.flatten() for part in parts])


def exact(features, layer, targets):
    loss = F.cross_entropy(layer(features), targets, reduction="sum", label_smoothing=0.1)
    return with_gradient(loss, features, layer)


def test_a_weighted_sum_over_the_drawn_is_unbiased():
    torch.manual_seed(0)
    importance, terms = torch.rand(30) ** 3 + 0.05, torch.rand(30)
    draws = [draw(importance, 10) for _ in range(3000)]
    assert all(len(set(drawn.tolist())) == 10 for drawn, _ in draws)
    estimates = torch.stack([(terms[drawn] / chances).sum() for drawn, chances in draws])
    assert estimates.mean().item() == pytest.approx(terms.sum().item(), rel=0.02)


@pytest.mark.parametrize("fast", [False, True])
def test_on_average_loss_and_gradient_are_the_whole_softmaxs(fast):
    features, layer, targets = task()
    losses = (
        with_sampled_softmax(Backend.of(fast).ops(), 30).cross_entropy(features, layer, targets, 0.1)[0]
        for _ in range(300)
    )
    losses, gradients = map(torch.stack, zip(*(with_gradient(loss, features, layer) for loss in losses), strict=True))
    loss, gradient = exact(features, layer, targets)
    assert losses.std() > 0.1 and losses.mean().item() == pytest.approx(loss.item(), rel=0.01)
    assert (gradients.mean(0) - gradient).norm() < 0.03 * gradient.norm()


@settings(max_examples=30)
@given(st.integers(2, 70), st.integers(1, 30), st.booleans())
def test_any_count_gives_every_real_target_a_probability_and_padding_no_gradient(count, rows, fast):
    features, layer, targets = task(rows)
    real = torch.arange(rows) % 3 != 2
    loss, log_probs = with_sampled_softmax(Backend.of(fast).ops(), count).cross_entropy(
        features, layer, targets, 0.0, real
    )
    (gradient,) = torch.autograd.grad(loss, features)
    assert (log_probs[real] < 0).all() and log_probs.isfinite().all()
    assert loss.item() == pytest.approx(-log_probs.sum().item())
    assert gradient.abs().sum(1).bool().tolist() == real.tolist()
    smoothed, _ = with_sampled_softmax(Backend.of(fast).ops(), count).cross_entropy(features, layer, targets, 0.1, real)
    assert torch.autograd.grad(smoothed, features)[0].abs().sum(1).bool().tolist() == real.tolist()


def test_a_count_past_the_vocabulary_is_the_whole_softmax():
    features, layer, targets = task()
    loss, _ = with_sampled_softmax(Backend().ops(), 60).cross_entropy(features, layer, targets, 0.1)
    torch.testing.assert_close(with_gradient(loss, features, layer), exact(features, layer, targets))


def test_a_run_learns_as_much_and_repeats_exactly(toy_corpus, tmp_path):
    sampled = {"training.output_samples": 150}
    runs = [train_toy(toy_corpus, tmp_path / str(place), own) for place, own in enumerate([sampled, sampled, {}])]
    assert_same_run(*runs[:2])
    first, _, whole = (Run(run).metadata["valid_loss"] for run in runs)
    assert first != whole and first == pytest.approx(whole, rel=0.03)
