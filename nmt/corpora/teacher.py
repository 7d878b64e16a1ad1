"""A student's corpus: any real pairs, followed by a teacher's translations of some text.

The translations are only read here, from their cache. `nmt/training/distillation.py` has the teacher make them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path

import numpy as np

from nmt.corpora.corpus import Corpus, corpus_name, open_corpus
from nmt.corpora.formats.folders import corpus_stem
from nmt.corpora.formats.reader import SPLITS, Pair, Reader, Request, add_note
from nmt.corpora.monolingual import sentences_of
from nmt.corpora.selection import in_drawing_order
from nmt.corpora.translations import Output, TranslationCache
from nmt.runs.folder import Run, search_settings
from nmt.runs.lineage import teacher_record
from nmt.runs.opening import open_translators
from nmt.settings.schema import DataSettings, SearchSettings
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import join_langs, text_length
from nmt.support.text import normalize


def open_training_corpus(settings: DataSettings) -> Corpus:
    """Opens the pairs that a run with these settings learns from, its teacher's included."""
    real = open_real_pairs(settings)
    return Teacher.of(settings, real).corpus() if settings.teacher else real


def open_real_pairs(settings: DataSettings) -> Corpus:
    """Opens the corpus of `--data`. A student may have none, and then gets an empty one in its teacher's languages."""
    if settings.texts and not settings.teacher:
        raise UsageError("--text needs a --teacher to translate it")
    if not settings.teacher:
        return open_corpus(settings.sources, settings.langs, settings.encoding, settings.columns)
    if not (settings.texts or settings.sources):
        raise UsageError("--teacher needs something to translate: give --text FILE, or --data")
    languages = open_translators([settings.teacher], settings.langs)[0].languages
    if not settings.sources:
        return Corpus("", [], languages, Request(languages, settings.encoding), {split: [] for split in SPLITS})
    real = open_corpus(settings.sources, settings.langs or join_langs(*languages), settings.encoding, settings.columns)
    if real.prepared:
        raise UsageError(f"{real.sources[0]} is a prepared corpus, which takes no further pairs. Leave out --teacher.")
    return real


def count_pairs(real: Corpus, settings: DataSettings) -> int:
    """Returns the size of the training corpus before any filter, without waiting for the teacher.

    `data.max_pairs` limits the real pairs and the teacher's separately.
    """
    counts = [real.count() if real.sources else 0]
    if settings.teacher:
        texts = settings.texts
        counts.append(sentences_of(texts, real.languages, settings.encoding).count if texts else counts[0])
    return sum(min(count, settings.max_pairs or count) for count in counts)


@dataclass(frozen=True)
class Teacher:
    """A model, and the sentences that it translates for a student. `real` holds the student's other pairs."""

    run: Run
    settings: DataSettings
    real: Corpus

    @classmethod
    def of(cls, settings: DataSettings, real: Corpus) -> "Teacher":
        (run,) = open_translators([str(settings.teacher)], join_langs(*real.languages))
        return cls(run, settings, real)

    @cached_property
    def search(self) -> SearchSettings:
        # A beam makes a pretrained translator three times as slow, and hardly better.
        beam = self.settings.teacher_beam or (1 if self.run.is_pretrained else self.run.config.search.beam)
        return search_settings([self.run], {"beam": beam, "sample": False})

    @cached_property
    def cache(self) -> TranslationCache:
        return TranslationCache(["teacher", self.run.weights_digest, self.search.model_dump()])

    def sentences(self) -> Iterator[str]:
        """Yields the sentences to translate: those within the training cap, and at most `data.max_pairs` of them."""
        return compress(self._all_sentences(), self._is_chosen.tobytes())

    def _all_sentences(self) -> Iterable[str]:
        if self.settings.texts:
            return sentences_of(self.settings.texts, self.real.languages, self.settings.encoding)
        return (normalize(source) for source, _ in self.real.pairs("train"))

    @cached_property
    def _fits(self) -> np.ndarray:
        """For each sentence, whether it is within the training cap and not blank."""
        lengths = (text_length(sentence, self.real.languages[0]) for sentence in self._all_sentences())
        return np.fromiter((0 < length <= self.settings.max_length for length in lengths), bool)

    @cached_property
    def _is_chosen(self) -> np.ndarray:
        is_chosen = np.zeros_like(self._fits)
        is_chosen[in_drawing_order(np.flatnonzero(self._fits))[: self.settings.max_pairs]] = True
        return is_chosen

    def corpus(self, is_estimate: bool = False) -> Corpus:
        """Returns the real pairs, followed by the teacher's. Those can be read once the teacher has made them.

        With `is_estimate`, for a dry run, a sentence that is not yet translated serves as its own translation.
        """
        real, settings = self.real, self.settings
        texts = [Path(text) for text in settings.texts or []]
        notes: list[str] = []
        pairs = partial(self._pairs, notes, is_estimate)
        reader = Reader(real.languages, pairs, texts, notes=notes, is_synthetic=True, is_derived=not texts)
        record = teacher_record(str(settings.teacher), self.run, is_reference=not real.sources)
        return replace(
            real,
            name=real.name or corpus_name([corpus_stem(texts[0])]),
            splits=real.splits | {"train": [*real.splits["train"], reader]},
            teacher=record,
            synthetic_key=[
                self.cache.key,
                record,
                settings.texts,
                settings.max_length,
                settings.max_pairs,
                is_estimate,
            ],
        )

    def _pairs(self, notes: list[str], is_estimate: bool) -> Iterator[Pair]:
        """Yields the pairs that have no flaw, and then adds to `notes` what was left out."""
        flaws: Counter[str] = Counter()
        for source, output in self.cache.look_up(self.sentences()):
            output = output or (Output(source) if is_estimate else None)
            if output is None:
                advice = "`nmt train` makes them, also with --resume."
                raise NmtError(f"the translations by {self.settings.teacher} are not in the cache. {advice}")
            if output.flaw:
                flaws[output.flaw] += 1
            else:
                yield source, output.text
        left_out = {
            "blank or over data.max_length": np.count_nonzero(~self._fits),
            "past data.max_pairs": np.count_nonzero(self._fits & ~self._is_chosen),
        }
        if reasons := [f"{count:,} {reason}" for reason, count in left_out.items() if count]:
            add_note(notes, f"Sentences that the teacher was not given: {', '.join(reasons)}.")
        if flaws:
            reasons = [f"{flaw} ({count:,})" for flaw, count in flaws.most_common()]
            add_note(notes, f"Dropped {flaws.total():,} of the teacher's translations: {', '.join(reasons)}.")
