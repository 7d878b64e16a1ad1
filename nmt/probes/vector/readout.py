"""Linear probes: ridge regressions from a sentence's vector to its length, its words and their places.

They are solved in closed form, and choose their own penalty. So there is no rate or budget that could favour a vector.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt.probes.vector.sentences import Facts

PENALTIES = torch.logspace(-4, 2, 13, dtype=torch.float64)  # For each example, on inputs of variance 1.
MOST_DIMENSIONS = 1024  # A wider vector is read through so many principal components.


class Guesses(NamedTuple):
    """What the probes read from N vectors, for W words."""

    lengths: np.ndarray  # (N,)
    has_word: np.ndarray  # (N, W), higher where the word is likelier
    places: np.ndarray  # (N, W), where the word would be, if it were there


def read_out(fitted: np.ndarray, facts: Facts, tested: np.ndarray) -> Guesses:
    """Fits the probes to the `facts` of the vectors `fitted` (F, D), and applies them to `tested` (N, D)."""
    inputs, queries = _standardized(torch.from_numpy(fitted).float(), torch.from_numpy(tested).float())
    targets = torch.from_numpy(np.column_stack([facts.lengths, facts.has_word]).astype(np.float32))
    guessed = ridge(inputs, targets, queries).numpy()
    places = np.zeros((len(tested), facts.places.shape[1]), np.float32)
    for word, true_places in enumerate(torch.from_numpy(facts.places).T):
        is_known = ~true_places.isnan()
        places[:, word] = ridge(inputs[is_known], true_places[is_known, None], queries)[:, 0].numpy()
    return Guesses(guessed[:, 0], guessed[:, 1:], places)


def ridge(inputs: Tensor, targets: Tensor, queries: Tensor) -> Tensor:
    """Regresses targets (F, T) on inputs (F, D), and returns the predictions (N, T) for queries (N, D).

    Each target gets the penalty with the least error by generalized cross-validation (Golub, Heath and Wahba 1979).
    """
    count, input_mean, target_mean = len(inputs), inputs.mean(0), targets.mean(0)
    inputs, targets = inputs - input_mean, targets - target_mean
    if count < inputs.shape[1]:  # The examples span fewer dimensions than the vector has, so solve in their span.
        basis = torch.linalg.qr(inputs.T).Q
        weights = basis @ _ridge_weights(inputs @ basis, targets)
    else:
        weights = _ridge_weights(inputs, targets)
    return queries @ weights + (target_mean - input_mean @ weights)


def _ridge_weights(inputs: Tensor, targets: Tensor) -> Tensor:
    """Returns the weights (D, T) for centred inputs (F, D) and targets (F, T). P is the number of penalties."""
    count = len(inputs)
    eigenvalues, axes = torch.linalg.eigh((inputs.T @ inputs).double())
    eigenvalues = eigenvalues.clamp(min=0)
    along_axes = axes.T @ (inputs.T @ targets).double()  # (D, T)
    inverses = 1 / (eigenvalues + count * PENALTIES[:, None])  # (P, D)
    explained = (2 * inverses - eigenvalues * inverses**2) @ along_axes**2  # (P, T)
    residuals = targets.double().square().sum(0) - explained
    freedom = count - 1 - (eigenvalues * inverses).sum(1, keepdim=True)  # The mean takes one degree.
    # With less than one degree of freedom left, the estimate is rounding error over rounding error.
    errors = (residuals / freedom**2).masked_fill(freedom < 1, torch.inf)
    return (axes @ (inverses[errors.argmin(0)].T * along_axes)).float()


def _standardized(fitted: Tensor, tested: Tensor) -> tuple[Tensor, Tensor]:
    """Gives each dimension a mean of 0 and a variance of 1, as measured on the fitted vectors alone."""
    mean, deviation = fitted.mean(0), fitted.std(0).clamp(min=1e-6)
    fitted, tested = (fitted - mean) / deviation, (tested - mean) / deviation
    if fitted.shape[1] <= MOST_DIMENSIONS:
        return fitted, tested
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        _, _, components = torch.svd_lowrank(fitted, min(MOST_DIMENSIONS, len(fitted)))
    return fitted @ components, tested @ components
