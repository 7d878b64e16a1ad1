"""Text in, text out: translating, scoring and aligning with a trained run."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from nmt.alignment.links import Alignment, SubwordAttention, merge_subwords, subword_attention
from nmt.data.batches import by_length
from nmt.data.marks.glossary import Glossary
from nmt.data.vocabulary import Reading, Vocabulary
from nmt.decoding.search import Hypothesis, Search, beam_width
from nmt.decoding.sentences import split_sentences
from nmt.decoding.spelling import Spelling
from nmt.decoding.terms import Terms, read_glossary
from nmt.runs.folder import Run, search_settings
from nmt.settings.layers import validated
from nmt.settings.schema import MAX_BEAM, SearchSettings
from nmt.support.console import progress
from nmt.support.errors import NmtError, is_out_of_memory
from nmt.support.text import normalize

if TYPE_CHECKING:
    from nmt.decoding.ensemble import Ensemble
    from nmt.decoding.exported import ExportedModel

    Engine = Ensemble | ExportedModel

MAX_SUBWORDS = 4096  # In one line. Time grows with the square of a line's length.
MAX_SEARCH_SIZE = 150_000  # A line's subwords times the beam: each hypothesis attends to them all at each step.
WINDOW_LINES = 2048  # Lines that are sorted by length together.
ROWS_PER_PAIR = 4  # A known target needs about the memory of this many hypotheses.
SUBWORDS_PER_ROW = 32
LARGEST_BATCH = 8  # Times the usual one. `batch_size` times a wide beam could fill any memory.
WIDENINGS = (1, 2, 4)  # Of an n-best search, while it finds too few different texts.

T = TypeVar("T")
Found = TypeVar("Found")
Target = str | Sequence[int]


class LineTooLong(NmtError):
    def __init__(self, index: int, subwords: int, width: int = 1) -> None:
        if subwords > MAX_SUBWORDS:
            limit = f"the limit is {MAX_SUBWORDS:,}. Put"
        else:
            limit = (
                f"with {width:,} hypotheses the limit is {MAX_SEARCH_SIZE // width:,}. Lower --beam or --n-best, put"
            )
        super().__init__(
            f"line {index + 1} has {subwords:,} subwords, and {limit} "
            "one sentence on a line, or let `nmt translate --split` cut at sentence punctuation."
        )
        self.index, self.subwords, self.width = index, subwords, width

    def __reduce__(self) -> tuple[type, tuple[int, int, int]]:  # So that it can cross from a worker process.
        return type(self), (self.index, self.subwords, self.width)


class Diverged(NmtError):
    def __init__(self, message: str = "the model's scores are not finite numbers: its training diverged") -> None:
        super().__init__(message)


def within_limit(vocabulary: Vocabulary, source: str, target: str = "") -> bool:
    """Whether neither would raise `LineTooLong`."""
    reading = vocabulary.read(source)
    return max(len(reading.ids), len(vocabulary.encode_target(target, reading))) <= MAX_SUBWORDS


def translate_within_limit(translator: "Translator", lines: Iterable[str]) -> list[str]:
    """A line that is too long gets an empty translation, so that it does not cost all the others theirs."""
    return translator.translate([line if within_limit(translator.vocabulary, line) else "" for line in lines])


@contextmanager
def numbered_as(indices: Sequence[int]) -> Iterator[None]:
    """For work on these lines of the input: a refused one gets its number in the whole."""
    try:
        yield
    except LineTooLong as error:
        raise LineTooLong(indices[error.index], error.subwords, error.width) from None


@dataclass(frozen=True)
class Translation:
    text: str
    log_prob: float = 0.0
    score: float = 0.0  # The log-probability after the length and coverage penalties.
    ids: tuple[int, ...] = ()  # Empty where the line was copied.
    hit_limit: bool = False


@dataclass(frozen=True)
class ForcedScore:
    """Natural log-probabilities of a target's subwords, the end mark last."""

    tokens: list[str]
    token_log_probs: list[float]

    @classmethod
    def of(cls, pieces: list[str], log_probs: list[float]) -> "ForcedScore":
        """An empty piece is a mark, and counts towards the subword before it."""
        edges = [0, *(place for place, piece in enumerate(pieces) if piece and place), len(pieces)]
        groups = [slice(*edge) for edge in pairwise(edges)]
        return cls(["".join(pieces[group]) for group in groups], [math.fsum(log_probs[group]) for group in groups])

    @property
    def log_prob(self) -> float:
        return math.fsum(self.token_log_probs)

    @property
    def perplexity(self) -> float:
        return perplexity(self.log_prob, len(self.tokens))


def perplexity(log_prob: float, tokens: int) -> float:
    return math.exp(min(-log_prob / max(tokens, 1), 700))  # Beyond 709 a float overflows.


class Translator:
    def __init__(
        self, ensemble: "Engine", vocabulary: Vocabulary, settings: SearchSettings, batch_size: int | None = None
    ) -> None:
        self.vocabulary, self.settings = vocabulary, settings
        self._ensemble, self._batch_size = ensemble, batch_size
        self._run: Run | None = None
        self._glossary: Glossary | None = None

    @classmethod
    def load(
        cls,
        path: str | Path | Sequence[str | Path],
        device: str = "auto",
        threads: int | None = None,
        batch_size: int | None = None,
        glossary: Terms | None = None,
        **search: Any,
    ) -> "Translator":
        """Opens a run, an export, or a list of runs as an ensemble. `search` overrides settings, as `beam=1` does."""
        runs = [Run.open(one, or_export=True) for one in ([path] if isinstance(path, str | Path) else path)]
        if not runs:
            raise NmtError("an ensemble needs at least one run")
        settings = search_settings(runs, search)
        terms = read_glossary(glossary, runs[0])
        translator = cls(*_load_engine(runs, settings.fast, device, threads), settings, batch_size)
        translator._run, translator._glossary = runs[0], terms
        return translator

    @property
    def has_attention(self) -> bool:
        return bool(self._ensemble.attending)

    def sentences(self, line: str, language: str | None) -> list[str]:
        """Of a paragraph, with its protected spans and terms left whole."""
        spans = self.vocabulary.spans(line, self._glossary)
        return split_sentences(line, language, [(span.start, span.end) for span in spans])

    def translate(self, lines: Iterable[str], glossary: Terms | None = None, **search: Any) -> list[str]:
        """One translation for each line, in order. `glossary` and `search` override the translator's, for this call."""
        lines, terms = _as_lines(lines), self._glossary_for(glossary)
        texts: list[str] = []
        with progress("translating", len(lines)) as update:
            for window in windows(lines):
                with numbered_as(range(len(texts), len(lines))):
                    texts += [best.text for best, *_ in self.search(window, 1, terms, **search)]
                update(len(texts))
        return texts

    def search(
        self, lines: Iterable[str], n_best: int = 1, glossary: Terms | None = None, **search: Any
    ) -> list[list[Translation]]:
        """Up to `n_best` different translations of each line, best first. A line with no letters is copied."""
        if not 1 <= n_best <= MAX_BEAM:
            raise NmtError(f"n_best cannot be {n_best}: it must be 1 to {MAX_BEAM:,}")
        lines, settings = _as_lines(lines), self._settings_with(search)
        readings, width = self._read(lines, glossary), beam_width(settings, n_best)
        results = [[Translation(reading.copy)] for reading in readings]
        lacking = [index for index, reading in enumerate(readings) if reading.has_words]
        for index in lacking:
            if len(readings[index].ids) * width > MAX_SEARCH_SIZE:
                raise LineTooLong(index, len(readings[index].ids), width)

        for wanted in dict.fromkeys(min(factor * n_best, MAX_BEAM) for factor in WIDENINGS):
            fitting = [index for index in lacking if len(readings[index].ids) * wanted <= MAX_SEARCH_SIZE]
            found = self._hypotheses([readings[index] for index in fitting], settings, wanted)
            lacking = []
            for index, hypotheses in zip(fitting, found, strict=True):
                translations = [self._translation(hypothesis, readings[index]) for hypothesis in hypotheses]
                results[index] = translations if settings.sample else _different(translations)[:n_best]
                if len(results[index]) < min(n_best, len(translations)):
                    lacking.append(index)
        return results

    def _hypotheses(self, readings: list[Reading], settings: SearchSettings, wanted: int) -> list[list[Hypothesis]]:
        def search_batch(batch: list[Reading]) -> list[list[Hypothesis]]:
            sources, spelling = [reading.ids for reading in batch], Spelling(list(map(self.vocabulary.quotas, batch)))
            return Search(self._ensemble.start(sources), sources, settings, wanted, spelling).run()

        found = self._in_batches(search_batch, readings, lambda reading: len(reading.ids), beam_width(settings, wanted))
        if not all(found):
            raise Diverged
        return found

    def _translation(self, found: Hypothesis, reading: Reading) -> Translation:
        """The copy of the source stands in for an output of nothing but spaces."""
        text = self.vocabulary.write(found.ids, reading) or reading.copy
        return Translation(text, found.log_prob, found.score, tuple(found.ids), found.hit_limit)

    def score(self, sources: Iterable[str], targets: Iterable[Target]) -> list[ForcedScore]:
        """How likely each target is, given its source. A target is text, or the `ids` of a `Translation`."""
        readings = self._read(_as_lines(sources))
        pairs = self._pairs(readings, _as_lines(targets))
        found = self._in_batches(self._ensemble.force, pairs, _longer_side, ROWS_PER_PAIR)
        if not all(math.isfinite(sum(log_probs)) for log_probs in found):
            raise Diverged
        return [
            ForcedScore.of([*self.vocabulary.shown(reading, target)[1], "</s>"], log_probs)
            for reading, (_, target), log_probs in zip(readings, pairs, found, strict=True)
        ]

    def align(self, sources: Iterable[str], targets: Iterable[str] | None = None, shift: int = 0) -> list[Alignment]:
        """What each word of the targets, or of the model's own translations, attends to."""
        sources = _as_lines(sources)
        targets = self.translate(sources) if targets is None and self.has_attention else _as_lines(targets or [])
        found = zip(sources, targets, self._read(sources), self.attend(sources, targets, shift), strict=True)
        return [
            merge_subwords((source, target), self.vocabulary.shown(reading, attention.ids[1]), attention)
            for source, target, reading, attention in found
        ]

    def attend(self, sources: list[str], targets: list[str], shift: int = 0) -> list[SubwordAttention]:
        """`align`, before subwords are merged into words. An ensemble gives its members' mean, and no window."""
        if not self.has_attention:
            raise NmtError("this model has no attention (--attention none), so there is nothing to align")
        pairs = self._pairs(self._read(sources), targets)
        found = self._in_batches(self._ensemble.attend, pairs, _longer_side, ROWS_PER_PAIR)
        if not all(math.isfinite(weights.sum()) for weights, _ in found):
            raise Diverged
        return [subword_attention(pair, weights, shift) for pair, weights in zip(pairs, found, strict=True)]

    def _settings_with(self, overrides: dict[str, Any]) -> SearchSettings:
        settings = validated(SearchSettings, dict(self.settings) | overrides, "search.")
        if settings.fast != self.settings.fast:
            raise NmtError("search.fast is chosen once, in Translator.load")
        if settings.coverage_penalty and not self.has_attention:
            raise NmtError("a coverage penalty needs attention, and this model has none")
        return settings

    def _glossary_for(self, given: Terms | None) -> Glossary | None:
        return self._glossary if given is None or self._run is None else read_glossary(given, self._run)

    def _read(self, lines: list[str], glossary: Terms | None = None) -> list[Reading]:
        terms = self._glossary_for(glossary)
        readings = [self.vocabulary.read(line, terms) for line in lines]
        _check_lengths(reading.ids for reading in readings)
        return readings

    def _pairs(self, readings: list[Reading], targets: Sequence[Target]) -> list[tuple[list[int], list[int]]]:
        if len(readings) != len(targets):
            raise NmtError(f"there are {len(readings):,} sources and {len(targets):,} targets")
        pairs = []
        for number, (reading, target) in enumerate(zip(readings, targets, strict=True), start=1):
            ids = self.vocabulary.encode_target(target, reading) if isinstance(target, str) else list(target)
            if ids and not 0 <= min(ids) <= max(ids) < len(self.vocabulary):
                raise NmtError(f"target {number} has an id outside the vocabulary, 0 to {len(self.vocabulary) - 1}")
            pairs.append((reading.ids, ids))
        _check_lengths(ids if isinstance(target, str) else [] for (_, ids), target in zip(pairs, targets, strict=True))
        return pairs

    def _in_batches(
        self, work: Callable[[list[T]], list[Found]], items: list[T], length: Callable[[T], int], width: int
    ) -> list[Found]:
        """Runs `work` on items of similar length, each `width` rows wide, and restores the order."""
        fitting = self._ensemble.rows // width
        sentences = max(1, min(self._batch_size or fitting, LARGEST_BATCH * self._ensemble.rows // width))
        subwords = max(sentences, fitting) * SUBWORDS_PER_ROW
        groups = list(by_length(list(map(length, items)), sentences, subwords, self._ensemble.band))
        results: dict[int, Found] = {}
        while groups:
            group = groups.pop()
            try:
                results.update(zip(group, work([items[index] for index in group]), strict=True))
            except RuntimeError as error:
                if len(group) == 1 or not is_out_of_memory(error):
                    raise
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        return [results[index] for index in range(len(items))]


def _load_engine(runs: list[Run], fast: bool, device: str, threads: int | None) -> tuple["Engine", Vocabulary]:
    if any(run.is_export for run in runs):
        from nmt.decoding.exported import ExportedModel

        return ExportedModel.load(runs, device, threads)
    from nmt.decoding.ensemble import Ensemble

    return Ensemble.load(runs, fast, device, threads)


def _check_lengths(lines: Iterable[list[int]]) -> None:
    for index, ids in enumerate(lines):
        if len(ids) > MAX_SUBWORDS:
            raise LineTooLong(index, len(ids))


def _different(translations: list[Translation]) -> list[Translation]:
    """The first of each text: other subwords can spell the same."""
    firsts: dict[str, Translation] = {}
    for translation in translations:
        firsts.setdefault(normalize(translation.text), translation)
    return list(firsts.values())


def _longer_side(pair: tuple[list[int], list[int]]) -> int:
    return max(map(len, pair))


def windows(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while window := list(islice(remaining, WINDOW_LINES)):
        yield window


def _as_lines(lines: Iterable[T]) -> list[T]:
    if isinstance(lines, str):
        raise TypeError("pass a list of lines, not one string")
    return list(lines)
