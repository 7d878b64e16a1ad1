"""From what a user gives as a glossary to one that a run can follow."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from nmt.runs.folder import Run
from nmt.support.errors import NmtError
from nmt.support.languages import join_langs
from nmt.text.glossary import Glossary

Terms = str | Path | Mapping[str, str] | Glossary


def read_glossary(
    terms: Terms | None, run: Run, encoding: str | None = None, columns: str | None = None
) -> Glossary | None:
    if terms is None:
        return None
    if not run.config.data.protect_spans:
        advice = "Train with --set data.protect_spans=true."
        raise NmtError(f"a glossary needs a model that has learned to carry spans, and {run.path} has not. {advice}")
    if isinstance(terms, Glossary):
        return terms
    if isinstance(terms, Mapping):
        return Glossary(terms.items())
    if not Path(terms).is_file():
        raise NmtError(f"cannot read the glossary {terms}: no such file")
    from nmt.corpora.corpus import as_given, open_corpus

    table = open_corpus(as_given([terms]) or [], join_langs(*run.languages), encoding, columns)
    glossary = Glossary(chain.from_iterable(reader.pairs() for reader in table.readers), str(terms))
    if not glossary.entries:
        raise NmtError(f"the glossary {terms} has no terms")
    return glossary
