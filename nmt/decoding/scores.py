"""The score that a model gives to a known translation, and its perplexity."""

import math
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class ForcedScore:
    """The natural log-probability of each subword of a given target, by teacher forcing. The last token is `</s>`."""

    tokens: list[str]
    token_log_probs: list[float]

    @classmethod
    def of(cls, pieces: list[str], log_probs: list[float]) -> "ForcedScore":
        """Builds the score from the text (`pieces`) and the log-probability of each target id.

        An id with no text of its own, such as a case mark, adds its log-probability to the subword before it.
        """
        starts = [index for index, piece in enumerate(pieces) if piece and index > 0]
        groups = [slice(start, end) for start, end in pairwise([0, *starts, len(pieces)])]
        tokens = ["".join(pieces[group]) for group in groups]
        return cls(tokens, [math.fsum(log_probs[group]) for group in groups])

    @property
    def log_prob(self) -> float:
        return math.fsum(self.token_log_probs)

    @property
    def perplexity(self) -> float:
        return perplexity(self.log_prob, len(self.tokens))


def perplexity(log_prob: float, tokens: int) -> float:
    """Returns the perplexity of this many tokens, given the sum of their log-probabilities."""
    mean_loss = -log_prob / max(tokens, 1)
    return math.exp(min(mean_loss, 700))  # Beyond 709 a float overflows.
