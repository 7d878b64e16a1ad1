"""What is measured, and the scores that result.

Every measure is a function of numbers that are counted for each sentence and then summed. So each sentence is counted
once, and a length bucket or a bootstrap resample costs only a sum.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Best = Literal["highest", "lowest"] | None
BOUNDS_AND_P = ("low", "high", "p")


@dataclass(frozen=True)
class Measure:
    """A measure's names, and how its scores are shown."""

    key: str  # In JSON and CSV.
    title: str
    best: Best = "highest"
    bounds: tuple[float, float] = (0.0, 100.0)  # Its possible range.
    decimals: int = 1
    is_share: bool = False  # A share runs from 0 to 1, and is shown as a percentage.
    has_interval: bool = True
    meaning: str = ""

    @property
    def scale(self) -> int:
        return 100 if self.is_share else 1

    @property
    def fields(self) -> list[str]:
        """Its keys in JSON and CSV."""
        return [self.key, *(f"{self.key}_{suffix}" for suffix in BOUNDS_AND_P if self.has_interval)]


BLEU = Measure("bleu", "BLEU")
CHRF = Measure("chrf", "chrF")
LENGTH_RATIO = Measure("length_ratio", "Length ratio", None, (0.0, math.inf), decimals=2, has_interval=False)
USUAL_MEASURES = (BLEU, CHRF, LENGTH_RATIO)
USUAL_KEYS = [measure.key for measure in USUAL_MEASURES]


def share_measure(key: str, title: str, best: Best = "highest", meaning: str = "") -> Measure:
    return Measure(key, title, best, (0.0, 1.0), is_share=True, meaning=meaning)


@dataclass(frozen=True, eq=False)
class Tally:
    """The counts of a measure that is one sum divided by another, such as missing words by reference words."""

    measure: Measure
    counts: np.ndarray  # (sentences, systems, 2): the numerator and the denominator.
    signature: str = ""  # The settings behind the score.
    notes: Sequence[str] = ()  # What a reader must know before trusting it.


def mean_tally(measure: Measure, scores: np.ndarray) -> Tally:
    """Returns the tally whose score is the mean of `scores` (sentences, systems). A NaN is left out."""
    return Tally(measure, np.stack([np.nan_to_num(scores), ~np.isnan(scores)], axis=-1))


@dataclass(frozen=True)
class Estimate:
    """A score, with the bounds of its 95% confidence interval. The value is None if there was nothing to count."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None  # Against the baseline. None for the baseline itself, and for a thin score.
    thin: bool = False  # Whether it rests on too few sentences for a test.
    resampled: np.ndarray = field(default_factory=lambda: np.empty(0), compare=False, repr=False)

    def as_dict(self, measure: Measure) -> dict[str, Any]:
        return dict(zip(measure.fields, (self.value, self.low, self.high, self.p), strict=False))


class MetricScores(dict[str, Estimate]):
    """The scores of one system on a set of sentences, by the key of each measure."""

    def __missing__(self, key: str) -> Estimate:
        return Estimate()

    @property
    def bleu(self) -> float | None:
        return self[BLEU.key].value

    @property
    def chrf(self) -> float | None:
        return self[CHRF.key].value
