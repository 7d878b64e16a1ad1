"""Opens a finished run's corpus again, for an analysis that must not download anything."""

from nmt.corpora.corpus import Corpus
from nmt.corpora.teacher import open_training_corpus
from nmt.data.prepare import is_prepared
from nmt.runs import hub
from nmt.runs.folder import Run
from nmt.support.errors import NmtError


def corpus_at_hand(run: Run) -> Corpus:
    """Returns the corpus that a run trained on, or raises an error if that is not on this machine."""
    if run.is_pretrained or run.is_export:
        raise NmtError("only a run records its corpus")
    data = run.config.data
    if data.teacher and data.teacher.startswith(hub.PREFIX) and not hub.is_fetched(data.teacher):
        raise NmtError(f"the translations by {data.teacher} are not in the cache")
    corpus = open_training_corpus(data)
    is_local = all(reader.files or reader.is_synthetic for reader in corpus.splits["train"])
    if not is_local and not is_prepared(corpus, data, None):
        raise NmtError(f"{corpus.name} would have to be downloaded")
    return corpus
