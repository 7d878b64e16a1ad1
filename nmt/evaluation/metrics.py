"""Computes sacreBLEU's BLEU and chrF in two steps: n-gram counts for each sentence, then a score from their sum.

So each sentence is counted once, and a length bucket or a bootstrap resample costs only a sum. sacreBLEU has no public
function for either step. This is the only file that calls its private ones.
"""

from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

# A sentence's statistics are one row of 28 counts.
BLEU_COLUMNS = slice(0, 10)  # Output length, reference length, matching 1- to 4-grams, all the output's 1- to 4-grams.
CHRF_COLUMNS = slice(10, 28)  # For character 1- to 6-grams: the output's, the reference's, and the matches.
OUTPUT_LENGTH, REFERENCE_LENGTH, FOUR_GRAMS = 0, 1, 9  # Single columns of BLEU's.


class Scorer:
    """Scores systems' outputs against one or more references. Each reference is a list of lines."""

    def __init__(self, references: Sequence[Sequence[str]], bleu: BLEU) -> None:
        self._references: list[list[str]] = []  # For each sentence, all its references.
        for lines in zip(*references, strict=True):
            # A blank reference is left out. With its length of zero, a short output would escape the brevity penalty.
            present = [line for line in lines if line.strip()]
            self._references.append(present or [""])
        self._bleu, self._chrf = bleu, CHRF()
        counts = {len(lines) for lines in self._references}
        num_refs = counts.pop() if len(counts) == 1 else -1  # To sacreBLEU's signature, -1 means "it varies".
        self._bleu.num_refs = self._chrf.num_refs = num_refs

    @property
    def signatures(self) -> dict[str, str]:
        """sacreBLEU's signature of each metric, which records the settings behind a score."""
        return {"bleu": str(self._bleu.get_signature()), "chrf": str(self._chrf.get_signature())}

    def statistics(self, outputs: Sequence[Sequence[str]]) -> np.ndarray:
        """Returns the counts (sentences, systems, 28), given a list of output lines for each system.

        The n-grams of the references are extracted once for all systems.
        """
        table = np.zeros((len(self._references), len(outputs), CHRF_COLUMNS.stop))
        for metric, columns in ((self._bleu, BLEU_COLUMNS), (self._chrf, CHRF_COLUMNS)):
            prepare = metric._preprocess_segment
            for row, references, *lines in zip(table, self._references, *outputs, strict=True):
                ngrams = metric._extract_reference_info([prepare(line) for line in references])
                row[:, columns] = [metric._compute_segment_statistics(prepare(line), ngrams) for line in lines]
        return table

    def bleu(self, sums: np.ndarray) -> np.ndarray:
        """Returns a corpus BLEU (N,) for each row of `sums` (N, 28), which are statistics summed over sentences."""
        rows = sums[:, BLEU_COLUMNS].tolist()
        return np.array([self._bleu._compute_score_from_stats(row).score for row in rows])

    def chrf(self, sums: np.ndarray) -> np.ndarray:
        """Returns a corpus chrF (N,) for each row of `sums` (N, 28), which are statistics summed over sentences."""
        return np.array([self._chrf._compute_f_score(row) for row in sums[:, CHRF_COLUMNS].tolist()])
