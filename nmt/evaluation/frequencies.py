"""Counts how often the training text has each word. The counts are kept in the user's cache, and never in a run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from nmt.corpora.formats.segments import read_segments
from nmt.evaluation.matching import words_of
from nmt.runs.folder import Run
from nmt.runs.lineage import public_name
from nmt.settings.keys import shaping_settings
from nmt.support.cache import load_result, save_result
from nmt.support.console import note
from nmt.support.digests import dependency_digest, value_digest
from nmt.support.errors import NmtError
from nmt.support.files import cache_folder
from nmt.support.text import printable

LINES_AT_ONCE = 50_000


class Frequencies(NamedTuple):
    counts: Mapping[str, int]
    source: str  # Where they were counted, for a table's title.
    notes: list[str]


def find_frequencies(
    training_text: str | None, runs: Sequence[Run], wanted: list[list[str]], encoding: str | None, threads: int | None
) -> Frequencies:
    """Counts words in `training_text`, or else in the first run's corpus that is at hand, or else in the reference.

    All systems share the counts, so that each band of frequencies has the same words for all.
    """
    if training_text is not None:
        counts: Mapping[str, int] = count_words(read_segments(training_text, encoding))
        if not counts:
            raise NmtError(f"--training-text {training_text} has no words")
        return _checked(counts, printable(public_name(training_text)), wanted, [])
    notes = []
    for run in runs:
        try:
            counts = _training_counts(run, threads)
        except (NmtError, OSError) as error:
            notes.append(f"the training text of {_name(run)} is not at hand: {error}")
            continue
        if others := [_name(other) for other in runs if _data_key(other) != _data_key(run)]:
            notes = [
                f"words are counted in the training text of {_name(run)}, which is not that of {', '.join(others)}"
            ]
        return _checked(counts, f"the corpus of the run {_name(run)}", wanted, notes)
    advice = "give the target side of the training corpus as --training-text FILE"
    notes = [*notes[:1], f"words are counted in the reference, so none is unseen: {advice}"]
    return Frequencies(Counter(chain.from_iterable(wanted)), "the reference", notes)


def count_words(lines: Iterable[str]) -> Counter[str]:
    """Counts the words of the lines. Most text between two spaces recurs, and is cut into words only once."""
    counts, remaining = Counter[str](), iter(lines)
    while batch := list(islice(remaining, LINES_AT_ONCE)):
        for text, count in Counter(chain.from_iterable(map(str.split, batch))).items():
            for word in words_of(text):
                counts[word] += count
    return counts


def _checked(counts: Mapping[str, int], source: str, wanted: list[list[str]], notes: list[str]) -> Frequencies:
    is_unseen = [word not in counts for words in wanted for word in words]
    if 2 * sum(is_unseen) > len(is_unseen):
        notes = [*notes, f"most words of the reference are not in {source}: check that it is in the same language"]
    return Frequencies(counts, source, notes)


def _training_counts(run: Run, threads: int | None) -> Mapping[str, int]:
    """Counts the target words of the pairs that a run trained on: without those held out, dropped or not drawn."""
    from nmt.corpora.selection import select
    from nmt.data.revisit import corpus_at_hand

    corpus, data = corpus_at_hand(run), run.config.data
    settings = shaping_settings(data)
    # The name leaves out the code and the files' stamp, so that new counts replace the stale ones.
    path = cache_folder() / "frequencies" / f"{value_digest([corpus.key, settings])}.json"
    key = [dependency_digest(__name__), corpus.key, corpus.stamp(), settings]
    if (counts := load_result(path, key)) is not None:
        return counts
    note(f"Counting the words that {run.name} trained on. This is done once.")
    counts = count_words(target for _, target in select(corpus, data, 0, threads).training_pairs(corpus))
    with suppress(NmtError):
        save_result(path, key, counts)
    return counts


def _data_key(run: Run) -> list[object]:
    data = run.config.data
    return [data.sources, data.teacher, data.texts, shaping_settings(data)]


def _name(run: Run) -> str:
    return printable(run.name)
