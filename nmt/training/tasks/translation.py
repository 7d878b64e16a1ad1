"""Translation: batches of pairs, and validation by BLEU."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import cast

import torch

from nmt.backends import Backend
from nmt.backends.shapes import Shape
from nmt.corpora.formats.reader import shortened
from nmt.data.batches import Batches, IdPair, Position
from nmt.data.prepare import Prepared
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.limits import within_limit
from nmt.decoding.sentences import Diverged, SentenceTranslator
from nmt.evaluation.tokenizers import bleu_metric
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.model.interface import Model
from nmt.model.packing import Batch, Ids
from nmt.runs.folder import Run
from nmt.runs.progress import Progress
from nmt.settings.schema import Config, SearchSettings
from nmt.support.console import note, warn
from nmt.support.languages import length_unit, text_length
from nmt.training.counts import start_from_counts
from nmt.training.tasks import Scores, TrainingBatch

SYNTHETIC = "Using the built-in corpus, which is synthetic. For real data: --data wmt14 --langs en-de"
SHOWN_CHARACTERS = 200
SHORTEST_SHARE = 0.1  # Of the batches, that `training.short_first` starts with.
SURVEYED_PAIRS, SURVEYED_EPOCHS = 1_000_000, 5  # For the shapes of their batches.


class Pairs:
    """`Examples` of a source and its target."""

    def __init__(self, pairs: Sequence[tuple[Ids, Ids]]) -> None:
        self.pairs = pairs
        source_lengths, target_lengths = ([len(pair[side]) + 1 for pair in pairs] for side in (0, 1))
        self.source_tokens, self.target_tokens = sum(source_lengths), sum(target_lengths)
        self.shape: Shape = (len(pairs), max(source_lengths, default=0), max(target_lengths, default=0))
        self.size = self.target_tokens * self.shape[1]  # One long source widens a whole batch.

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, part: slice) -> "Pairs":
        return Pairs(self.pairs[part])

    def batch(self, device: torch.device, shape: Shape | None = None) -> Batch:
        return Batch.fixed(self.pairs, device, shape) if shape else Batch.of(self.pairs, device)


class TranslationTask:
    quicker = "the preset for a CPU: -c large"

    def __init__(self, config: Config, data: Prepared, languages: tuple[str, str], origin: Run | None = None) -> None:
        """`origin` is the run that this one resumes or starts from."""
        self.settings, self.vocabulary = config.training, data.vocabulary
        self.training = Batches(
            data.train, self.settings.batch_tokens, self.settings.seed, config.data.join, data.weights
        )
        self.fingerprint, self.epoch_size = data.fingerprint, self.training.epoch_size
        self.validation = [pair for pair in data.valid if within_limit(data.vocabulary, *pair)]
        self.greedy = SearchSettings(beam=1, max_output_ratio=config.search.max_output_ratio)
        self.source_language, target_language = languages
        self.bleu = bleu_metric(target_language, [target for _, target in self.validation], self.settings.tokenize)
        learned = origin.max_training_length if origin and origin.weights_file.exists() else 0
        self.facts = {"longest_source": max(learned, data.report.lengths[0]["longest"])}
        tests = ("".join(pair[side] + "\n" for pair in data.test).encode() for side in (0, 1))
        self.files = {f"test.{language}": text for language, text in zip(languages, tests, strict=True)}
        self.is_demo = config.data.is_demo
        self.introduction = [SYNTHETIC] * self.is_demo + data.report.lines()

    def initialize(self, model: Model) -> None:
        if self.settings.count_embeddings:
            note("Starting the embeddings from counts.")
            start_from_counts(cast(EncoderDecoder, model), self.training.store)

    def carry_for(self, model: Model) -> dict[str, torch.Tensor]:
        return {}

    def batches(self, position: tuple[int, ...], spent: Callable[[], float]) -> Iterator[TrainingBatch]:
        growing_until = self.settings.short_first
        for draw in self.training.draws(Position(*position)):
            longest_rank = max(SHORTEST_SHARE, spent() / growing_until) if growing_until else 1
            if draw.length_rank <= longest_rank:
                pairs = self.training.read(draw)
                if self.training.join > 1:
                    self._measure_joined(pairs)
                yield TrainingBatch(Pairs(pairs), sum(map(len, draw.lines)), draw.following)

    def _measure_joined(self, pairs: Sequence[IdPair]) -> None:
        """Joined lines are drawn at random, so the corpus does not say how long they get."""
        longest = self.facts["longest_source"]
        in_words = length_unit(self.source_language) == "words"
        for source, _ in pairs:
            if len(source) > longest or not in_words:  # A word has at least one subword.
                longest = max(longest, text_length(self.vocabulary.decode(source.tolist()), self.source_language))
        self.facts["longest_source"] = longest

    def shapes(self) -> Iterator[Shape]:
        """From the first batches, whatever the step, so that a resumed run pads as it did before."""
        pairs = 0
        for draw in self.training.draws(Position()):
            yield draw.shape
            pairs += len(draw.lines)
            if pairs >= min(SURVEYED_PAIRS, SURVEYED_EPOCHS * self.epoch_size):
                return

    def validate(self, model: Model, backend: Backend) -> Scores:
        """Cross-entropy a token, BLEU by greedy search, and the share of the commonest output."""
        if not self.validation:
            return {}
        sources, references = zip(*self.validation, strict=True)
        translator = self._translator(model, backend)
        try:
            forced = translator.score(sources, references)
            outputs = [best.text for best, *_ in translator.search_whole(sources)]
        except Diverged:  # That is a very bad score, not the end of the run.
            return {"valid_loss": math.nan, "valid_bleu": 0.0, "valid_same_output": 0.0}
        return {
            "valid_loss": -sum(one.log_prob for one in forced) / sum(len(one.tokens) for one in forced),
            "valid_bleu": self.bleu.corpus_score(outputs, [references]).score,
            "valid_same_output": (max(Counter(outputs).values()) - 1) / len(outputs),
        }

    def rank(self, scores: Scores) -> tuple[float, float]:
        """By BLEU. While that is still below 1 it is noise, and the loss decides."""
        loss = scores["valid_loss"]
        return max(scores["valid_bleu"], 1.0), -loss if loss is not None and math.isfinite(loss) else -math.inf

    def describe(self, scores: Scores) -> str:
        return f"validation loss {scores['valid_loss']:.3g}, BLEU {scores['valid_bleu']:.1f}"

    def sample(self, model: Model, backend: Backend) -> str:
        """The same source each time, of middling length, so that one can watch it get better."""
        if not self.validation:
            return ""
        source, _ = sorted(self.validation, key=lambda pair: len(pair[0]))[len(self.validation) // 3]
        ((found, *_),) = self._translator(model, backend).search_whole([source])
        return f"{shortened(source, SHOWN_CHARACTERS)}\n  {shortened(found.text, SHOWN_CHARACTERS)}"

    def _translator(self, model: Model, backend: Backend) -> SentenceTranslator:
        ensemble = Ensemble([model.eval()], backend, self.vocabulary.unwritable)
        return SentenceTranslator(ensemble, self.vocabulary, self.greedy)

    def conclude(self, run: Run, progress: Progress, training_loss: float | None) -> None:
        if best := progress.best:
            score = f"validation BLEU {best['valid_bleu']:.1f} by greedy search"
            note(f"Kept the weights of step {best['step']:,}: {score}.")
        if progress.finished and (symptom := self.symptom(best, training_loss)):
            warn(f"this model has not learned to translate: {symptom}. Try a larger budget, more data or another rate.")
        folder, test = shlex.quote(str(run.path)), shlex.quote(str(run.test_files[0]))
        if self.is_demo and run.config.model.attention == "none":
            note("Next: nmt train --attention bahdanau")
        else:
            note(f"Next: nmt translate -m {folder} {test}")
        note("Then: nmt eval --by-length" + ("" if run.path.parent == Path("runs") else f" -m {folder}"))

    def symptom(self, best: Scores, training_loss: float | None) -> str | None:
        """Why the model has evidently not learned to translate."""
        loss = best["valid_loss"] if best else training_loss
        if loss is None or loss >= math.log(len(self.vocabulary)):
            return "its loss is no better than guessing"
        if best and best["valid_same_output"] >= 0.5:
            return "it gives one sentence for most inputs"
        return "its BLEU is below 1" if best and best["valid_bleu"] < 1 else None
