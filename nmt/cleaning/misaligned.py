"""Finds pairs whose sides do not translate each other, by what a model gains from reading the source.

A target's score alone would condemn rare words. Its gain over the score with a neighbour's source does not.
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


def find_misaligned(translator: Translator, pairs: Iterable[Pair], total: int) -> np.ndarray:
    if total < LEAST_PAIRS:
        raise NmtError(f"-m compares pairs with each other, and needs {LEAST_PAIRS} that pass the other rules")
    found: list[np.ndarray] = []
    with progress("Scoring", total) as update:
        for chunk in chunks(pairs):
            found.append(_gains(translator, chunk))
            update(sum(map(len, found)))
    gains = np.concatenate(found)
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
    """In nats a subword. NaN for a pair that is too long to score, or has no other source beside it."""
    places = [place for place, pair in enumerate(pairs) if within_limit(translator.vocabulary, *pair)]
    sources, targets = ([pairs[place][side] for place in places] for side in (0, 1))
    gains, distinct = np.full(len(pairs), np.nan), list(dict.fromkeys(sources))
    if len(distinct) > 1:
        following = dict(zip(distinct, [*distinct[1:], distinct[0]], strict=True))
        own, other = translator.score(sources, targets), translator.score(map(following.__getitem__, sources), targets)
        gains[places] = [(a.log_prob - b.log_prob) / len(a.tokens) for a, b in zip(own, other, strict=True)]
    return gains
