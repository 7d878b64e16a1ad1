"""What `nmt.text` and a model pass to each other: the rules for preparing text, a sentence, and its translation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nmt.text.glossary import Glossary
from nmt.text.spans import Span, find_spans
from nmt.text.words import Scripts


@dataclass(frozen=True)
class TextRules:
    """How text is turned into sentences for one model."""

    language: str | None = None
    split: bool = True
    """Whether a passage is cut into sentences."""
    scripts: Scripts = None
    keeps_spans: bool = True
    """Whether the model copies spans unchanged. If it does not, stand-ins are removed from its input."""
    glossary: Glossary | None = None

    def spans(self, text: str) -> list[Span]:
        return find_spans(text, self.scripts, self.glossary.find(text) if self.glossary else ())


class Sentence(NamedTuple):
    text: str
    line: int = 1
    """Where it starts in its document."""
    needs_attention: bool = False
    """Whether it had markup inside it, which attention has to place in the translation."""


@dataclass(frozen=True)
class Translation:
    text: str
    log_prob: float = 0.0
    score: float = 0.0  # The log-probability after the length and coverage penalties.
    ids: tuple[int, ...] = ()  # Empty where the line was copied.
    hit_limit: bool = False  # Whether it reached the length limit of the search.
    unplaced: tuple[str, ...] = ()  # The spans that the model left out, and that were put at the end.
    attention: np.ndarray | None = field(default=None, compare=False, repr=False)
    """(target tokens, source tokens), as `nmt.text.words.tokens` cuts them. Set only to place a sentence's markup."""


def joined(text: str, parts: Sequence[Translation]) -> Translation:
    """Combines the translations of several sentences into one, with this `text` and the sum of their scores."""
    if len(parts) == 1:
        (only,) = parts
        return Translation(text, only.log_prob, only.score, only.ids, only.hit_limit, only.unplaced)
    return Translation(
        text,
        sum((part.log_prob for part in parts), 0.0),
        sum((part.score for part in parts), 0.0),
        tuple(index for part in parts for index in part.ids),
        any(part.hit_limit for part in parts),
        tuple(span for part in parts for span in part.unplaced),
    )
