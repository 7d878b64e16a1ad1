"""Counts what becomes of the reference's words: by kind of error, by position, and by frequency in training."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nmt.evaluation.matching import INVENTED, MISSING, REPEATED, credits, invented_places, words_of
from nmt.evaluation.measures import Measure, Tally, share_measure
from nmt.evaluation.metrics import present_references

ERRORS = [  # A report fills in {unit}: words, or characters.
    share_measure(MISSING, "Missing", "lowest", "the reference's {unit} that the output lacks"),
    share_measure(REPEATED, "Repeated", "lowest", "the output's {unit} that recur more often than in the reference"),
    share_measure(INVENTED, "Invented", "lowest", "the output's {unit} that are not in the reference, and in no loop"),
]
FIFTHS = ("first", "second", "third", "fourth", "last")
FREQUENCY_MINIMUMS = (0, 1, 10, 100, 1000, 10_000)


@dataclass(frozen=True)
class Band:
    """The reference words within a range of positions or of frequencies. Its measure is their recall."""

    measure: Measure
    limits: dict[str, float | None]  # As the JSON gives them.


def _frequency_band(least: int, above: int | None) -> Band:
    most = above and above - 1
    label = f"{least:,}+" if most is None else f"{least:,}-{most:,}" if most else "0"
    return Band(share_measure(f"recall_frequency_{least}", label), {"min": least, "max": most})


POSITIONS = [
    Band(share_measure(f"recall_position_{index + 1}", name), {"from": index / 5, "to": (index + 1) / 5})
    for index, name in enumerate(FIFTHS)
]
FREQUENCIES = list(map(_frequency_band, FREQUENCY_MINIMUMS, [*FREQUENCY_MINIMUMS[1:], None]))
BANDS = {"positions": POSITIONS, "frequencies": FREQUENCIES}  # By their keys in JSON.


def reference_words(references: Sequence[Sequence[str]]) -> list[list[str]]:
    """Returns the words of each sentence's first reference. With one reference, all systems face the same words."""
    return [words_of(lines[0]) for lines in present_references(references)]


class WordCounter:
    """Matches each system's outputs with the reference's words, once for all three analyses."""

    def __init__(self, wanted: list[list[str]], outputs: Sequence[Sequence[str]]) -> None:
        self._wanted = wanted
        self._written = [list(map(words_of, lines)) for lines in outputs]
        self._credits = [  # For each system, one for each word of all references.
            np.array([credit for pair in zip(wanted, written, strict=True) for credit in credits(*pair)])
            for written in self._written
        ]

    def errors(self) -> list[Tally]:
        counts = [list(map(_error_counts, self._wanted, written)) for written in self._written]
        by_measure = np.array(counts, float).transpose(2, 1, 0, 3)  # (errors, sentences, systems, 2)
        return list(map(Tally, ERRORS, by_measure))

    def by_position(self) -> list[Tally]:
        """A word belongs to the fifth of its sentence in which its middle lies."""
        lengths = map(len, self._wanted)
        fifths = [int((place + 0.5) / length * len(POSITIONS)) for length in lengths for place in range(length)]
        return self._recalls(POSITIONS, fifths)

    def by_frequency(self, counts: Mapping[str, int]) -> list[Tally]:
        frequencies = (counts.get(word, 0) for words in self._wanted for word in words)
        return self._recalls(FREQUENCIES, [bisect_right(FREQUENCY_MINIMUMS, count) - 1 for count in frequencies])

    def _recalls(self, bands: Sequence[Band], band_of_word: list[int]) -> list[Tally]:
        sentences = len(self._wanted)
        sentence_of_word = np.repeat(np.arange(sentences), list(map(len, self._wanted)))
        cells = np.array(band_of_word, int) * sentences + sentence_of_word
        counts = np.zeros((len(bands) * sentences, len(self._credits), 2))
        counts[..., 1] = np.bincount(cells, minlength=len(counts))[:, None]
        for system, found in enumerate(self._credits):
            counts[:, system, 0] = np.bincount(cells, found, minlength=len(counts))
        return [Tally(band.measure, part) for band, part in zip(bands, np.split(counts, len(bands)), strict=True)]


def _error_counts(wanted: list[str], written: list[str]) -> list[tuple[int, int]]:
    """Returns the numerator and the denominator of each of the `ERRORS`, for one sentence."""
    matched = (Counter(wanted) & Counter(written)).total()
    invented = len(invented_places(wanted, written))
    repeated = len(written) - matched - invented
    return [(len(wanted) - matched, len(wanted)), (repeated, len(written)), (invented, len(written))]
