"""Turns what a user gives as a glossary into one that a run can follow."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from nmt.runs.folder import Run
from nmt.support.console import note
from nmt.support.errors import NmtError
from nmt.support.languages import join_langs
from nmt.text.glossary import Glossary

Terms = str | Path | tuple[str | Path, str | None] | Mapping[str, str] | Glossary
"""A table's path, alone or with its `--columns`, or else the terms themselves."""


def read_glossary(terms: Terms | None, run: Run, encoding: str | None = None) -> Glossary | None:
    """Returns the glossary in the run's direction. For a table, it tells the user how that was read."""
    if terms is None:
        return None
    if not run.config.data.protect_spans:
        advice = "Train with --set data.protect_spans=true."
        raise NmtError(f"a glossary needs a model that has learned to carry spans, and {run.path} has not. {advice}")
    if isinstance(terms, Glossary):
        return terms
    if isinstance(terms, Mapping):
        return Glossary(terms.items())
    path, columns = terms if isinstance(terms, tuple) else (terms, None)
    if not Path(path).is_file():
        raise NmtError(f"cannot read the glossary {path}: no such file")
    from nmt.corpora.corpus import as_given, open_corpus

    try:
        table = open_corpus(as_given([path]) or [], join_langs(*run.languages), encoding, columns)
        entries = list(chain.from_iterable(reader.pairs() for reader in table.readers))
    except NmtError as error:
        error.add_note('From Python, give --columns as glossary=(path, "SRC,TGT").')  # Only a traceback shows it.
        raise
    for text in table.notes:
        note(text)
    glossary = Glossary(entries, str(path))
    if not glossary.entries:
        raise NmtError(f"the glossary {path} has no terms")
    return glossary
