"""Counts the lines of a translation that are to be distrusted, and lists them in a table."""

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
from nmt.text.translation import Rules, Translation

HEADER = ("line", "reason", "source", "translation")
DOUBTFUL_SHARE = 0.6  # Of the run's validation loss, which is how unsure the model is as a rule.
DOUBTFUL_LOSS = 1.3  # Nats a subword. So unsure an output is doubtful from any model.
SUSPICIOUS_SHARE = 0.2


class Review:
    def __init__(self, run: Run, rules: Rules, table: TextIO | None = None) -> None:
        least_log_prob = -min(DOUBTFUL_LOSS, DOUBTFUL_SHARE * (run.facts.get("valid_loss") or math.inf))
        self.reviewer = Reviewer(rules, least_log_prob, run.max_training_length, partial(_is_foreign, rules.language))
        self.table, self.lines, self.doubted = table, 0, 0
        self.reasons: Counter[str] = Counter()
        self._write([HEADER])

    def check(self, translated: Sequence[tuple[Draft, Sequence[Translation]]]) -> None:
        """Takes drafts, each with a translation of each of its sentences.

        The language identifier takes a second to load. So without a table, it is asked about every line only if
        many are in doubt.
        """
        lines = len({sentence.line for draft, _ in translated for sentence in draft.sentences})
        doubts = self._doubts(translated, identifies=self.table is not None)
        if self.table is None and len(doubts) > SUSPICIOUS_SHARE * lines:
            doubts = self._doubts(translated, identifies=True)
        self.lines, self.doubted = self.lines + lines, self.doubted + len(doubts)
        self.reasons.update(reason for doubt in doubts for reason in doubt.reasons)
        self._write([(doubt.line, "; ".join(doubt.reasons), doubt.source, doubt.translation) for doubt in doubts])

    def conclude(self, table: Path | None) -> None:
        if self.doubted:
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in self.reasons.most_common())
            where = f"They are listed in {table}." if table else "--review FILE.tsv lists them."
            warn(f"check {self.doubted:,} of {counted(self.lines, 'line')}: {reasons}. {where}")
        elif table:
            note("No line gives cause for doubt.")

    def _doubts(self, translated: Sequence[tuple[Draft, Sequence[Translation]]], identifies: bool) -> list[Doubt]:
        """One for each line, with those of its sentences that are in doubt."""
        found = [
            Doubt(sentence.line, reasons, draft.readable(sentence.text, index), draft.readable(translation.text, index))
            for draft, translations in translated
            for index, (sentence, translation) in enumerate(zip(draft.sentences, translations, strict=True))
            if (reasons := self.reviewer.reasons(sentence, translation, identifies))
        ]
        found.sort(key=lambda doubt: doubt.line)
        return [_together(list(doubts)) for _, doubts in groupby(found, lambda doubt: doubt.line)]

    def _write(self, rows: Sequence[Sequence[object]]) -> None:
        if self.table:
            from nmt.display.tables import as_csv

            self.table.write(as_csv(rows, delimiter="\t"))
            self.table.flush()


def _together(doubts: list[Doubt]) -> Doubt:
    lines, reasons, sources, translations = zip(*doubts, strict=True)
    distinct = dict.fromkeys(reason for own in reasons for reason in own)
    return Doubt(lines[0], list(distinct), " ".join(sources), " ".join(translations))


def _is_foreign(language: str | None, text: str) -> bool:
    from nmt.corpora.identify import wrong_language

    return language is not None and wrong_language(text, language) is not None
