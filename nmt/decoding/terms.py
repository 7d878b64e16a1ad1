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
    from nmt.corpora.formats.reader import shortened

    try:
        table = open_corpus(as_given([path]) or [], join_langs(*run.languages), encoding, columns)
        entries = list(chain.from_iterable(reader.pairs() for reader in table.readers))
    except NmtError as error:
        error.add_note('From Python, give --columns as glossary=(path, "SRC,TGT").')  # Only a traceback shows it.
        raise
    for text in table.notes:
        note(text)
    # A row with one side is a section heading, or a term still to be translated. It stays as a blank entry,
    # so that an error gives the right number for a later one.
    if one_sided := [
        term + translation for term, translation in entries if bool(term.strip()) != bool(translation.strip())
    ]:
        count, example = len(one_sided), shortened(one_sided[0])
        note(f"Skipped in {Path(path).name}: {count:,} without a term or a translation, such as {example!r}.")
    glossary = Glossary((entry if all(map(str.strip, entry)) else ("", "") for entry in entries), str(path))
    if not glossary.entries:
        raise NmtError(f"the glossary {path} has no terms")
    return glossary
