"""Translates, scores and aligns lines with a model, taking each line as one sequence.

`Translator` builds on this: it first cuts a text into sentences and takes off its markup.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from nmt.alignment.links import Alignment, SubwordAttention, merge_subwords, merged, subword_attention
from nmt.alignment.tokenized import PlainText
from nmt.data.batches import by_length
from nmt.data.vocabulary import Reading, Vocabulary
from nmt.decoding.limits import (
    CHUNK_LINES,
    EXPORT_CHUNK_LINES,
    MAX_SEARCH_SIZE,
    LineTooLong,
    as_lines,
    best_texts,
    check_lengths,
    within_limit,
)
from nmt.decoding.pretrained import PretrainedModel
from nmt.decoding.scores import ForcedScore
from nmt.decoding.search import Hypothesis, Search, beam_width
from nmt.decoding.spelling import Spelling
from nmt.decoding.terms import Terms, read_glossary
from nmt.runs.folder import Run, search_settings
from nmt.runs.opening import open_translators
from nmt.settings.layers import validated
from nmt.settings.schema import MAX_BEAM, SearchSettings
from nmt.support.errors import NmtError, is_out_of_memory
from nmt.support.text import normalize
from nmt.text.glossary import Glossary
from nmt.text.translation import Translation

if TYPE_CHECKING:
    from nmt.decoding.ensemble import Ensemble
    from nmt.decoding.exported import ExportedModel

    Engine = Ensemble | ExportedModel | PretrainedModel

# The size of a batch is counted in rows. In beam search, each hypothesis takes one row.
ROWS_PER_PAIR = 4  # Teacher forcing one sentence pair needs about as much memory as this many hypotheses.
SUBWORDS_PER_SENTENCE = 32  # A batch holds fewer sentences if they are longer than this.
MAX_BATCH_FACTOR = 8  # `batch_size` can raise the rows by at most this factor, or a wide beam could fill any memory.
N_BEST_FACTORS = (1, 2, 4)  # A search that finds too few different texts is repeated for these multiples of `n_best`.

T = TypeVar("T")
Result = TypeVar("Result")
Target = str | Sequence[int]


class Diverged(NmtError):
    """The model gave NaN or infinite scores."""

    def __init__(self, message: str = "the model's scores are not finite numbers: its training diverged") -> None:
        super().__init__(message)


def translate_within_limit(translator: "SentenceTranslator", lines: Iterable[str]) -> list[str]:
    """Translates each line as one sequence. A line that is too long gets an empty translation instead of an error."""
    return translator.translate_whole([line if within_limit(translator.vocabulary, line) else "" for line in lines])


class SentenceTranslator:
    """A model or an ensemble, with its vocabulary and its search settings.

    The model gets each line as one sequence, whatever sentences or markup the line holds. Evaluation relies on that.
    The vocabulary turns a line into a `Reading`: its subword ids, and what is needed to spell out a translation.
    """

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
        path: str | Path | Sequence[str | Path | Run],
        device: str = "auto",
        threads: int | None = None,
        batch_size: int | None = None,
        glossary: Terms | None = None,
        langs: str | None = None,
        **search: Any,
    ) -> Self:
        """Loads a run, an export, a pretrained translator, or a list of runs as an ensemble.

        `langs`, such as "en-de", chooses among a pretrained translator's pairs. Other keyword arguments override the
        run's search settings, such as `beam=1`.
        """
        runs = open_translators([path] if isinstance(path, str | Path) else path, langs)
        if not runs:
            raise NmtError("an ensemble needs at least one run")
        settings = search_settings(runs, search)
        terms = read_glossary(glossary, runs[0])
        engine, vocabulary = _load_engine(runs, settings.fast, device, threads)
        translator = cls(engine, vocabulary, settings, batch_size)
        translator.run, translator._glossary = runs[0], terms
        return translator

    @property
    def has_attention(self) -> bool:
        return bool(self._ensemble.attending)

    @property
    def chunk_lines(self) -> int:
        """How many lines of a long input to search at once."""
        return EXPORT_CHUNK_LINES if self.run and self.run.is_export else CHUNK_LINES

    def translate_whole(self, lines: Iterable[str]) -> list[str]:
        """Returns the best translation of each line, in order."""
        return best_texts(self.search_whole, lines, self.chunk_lines)

    def search_whole(
        self, lines: Iterable[str], n_best: int = 1, glossary: Terms | None = None, **search: Any
    ) -> list[list[Translation]]:
        """Returns up to `n_best` translations of each line, best first. A line with no words is copied.

        Beam search gives different texts, whereas samples may repeat.
        """
        if not 1 <= n_best <= MAX_BEAM:
            raise NmtError(f"n_best cannot be {n_best}: it must be 1 to {MAX_BEAM:,}")
        lines = as_lines(lines)
        settings = self._settings_with(search)
        readings = self._read(lines, glossary)
        width = beam_width(settings, n_best)
        results = [[Translation(reading.copy)] for reading in readings]
        pending = [index for index, reading in enumerate(readings) if reading.has_words]
        for index in pending:
            if len(readings[index].ids) * width > MAX_SEARCH_SIZE:
                raise LineTooLong(index, len(readings[index].ids), width)

        # Different subwords can spell the same text, so `n_best` hypotheses may give fewer than `n_best` texts.
        for wanted in sorted({min(factor * n_best, MAX_BEAM) for factor in N_BEST_FACTORS}):
            searched = [index for index in pending if len(readings[index].ids) * wanted <= MAX_SEARCH_SIZE]
            n_best_lists = self._search([readings[index] for index in searched], settings, wanted)
            pending = []
            for index, translations in zip(searched, n_best_lists, strict=True):
                results[index] = translations if settings.sample else _without_duplicates(translations)[:n_best]
                if len(results[index]) < min(n_best, len(translations)):
                    pending.append(index)
        return results

    def _search(self, readings: list[Reading], settings: SearchSettings, wanted: int) -> list[list[Translation]]:
        """Searches the sources in batches, and returns up to `wanted` translations of each, best first."""
        engine = self._ensemble
        if isinstance(engine, PretrainedModel):  # It is no `Stepper`, but has a search of its own.
            return engine.search(readings, settings, wanted, self._batch_size)

        def search_batch(batch: list[Reading]) -> list[list[Hypothesis]]:
            sources = [reading.ids for reading in batch]
            spelling = Spelling([self.vocabulary.quotas(reading) for reading in batch])
            return Search(engine.start(sources), sources, settings, wanted, spelling).run()

        rows = beam_width(settings, wanted) + engine.rows_per_source
        n_best_lists = self._in_batches(search_batch, readings, lambda reading: len(reading.ids), rows)
        if not all(n_best_lists):
            raise Diverged
        return [
            [self._translation(hypothesis, reading) for hypothesis in hypotheses]
            for reading, hypotheses in zip(readings, n_best_lists, strict=True)
        ]

    def _translation(self, hypothesis: Hypothesis, reading: Reading) -> Translation:
        """Turns a hypothesis into text. If that text is blank, the source is copied instead."""
        ids = hypothesis.ids
        text = self.vocabulary.write(ids, reading) or reading.copy
        unplaced = self.vocabulary.unplaced(ids, reading)
        return Translation(text, hypothesis.log_prob, hypothesis.score, tuple(ids), hypothesis.hit_limit, unplaced)

    def score(self, sources: Iterable[str], targets: Iterable[Target]) -> list[ForcedScore]:
        """Returns how likely each target is, given its source. A target is text, or the `ids` of a `Translation`."""
        readings = self._read(as_lines(sources))
        pairs = self._encode_pairs(readings, as_lines(targets))
        all_log_probs = self._in_batches(self._ensemble.force, pairs, _longer_side, ROWS_PER_PAIR)
        if not all(math.isfinite(sum(log_probs)) for log_probs in all_log_probs):
            raise Diverged
        scores = []
        for reading, (_, target_ids), log_probs in zip(readings, pairs, all_log_probs, strict=True):
            _, target_pieces = self.vocabulary.shown(reading, target_ids)
            scores.append(ForcedScore.of([*target_pieces, "</s>"], log_probs))
        return scores

    def align(self, sources: Iterable[str], targets: Iterable[str] | None = None, shift: int = 0) -> list[Alignment]:
        """Returns the attention from each target word to each source word. For `shift`, see `attend`.

        Without `targets`, the sources are aligned with the model's own translations.
        """
        sources = as_lines(sources)
        if targets is None and self.has_attention:  # Without attention, `attend` refuses: do not translate first.
            targets = self.translate_whole(sources)
        targets = as_lines(targets or [])
        readings = self._read(sources)
        attentions = self.attend(sources, targets, shift)
        alignments = []
        for source, target, reading, attention in zip(sources, targets, readings, attentions, strict=True):
            _, target_ids = attention.ids
            pieces = self.vocabulary.shown(reading, target_ids)
            alignments.append(merge_subwords((source, target), pieces, attention))
        return alignments

    def align_tokens(
        self, sources: list[str], targets: list[str], cut: Callable[[str], list[str]], glossary: Terms | None = None
    ) -> list[Alignment]:
        """Aligns as `align` does, but between the tokens that the function `cut` makes of each text.

        The tokens must hold every character of the text except its spaces.
        """
        readings = self._read(sources, glossary)
        attentions = self._attend(readings, targets)
        alignments = []
        for source, target, reading, attention in zip(sources, targets, readings, attentions, strict=True):
            _, target_ids = attention.ids
            source_pieces, target_pieces = self.vocabulary.shown(reading, target_ids)
            source_tokens, target_tokens = cut(source), cut(target)
            overlaps = [
                PlainText.of(source_tokens).overlap(source_pieces),
                PlainText.of(target_tokens).overlap(target_pieces),
            ]
            alignments.append(merged([source_tokens, target_tokens], overlaps, attention.weights, attention.window))
        return alignments

    def attend(self, sources: list[str], targets: list[str], shift: int = 0) -> list[SubwordAttention]:
        """Returns the attention from each target subword to each source subword.

        With `shift=0` a subword gets the attention of the step that predicts it, and with `shift=1` that of the next
        step, which reads it. An ensemble gives the mean of its members' weights, and no window of local attention.
        """
        return self._attend(self._read(sources), targets, shift)

    def _attend(self, readings: list[Reading], targets: list[str], shift: int = 0) -> list[SubwordAttention]:
        if self.run:
            self.run.require_own("alignment")
        if not self.has_attention:
            raise NmtError("this model has no attention (--attention none), so there is nothing to align")
        pairs = self._encode_pairs(readings, targets)
        maps = self._in_batches(self._ensemble.attend, pairs, _longer_side, ROWS_PER_PAIR)
        if not all(math.isfinite(weights.sum()) for weights, _ in maps):
            raise Diverged
        return [subword_attention(pair, attention, shift) for pair, attention in zip(pairs, maps, strict=True)]

    def _settings_with(self, overrides: dict[str, Any]) -> SearchSettings:
        """Returns the search settings for one call: the translator's own, with `overrides` applied."""
        settings = validated(SearchSettings, dict(self.settings) | overrides, "search.")
        if settings.fast != self.settings.fast:
            raise NmtError("search.fast is chosen once, in Translator.load")
        if self.run:
            self.run.check_search(settings)
        if settings.coverage_penalty and not self.has_attention:
            raise NmtError("a coverage penalty needs attention, and this model has none")
        return settings

    def _glossary_for(self, given: Terms | None) -> Glossary | None:
        """Returns the glossary for one call: the one that is given, or else the translator's own."""
        if given is None or self.run is None:
            return self._glossary
        return read_glossary(given, self.run)

    def _read(self, lines: list[str], glossary: Terms | None = None) -> list[Reading]:
        """Encodes source lines as subword ids, and refuses a line that is too long."""
        terms = self._glossary_for(glossary)
        readings = [self.vocabulary.read(line, terms) for line in lines]
        check_lengths((reading.ids for reading in readings), self.vocabulary.max_subwords)
        return readings

    def _encode_pairs(self, readings: list[Reading], targets: Sequence[Target]) -> list[tuple[list[int], list[int]]]:
        """Returns the source ids and the target ids of each pair. A target given as ids may be of any length."""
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
        self, work: Callable[[list[T]], list[Result]], items: list[T], length: Callable[[T], int], rows_per_item: int
    ) -> list[Result]:
        """Runs `work` on batches of items of similar length, and returns its results in the order of `items`.

        A batch that runs out of memory is split in two and tried again.
        """
        default_size = self._ensemble.rows // rows_per_item
        largest_size = MAX_BATCH_FACTOR * self._ensemble.rows // rows_per_item
        batch_size = max(1, min(self._batch_size or default_size, largest_size))
        max_subwords = max(batch_size, default_size) * SUBWORDS_PER_SENTENCE
        lengths = [length(item) for item in items]
        batches = list(by_length(lengths, batch_size, max_subwords, self._ensemble.band))
        results: dict[int, Result] = {}
        while batches:
            batch = batches.pop()
            try:
                results.update(zip(batch, work([items[index] for index in batch]), strict=True))
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                half = len(batch) // 2
                batches += [batch[:half], batch[half:]]
        return [results[index] for index in range(len(items))]


def _load_engine(runs: list[Run], fast: bool, device: str, threads: int | None) -> tuple["Engine", Vocabulary]:
    """Loads a pretrained translator, an export or torch models. The imports are here so that only those need torch."""
    if any(run.is_pretrained for run in runs):
        return PretrainedModel.load(runs, device, threads)
    if any(run.is_export for run in runs):
        from nmt.decoding.exported import ExportedModel

        return ExportedModel.load(runs, device, threads)
    from nmt.decoding.ensemble import Ensemble

    return Ensemble.load(runs, fast, device, threads)


def _without_duplicates(translations: list[Translation]) -> list[Translation]:
    """Keeps only the first translation with each text."""
    if len(translations) == 1:
        return translations
    by_text: dict[str, Translation] = {}
    for translation in translations:
        by_text.setdefault(normalize(translation.text), translation)
    return list(by_text.values())


def _longer_side(pair: tuple[list[int], list[int]]) -> int:
    return max(map(len, pair))
