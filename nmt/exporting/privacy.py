"""Keeps an export from giving away sentences through its vocabulary.

A vocabulary that nmt learns holds no rare subword. But a run may have been given its vocabulary, or have kept one that
was learned without this rule, and the file does not say which. So the phrases in it are looked up in the run's corpus.
"""

from collections.abc import Iterator
from itertools import chain

import regex

from nmt.corpora.teacher import open_training_corpus
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.prepare import prepare
from nmt.data.rare import MIN_SENTENCES, rare_subwords
from nmt.data.vocabulary import Vocabulary
from nmt.runs.folder import Run
from nmt.support.errors import NmtError
from nmt.support.languages import UNSPACED_CHARACTER

# A subword never crosses a space, so only one in a script without spaces can be several words.
_PHRASE = regex.compile(rf"(?:{UNSPACED_CHARACTER}.*?){{3}}")
_WAY_ON = "If the vocabulary may be shared as it is, give --with-rare-text."


def check_vocabulary(run: Run) -> None:
    """Refuses a run whose vocabulary holds a phrase that its corpus does not show to be frequent."""
    vocabulary = load_vocabulary(run.vocabulary_file)
    phrases = list(filter(_PHRASE.search, vocabulary.merged_subwords()))
    try:
        rare = rare_subwords(phrases, _training_sentences(run, vocabulary))
    except NmtError as error:
        raise NmtError(
            f"{run.vocabulary_file} holds phrases that may be whole sentences, such as {_longest(phrases)}. "
            f"{_WAY_ON} Otherwise the run's corpus must show that they are frequent, and it cannot be read: {error}"
        ) from error
    if rare:
        raise NmtError(
            f"{run.vocabulary_file} holds phrases that may be whole sentences: fewer than {MIN_SENTENCES} sentences of "
            f"the run's corpus contain them. There are {len(rare):,}, such as {_longest(sorted(rare))}. {_WAY_ON} "
            "Otherwise train a new run, without --init or data.vocabulary: its vocabulary will hold none."
        )


def _longest(phrases: list[str]) -> str:
    return repr(max(phrases, key=len).strip())


def _training_sentences(run: Run, vocabulary: Vocabulary) -> Iterator[str]:
    """Yields both sides of the run's corpus. It opens the corpus only when the first sentence is asked for."""
    settings = run.config.data
    corpus = open_training_corpus(settings)
    if not corpus.prepared:
        yield from chain.from_iterable(corpus.pairs("train"))
        return
    store = prepare(corpus, settings, vocabulary).train
    for place in range(len(store)):
        yield from (vocabulary.decode(ids.tolist()) for ids in (store.source(place), store.target(place)))
