"""Finds pairs whose sides do not translate each other, by what a model gains from reading the source.

A low score alone would condemn a target for its rare words. So each target is scored twice, with its own source and
with that of an unrelated pair nearby. The difference is its gain.
"""

from collections.abc import Iterable

import numpy as np

from nmt.corpora.formats.reader import Pair
from nmt.decoding.limits import chunks, within_limit
from nmt.decoding.translator import Translator
from nmt.support.console import progress, warn
from nmt.support.errors import NmtError

GOOD_QUANTILE = 0.75  # Stands for a good pair, even where half of the corpus is bad.
LEAST_SHARE = 0.2  # Of a good pair's gain.
LEAST_GOOD_GAIN = 0.2  # Nats a subword.
LEAST_PAIRS = 10
MAX_QUIET_SHARE = 0.1
RELATED_SHARE = 0.4  # Of a side's character trigrams. A pair that has more of them may be a near copy.


def find_misaligned(translator: Translator, pairs: Iterable[Pair], total: int) -> np.ndarray:
    """Returns whether each of these `total` pairs is misaligned."""
    if total < LEAST_PAIRS:
        raise NmtError(f"-m compares pairs with each other, and needs {LEAST_PAIRS} that pass the other rules")
    found: list[np.ndarray] = []
    with progress("Scoring", total) as update:
        for chunk in chunks(pairs):
            found.append(_gains(translator, chunk))
            update(sum(map(len, found)))
    gains = np.concatenate(found)
    if np.isnan(gains).all():
        raise NmtError("-m compares pairs with each other, and these are all too alike, or too long to score")
    if not (good := np.nanquantile(gains, GOOD_QUANTILE)) >= LEAST_GOOD_GAIN:
        cause = "it is too weak for this text, or nearly all pairs are misaligned"
        raise NmtError(f"the model finds these sources no better than their neighbours: {cause}")
    misaligned: np.ndarray = gains < LEAST_SHARE * good
    if misaligned.mean() > MAX_QUIET_SHARE:
        warn(
            f"{misaligned.mean():.0%} of the scored pairs go as misaligned. A model that does not know this kind of "
            "text drops good pairs too: read them with --rejected, or use a model that was trained on this corpus."
        )
    return misaligned


def _gains(translator: Translator, pairs: list[Pair]) -> np.ndarray:
    """Returns each pair's gain in nats a subword, or NaN if it is too long to score or has no unrelated neighbour."""
    gains = np.full(len(pairs), np.nan)
    places = [place for place, pair in enumerate(pairs) if within_limit(translator.vocabulary, *pair)]
    scorable = [pairs[place] for place in places]
    if neighbours := _unrelated_neighbours(scorable):
        targets = [scorable[one][1] for one in neighbours]
        own = translator.score([scorable[one][0] for one in neighbours], targets)
        other = translator.score([scorable[one][0] for one in neighbours.values()], targets)
        scores = zip(own, other, strict=True)
        gains[[places[one] for one in neighbours]] = [(a.log_prob - b.log_prob) / len(a.tokens) for a, b in scores]
    return gains


def _unrelated_neighbours(pairs: list[Pair]) -> dict[int, int]:
    """Returns for each pair's place that of the first pair, 1, 2, 4 ... places on, of which neither side is like it.

    A near copy's source would explain the target as well as its own does.
    """
    trigrams = [[_trigrams(side) for side in pair] for pair in pairs]
    neighbours = {}
    for place, ours in enumerate(trigrams):
        for doublings in range(len(pairs).bit_length()):
            other = (place + 2**doublings) % len(pairs)
            if all(len(a & b) < RELATED_SHARE * len(a) for a, b in zip(ours, trigrams[other], strict=True)):
                neighbours[place] = other
                break
    return neighbours


def _trigrams(text: str) -> set[str]:
    padded = f" {text.lower()} "
    return {padded[start : start + 3] for start in range(len(text))}
