"""Language modelling as a `Task`, by truncated backpropagation through time.

The text is read at several places at once, which are called streams. A batch holds the next window of each stream, and
a stream's hidden state is carried from one window to the next.
"""

import copy
import math
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

import numpy as np
import torch
from torch import Tensor

from nmt.backends import Backend
from nmt.backends.shapes import Shape
from nmt.lm.predictor import Predictor
from nmt.lm.text import PreparedText, TextFiles
from nmt.lm.vocabulary import LINE_END
from nmt.model.interface import Model
from nmt.model.language import LanguageModel, States, Window, parts_of
from nmt.runs.folder import HELD_OUT_FILE, Run
from nmt.runs.migrate.data_rules import CURRENT_RULES
from nmt.runs.progress import Progress
from nmt.settings.schema import Config, SearchSettings
from nmt.support.console import note, warn
from nmt.training.tasks import Scores, TrainingBatch

SAMPLE_CHARACTERS = 100
VALIDATION_STREAMS = 32
SHORTEST_VALIDATION_STREAM = 1000  # In tokens.
VALIDATION_CHUNK_TOKENS = 128


@dataclass
class TextWindows:
    """The `Examples` of language modelling: the next tokens of some of the streams."""

    tokens: np.ndarray  # (B, 1 + T)
    streams: np.ndarray  # (B,) the number of each row's stream
    before: States  # The hidden states of all streams before these windows.
    after: States  # The model writes the states after these windows here.

    def __post_init__(self) -> None:
        self.source_tokens: int = 0
        self.shape: Shape = (len(self.tokens), self.tokens.shape[1] - 1)
        self.target_tokens: int = math.prod(self.shape)
        self.size: int = self.target_tokens

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice) -> "TextWindows":
        return replace(self, tokens=self.tokens[part], streams=self.streams[part])

    def batch(self, device: torch.device, shape: Shape | None = None) -> Window:
        """Returns the windows as tensors. All have one length, so none needs padding."""
        tokens, streams = (torch.tensor(array, dtype=torch.long).to(device) for array in (self.tokens.T, self.streams))
        return Window(tokens.contiguous(), streams, self.before, self.after)


class LanguageTask:
    """The `Task` of predicting a text's next token. `Task` says what each of its methods is for."""

    advice_if_slow = "a smaller budget: --max-tokens 10000000"

    def __init__(self, config: Config, files: TextFiles, text: PreparedText) -> None:
        self.config, self.text_files, self.text, self.vocabulary = config, files, text, text.vocabulary
        self.data_rules = CURRENT_RULES
        self.fingerprint, self.epoch_size = text.fingerprint, len(text.train)
        self.metadata: dict[str, object] = {}
        self.files = {HELD_OUT_FILE: text.valid.encode()}
        self.window_length = min(config.training.truncation, config.training.batch_tokens, self.epoch_size)
        self.streams = min(config.training.batch_tokens, self.epoch_size) // self.window_length
        self.valid = torch.tensor([LINE_END, *self.vocabulary.ids(text.valid)])
        held_out = files.valid.name if files.valid else "the end of the text"
        self.introduction = [
            f"Read {text.characters:,} characters: {self.epoch_size:,} tokens, "
            f"with a vocabulary of {len(self.vocabulary):,}.",
            f"Validating on {len(text.valid):,} characters of {held_out}.",
        ]

    def initialize(self, model: Model) -> None:
        pass

    def carried_state(self, model: Model) -> dict[str, Tensor]:
        first = cast(LanguageModel, model).start_states(self.streams)
        self.before, self.after = copy.deepcopy(first), first
        return {str(number): part for number, part in enumerate(parts_of(self.after))}

    def batches(self, position: tuple[int, ...], spent: Callable[[], float]) -> Iterator[TrainingBatch]:
        """Yields the next window of every stream, without end.

        The streams start at even distances, from an offset that the seed chooses, and wrap around at the text's end.
        """
        streams = np.arange(self.streams)
        first = np.random.default_rng(self.config.training.seed).integers(self.epoch_size)
        starts = first + streams * self.epoch_size // self.streams
        places = starts[:, None] + np.arange(1 + self.window_length)
        for number in count(*position):
            for before, after in zip(parts_of(self.before), parts_of(self.after), strict=True):
                before.copy_(after.nan_to_num(0.0, 0.0, 0.0))  # A NaN from one step must not spoil all later ones.
                after.zero_()
            tokens = self.text.train[(places + number * self.window_length) % self.epoch_size]
            windows = TextWindows(tokens, streams, self.before, self.after)
            yield TrainingBatch(windows, windows.target_tokens, (number + 1,))

    def shapes(self) -> Iterator[Shape]:
        yield self.streams, self.window_length

    def validate(self, model: Model, backend: Backend) -> Scores:
        """Returns the loss per token and the bits per character of the held-out text.

        For speed, the text is cut into several streams that each begin from the initial state. `nmt lm score` reads a
        text as one stream, so its figures differ slightly.
        """
        predictor = Predictor(cast(LanguageModel, model), self.vocabulary, backend)
        length = len(self.valid) - 1
        streams = max(1, min(VALIDATION_STREAMS, length // SHORTEST_VALIDATION_STREAM))
        steps = length // streams
        tokens = self.valid.unfold(0, 1 + steps, steps)[:streams].T.to(model.device)
        states, total = predictor.model.start_states(streams), 0.0
        for start in range(0, steps, VALIDATION_CHUNK_TOKENS):
            losses, states = predictor.losses(tokens[start : start + VALIDATION_CHUNK_TOKENS + 1], states)
            total += losses.sum().item()
        loss = total / (streams * steps)
        return {"valid_loss": loss, "valid_bits_per_character": loss * length / len(self.text.valid) / math.log(2)}

    def rank(self, scores: Scores) -> tuple[float]:
        return (-scores["valid_loss"],)

    def describe(self, scores: Scores) -> str:
        return f"validation loss {scores['valid_loss']:.3f}, {scores['valid_bits_per_character']:.3f} bits a character"

    def sample(self, model: Model, backend: Backend) -> str:
        predictor = Predictor(cast(LanguageModel, model), self.vocabulary, backend)
        length = math.ceil(SAMPLE_CHARACTERS * self.epoch_size / self.text.characters)
        text = "".join(predictor.sample("", length, SearchSettings(temperature=0.8, seed=self.config.training.seed)))
        return " ".join(text.split())

    def conclude(self, run: Run, progress: Progress, training_loss: float | None) -> None:
        best, folder = progress.best, shlex.quote(str(run.path))
        if best:
            note(f"Kept the weights of step {best['step']:,}: {self.describe(best)}.")
        if progress.finished and (not best or best["valid_loss"] >= math.log(len(self.vocabulary))):
            advice = "Try a larger budget, more text or another learning rate."
            warn(f"this model predicts no better than guessing. {advice}")
        note(f"Next: nmt lm sample -m {folder}")
        if self.text_files.test:
            note(f"Then: nmt lm score {shlex.quote(str(self.text_files.test))} -m {folder}")
