"""Back-translation (Sennrich et al. 2016): text in the target language gets its sources from a reverse model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from nmt.corpora.formats.reader import Pair
from nmt.corpora.formats.segments import read_segments
from nmt.corpora.monolingual import check_language
from nmt.corpora.selection import Decision, judge_lengths
from nmt.corpora.translations import Output, TranslationCache
from nmt.data.marks.vocabulary import under_rules
from nmt.data.prepare import Prepared
from nmt.data.store import JoinedStores, TokenStore, write_store
from nmt.data.vocabulary import BOS, Vocabulary
from nmt.decoding.limits import chunks, within_limit
from nmt.decoding.sentences import translate_within_limit
from nmt.decoding.translator import Translator
from nmt.runs.folder import Run
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.runs.opening import open_translator
from nmt.settings.schema import DataSettings
from nmt.support.cache import locked_entry
from nmt.support.digests import file_digest, value_digest
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import Languages, join_langs, same_languages, text_length
from nmt.support.text import normalize
from nmt.training.synthesis import Job, translate_missing

TAG = BOS
"""Begins each synthetic source (Caswell et al. 2019). No real source has it, so the model can tell the two apart."""


def reverse_run(settings: DataSettings, languages: Languages) -> Run | None:
    """Opens the reverse model, and checks it and the text before any work. Returns None without back-translation."""
    if not (settings.monolingual or settings.reverse):
        return None
    if not (settings.monolingual and settings.reverse):
        raise UsageError("--monolingual and --reverse go together")
    if not Path(settings.monolingual).is_file():
        raise NmtError(f"cannot read {settings.monolingual}: no such file")
    run = open_translator(settings.reverse, join_langs(*languages[::-1]))
    if not same_languages(run.languages, languages[::-1]):
        raise NmtError(
            f"--reverse needs a model for {'-'.join(languages[::-1])}, and {run.path} is {'-'.join(run.languages)}"
        )
    needed = f"--monolingual takes text in the target language, {languages[1]}, one sentence a line"
    check_language(
        settings.monolingual, read_segments(settings.monolingual, settings.encoding), languages[::-1], needed
    )
    return run


def with_back_translations(
    data: Prepared,
    settings: DataSettings,
    reverse: Run,
    device: str,
    threads: int | None,
    rules: DataRules = CURRENT_RULES,
    deadline: float = math.inf,
) -> Prepared:
    """Adds back-translated pairs to the training data. No target of the validation or test set is among them.

    A resumed run passes the `rules` that it began with, so that it gets the same pairs.
    """
    file, languages = Path(settings.monolingual or ""), reverse.languages[::-1]
    held_out = {normalize(target) for _, target in (*data.valid, *data.test)}
    made_by = [
        file_digest(file),
        settings.encoding,
        reverse.weights_digest,
        reverse.config.search.model_dump(),
    ]
    key = [made_by, settings.max_length, sorted(held_out), rules.version]

    cache = TranslationCache(["reverse", reverse.weights_digest, reverse.config.search.model_dump(), rules.version])
    job = Job(reverse, reverse.config.search, partial(_translate, rules), cache, device, rules)

    def lines() -> Iterator[str]:
        longest = settings.max_length * settings.max_ratio
        texts = map(normalize, read_segments(str(file), settings.encoding))
        return (line for line in texts if line not in held_out and 0 < text_length(line, languages[1]) <= longest)

    def pairs() -> Iterator[Pair]:
        for part in chunks((output.text, line) for line, output in cache.look_up(lines()) if output):
            decisions = judge_lengths(languages, settings, part)[0]
            yield from (pair for pair, decision in zip(part, decisions, strict=True) if decision == Decision.TRAIN)

    store_key = [key, data.vocabulary.digest, settings.max_ratio, settings.cap_target]
    with locked_entry("back-translated", store_key, "") as entry:
        if not (metadata := entry.metadata()):
            entry.clear()
            translate_missing(job, lines, "Back-translating", threads, deadline)
            kept = sum(1 for _ in pairs())
            if not kept:
                raise NmtError(f"no line of {file} is left to train on: all are blank, too long or held out")
            encode = partial(_tagged, under_rules(data.vocabulary, rules))
            metadata = {"hash": write_store(entry.folder, pairs(), kept, data.vocabulary, 1, encode)}
            metadata["lines"] = sum(1 for _ in read_segments(str(file), settings.encoding))
            entry.finish(metadata)
        added = TokenStore(entry.folder, data.vocabulary)
    added_note = (
        f"Added {len(added):,} of the {metadata['lines']:,} lines of {file.name}, with sources by {reverse.name}."
    )
    return replace(
        data,
        train=JoinedStores(data.train, added),
        weights=None if data.weights is None else np.concatenate([data.weights, np.ones(len(added), np.float32)]),
        fingerprint=value_digest([data.fingerprint, metadata["hash"]]),
        report=replace(data.report, notes=[*data.report.notes, added_note]),
    )


def _translate(rules: DataRules, translator: Translator, targets: list[str]) -> list[Output]:
    if not rules.splits_sentences:
        return list(map(Output, translate_within_limit(translator, targets)))
    fitting = [line if within_limit(translator.vocabulary, line) else "" for line in targets]
    return list(map(Output, translator.translate(fitting)))


def _tagged(vocabulary: Vocabulary, pair: Pair) -> tuple[list[int], list[int]]:
    reading = vocabulary.read(pair[0], target=pair[1])
    return [TAG, *reading.ids], vocabulary.encode_target(pair[1], reading)
