"""Back-translation (Sennrich et al. 2016): text in the target language gets its sources from a reverse model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from nmt.corpora.formats.reader import Pair
from nmt.corpora.formats.segments import read_segments
from nmt.corpora.identify import is_identifiable, is_kind_of, other_language
from nmt.corpora.selection import Decision, judge_lengths
from nmt.data.marks.vocabulary import under_rules
from nmt.data.prepare import Prepared
from nmt.data.store import JoinedStores, TokenStore, write_store
from nmt.data.vocabulary import BOS, Vocabulary
from nmt.decoding.limits import within_limit
from nmt.decoding.sentences import translate_within_limit
from nmt.decoding.translator import Translator
from nmt.runs.folder import Run
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.runs.opening import open_translator
from nmt.settings.schema import DataSettings
from nmt.support.cache import load_result, locked_entry, save_result
from nmt.support.console import progress, warn
from nmt.support.digests import file_digest, value_digest
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import Languages, join_langs, same_languages, text_length
from nmt.support.text import normalize

TAG = BOS
"""Begins each synthetic source (Caswell et al. 2019). No real source has it, so the model can tell the two apart."""
LINES_IN_A_PART = 2000  # A stop loses no more than these.
CHECKED_LINES = 1000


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
    _check_text(settings.monolingual, settings.encoding, languages)
    return run


def _check_text(path: str, encoding: str | None, languages: Languages) -> None:
    source, target = languages
    lines = list(filter(None, map(str.strip, islice(read_segments(path, encoding), CHECKED_LINES))))
    needed = f"--monolingual takes text in the target language, {target}, one sentence a line"
    if sum("\t" in line for line in lines) > len(lines) / 2:
        raise NmtError(f"{path} has columns. {needed}.")
    found = other_language(lines, target)
    if found and is_kind_of(found, source) and is_identifiable(target):
        raise NmtError(f"{path} looks like {source}. {needed}.")
    if found and is_identifiable(target):
        warn(f"{path} looks like {found}. {needed}.")


def with_back_translations(
    data: Prepared,
    settings: DataSettings,
    reverse: Run,
    device: str,
    threads: int | None,
    rules: DataRules = CURRENT_RULES,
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

    @cache
    def translator() -> Translator:
        loaded = Translator.load([reverse], "cpu" if reverse.is_export or reverse.is_pretrained else device, threads)
        loaded.vocabulary = under_rules(loaded.vocabulary, rules)
        return loaded

    def translate(targets: list[str]) -> list[str]:
        if not rules.splits_sentences:
            return translate_within_limit(translator(), targets)
        fitting = [line if within_limit(translator().vocabulary, line) else "" for line in targets]
        return translator().translate(fitting)

    def lines() -> Iterator[str]:
        longest = settings.max_length * settings.max_ratio
        texts = map(normalize, read_segments(str(file), settings.encoding))
        return (line for line in texts if line not in held_out and 0 < text_length(line, languages[1]) <= longest)

    def pairs(folder: Path) -> Iterator[Pair]:
        for part in _translated(lines(), translate, folder):
            decisions = judge_lengths(languages, settings, part)[0]
            yield from (pair for pair, decision in zip(part, decisions, strict=True) if decision == Decision.TRAIN)

    store_key = [key, data.vocabulary.digest, settings.max_ratio, settings.cap_target]
    with locked_entry("back-translated", store_key, "") as entry:
        if not (metadata := entry.metadata()):
            entry.clear()
            total = sum(1 for _ in lines())
            with locked_entry("back-translations", key, "") as parts:
                kept = _count(pairs(parts.folder), total)
                if not kept:
                    raise NmtError(f"no line of {file} is left to train on: all are blank, too long or held out")
                encode = partial(_tagged, under_rules(data.vocabulary, rules))
                metadata = {"hash": write_store(entry.folder, pairs(parts.folder), kept, data.vocabulary, 1, encode)}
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


def _count(pairs: Iterator[Pair], total: int) -> int:
    count = 0
    with progress("Back-translating", total) as update:
        for count, _ in enumerate(pairs, 1):
            update(count)
    return count


def _translated(
    lines: Iterator[str], translate: Callable[[list[str]], list[str]], folder: Path
) -> Iterator[list[Pair]]:
    """Each part is saved in `folder` once it is translated, and read from there ever after."""
    for number, targets in enumerate(iter(lambda: list(islice(lines, LINES_IN_A_PART)), [])):
        path = folder / f"{number}.json"
        sources = load_result(path, targets)
        if sources is None:
            sources = translate(targets)
            save_result(path, targets, sources)
        yield list(zip(sources, targets, strict=True))


def _tagged(vocabulary: Vocabulary, pair: Pair) -> tuple[list[int], list[int]]:
    reading = vocabulary.read(pair[0], target=pair[1])
    return [TAG, *reading.ids], vocabulary.encode_target(pair[1], reading)
