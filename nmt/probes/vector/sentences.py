"""Chooses the sentences that the probes are fitted on and tested on, and finds the words in them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nmt.corpora.formats.segments import read_segments
from nmt.data.revisit import corpus_at_hand
from nmt.evaluation.buckets import split_by_length
from nmt.evaluation.texts import read_texts
from nmt.runs.folder import Run
from nmt.support.console import counted, note, warn
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import text_length
from nmt.support.text import normalize
from nmt.text.words import tokens

LONGEST, MOST_CHARACTERS = 200, 2000  # Of a sentence: its length, and a bound for text that is not made of words.
MOST_TESTED, FEWEST_FITTED = 10_000, 100
POOL = 200_000  # The sentences of a corpus among which those to fit on are chosen.
MOST_WORDS = 1000
FEWEST_EXAMPLES = 30  # A word is probed if so many of the fitted sentences have it once.


@dataclass(frozen=True)
class SentenceRequest:
    """The files that the user named, if any, and the most sentences to fit on."""

    test_file: str | None
    train_file: str | None
    encoding: str | None
    count: int


@dataclass(frozen=True)
class Facts:
    """What is true of N sentences, for W probed words."""

    lengths: np.ndarray  # (N,)
    has_word: np.ndarray  # (N, W)
    places: np.ndarray  # (N, W), from 0 at the sentence's start to 1 at its end. NaN unless the word occurs just once.

    @classmethod
    def of(cls, lines: Sequence[str], words: Sequence[str], language: str | None) -> "Facts":
        columns = {word: column for column, word in enumerate(words)}
        has_word = np.zeros((len(lines), len(words)), bool)
        places = np.full(has_word.shape, np.nan, np.float32)
        for row, line in enumerate(lines):
            own = cased_words(line)
            for position, word in enumerate(own):
                if (column := columns.get(word)) is not None:
                    places[row, column] = np.nan if has_word[row, column] else (position + 0.5) / len(own)
                    has_word[row, column] = True
        return cls(np.array([text_length(line, language) for line in lines]), has_word, places)


def cased_words(line: str) -> list[str]:
    """Returns a line's words, or its characters in a script without spaces. Case counts, as it does for the encoder."""
    return [token for token in tokens(line) if token[0].isalpha()]


def probed_words(lines: Iterable[str]) -> list[str]:
    """Returns the commonest words, by the number of lines that have them just once."""
    counts = Counter(word for line in lines for word, times in Counter(cased_words(line)).items() if times == 1)
    words = [word for word, count in counts.most_common(MOST_WORDS) if count >= FEWEST_EXAMPLES]
    if not words:
        raise NmtError(f"no word is in {FEWEST_EXAMPLES} of the sentences to fit on. Give more text with --train FILE.")
    return words


def choose_sentences(
    runs: Sequence[Run], request: SentenceRequest, edges: Sequence[int], random: np.random.Generator
) -> tuple[list[str], list[str]]:
    """Returns the sentences to fit on and those to test on. No sentence is there twice, in either or in both."""
    language = runs[0].languages[0]
    if request.test_file == request.train_file == "-":
        raise UsageError("only one file can be -, the standard input")
    tested = _test_sentences(runs, request, random)
    if request.train_file is not None:
        pool = list(read_segments(request.train_file, request.encoding))
        pool = pool[:: len(pool) // POOL + 1]
    else:
        try:
            pool = _corpus_sources(runs[0])
        except NmtError as error:
            warn(f"cannot read the corpus of {runs[0].path}: {error}")
            note("Fitting on half of the test sentences instead. With more text in --train FILE, the probes read more.")
            shuffled = [tested[index] for index in random.permutation(len(tested))]
            pool, tested = shuffled[1::2], shuffled[::2]
    held_out = set(tested)
    pool = [line for line in _usable(pool, language) if line not in held_out]
    if len(pool) < FEWEST_FITTED:
        found = f"the probes need {FEWEST_FITTED} sentences to fit on, other than the test's, and there are {len(pool)}"
        raise NmtError(f"{found}. Give more with --train FILE.")
    return _even_over_lengths(pool, request.count, language, edges, random), tested


def _test_sentences(runs: Sequence[Run], request: SentenceRequest, random: np.random.Generator) -> list[str]:
    if request.test_file is not None:
        lines = list(read_segments(request.test_file, request.encoding))
    elif all(file.is_file() for file in runs[0].test_files):
        lines = read_texts(runs)[0].sources or []
    else:
        raise NmtError(f"{runs[0].path} has no test set. Name sentences to test on with --src FILE.")
    usable = _usable(lines, runs[0].languages[0])
    if not usable:
        raise NmtError(f"{request.test_file or runs[0].path} has no sentence of 1 to {LONGEST} words to test on")
    if left_out := len(lines) - len(usable):
        note(f"Leaving out {counted(left_out, 'test line')}: repeated, without words, or longer than {LONGEST}.")
    return [usable[index] for index in np.sort(random.permutation(len(usable))[:MOST_TESTED])]


def _corpus_sources(run: Run) -> list[str]:
    """Returns sources from all over the run's corpus, with those that were too long for its training."""
    corpus = corpus_at_hand(run)
    return [source for source, _ in islice(corpus.pairs("train"), 0, None, corpus.count() // POOL + 1)]


def _usable(lines: Iterable[str], language: str) -> list[str]:
    """Returns the different lines that have words and are not too long."""
    different = dict.fromkeys(normalize(line) for line in lines if len(line) <= MOST_CHARACTERS)
    return [line for line in different if any(map(str.isalpha, line)) and text_length(line, language) <= LONGEST]


def _even_over_lengths(
    lines: list[str], count: int, language: str, edges: Sequence[int], random: np.random.Generator
) -> list[str]:
    """Draws from each length bucket in turn, so that a probe does not fail on long sentences for lack of examples."""
    turns = np.zeros(len(lines))
    for bucket in split_by_length([text_length(line, language) for line in lines], edges):
        turns[bucket.lines] = random.permutation(bucket.sentences)
    return [lines[index] for index in np.argsort(turns, kind="stable")[:count]]
