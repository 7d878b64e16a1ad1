"""Counts the edits of the translation edit rate (Snover et al. 2006), with sacreBLEU's private functions."""

import math
from collections.abc import Sequence

import numpy as np
import sacrebleu.metrics as sacrebleu

from nmt.evaluation.measures import Measure, Tally
from nmt.evaluation.metrics import present_references, reference_count
from nmt.evaluation.tokenizers import lacks_word_breaks
from nmt.support.console import progress
from nmt.support.errors import NmtError
from nmt.support.languages import LOGOGRAPHIC_SCRIPTS, script_of
from nmt.text.words import shown_words

TER = Measure("ter", "TER", "lowest", (0.0, math.inf), meaning="edits for each 100 reference words, so lower is better")
MOST_WORDS = 1000  # The search for shifts can take 10 seconds on one line of 400 words.


class EditCounter:
    """Counts edits against one or more references. A reference line that is too long is refused at once.

    Chinese and Japanese get sacreBLEU's options for them. Any other text without spaces is cut into characters.
    """

    def __init__(self, references: Sequence[Sequence[str]], language: str) -> None:
        is_unspaced = lacks_word_breaks(references[0])
        is_asian = is_unspaced and script_of(language) in LOGOGRAPHIC_SCRIPTS
        self._by_characters = is_unspaced and not is_asian
        self._metric = sacrebleu.TER(normalized=is_asian, asian_support=is_asian)
        self._metric.tokenizer_signature += "+char" if self._by_characters else ""
        self._references = self._tokenized(present_references(references))
        self._metric.num_refs = reference_count(self._references)

    def tally(self, outputs: Sequence[Sequence[str]]) -> Tally:
        """Returns each sentence's edits and reference length, given a list of output lines for each system."""
        sentences = list(zip(self._references, self._tokenized(list(zip(*outputs, strict=True))), strict=True))
        counts = np.zeros((len(sentences), len(outputs), 2))
        with progress("Computing TER", len(sentences)) as update:
            for index, (wanted, written) in enumerate(sentences):
                words = self._metric._extract_reference_info(wanted)
                edits = {line: self._metric._compute_segment_statistics(line, words) for line in set(written)}
                counts[index] = [edits[line] for line in written]
                update(index + 1)
        return Tally(TER, counts * [100, 1], str(self._metric.get_signature()))

    def _tokenized(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        """Tokenizes each sentence's lines, and refuses one that is over the limit."""
        tokenized = [list(map(self._tokenize, lines)) for lines in sentences]
        for number, lines in enumerate(tokenized, start=1):
            if any(len(line.split()) > MOST_WORDS for line in lines):
                raise NmtError(f"line {number} is too long for TER: the limit is {MOST_WORDS:,} words")
        return tokenized

    def _tokenize(self, line: str) -> str:
        return self._metric._preprocess_segment(" ".join(shown_words(line)) if self._by_characters else line)
