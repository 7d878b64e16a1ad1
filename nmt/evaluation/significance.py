"""Confidence intervals and p-values by paired bootstrap resampling (Koehn 2004).

The seed, the number of resamples and the test are sacreBLEU's, so that the figures agree with sacreBLEU's.
"""

import numpy as np

RESAMPLES = 1000
SEED = 12345
SIGNIFICANCE_LEVEL = 0.05


def resampled_sums(statistics: np.ndarray) -> np.ndarray:
    """Returns the sum (RESAMPLES, ...) of `statistics` (sentences, ...) over each resample of the sentences.

    A resample draws as many sentences as there are, with replacement. The seed is fixed, so every system is scored on
    the same resamples. That is what makes the test paired.
    """
    count = len(statistics)
    rng = np.random.default_rng(SEED)
    columns = statistics.reshape(count, -1)
    sums = []
    for _ in range(RESAMPLES):
        drawn = rng.integers(count, size=count)
        times_drawn = np.bincount(drawn, minlength=count)
        sums.append(times_drawn @ columns)
    return np.reshape(sums, (RESAMPLES, *statistics.shape[1:]))


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """Returns the 95% confidence interval: the bounds of the middle 95% of the resampled scores."""
    ordered = np.sort(resampled)
    tail = len(resampled) // 40  # 2.5% at each end.
    return float(ordered[tail]), float(ordered[-tail - 1])


def p_value(difference: float, resampled_differences: np.ndarray) -> float:
    """Returns how often chance alone would set two systems' scores at least `difference` apart.

    `difference` is measured on the whole test set, and `resampled_differences` (RESAMPLES,) on each resample.
    """
    sizes = np.abs(resampled_differences)
    by_chance = sizes - sizes.mean()  # Centred on zero, as the null hypothesis says.
    # sacreBLEU has `>` here, with which a system differs significantly from itself.
    as_large = np.count_nonzero(by_chance >= abs(difference))
    return (int(as_large) + 1) / (len(sizes) + 1)
