"""Translates or scores plain text a chunk of lines at a time, so that memory does not grow with the input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path

from nmt.corpora.formats.segments import read_segments
from nmt.decoding.limits import LineTooLong, chunks, numbered_as
from nmt.decoding.lines import RefusedLine, ScoredLine, TranslatedLine
from nmt.decoding.links import line_links
from nmt.decoding.pipes import arriving_chunks, has_bad_bytes
from nmt.decoding.review import Review
from nmt.decoding.scores import perplexity
from nmt.decoding.translator import Translator, Version
from nmt.support.allocator import collector_paused
from nmt.support.console import counted, note
from nmt.text.draft import Draft
from nmt.text.formats.plain import Line, paragraph_parts, read_line
from nmt.text.formats.prose import SAMPLE_LINES, paragraphs, wrapping_width
from nmt.text.passages import TextDocument
from nmt.text.translation import TextRules


@dataclass
class TranslationStream:
    """Translates one input of plain text."""

    translator: Translator
    rules: TextRules
    review: Review
    n_best: int = 1
    align: bool = False
    refused: int = 0  # How many lines have been refused so far.

    def results(
        self, file: str, format: str | None, encoding: str | None, error_records: bool
    ) -> Iterator[Sequence[TranslatedLine | RefusedLine]]:
        """Yields the results a chunk at a time: one for each line, or in `prose` for each paragraph.

        Without a `format`, a file is read as prose if its first lines look wrapped. With `error_records`, a bad line in
        a pipe gives a `RefusedLine` instead of an error, and translation goes on.
        """
        is_pipe = file == "-" or not Path(file).is_file()
        skips_bad_lines = is_pipe and error_records
        in_chunks = arriving_chunks if is_pipe else partial(chunks, size=self.translator.chunk_lines)
        lines = read_segments(file, encoding, "surrogateescape" if skips_bad_lines else "strict")
        width = None
        if format != "lines" and not is_pipe:
            head = list(islice(lines, SAMPLE_LINES))
            width = wrapping_width(head)
            lines = chain(head, lines)
        if width and not format:
            note("The text is wrapped, so it is translated by paragraphs. --format lines takes each line by itself.")
        done = 0
        if width or format == "prose":
            for group in in_chunks(paragraphs(lines, width)):
                yield self._translate_paragraphs(group, done)
                done += sum(map(len, group))
            return
        for chunk in in_chunks(lines):
            if skips_bad_lines:
                translated, refusals = self._translate_or_refuse(chunk, done, encoding)
            else:
                translated, refusals = self.translate(chunk, done), []
            done += len(chunk)
            self.refused += len(refusals)
            yield sorted([*translated, *refusals], key=attrgetter("number"))

    def _translate_or_refuse(
        self, lines: list[str], first: int, encoding: str | None
    ) -> tuple[list[TranslatedLine], list[RefusedLine]]:
        """Translates the good lines and refuses the bad ones, which it finds by halving the list again and again."""
        error = f"line {first + 1}: not {encoding or 'UTF-8'}. Name the input's encoding with --encoding."
        try:
            if not any(map(has_bad_bytes, lines)):
                return self.translate(lines, first), []
        except LineTooLong as too_long:
            error = str(too_long)
        if len(lines) == 1:
            return [], [RefusedLine(first, error)]
        half = len(lines) // 2
        early_results, early_refusals = self._translate_or_refuse(lines[:half], first, encoding)
        late_results, late_refusals = self._translate_or_refuse(lines[half:], first + half, encoding)
        return early_results + late_results, early_refusals + late_refusals

    @collector_paused()  # Otherwise the garbage collector would scan a chunk's drafts many times.
    def translate(self, lines: list[str], first: int = 0) -> list[TranslatedLine]:
        """Returns up to `n_best` results for each line. `first` is the index of `lines[0]` in the whole input."""
        drafts = [Draft(read_line(line, number + 1), self.rules) for number, line in enumerate(lines, first)]
        n_best_lists = self._search(drafts)
        found = [
            (TranslatedLine(number, line, version.whole), draft, version)
            for number, (line, draft, versions) in enumerate(zip(lines, drafts, n_best_lists, strict=True), first)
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
        """Returns the n-best list of each draft, and passes the best translations to the review."""
        found = self.translator.search_drafts(drafts, self.n_best)
        self.review.check([(draft, best.parts) for draft, (best, *_) in zip(drafts, found, strict=True)])
        return found

    def _with_links(self, found: list[tuple[TranslatedLine, Draft, Version]]) -> list[TranslatedLine]:
        """Returns the results with their word alignments added."""
        sentences = [sentence for _, draft, _ in found for sentence in draft.sentences]
        texts = [part.text for _, _, version in found for part in version.parts]
        with numbered_as([sentence.line - 1 for sentence in sentences]):
            alignments = iter(self.translator.align([sentence.text for sentence in sentences], texts))
        results = []
        for line, _, version in found:
            of_line = list(islice(alignments, len(version.parts)))
            results.append(replace(line, links=line_links(line.source, line.translation.text, of_line)))
        return results


def score_lines(translator: Translator, sources: list[str], targets: list[str]) -> Iterator[list[ScoredLine]]:
    """Yields the scores of the pairs a chunk at a time, and at the end reports the perplexity of all targets."""
    log_prob, tokens = 0.0, 0
    for numbers in chunks(range(len(sources))):
        with numbered_as(numbers):
            scores = translator.score([sources[n] for n in numbers], [targets[n] for n in numbers])
        log_prob += sum(score.log_prob for score in scores)
        tokens += sum(len(score.tokens) for score in scores)
        yield list(map(ScoredLine, numbers, scores))
    size = f"{tokens:,} subwords and end marks of {counted(len(sources), 'line')}"
    note(f"Perplexity {perplexity(log_prob, tokens):.4g} over {size}.")
