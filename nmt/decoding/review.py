"""Counts the translated lines that a person should check, and lists them in the table of `--review`."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TextIO

from nmt.runs.folder import Run
from nmt.support.console import counted, note, warn
from nmt.text.draft import Draft
from nmt.text.review import Doubt, Reviewer
from nmt.text.translation import TextRules, Translation

HEADER = ("line", "reason", "source", "translation")
# A translation has low confidence if its loss per subword is above either of these two limits.
DOUBTFUL_LOSS_RATIO = 0.6  # Times the run's validation loss, which says how unsure this model usually is.
DOUBTFUL_LOSS = 1.3  # In nats, for any model.
SUSPICIOUS_FRACTION = 0.2  # If more of the lines than this are in doubt, the input may be in another language.


class Review:
    """Checks the translations of one input as they are made, and writes the doubtful ones to `table`, if given."""

    def __init__(self, run: Run, rules: TextRules, table: TextIO | None = None) -> None:
        valid_loss = run.metadata.get("valid_loss") or math.inf
        least_log_prob = -min(DOUBTFUL_LOSS, DOUBTFUL_LOSS_RATIO * valid_loss)
        self.reviewer = Reviewer(rules, least_log_prob, run.max_training_length, partial(is_foreign, run))
        self.table, self.lines, self.doubted = table, 0, 0
        self.reasons: Counter[str] = Counter()
        self._write([HEADER])

    def check(self, translated: Sequence[tuple[Draft, Sequence[Translation]]]) -> None:
        """Checks drafts, each of which comes with the translations of its sentences.

        The language identifier takes a second to load. So without a table, it checks every line only if many lines are
        already in doubt.
        """
        lines = len({sentence.line for draft, _ in translated for sentence in draft.sentences})
        doubts = self._doubts(translated, identifies=self.table is not None)
        if self.table is None and len(doubts) > SUSPICIOUS_FRACTION * lines:
            doubts = self._doubts(translated, identifies=True)
        self.lines += lines
        self.doubted += len(doubts)
        self.reasons.update(reason for doubt in doubts for reason in doubt.reasons)
        self._write([(doubt.line, "; ".join(doubt.reasons), doubt.source, doubt.translation) for doubt in doubts])

    def conclude(self, table: Path | None) -> None:
        """Tells the user how many lines to check, and why."""
        if self.doubted:
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in self.reasons.most_common())
            where = f"They are listed in {table}." if table else "--review FILE.tsv lists them."
            warn(f"check {self.doubted:,} of {counted(self.lines, 'line')}: {reasons}. {where}")
        elif table:
            note("The review found no line to check.")

    def _doubts(self, translated: Sequence[tuple[Draft, Sequence[Translation]]], identifies: bool) -> list[Doubt]:
        """Returns a `Doubt` for each line that has doubtful sentences, holding only those sentences."""
        found = [
            Doubt(sentence.line, reasons, draft.readable(sentence.text, index), draft.readable(translation.text, index))
            for draft, translations in translated
            for index, (sentence, translation) in enumerate(zip(draft.sentences, translations, strict=True))
            if (reasons := self.reviewer.reasons(sentence, translation, identifies))
        ]
        found.sort(key=lambda doubt: doubt.line)
        return [_merged(list(doubts)) for _, doubts in groupby(found, lambda doubt: doubt.line)]

    def _write(self, rows: Sequence[Sequence[object]]) -> None:
        if self.table:
            from nmt.display.tables import as_csv

            self.table.write(as_csv(rows, delimiter="\t"))
            self.table.flush()


def _merged(doubts: list[Doubt]) -> Doubt:
    """Merges the doubtful sentences of one line into one row of the table."""
    lines, reasons, sources, translations = zip(*doubts, strict=True)
    distinct = dict.fromkeys(reason for own in reasons for reason in own)
    return Doubt(lines[0], list(distinct), " ".join(sources), " ".join(translations))


def is_foreign(run: Run, source: str, output: str) -> bool:
    """Returns whether the source is clearly not in the model's language.

    A pretrained translator may know several target languages and write the wrong one, so its output is checked too.
    """
    from nmt.corpora.identify import wrong_language

    source_language, target_language = run.languages
    return bool(
        wrong_language(source, source_language) or (run.is_pretrained and wrong_language(output, target_language))
    )
