"""The ratio of one system's BLEU to another's. Whatever lowers both scores by the same factor cancels out."""

from dataclasses import dataclass

import numpy as np

from nmt.evaluation.metrics import OUTPUT_LENGTH, REFERENCE_LENGTH, Scorer
from nmt.evaluation.significance import interval, resampled_sums


@dataclass(frozen=True, eq=False)
class BleuRatio:
    """A BLEU score or a ratio of them: its `value` on the test set, and on each bootstrap resample."""

    value: float
    resampled: np.ndarray

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.resampled)

    def over(self, other: "BleuRatio") -> "BleuRatio | None":
        """Returns this divided by `other`, or None if `other` is 0 on the test set or on any resample."""
        if not (other.value and other.resampled.all()):
            return None
        return BleuRatio(self.value / other.value, self.resampled / other.resampled)


def bleu_ratio(
    scorer: Scorer, numerator: np.ndarray, denominator: np.ndarray, brevity_penalty: bool = True
) -> BleuRatio | None:
    """Returns the ratio of two systems' BLEU, from their statistics (sentences, 28) on the same sentences.

    It is None if there are no sentences, or if the second system scores 0 on any resample.
    """
    if not len(numerator):
        return None
    statistics = np.stack([numerator, denominator], axis=1)
    if not brevity_penalty:
        statistics[..., REFERENCE_LENGTH] = statistics[..., OUTPUT_LENGTH]
    actual = scorer.bleu(statistics.sum(0)).tolist()
    resamples = resampled_sums(statistics)
    above, below = (BleuRatio(actual[side], scorer.bleu(resamples[:, side])) for side in (0, 1))
    return above.over(below)
