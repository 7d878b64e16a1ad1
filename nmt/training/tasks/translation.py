"""The translation task: batches of sentence pairs, and validation by BLEU."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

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
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.runs.progress import Progress
from nmt.runs.teacher_record import scored_against
from nmt.settings.schema import Config, SearchSettings
from nmt.support.console import note, warn
from nmt.support.languages import length_unit, text_length
from nmt.training.counts import start_from_counts
from nmt.training.tasks import Scores, TrainingBatch

SYNTHETIC = "Using the built-in corpus, which is synthetic. For real data: --data wmt14 --langs en-de"
SHOWN_CHARACTERS = 200
CURRICULUM_START = 0.1  # The length curriculum starts with this fraction of the batches: the shortest.
SURVEYED_PAIRS, SURVEYED_EPOCHS = 1_000_000, 5  # `shapes` looks at no more of the corpus than either of these.


class Pairs:
    """The `Examples` of translation: pairs of source ids and target ids. Their token counts include EOS."""

    def __init__(self, pairs: Sequence[tuple[Ids, Ids]]) -> None:
        self.pairs = pairs
        source_lengths = [len(source) + 1 for source, _ in pairs]
        target_lengths = [len(target) + 1 for _, target in pairs]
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
    """The `Task` of translating. `Task` says what each of its methods is for."""

    advice_if_slow = "the preset for a CPU: -c large"

    def __init__(
        self,
        config: Config,
        data: Prepared,
        languages: tuple[str, str],
        origin: Run | None = None,
        rules: DataRules = CURRENT_RULES,
    ) -> None:
        """Sets up batches and validation. `origin` is the run that this one resumes or fine-tunes, if any."""
        self.settings, self.vocabulary = config.training, data.vocabulary
        self.training = Batches(
            data.train, self.settings.batch_tokens, self.settings.seed, config.data.join, data.weights
        )
        self.data_rules = rules
        self.fingerprint, self.epoch_size = data.fingerprint, self.training.epoch_size
        self.validation = [pair for pair in data.valid if within_limit(data.vocabulary, *pair)]
        self.greedy = SearchSettings(beam=1, max_output_ratio=config.search.max_output_ratio)
        self.source_language, target_language = languages
        self.bleu = bleu_metric(target_language, [target for _, target in self.validation], self.settings.tokenize)
        longest_before = origin.max_training_length if origin and origin.weights_file.exists() else 0
        self.metadata: dict[str, Any] = {"longest_source": max(longest_before, data.report.lengths[0]["longest"])}
        self.against = ""
        if teacher := data.metadata.get("teacher"):
            self.metadata["teacher"] = teacher
            self.against = scored_against(teacher)
        test_texts = ("".join(pair[side] + "\n" for pair in data.test).encode() for side in (0, 1))
        self.files = {f"test.{language}": text for language, text in zip(languages, test_texts, strict=True)}
        self.is_demo = config.data.is_demo
        self.introduction = data.report.lines()
        if self.is_demo:
            self.introduction = [SYNTHETIC, *self.introduction]

    def initialize(self, model: Model) -> None:
        if self.settings.count_embeddings:
            note("Initializing the embeddings from co-occurrence counts.")
            start_from_counts(cast(EncoderDecoder, model), self.training.store)

    def carried_state(self, model: Model) -> dict[str, torch.Tensor]:
        return {}

    def batches(self, position: tuple[int, ...], spent: Callable[[], float]) -> Iterator[TrainingBatch]:
        """Yields batches without end. The length curriculum skips those that are still too long."""
        curriculum_end = self.settings.short_first
        for draw in self.training.draws(Position(*position)):
            max_length_rank = max(CURRICULUM_START, spent() / curriculum_end) if curriculum_end else 1
            if draw.length_rank <= max_length_rank:
                pairs = self.training.read(draw)
                if self.training.join > 1:
                    self._measure_joined(pairs)
                yield TrainingBatch(Pairs(pairs), sum(map(len, draw.lines)), draw.next_position)

    def _measure_joined(self, pairs: Sequence[IdPair]) -> None:
        """Updates the length of the longest source trained on, in words or characters.

        With `data.join`, pairs are joined at random, so the corpus alone does not say how long a source gets.
        """
        longest = self.metadata["longest_source"]
        in_words = length_unit(self.source_language) == "words"
        for source, _ in pairs:
            # A word has at least one subword, so a source with few subwords need not be decoded.
            if len(source) > longest or not in_words:
                longest = max(longest, text_length(self.vocabulary.decode(source.tolist()), self.source_language))
        self.metadata["longest_source"] = longest

    def shapes(self) -> Iterator[Shape]:
        """Yields the shapes of the run's first batches, so that a resumed run pads as it did before."""
        pairs = 0
        for draw in self.training.draws(Position()):
            yield draw.shape
            pairs += len(draw.lines)
            if pairs >= min(SURVEYED_PAIRS, SURVEYED_EPOCHS * self.epoch_size):
                return

    def validate(self, model: Model, backend: Backend) -> Scores:
        """Returns the cross-entropy per token, BLEU by greedy search, and how often the commonest output repeats."""
        if not self.validation:
            return {}
        sources, references = zip(*self.validation, strict=True)
        translator = self._translator(model, backend)
        try:
            forced = translator.score(sources, references)
            outputs = [best.text for best, *_ in translator.search_whole(sources)]
        except Diverged:  # This counts as a very bad score, and does not end the run.
            return {"valid_loss": math.nan, "valid_bleu": 0.0, "valid_same_output": 0.0}
        return {
            "valid_loss": -sum(one.log_prob for one in forced) / sum(len(one.tokens) for one in forced),
            "valid_bleu": self.bleu.corpus_score(outputs, [references]).score,
            "valid_same_output": (max(Counter(outputs).values()) - 1) / len(outputs),
        }

    def rank(self, scores: Scores) -> tuple[float, float]:
        """Ranks by BLEU, and then by the loss. BLEU below 1 is noise, so there the loss alone decides."""
        loss = scores["valid_loss"]
        if loss is None or not math.isfinite(loss):
            loss = math.inf
        return max(scores["valid_bleu"], 1.0), -loss

    def describe(self, scores: Scores) -> str:
        return f"validation loss {scores['valid_loss']:.3g}, BLEU {scores['valid_bleu']:.1f}{self.against}"

    def sample(self, model: Model, backend: Backend) -> str:
        """Returns a source and its translation. The source is always the same, so that one can watch the progress."""
        if not self.validation:
            return ""
        source, _ = sorted(self.validation, key=lambda pair: len(pair[0]))[len(self.validation) // 3]
        best = self._translator(model, backend).search_whole([source])[0][0]
        return f"{shortened(source, SHOWN_CHARACTERS)}\n  {shortened(best.text, SHOWN_CHARACTERS)}"

    def _translator(self, model: Model, backend: Backend) -> SentenceTranslator:
        ensemble = Ensemble([model.eval()], backend, self.vocabulary.unwritable)
        return SentenceTranslator(ensemble, self.vocabulary, self.greedy)

    def conclude(self, run: Run, progress: Progress, training_loss: float | None) -> None:
        if best := progress.best:
            score = f"validation BLEU {best['valid_bleu']:.1f} by greedy search{self.against}"
            note(f"Kept the weights of step {best['step']:,}: {score}.")
        if progress.finished and (symptom := self.symptom(best, training_loss)):
            advice = "Try a larger budget, more data or another learning rate."
            warn(f"this model has not learned to translate: {symptom}. {advice}")
        folder, test = shlex.quote(str(run.path)), shlex.quote(str(run.test_files[0]))
        if self.is_demo and run.config.model.attention == "none":
            note("Next: nmt train --attention bahdanau")
        else:
            note(f"Next: nmt translate -m {folder} {test}")
        if "teacher" in self.metadata:
            note(f"Then: nmt export {folder} -o my-model --int8")
        else:
            note("Then: nmt eval --by-length" + ("" if run.path.parent == Path("runs") else f" -m {folder}"))

    def symptom(self, best: Scores, training_loss: float | None) -> str | None:
        """Returns the evidence that the model has not learned to translate, or None if there is none."""
        loss = best["valid_loss"] if best else training_loss
        if loss is None or loss >= math.log(len(self.vocabulary)):
            return "its loss is no better than guessing"
        if best and best["valid_same_output"] >= 0.5:
            return "it gives one sentence for most inputs"
        if best and best["valid_bleu"] < 1:
            return "its BLEU is below 1"
        return None
