"""Computes sacreBLEU's BLEU and chrF in two steps: counts for each sentence, then a score from their sum.

sacreBLEU has no public function for either step, so this file calls its private ones.
"""

import copy
from collections.abc import Sequence

import numpy as np
import sacrebleu.metrics as sacrebleu

from nmt.evaluation.measures import BLEU, CHRF, LENGTH_RATIO, USUAL_MEASURES, Measure, Tally, share_measure

# A sentence's statistics are one row of counts: 28 of BLEU and chrF, and then two for each tally.
BLEU_COLUMNS = slice(0, 10)  # Output length, reference length, matching 1- to 4-grams, all the output's 1- to 4-grams.
CHRF_COLUMNS = slice(10, 28)  # For character 1- to 6-grams: the output's, the reference's, and the matches.
OUTPUT_LENGTH, REFERENCE_LENGTH, FOUR_GRAMS = 0, 1, 9  # Single columns of BLEU's.

PRECISIONS = [share_measure(f"precision_{order}", f"{order}-gram precision") for order in (1, 2, 3, 4)]


class Scorer:
    """Scores systems' outputs against one or more references. Each reference is a list of lines.

    Beside BLEU, chrF and the length ratio, it scores the `tallies`, and BLEU's four `precisions` if asked to.
    """

    def __init__(
        self,
        references: Sequence[Sequence[str]],
        bleu: sacrebleu.BLEU,
        tallies: Sequence[Tally] = (),
        precisions: bool = False,
    ) -> None:
        self._references, self._tallies = present_references(references), tallies
        self._bleu, self._chrf = bleu, sacrebleu.CHRF(lowercase=bleu.lowercase)
        self._bleu.num_refs = self._chrf.num_refs = reference_count(self._references)
        # The columns of the numerator and the denominator of each measure that is a ratio.
        self._ratios = {LENGTH_RATIO: (OUTPUT_LENGTH, REFERENCE_LENGTH)}
        for index, tally in enumerate(tallies):
            first = CHRF_COLUMNS.stop + 2 * index
            self._ratios[tally.measure] = (first, first + 1)
        for index, measure in enumerate(PRECISIONS if precisions else []):
            self._ratios[measure] = (2 + index, 6 + index)
        self.measures = {measure.key: measure for measure in (*USUAL_MEASURES, *self._ratios)}

    @property
    def signatures(self) -> dict[str, str]:
        """The signature of each metric, which records the settings behind a score."""
        own = {BLEU.key: str(self._bleu.get_signature()), CHRF.key: str(self._chrf.get_signature())}
        return own | {tally.measure.key: tally.signature for tally in self._tallies if tally.signature}

    def statistics(self, outputs: Sequence[Sequence[str]]) -> np.ndarray:
        """Returns the counts (sentences, systems, columns), given a list of output lines for each system.

        The n-grams of the references are extracted once for all systems.
        """
        table = np.zeros((len(self._references), len(outputs), CHRF_COLUMNS.stop))
        for metric, columns in ((self._bleu, BLEU_COLUMNS), (self._chrf, CHRF_COLUMNS)):
            prepare = metric._preprocess_segment
            for row, references, *lines in zip(table, self._references, *outputs, strict=True):
                ngrams = metric._extract_reference_info([prepare(line) for line in references])
                row[:, columns] = [metric._compute_segment_statistics(prepare(line), ngrams) for line in lines]
        return np.concatenate([table, *(tally.counts for tally in self._tallies)], axis=-1)

    def score(self, measure: Measure, sums: np.ndarray) -> np.ndarray:
        """Returns a score (N,) for each row of `sums` (N, columns). It is NaN where there was nothing to count."""
        if measure not in self._ratios:
            return self.bleu(sums) if measure == BLEU else self.chrf(sums)
        above, below = sums[:, self._ratios[measure]].T
        return np.divide(above, below, out=np.full(len(sums), np.nan), where=below > 0)

    def denominators(self, measure: Measure, statistics: np.ndarray) -> np.ndarray:
        """Returns what each sentence (N,) adds to a ratio's denominator. To BLEU and chrF, each counts as 1."""
        return statistics[:, self._ratios[measure][1]] if measure in self._ratios else np.ones(len(statistics))

    def bleu(self, sums: np.ndarray) -> np.ndarray:
        """Returns a corpus BLEU (N,) for each row of `sums`, which are statistics summed over sentences."""
        return _bleu_scores(self._bleu, sums)

    def sentence_bleu(self, statistics: np.ndarray) -> np.ndarray:
        """Returns each sentence's BLEU (N,) as `sacrebleu -sl` does, which skips the n-grams that a short one lacks."""
        lenient = copy.copy(self._bleu)
        lenient.effective_order = True
        return _bleu_scores(lenient, statistics)

    def chrf(self, sums: np.ndarray) -> np.ndarray:
        """Returns a corpus chrF (N,) for each row of `sums`, which are statistics summed over sentences."""
        return np.array([self._chrf._compute_f_score(row) for row in sums[:, CHRF_COLUMNS].tolist()])


def present_references(references: Sequence[Sequence[str]]) -> list[list[str]]:
    """Returns each sentence's references without the blank ones, or else one empty reference.

    With a blank reference's length of zero, a short output would escape the brevity penalty.
    """
    return [[line for line in lines if line.strip()] or [""] for lines in zip(*references, strict=True)]


def reference_count(sentences: Sequence[Sequence[str]]) -> int:
    counts = set(map(len, sentences))
    return counts.pop() if len(counts) == 1 else -1  # To sacreBLEU's signature, -1 means "it varies".


def _bleu_scores(metric: sacrebleu.BLEU, sums: np.ndarray) -> np.ndarray:
    return np.array([metric._compute_score_from_stats(row).score for row in sums[:, BLEU_COLUMNS].tolist()])
