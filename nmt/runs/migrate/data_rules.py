"""The rules by which a run's data was prepared. A stopped run can only go on with the tokens that it began with."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmt.runs.migrate import cleaning, spans
from nmt.support.errors import NmtError
from nmt.text.spans import Span


@dataclass(frozen=True)
class DataRules:
    """The steps of preparation that have changed between releases. Each default is what this release does."""

    version: int = 2
    find_spans: Callable[..., list[Span]] | None = None
    """Replaces the rule by which a vocabulary finds spans."""
    cleaning: Callable[..., Any] | None = None
    """Builds the rules that replace those of `data.clean`."""
    splits_sentences: bool = True
    """Whether back-translation cuts a line into sentences."""


CURRENT_RULES = DataRules()
RULES_BY_VERSION = {
    1: DataRules(1, spans.find_spans, cleaning.ReleasedRules, splits_sentences=False),  # Releases 0.1.0 and 0.2.0.
    CURRENT_RULES.version: CURRENT_RULES,
}


def data_rules_of(version: int, origin: Path) -> DataRules:
    """Returns the rules whose version the run or study in `origin` has recorded."""
    if version not in RULES_BY_VERSION:
        raise NmtError(f"a newer nmt began {origin}, and prepared its data by rules that this one lacks")
    return RULES_BY_VERSION[version]
