"""Translating and scoring a stream of any length, a window of lines at a time, in level memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path

from nmt.corpora.formats.segments import read_segments
from nmt.decoding.limits import LineTooLong, numbered_as, windows
from nmt.decoding.lines import RefusedLine, ScoredLine, TranslatedLine
from nmt.decoding.links import line_links
from nmt.decoding.pipes import arriving_windows, has_bad_bytes
from nmt.decoding.review import Review
from nmt.decoding.sentences import perplexity
from nmt.decoding.translator import Translator, Version
from nmt.support.console import counted, note
from nmt.text.draft import Draft
from nmt.text.formats.plain import Line, paragraph_parts, read_line
from nmt.text.formats.prose import SAMPLE_LINES, paragraphs, wrapping_width
from nmt.text.passages import TextDocument
from nmt.text.translation import Rules


@dataclass
class TranslationStream:
    """Translates one input of plain text."""

    translator: Translator
    rules: Rules
    review: Review
    n_best: int = 1
    align: bool = False
    refused: int = 0  # Lines so far.

    def results(
        self, file: str, format: str | None, encoding: str | None, error_records: bool
    ) -> Iterator[Sequence[TranslatedLine | RefusedLine]]:
        """A result for each line, or in `prose` for each paragraph. Without a `format`, a file's start decides.

        With `error_records`, a bad line of a pipe is answered by a `RefusedLine`, and ends nothing.
        """
        is_pipe = file == "-" or not Path(file).is_file()
        goes_on, in_windows = is_pipe and error_records, arriving_windows if is_pipe else windows
        lines, width = read_segments(file, encoding, "surrogateescape" if goes_on else "strict"), None
        if format != "lines" and not is_pipe:
            head = list(islice(lines, SAMPLE_LINES))
            lines, width = chain(head, lines), wrapping_width(head)
        if width and not format:
            note("The text is wrapped, so it is translated by paragraphs. --format lines takes each line by itself.")
        done = 0
        if width or format == "prose":
            for group in in_windows(paragraphs(lines, width)):
                yield self._translate_paragraphs(group, done)
                done += sum(map(len, group))
            return
        for window in in_windows(lines):
            found, refusals = self._sort_out(window, done, encoding) if goes_on else (self.translate(window, done), [])
            done += len(window)
            self.refused += len(refusals)
            yield sorted([*found, *refusals], key=attrgetter("number"))

    def _sort_out(
        self, lines: list[str], first: int, encoding: str | None
    ) -> tuple[list[TranslatedLine], list[RefusedLine]]:
        """Halves the lines until each bad one stands alone."""
        error = f"line {first + 1}: not {encoding or 'UTF-8'}. Name the input's encoding with --encoding."
        try:
            if not any(map(has_bad_bytes, lines)):
                return self.translate(lines, first), []
        except LineTooLong as too_long:
            error = str(too_long)
        if len(lines) == 1:
            return [], [RefusedLine(first, error)]
        half = len(lines) // 2
        early, late = (
            self._sort_out(lines[:half], first, encoding),
            self._sort_out(lines[half:], first + half, encoding),
        )
        return early[0] + late[0], early[1] + late[1]

    def translate(self, lines: list[str], first: int = 0) -> list[TranslatedLine]:
        """The results for `lines`, of which the first has the number `first`."""
        drafts = [Draft(read_line(line, number + 1), self.rules) for number, line in enumerate(lines, first)]
        found = [
            (TranslatedLine(number, line, version.whole), draft, version)
            for number, (line, draft, versions) in enumerate(
                zip(lines, drafts, self._search(drafts), strict=True), first
            )
            for version in versions
        ]
        return self._with_links(found) if self.align else [result for result, _, _ in found]

    def _translate_paragraphs(self, group: list[list[Line]], first: int) -> list[TranslatedLine]:
        numbers, drafts = [], []
        for lines in group:
            numbers.append(first)
            drafts.append(Draft(TextDocument(paragraph_parts(lines, first + 1)), self.rules))
            first += len(lines)
        found = zip(numbers, drafts, self._search(drafts), strict=True)
        return [TranslatedLine(number, draft.document.write({}), best.whole) for number, draft, (best, *_) in found]

    def _search(self, drafts: list[Draft]) -> list[list[Version]]:
        found = self.translator.search_drafts(drafts, self.n_best)
        self.review.check([(draft, best.parts) for draft, (best, *_) in zip(drafts, found, strict=True)])
        return found

    def _with_links(self, found: list[tuple[TranslatedLine, Draft, Version]]) -> list[TranslatedLine]:
        sentences = [sentence for _, draft, _ in found for sentence in draft.sentences]
        texts = [part.text for _, _, version in found for part in version.parts]
        with numbered_as([sentence.line - 1 for sentence in sentences]):
            alignments = iter(self.translator.align([sentence.text for sentence in sentences], texts))
        return [
            replace(one, links=line_links(one.source, one.translation.text, [*islice(alignments, len(version.parts))]))
            for one, _, version in found
        ]


def score_lines(translator: Translator, sources: list[str], targets: list[str]) -> Iterator[list[ScoredLine]]:
    """Ends with a note of the perplexity of all."""
    log_prob, tokens = 0.0, 0
    for numbers in windows(range(len(sources))):
        with numbered_as(numbers):
            scores = translator.score([sources[n] for n in numbers], [targets[n] for n in numbers])
        log_prob += sum(score.log_prob for score in scores)
        tokens += sum(len(score.tokens) for score in scores)
        yield list(map(ScoredLine, numbers, scores))
    size = f"{tokens:,} subwords and end marks of {counted(len(sources), 'line')}"
    note(f"Perplexity {perplexity(log_prob, tokens):.4g} over {size}.")
