"""Translates, scores and aligns sentences, each taken whole: the model's side of the `Translator`."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from nmt.alignment.links import Alignment, SubwordAttention, merge_subwords, merged, subword_attention
from nmt.alignment.tokenized import PlainText
from nmt.data.batches import by_length
from nmt.data.vocabulary import Reading, Vocabulary
from nmt.decoding.limits import MAX_SEARCH_SIZE, LineTooLong, check_lengths, numbered_as, windows, within_limit
from nmt.decoding.search import Hypothesis, Search, beam_width
from nmt.decoding.spelling import Spelling
from nmt.decoding.terms import Terms, read_glossary
from nmt.runs.folder import Run, search_settings
from nmt.settings.layers import validated
from nmt.settings.schema import MAX_BEAM, SearchSettings
from nmt.support.console import progress
from nmt.support.errors import NmtError, is_out_of_memory
from nmt.support.text import normalize
from nmt.text.glossary import Glossary
from nmt.text.translation import Translation

if TYPE_CHECKING:
    from nmt.decoding.ensemble import Ensemble
    from nmt.decoding.exported import ExportedModel

    Engine = Ensemble | ExportedModel

ROWS_PER_PAIR = 4  # A known target needs about the memory of this many hypotheses.
SUBWORDS_PER_ROW = 32
LARGEST_BATCH = 8  # Times the usual one. `batch_size` times a wide beam could fill any memory.
WIDENINGS = (1, 2, 4)  # Of an n-best search, while it finds too few different texts.

T = TypeVar("T")
Found = TypeVar("Found")
Target = str | Sequence[int]


class Diverged(NmtError):
    def __init__(self, message: str = "the model's scores are not finite numbers: its training diverged") -> None:
        super().__init__(message)


def translate_within_limit(translator: "SentenceTranslator", lines: Iterable[str]) -> list[str]:
    """Translates each line whole. One that is too long gets an empty translation, and costs the others nothing."""
    return translator.translate_whole([line if within_limit(translator.vocabulary, line) else "" for line in lines])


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


class SentenceTranslator:
    """Takes each line as one sequence. Evaluation uses it, since it must not cut lines."""

    def __init__(
        self, ensemble: "Engine", vocabulary: Vocabulary, settings: SearchSettings, batch_size: int | None = None
    ) -> None:
        self.vocabulary, self.settings = vocabulary, settings
        self._ensemble, self._batch_size = ensemble, batch_size
        self.run: Run | None = None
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
    ) -> Self:
        """Opens a run, an export, or a list of runs as an ensemble. `search` overrides settings, as `beam=1` does."""
        runs = [Run.open(one, or_export=True) for one in ([path] if isinstance(path, str | Path) else path)]
        if not runs:
            raise NmtError("an ensemble needs at least one run")
        settings = search_settings(runs, search)
        terms = read_glossary(glossary, runs[0])
        translator = cls(*_load_engine(runs, settings.fast, device, threads), settings, batch_size)
        translator.run, translator._glossary = runs[0], terms
        return translator

    @property
    def has_attention(self) -> bool:
        return bool(self._ensemble.attending)

    def translate_whole(self, lines: Iterable[str]) -> list[str]:
        """One translation for each line, in order."""
        return best_texts(self.search_whole, lines)

    def search_whole(
        self, lines: Iterable[str], n_best: int = 1, glossary: Terms | None = None, **search: Any
    ) -> list[list[Translation]]:
        """Up to `n_best` different translations of each line, best first. A line with no letters is copied."""
        if not 1 <= n_best <= MAX_BEAM:
            raise NmtError(f"n_best cannot be {n_best}: it must be 1 to {MAX_BEAM:,}")
        lines, settings = as_lines(lines), self._settings_with(search)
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
        unplaced = self.vocabulary.unplaced(found.ids, reading)
        return Translation(text, found.log_prob, found.score, tuple(found.ids), found.hit_limit, unplaced)

    def score(self, sources: Iterable[str], targets: Iterable[Target]) -> list[ForcedScore]:
        """How likely each target is, given its source. A target is text, or the `ids` of a `Translation`."""
        readings = self._read(as_lines(sources))
        pairs = self._pairs(readings, as_lines(targets))
        found = self._in_batches(self._ensemble.force, pairs, _longer_side, ROWS_PER_PAIR)
        if not all(math.isfinite(sum(log_probs)) for log_probs in found):
            raise Diverged
        return [
            ForcedScore.of([*self.vocabulary.shown(reading, target)[1], "</s>"], log_probs)
            for reading, (_, target), log_probs in zip(readings, pairs, found, strict=True)
        ]

    def align(self, sources: Iterable[str], targets: Iterable[str] | None = None, shift: int = 0) -> list[Alignment]:
        """What each word of the targets, or of the model's own translations, attends to."""
        sources = as_lines(sources)
        targets = self.translate_whole(sources) if targets is None and self.has_attention else as_lines(targets or [])
        found = zip(sources, targets, self._read(sources), self.attend(sources, targets, shift), strict=True)
        return [
            merge_subwords((source, target), self.vocabulary.shown(reading, attention.ids[1]), attention)
            for source, target, reading, attention in found
        ]

    def align_tokens(
        self, sources: list[str], targets: list[str], cut: Callable[[str], list[str]], glossary: Terms | None = None
    ) -> list[Alignment]:
        """`align`, between the parts that `cut` makes of each text. They must hold all of it but its spaces."""
        readings, found = self._read(sources, glossary), []
        for *texts, reading, attention in zip(sources, targets, readings, self._attend(readings, targets), strict=True):
            sides, pieces = list(map(cut, texts)), self.vocabulary.shown(reading, attention.ids[1])
            overlaps = [PlainText.of(tokens).overlap(own) for tokens, own in zip(sides, pieces, strict=True)]
            found.append(merged(sides, overlaps, attention.weights, attention.window))
        return found

    def attend(self, sources: list[str], targets: list[str], shift: int = 0) -> list[SubwordAttention]:
        """`align`, before subwords are merged into words. An ensemble gives its members' mean, and no window."""
        return self._attend(self._read(sources), targets, shift)

    def _attend(self, readings: list[Reading], targets: list[str], shift: int = 0) -> list[SubwordAttention]:
        if not self.has_attention:
            raise NmtError("this model has no attention (--attention none), so there is nothing to align")
        pairs = self._pairs(readings, targets)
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
        return self._glossary if given is None or self.run is None else read_glossary(given, self.run)

    def _read(self, lines: list[str], glossary: Terms | None = None) -> list[Reading]:
        terms = self._glossary_for(glossary)
        readings = [self.vocabulary.read(line, terms) for line in lines]
        check_lengths(reading.ids for reading in readings)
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
        check_lengths(ids if isinstance(target, str) else [] for (_, ids), target in zip(pairs, targets, strict=True))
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


def best_texts(search: Callable[[list[str]], list[list[Translation]]], lines: Iterable[str]) -> list[str]:
    """Searches any number of lines, a window at a time, and shows its progress."""
    lines, texts = as_lines(lines), list[str]()
    with progress("translating", len(lines)) as update:
        for window in windows(lines):
            with numbered_as(range(len(texts), len(lines))):
                texts += [best.text for best, *_ in search(window)]
            update(len(texts))
    return texts


def _load_engine(runs: list[Run], fast: bool, device: str, threads: int | None) -> tuple["Engine", Vocabulary]:
    if any(run.is_export for run in runs):
        from nmt.decoding.exported import ExportedModel

        return ExportedModel.load(runs, device, threads)
    from nmt.decoding.ensemble import Ensemble

    return Ensemble.load(runs, fast, device, threads)


def _different(translations: list[Translation]) -> list[Translation]:
    """The first of each text: other subwords can spell the same."""
    firsts: dict[str, Translation] = {}
    for translation in translations:
        firsts.setdefault(normalize(translation.text), translation)
    return list(firsts.values())


def _longer_side(pair: tuple[list[int], list[int]]) -> int:
    return max(map(len, pair))


def as_lines(lines: Iterable[T]) -> list[T]:
    if isinstance(lines, str):
        raise TypeError("pass a list of lines, not one string")
    return list(lines)
