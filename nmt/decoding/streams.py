"""Translating and scoring a stream of any length, a window of lines at a time, in level memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from nmt.data.formats.segments import read_segments
from nmt.decoding.lines import RefusedLine, ScoredLine, TranslatedLine
from nmt.decoding.pipes import arriving_windows, has_bad_bytes
from nmt.decoding.sentences import split_sentences
from nmt.decoding.translator import LineTooLong, Translation, Translator, numbered_as, perplexity, windows
from nmt.runs.folder import Run
from nmt.support.console import counted, note, warn
from nmt.support.languages import FIRST_UNSPACED, text_length


@dataclass
class TranslationStream:
    """Translates one input, and warns of lines that `run` was not trained for and of outputs that did not end."""

    translator: Translator
    run: Run
    n_best: int = 1
    split: bool = False
    align: bool = False
    refused: int = 0  # Lines so far.

    def results(
        self, file: str, encoding: str | None, error_records: bool
    ) -> Iterator[Sequence[TranslatedLine | RefusedLine]]:
        """With `error_records`, a bad line of a pipe is answered by a `RefusedLine`, and ends nothing."""
        if self.run.config.data.sources == ["demo"]:
            note("This model knows only the built-in grammar, and its few words.")
        is_pipe = file == "-" or not Path(file).is_file()
        goes_on = is_pipe and error_records
        lines = read_segments(file, encoding, "surrogateescape" if goes_on else "strict")
        done, cut_off, may_warn = 0, 0, not self.split
        for window in arriving_windows(lines) if is_pipe else windows(lines):
            paragraphs = (number for number, line in enumerate(window, done + 1) if _is_paragraph(line, self.run))
            if may_warn and (number := next(paragraphs, None)):
                warn(f"line {number} is longer than what the model learned from. For paragraphs, use --split.")
                may_warn = False
            found, refusals = self._sort_out(window, done, encoding) if goes_on else (self.translate(window, done), [])
            done += len(window)
            cut_off += len({result.number for result in found if result.translation.hit_limit})
            self.refused += len(refusals)
            yield sorted([*found, *refusals], key=attrgetter("number"))
        if cut_off:
            share = f"{cut_off:,} of {counted(done, 'line')}"
            warn(f"{share} stopped at the output limit: the model may be repeating itself there.")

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
        """The results for `lines`, of which the first has the number `first`. `split` takes no `n_best` above 1."""
        language = self.run.languages[0]
        sentences = [
            (number, sentence)
            for number, line in enumerate(lines, first)
            for sentence in (self.translator.sentences(line, language) if self.split else [line])
        ]
        with numbered_as([number for number, _ in sentences]):
            found = self.translator.search([sentence for _, sentence in sentences], self.n_best)
        results = [TranslatedLine(*place, one) for place, best in zip(sentences, found, strict=True) for one in best]
        if self.align:
            results = self._with_links(results)
        if not self.split:
            return results
        by_line: dict[int, list[TranslatedLine]] = {}
        for result in results:
            by_line.setdefault(result.number, []).append(result)
        return [_joined(lines[number - first], parts) for number, parts in by_line.items()]

    def _with_links(self, results: list[TranslatedLine]) -> list[TranslatedLine]:
        sources, texts = [one.source for one in results], [one.translation.text for one in results]
        with numbered_as([one.number for one in results]):
            alignments = self.translator.align(sources, texts)
        return [replace(one, links=alignment.links) for one, alignment in zip(results, alignments, strict=True)]


def _is_paragraph(line: str, run: Run) -> bool:
    # The tables of languages take a tenth of an export's start, and only a script without spaces needs them.
    length = len(line.split()) if max(line, default="") < FIRST_UNSPACED else text_length(line, run.languages[0])
    too_long = length > run.max_training_length
    return too_long or len(split_sentences(line, run.languages[0])) > run.config.data.join + 1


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


def _joined(line: str, parts: list[TranslatedLine]) -> TranslatedLine:
    """A paragraph's result from its sentences'."""
    translations = [part.translation for part in parts]
    links: list[tuple[int, int]] = []
    read = written = 0
    for part in parts:
        start = line.index(part.source, read)
        first_word = len((line[:start] + "x").split()) - 1  # A cut may fall inside a word, as after a Chinese stop.
        links += [(first_word + source, written + target) for source, target in part.links or []]
        read, written = start + len(part.source), written + len(part.translation.text.split())
    whole = Translation(
        " ".join(one.text for one in translations),
        sum(one.log_prob for one in translations),
        sum(one.score for one in translations),
        hit_limit=any(one.hit_limit for one in translations),
    )
    return TranslatedLine(parts[0].number, line, whole, None if parts[0].links is None else links)
