"""Scores a text with a trained language model, or samples one from it."""

import codecs
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from nmt.backends import Backend
from nmt.backends.check import checked
from nmt.decoding import spelling
from nmt.decoding.sampling import sample_tokens
from nmt.lm.cache import NeuralCache
from nmt.lm.vocabulary import LINE_END, TextVocabulary
from nmt.model.build import load_model
from nmt.model.language import LanguageModel, States, Window
from nmt.runs.folder import Run
from nmt.settings.plugins import uses_plugins
from nmt.settings.schema import SearchSettings
from nmt.support.errors import NmtError

CHUNK_TOKENS = 512  # So many tokens are read at once. The state is carried over, so this changes no result.
DIVERGED = "this model's predictions are not numbers: its training diverged"


@dataclass
class TextScore:
    """The summed loss of a text, and its length in each unit."""

    nats: float = 0.0
    tokens: int = 0
    characters: int = 0
    words: int = 0  # A line end counts as a word.

    def as_json(self) -> dict[str, Any]:
        """Returns what `nmt lm score` prints.

        The perplexity is None if it is too large for a float, as it can be for a text without spaces.
        """
        per_word = self.nats / self.words
        return {
            "tokens": self.tokens,
            "loss": self.nats / self.tokens,
            "bits_per_character": self.nats / self.characters / math.log(2),
            "word_perplexity": math.exp(per_word) if per_word < 700 else None,
            "characters": self.characters,
            "words": self.words,
        }


class Predictor:
    """A language model with its vocabulary, ready to score and to sample."""

    def __init__(self, model: LanguageModel, vocabulary: TextVocabulary, backend: Backend) -> None:
        self.model, self.vocabulary, self.backend, self.ops = model.eval(), vocabulary, backend, backend.ops()
        self.cache_size = model.settings.cache_size

    @classmethod
    def load(cls, run: Run, device: torch.device) -> "Predictor":
        loaded, vocabulary = load_model(run, device)
        model, backend = cast(LanguageModel, loaded), Backend.of(run.config.search.fast)
        if device.type != "cpu" or uses_plugins(model.settings):
            tokens, states = torch.arange(20, device=device).view(10, 2), model.start_states(2)
            backend = checked(backend, model, Window(tokens, tokens[0], states, states))
        return cls(model, TextVocabulary(vocabulary.model), backend)

    @torch.no_grad()
    def losses(self, tokens: Tensor, states: States, cache: NeuralCache | None = None) -> tuple[Tensor, States]:
        """Returns the losses (T, B) of predicting `tokens[1:]`, and the states after reading `tokens[:-1]`.

        `tokens` is (1 + T, B). With a `cache`, B must be 1.
        """
        features, states = self.model.read(self.ops, tokens[:-1], states)
        _, log_probs = self.ops.cross_entropy(features, self.model.output, tokens[1:].flatten(), 0.0)
        if cache:
            log_probs = cache.read(features, tokens[1:, 0], log_probs)
        return -log_probs.view_as(tokens[1:]), states

    def stream_losses(
        self, ids: Iterable[int], chunk_tokens: int = CHUNK_TOKENS, cache: NeuralCache | None = None
    ) -> Iterator[Tensor]:
        """Yields the loss of each token given all tokens before it, for `chunk_tokens` tokens at a time."""
        ids, last, states = iter(ids), LINE_END, self.model.start_states(1)
        while next_ids := list(islice(ids, chunk_tokens)):
            losses, states = self.losses(self._column([last, *next_ids]), states, cache)
            last = next_ids[-1]
            if not losses.isfinite().all():
                raise NmtError(DIVERGED)
            yield losses[:, 0]

    def score(self, lines: Iterable[str], chunk_tokens: int = CHUNK_TOKENS) -> TextScore:
        """Scores `lines`, which include their line ends, as one running text."""
        score = TextScore()

        def ids() -> Iterator[int]:
            for line in lines:
                score.characters += len(line)
                score.words += len(line.split()) + 1
                yield from self.vocabulary.ids(line)

        for losses in self.stream_losses(ids(), chunk_tokens, self._new_cache()):
            score.nats += losses.cpu().double().sum().item()
            score.tokens += len(losses)
        return score

    @torch.no_grad()
    def sample(self, prompt: str, length: int, settings: SearchSettings) -> Iterator[str]:
        """Yields the text of `length` tokens after `prompt`, as they are drawn. It never splits a character."""
        rng = np.random.default_rng(settings.seed)
        decoder = codecs.getincrementaldecoder("utf-8")()
        known = [LINE_END, *self.vocabulary.ids(prompt)]
        states, cache = self.model.start_states(1), self._new_cache()
        for start in range(0, len(known) - 1, CHUNK_TOKENS):
            _, states = self.losses(self._column(known[start : start + CHUNK_TOKENS + 1]), states, cache)
        last = self._column(known[-1:])
        in_character = np.array([spelling.WHOLE])  # Whether the bytes so far end inside a UTF-8 character.
        for tokens_left in range(length, 0, -1):
            features, states = self.model.read(self.ops, last, states)
            log_probs = self.ops.linear(features, self.model.output)[0].log_softmax(0)
            if cache:
                log_probs = cache.predict(features[0], log_probs)
            logits = log_probs.cpu().double().numpy()
            if not np.isfinite(logits).all():
                raise NmtError(DIVERGED)
            logits[self._banned(in_character, tokens_left)] = -np.inf
            token = draw(logits, settings, rng)
            last = self._column([token])
            in_character = spelling.states_after(in_character, np.array([token]))
            if cache:
                cache.remember(features, last[0])
            yield decoder.decode(self.vocabulary.spelled([token]))

    def _new_cache(self) -> NeuralCache | None:
        return NeuralCache(self.cache_size) if self.cache_size else None

    def _banned(self, in_character: np.ndarray, tokens_left: int) -> np.ndarray:
        """Returns which tokens (V,) cannot come next, if the text is to be valid UTF-8 after `tokens_left` more."""
        banned = np.full(len(self.vocabulary), in_character[0] != spelling.WHOLE)
        banned[self.vocabulary.unwritable] = True
        high_bytes = slice(spelling.FIRST_HIGH_BYTE, spelling.FIRST_HIGH_BYTE + 0x80)
        banned[high_bytes] = spelling.banned_bytes(in_character, np.array([tokens_left]))[0]
        return banned

    def _column(self, ids: list[int]) -> Tensor:
        return torch.tensor(ids, device=self.model.device)[:, None]


def draw(logits: np.ndarray, settings: SearchSettings, rng: np.random.Generator) -> int:
    """Samples the next token from its logits (V,)."""
    # A seed's text depends on the order of the candidates: with top-k they are listed likeliest first.
    order = np.argsort(-logits, kind="stable") if settings.top_k else np.arange(len(logits))
    place = sample_tokens(logits[None, order], rng.random((1, 1)), settings.temperature, settings.top_k)
    return int(order[place.item()])
