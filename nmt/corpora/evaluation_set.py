"""Chooses the pairs of a corpus that a model is evaluated on."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from nmt.corpora.corpus import Corpus, as_given, open_corpus
from nmt.corpora.formats.reader import Pair
from nmt.corpora.identify import language_warnings
from nmt.corpora.selection import select
from nmt.settings.schema import DataSettings
from nmt.support.console import note, warn
from nmt.support.errors import NmtError
from nmt.support.languages import Languages


class EvaluationPairs(NamedTuple):
    languages: Languages
    pairs: list[Pair]
    further_references: list[list[str]]  # The lines of each reference after the one in the pairs.


def evaluation_pairs(
    source: str,
    langs: str | None,
    encoding: str | None,
    trained_on: Mapping[str, list[str]] | None = None,
    columns: str | None = None,
) -> EvaluationPairs:
    """Returns a corpus's test split, all of a single file or a benchmark, or else what training would hold out.

    `trained_on` has each model's `data.sources`, to warn of one that knows the pairs.
    """
    corpus = open_corpus(as_given([source]) or [], langs, encoding, columns, for_testing=True)
    is_whole = Path(corpus.sources[0]).is_file() or any(reader.is_test_set for reader in corpus.readers)
    pairs = list(corpus.pairs("test"))
    if not pairs:
        pairs = list(corpus.pairs("train")) if is_whole else select(corpus, DataSettings(), sample_size=0).test
    for name, sources in (trained_on or {}).items():
        if _may_be_known(corpus, sources):
            warn(f"{name} was trained on {source}, and may know these pairs. Its own test set is held out.")
    if not pairs:
        raise NmtError(f"{source} has no test pairs. Name a file of pairs, or give --src and --ref.")
    for text in corpus.notes:
        note(text)
    for warning in [] if corpus.is_built_in else language_warnings({"test": pairs}, corpus.languages):
        warn(warning)
    further = [lines for reader in corpus.splits["test"] for lines in reader.further_references()]
    return EvaluationPairs(corpus.languages, pairs, further)


def _may_be_known(corpus: Corpus, trained_on: list[str]) -> bool:
    """Whether training on those sources may have covered the corpus's `evaluation_pairs`."""
    (source,) = corpus.sources
    if Path(source).is_file():
        in_folder = str(Path(source).parent) in trained_on and "train" in Path(source).name.lower()
        return in_folder or any(str(file) in trained_on for file in corpus.files)
    # Beside other sources, it gave up other pairs to the test set, or none.
    return source in trained_on and len(trained_on) > 1 and not corpus.splits["test"]
