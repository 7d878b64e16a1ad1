"""Finds pairs whose sides do not translate each other, by what a model gains from reading the source.

A low score alone would condemn a target for its rare words. So each target is scored with its own source, and with
that of an unrelated pair nearby. The difference is its gain.
"""

from collections.abc import Iterable
from itertools import islice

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
NEIGHBOURS, DOUBTFUL_SHARE = 4, 0.4  # A pair under this share of a good gain is compared with so many neighbours.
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
    scorable = {place: pair for place, pair in enumerate(pairs) if within_limit(translator.vocabulary, *pair)}
    if not (neighbours := _unrelated_neighbours(scorable)):
        return gains

    def scores(links: list[tuple[int, int]]) -> np.ndarray:
        """Returns the log-probability a subword of each first pair's target, given the second pair's source."""
        found = translator.score([pairs[other][0] for _, other in links], [pairs[place][1] for place, _ in links])
        return np.array([score.log_prob / len(score.tokens) for score in found])

    places, own = list(neighbours), np.zeros(len(pairs))
    own[places] = scores([(place, place) for place in places])
    gains[places] = own[places] - scores([(place, neighbours[place][0]) for place in places])
    # One neighbour's source may help or hurt by chance, so a close call gets the mean over several.
    doubtful = np.flatnonzero(gains < DOUBTFUL_SHARE * np.nanquantile(gains, GOOD_QUANTILE)).tolist()
    links = [(place, other) for place in doubtful for other in neighbours[place][1:]]
    for (place, _), score in zip(links, scores(links) if links else [], strict=True):
        gains[place] += own[place] - score
    gains[doubtful] /= [len(neighbours[place]) for place in doubtful]
    return gains


def _unrelated_neighbours(pairs: dict[int, Pair]) -> dict[int, list[int]]:
    """Returns for each pair's place those of the first pairs, 1, 2, 4 ... places on, of which neither side is like it.

    A near copy's source would explain the target as well as its own does.
    """
    places, trigrams = list(pairs), [[_trigrams(side) for side in pair] for pair in pairs.values()]
    neighbours = {}
    for index, ours in enumerate(trigrams):
        others = ((index + 2**doublings) % len(places) for doublings in range(len(places).bit_length()))
        unrelated = (places[other] for other in others if not any(map(_is_like, ours, trigrams[other])))
        if found := list(islice(unrelated, NEIGHBOURS)):
            neighbours[places[index]] = found
    return neighbours


def _is_like(ours: set[str], theirs: set[str]) -> bool:
    return len(ours & theirs) >= RELATED_SHARE * len(ours)


def _trigrams(text: str) -> set[str]:
    padded = f" {text.lower()} "
    return {padded[start : start + 3] for start in range(len(text))}
