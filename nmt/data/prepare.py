"""Filters, splits and tokenizes a corpus for training, and caches the result."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, cycle, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from nmt.corpora.corpus import Corpus
from nmt.corpora.formats.reader import NOT_USED, Pair
from nmt.corpora.identify import identifier, is_identifiable, is_kind_of
from nmt.corpora.report import CorpusReport, build_report
from nmt.corpora.selection import Decision, select
from nmt.data.marks.augmentation import Augmenter
from nmt.data.marks.vocabulary import MarkedVocabulary, load_vocabulary
from nmt.data.store import Store, TokenStore, write_store
from nmt.data.vocabulary import Vocabulary
from nmt.runs.folder import VOCABULARY_FILE
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.settings.keys import shaping_settings
from nmt.settings.schema import MARK_SETTINGS, DataSettings
from nmt.support.cache import Entry, locked_entry
from nmt.support.console import note
from nmt.support.digests import value_digest
from nmt.support.errors import NmtError
from nmt.support.files import write_atomic

VOCABULARY_SAMPLE = 200_000
SURVEY_SAMPLE = 2000
MAX_TRIMMED_FRACTION = 0.02
FINGERPRINT_KIND = 1  # Not the cache's version: that may be raised, and stored runs must still resume.


@dataclass(frozen=True)
class Prepared:
    """A corpus that is ready for training."""

    vocabulary: Vocabulary
    train: Store
    valid: list[Pair]
    test: list[Pair]
    fingerprint: str
    """A hash of the content, which does not depend on where its files lie."""
    report: CorpusReport
    folder: Path
    """The folder of the token store and the vocabulary."""
    metadata: dict[str, Any]
    """The metadata that is cached with that folder."""
    weights: np.ndarray | None = None
    """How often each training pair comes in an epoch."""

    @property
    def originals(self) -> int:
        """How many of the training pairs come before those that were derived from them."""
        return int(self.metadata.get("originals", len(self.train)))


def survey(corpus: Corpus, settings: DataSettings, threads: int | None = None) -> CorpusReport:
    """Returns what `prepare` would report, without tokenizing."""
    if corpus.prepared:
        return CorpusReport(**corpus.prepared.metadata["report"])
    selection = select(corpus, settings, SURVEY_SAMPLE, threads)
    return build_report(selection, corpus, settings)


def prepare(
    corpus: Corpus,
    settings: DataSettings,
    vocabulary: Vocabulary | None = None,
    threads: int | None = None,
    rules: DataRules = CURRENT_RULES,
) -> Prepared:
    """Filters, splits and tokenizes a corpus, with `vocabulary` or else with one learned from it.

    A resumed run passes the `rules` that it began with, so that it gets the same tokens.
    """
    for name in MARK_SETTINGS if vocabulary else ():
        if getattr(vocabulary, name) != getattr(settings, name):
            raise NmtError(f"the given vocabulary was learned with data.{name}: {getattr(vocabulary, name)}")
    if folder := corpus.prepared:
        folder.check(settings, vocabulary.model if vocabulary else None)
        return _load(folder.path, folder.metadata, corpus, settings.join)
    key = _key(corpus, settings, rules)
    with locked_entry(corpus.name, key, corpus.stamp()) as entry:
        metadata = entry.metadata()
        learned = metadata and (entry.folder / VOCABULARY_FILE).read_bytes()
        if vocabulary is None or vocabulary.model == learned:
            metadata = metadata or _build(entry, corpus, settings, None, threads, rules)
            return _load(entry.folder, metadata, corpus, settings.join)
    with locked_entry(corpus.name, [*key, vocabulary.digest], corpus.stamp()) as entry:
        metadata = entry.metadata() or _build(entry, corpus, settings, vocabulary, threads, rules)
        return _load(entry.folder, metadata, corpus, settings.join)


def is_prepared(corpus: Corpus, settings: DataSettings, vocabulary: Vocabulary | None) -> bool:
    """Tells whether `prepare` would find its work done in the cache, with the vocabulary that it learned there."""
    with locked_entry(corpus.name, _key(corpus, settings), corpus.stamp()) as entry:
        return bool(entry.metadata()) and (
            not vocabulary or vocabulary.model == (entry.folder / VOCABULARY_FILE).read_bytes()
        )


def _key(corpus: Corpus, settings: DataSettings, rules: DataRules = CURRENT_RULES) -> list[Any]:
    return [corpus.key, shaping_settings(settings), rules.version]


def _build(
    entry: Entry,
    corpus: Corpus,
    settings: DataSettings,
    vocabulary: Vocabulary | None,
    threads: int | None,
    rules: DataRules,
) -> dict[str, Any]:
    stamp, parts = corpus.stamp(), entry.begin()
    if any(parts.iterdir()):
        note("Going on with the preparation that was stopped.")
    sample_size = VOCABULARY_SAMPLE if vocabulary is None or settings.has_marks else SURVEY_SAMPLE
    cleaning = rules.cleaning(identifier, is_identifiable, is_kind_of) if rules.cleaning else None
    selection = select(corpus, settings, sample_size, threads, parts, cleaning)
    report = build_report(selection, corpus, settings)
    report.require_training_pairs(corpus.name)
    vocabulary = vocabulary or _learned_vocabulary(selection.sample, corpus, settings, parts / VOCABULARY_FILE)
    write_atomic(entry.folder / VOCABULARY_FILE, vocabulary.model)
    pairs: Iterable[Pair] = selection.sample
    if len(selection.sample) < report.pairs["train"]:
        pairs = selection.training_pairs(corpus)
    encode = Augmenter(vocabulary.model, selection.sample, rules).encode if settings.has_marks else None
    store_hash = write_store(entry.folder, pairs, report.pairs["train"], vocabulary, threads, encode, parts)
    if corpus.stamp() != stamp:
        raise NmtError(f"{corpus.name} changed while it was being read. Try again once it is complete.")
    content = [vocabulary.digest, store_hash, selection.valid, selection.test]
    metadata = {
        "fingerprint": value_digest([FINGERPRINT_KIND, content]),
        "report": report.as_json(),
        "valid": selection.valid,
        "test": selection.test,
        "weights": _weights(corpus, selection.decisions, settings.weights) if settings.weights else None,
        "teacher": corpus.teacher,
        "originals": int(np.count_nonzero(selection.decisions[: corpus.count_originals()] == Decision.TRAIN)),
    }
    entry.finish(metadata)
    return metadata


def _learned_vocabulary(sample: list[Pair], corpus: Corpus, settings: DataSettings, saved: Path) -> Vocabulary:
    with suppress(NmtError):
        return load_vocabulary(saved)
    vocabulary: Vocabulary
    if settings.has_marks:
        vocabulary = MarkedVocabulary.learn(sample, corpus.languages, settings)
    else:
        vocabulary = Vocabulary.train(chain.from_iterable(sample), settings.vocabulary_size)
    write_atomic(saved, vocabulary.model)
    return vocabulary


def _weights(corpus: Corpus, decisions: np.ndarray, by_source: list[float]) -> list[tuple[float, int]]:
    """Returns each reader's weight, with the number of its pairs in the store."""
    readers = corpus.splits["train"]
    parts = np.split(decisions == Decision.TRAIN, np.cumsum([reader.count() for reader in readers[:-1]], dtype=int))
    return [(corpus.weight_of(one, by_source), int(part.sum())) for one, part in zip(readers, parts, strict=True)]


def _load(folder: Path, metadata: dict[str, Any], corpus: Corpus, join: int) -> Prepared:
    # Notes on unused files are made anew, since such files can appear without a rebuild.
    stored_notes = [text for text in metadata["report"]["notes"] if not text.startswith(NOT_USED)]
    notes = corpus.notes + [text for text in stored_notes if text not in corpus.notes]
    vocabulary = load_vocabulary(folder / VOCABULARY_FILE)
    valid, test = ([(source, target) for source, target in metadata[split]] for split in ("valid", "test"))
    sizes = range(1, join + 1)
    surplus = len(test) % math.lcm(*sizes)
    if surplus <= MAX_TRIMMED_FRACTION * len(test):
        test = test[: len(test) - surplus]
    return Prepared(
        vocabulary,
        TokenStore(folder, vocabulary),
        valid=joined(valid, cycle(sizes)),
        test=[pair for size in sizes for pair in joined(test, repeat(size))],
        fingerprint=metadata["fingerprint"],
        report=CorpusReport(**metadata["report"] | {"notes": notes}),
        folder=folder,
        metadata=metadata,
        weights=np.concatenate([np.full(n, weight, np.float32) for weight, n in metadata["weights"]])
        if metadata["weights"]
        else None,
    )


def joined(pairs: list[Pair], sizes: Iterable[int]) -> list[Pair]:
    """Joins consecutive pairs into longer lines. `sizes` gives the number of pairs for each line in turn."""
    remaining, lines = iter(pairs), []
    for size in sizes:
        if not (group := list(islice(remaining, size))):
            break
        sources, targets = zip(*group, strict=True)
        lines.append((" ".join(sources), " ".join(targets)))
    return lines
