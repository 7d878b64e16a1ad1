"""Batched beam search and sampling. It is written in NumPy, so it serves torch models and exports alike."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from nmt.data.vocabulary import BOS, EOS
from nmt.decoding.spelling import Spelling
from nmt.settings.schema import SearchSettings

EXTRA_OUTPUT = 10
SMALLEST_COVERAGE = 1e-10
SPAN_PENALTY = 5.0
"""A *span* is a number, URL or the like that must be copied to the output. This penalty is subtracted from a
hypothesis's score for each span that it leaves out. That is enough to rank it last in its beam."""

Candidates = tuple[np.ndarray, np.ndarray]
"""Log-probabilities and their subwords, with a row for each unfinished hypothesis and a column for each candidate."""


class Stepper(Protocol):
    """Decodes one batch a subword at a time, and holds the model's state between steps.

    B sentences with K hypotheses each make R = B * K rows. L of the rows are live: they hold an unfinished hypothesis.
    """

    def step(self, tokens: np.ndarray, live: np.ndarray, may_end: bool, must_end: np.ndarray) -> None:
        """Reads each row's last subword (R,), and predicts the next one for the rows in `live` (L,).

        The end mark is banned unless `may_end` is set, and forced in the rows where `must_end` (L,) is true.
        """

    def ban_bytes(self, banned: np.ndarray, inside: np.ndarray) -> None:
        """Rules out the subwords that would make the output invalid UTF-8.

        A rare character is written as several subwords of one byte each. `banned` (L, 128) says which of the bytes 0x80
        to 0xFF may not come next. `inside` (L,) marks the rows that are partway through a character, and so must write
        a byte in that range that is not banned.
        """

    def best(self, count: int) -> Candidates:
        """Returns each live row's `count` likeliest subwords, or the whole vocabulary if that is smaller."""

    def draw(self, uniforms: np.ndarray, temperature: float, top_k: int | None) -> Candidates:
        """Samples one subword for each random number in `uniforms` (L, n).

        At the first step, n is the number of samples wanted. After that it is 1.
        The caller supplies the random numbers, so that each sentence can have its own seed.
        """

    def attention(self) -> np.ndarray | None:
        """Returns the last step's attention weights (R, S), or None for a model without attention."""

    def select(self, rows: np.ndarray, sentences: np.ndarray | None) -> None:
        """Reorders the state for the next step: new row i continues old row `rows[i]`. An old row may appear twice.

        `sentences` lists the sentences to keep, in their new order, or is None to keep all.
        """


class Hypothesis(NamedTuple):
    """A finished output of the search."""

    ids: list[int]  # without the end mark
    log_prob: float  # with the end mark
    score: float  # what it is ranked by
    hit_limit: bool  # True if it was cut off at the longest allowed output


def output_limit(source_length: int, settings: SearchSettings) -> int:
    """Returns the most subwords that a translation may have."""
    return int(settings.max_output_ratio * source_length) + EXTRA_OUTPUT


def beam_width(settings: SearchSettings, wanted: int) -> int:
    """Returns how many hypotheses a sentence needs at once, for `wanted` results."""
    return wanted if settings.sample else max(settings.beam, wanted)


def length_penalty(length: int, settings: SearchSettings) -> float:
    """Returns what a log-probability is divided by (Wu et al. 2016, equation 14). `length` counts the end mark."""
    return ((5 + length) / 6) ** settings.length_penalty


class Search:
    """Searches one batch. `open` lists the sentences that are not done yet.

    When a hypothesis finishes, its sentence's beam shrinks by one. A sentence is done when its beam is empty.
    A hypothesis's *total* is the sum of its subwords' log-probabilities so far.

    `spelling`, if given, keeps track of each hypothesis's text. It bans bytes that would make invalid UTF-8, and
    counts the source's spans that a hypothesis has not copied yet.
    """

    def __init__(
        self,
        stepper: Stepper,
        sources: Sequence[list[int]],
        settings: SearchSettings,
        wanted: int = 1,
        spelling: Spelling | None = None,
    ):
        self.stepper, self.sources, self.settings, self.wanted = stepper, sources, settings, wanted
        self.width, self.spelling = beam_width(settings, wanted), spelling
        self.open = np.arange(len(sources))
        self.finished: list[list[Hypothesis]] = [[] for _ in sources]
        self.limits = np.array([output_limit(len(source), settings) for source in sources])
        self.beam_left = np.full(len(sources), self.width)  # The beam's width, less the finished hypotheses.
        self.prune_below = np.full(len(sources), -np.inf)  # A hypothesis whose total is below this is dropped.
        if settings.sample:
            # Each sentence's seed comes from its own tokens, so its samples do not depend on the rest of the batch.
            seeds = [[settings.seed, zlib.crc32(np.asarray(source, "<i4").tobytes())] for source in sources]
            self.generators = [np.random.default_rng(seed) for seed in seeds]

    def run(self) -> list[list[Hypothesis]]:
        """Returns the `wanted` best hypotheses of each sentence, best first."""
        totals = np.zeros((len(self.open), 1), np.float32)  # (B, K), and -inf where there is no hypothesis
        history = np.full((len(self.open), 1), BOS)  # (R, steps)
        coverage: np.ndarray | None = None  # (R, S)
        while True:
            live, written = np.flatnonzero(totals > -np.inf), history.shape[1] - 1
            left = self.limits[self.open[live // totals.shape[1]]] - written
            self.stepper.step(history[:, -1], live, may_end=written > 0, must_end=left <= 0)
            if self.spelling:
                self.stepper.ban_bytes(*self.spelling.banned(live, left))
            if self.settings.coverage_penalty and (attention := self.stepper.attention()) is not None:
                coverage = attention if coverage is None else coverage + attention
            totals, rows, tokens = self._extend(totals, live)
            ends = (tokens == EOS) & (totals > -np.inf)
            if ends.any():
                sentences, ended = self.open[ends.nonzero()[0]], rows[ends]
                penalties = self._penalties(sentences, ended, coverage)
                columns = (sentences, history[ended, 1:], totals[ends], penalties)
                for finished in zip(*(column.tolist() for column in columns), strict=True):
                    self._finish(*finished)
            totals[ends | (totals < self.prune_below[self.open, None])] = -np.inf
            going = _with_gaps_filled(totals.max(1) > -np.inf)
            if not len(going):
                return [sorted(found, key=lambda one: -one.score)[: self.wanted] for found in self.finished]
            rows = rows[going].ravel()
            self.stepper.select(rows, going if len(going) < len(self.open) else None)
            self.open, totals = self.open[going], totals[going]
            history = np.concatenate([history[rows], tokens[going].reshape(-1, 1)], axis=1)
            coverage = None if coverage is None else coverage[rows]
            if self.spelling:
                self.spelling.advance(rows, history[:, -1])

    def _extend(self, totals: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Chooses the next hypotheses. Returns their totals, the rows that they extend, and their subwords: (B, K)."""
        sentences, hypotheses = totals.shape
        sampling = self.settings.sample
        log_probs, live_tokens = self._draw(totals.size, live) if sampling else self.stepper.best(self.width)
        if self.width == 1:  # Every row is live, and has its one continuation.
            return (totals + log_probs).astype(log_probs.dtype), live[:, None], live_tokens
        count = log_probs.shape[1]
        candidates = np.full((totals.size, count), -np.inf, log_probs.dtype)
        tokens = np.zeros((totals.size, count), int)
        candidates[live], tokens[live] = totals.reshape(-1, 1)[live] + log_probs, live_tokens
        candidates, tokens = candidates.reshape(sentences, -1), tokens.reshape(sentences, -1)
        # In sampling, each hypothesis gets one next subword. Beam search keeps the best continuations of them all.
        chosen = np.arange(self.width) if sampling else _best_first(candidates, self.width)
        indices = np.arange(sentences)[:, None]
        totals = candidates[indices, chosen]
        if not sampling:
            totals[np.arange(totals.shape[1]) >= self.beam_left[self.open, None]] = -np.inf
        return totals, indices * hypotheses + chosen // count, tokens[indices, chosen]

    def _draw(self, rows: int, live: np.ndarray) -> Candidates:
        uniforms = np.stack([1 - self.generators[sentence].random(self.width, np.float32) for sentence in self.open])
        return self.stepper.draw(uniforms.reshape(rows, -1)[live], self.settings.temperature, self.settings.top_k)

    def _penalties(self, sentences: np.ndarray, rows: np.ndarray, coverage: np.ndarray | None) -> np.ndarray:
        """Returns the penalty for what each finished hypothesis left out: source subwords (coverage) and spans."""
        penalties = SPAN_PENALTY * self.spelling.missing(rows) if self.spelling else np.zeros(len(rows))
        if coverage is not None:
            for index, (sentence, row) in enumerate(zip(sentences, rows, strict=True)):
                covered = coverage[row, : len(self.sources[sentence]) + 1].clip(SMALLEST_COVERAGE, 1)
                penalties[index] -= self.settings.coverage_penalty * float(np.log(covered).sum())
        return penalties

    def _finish(self, sentence: int, ids: list[int], log_prob: float, penalty: float) -> None:
        """Records a hypothesis that has written the end mark."""
        found, limit = self.finished[sentence], int(self.limits[sentence])
        score = log_prob / length_penalty(len(ids) + 1, self.settings) - penalty
        found.append(Hypothesis(ids, log_prob, score, len(ids) >= limit))
        self.beam_left[sentence] -= 1
        if len(found) >= self.wanted:
            # A total is negative and can only fall, and dividing it by a larger number raises the score. So the best
            # score that a hypothesis can reach is its total divided by the length penalty of the longest output.
            # It can still win only if total / length_penalty(longest) >= to_beat. Solving for total gives the bound.
            to_beat = sorted(one.score for one in found)[-self.wanted]
            self.prune_below[sentence] = to_beat * length_penalty(limit + 1, self.settings)


def _with_gaps_filled(is_kept: np.ndarray) -> np.ndarray:
    """Returns the indices that are kept, in an order that moves few of them: the last ones fill the gaps."""
    kept = is_kept.nonzero()[0]
    if len(kept) == len(is_kept):
        return kept
    places, gaps = np.arange(len(kept)), ~is_kept[: len(kept)]
    places[gaps] = kept[kept >= len(kept)]
    return places


def _best_first(values: np.ndarray, count: int) -> np.ndarray:
    """Returns the columns of each row's `count` largest values, largest first."""
    best = np.argpartition(-values, min(count, values.shape[1]) - 1)[:, :count]
    rows = np.arange(len(values))[:, None]
    return best[rows, np.argsort(-values[rows, best], kind="stable")]
