"""The bottleneck with the language taken out: the encoder-decoder copies random symbols."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nmt.data.vocabulary import EOS
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.search import Search
from nmt.model.build import build_model
from nmt.probes.sweep import Measurement, Row, Sweep
from nmt.settings.schema import ModelSettings, SearchSettings, TrainingSettings
from nmt.training.distributed import Processes
from nmt.training.optimizers import learning_rate_factor
from nmt.training.tasks.translation import Pairs
from nmt.training.update import Updater

SYMBOLS, FIRST_SYMBOL = 16, EOS + 1
CHANCE, CARRIED = 1 / SYMBOLS, 0.9
RECIPE: Row = {"embedding_size": 32, "attention_size": 32, "tie_embeddings": False}
RECIPE |= {"memory_span": 20, "layer_norm": True, "dropout": 0.0}
TRAINING = TrainingSettings(learning_rate=0.01, label_smoothing=0.0, batch_tokens=500, decay=0.4)
TEST_SEQUENCES = 100
GOOD_LOSS, GROWTH = 0.5, 1.03  # Training lengths grow by this much after a batch of long ones goes well.


def random_sequences(random: np.random.Generator, count: int, length: int) -> np.ndarray:
    return random.integers(FIRST_SYMBOL, FIRST_SYMBOL + SYMBOLS, (count, length))


@dataclass(frozen=True)
class CopyExperiment:
    attention: str
    cell: str
    width: int
    seed: int
    lengths: Sequence[int]
    max_tokens: int

    @property
    def model(self) -> ModelSettings:
        return ModelSettings(attention=self.attention, cell=self.cell, hidden_size=self.width, **RECIPE)

    def run(self, device: torch.device) -> Row:
        torch.manual_seed(self.seed)
        model = build_model(self.model, FIRST_SYMBOL + SYMBOLS).to(device)
        updater = Updater(model, TRAINING, torch.float32, Processes())
        found: Row = {key: getattr(self, key) for key in ("attention", "cell", "width", "seed")}
        found["trained_up_to"] = self._train(updater)
        ensemble = Ensemble([model.eval()], updater.backend)
        copies = [self._test(ensemble, length) for length in self.lengths]
        carried = [copy["length"] for copy in copies if copy["accuracy"] >= CARRIED]
        return found | {"copies": copies, "longest_carried": max(carried, default=None)}

    def _train(self, updater: Updater) -> int:
        """Trains with a curriculum, in which the length grows as it is mastered. Returns the last length."""
        random = np.random.default_rng([self.seed, 0])
        longest, spent, step = 3.0, 0.0, 0
        while spent < 1:
            limit = min(int(longest), max(self.lengths))
            length = max(random.integers(1, limit + 1, 2))
            sequences = random_sequences(random, max(4, TRAINING.batch_tokens // (length + 1)), length)
            before, step = spent, step + 1
            spent += len(sequences) * (length + 1) / self.max_tokens
            examples = Pairs([(sequence, sequence) for sequence in sequences])
            updater.check_backend(examples)
            updater.update(examples, TRAINING.learning_rate * learning_rate_factor(TRAINING, before, spent), step)
            loss = updater.take_report()["loss"]
            if length >= 0.9 * limit and loss is not None and loss < GOOD_LOSS:
                longest *= GROWTH
        return limit

    def _test(self, ensemble: Ensemble, length: int) -> Row:
        """Scores copies made by greedy search, so an error affects what follows. A symbol must be in its place."""
        sources = random_sequences(np.random.default_rng([self.seed, length]), TEST_SEQUENCES, length).tolist()
        found = Search(ensemble.start(sources), sources, SearchSettings(beam=1, max_output_ratio=1)).run()
        return {"length": length, **score_copies(sources, [best[0].ids if best else [] for best in found])}


def score_copies(sources: Sequence[list[int]], outputs: Sequence[list[int]]) -> Row:
    pairs = list(zip(sources, outputs, strict=True))
    right = sum(wanted == written for pair in pairs for wanted, written in zip(*pair, strict=False))
    return {
        "accuracy": right / sum(max(map(len, pair)) for pair in pairs),
        "exact": sum(source == output for source, output in pairs) / len(pairs),
    }


def measure_capacity(
    sweep: Sweep, grid: Iterable[tuple[str, str, int]], lengths: list[int], max_tokens: int, seeds: list[int]
) -> Measurement:
    """Trains and tests a model for each seed and each entry of `grid`, an (attention, cell, width)."""
    experiments = [CopyExperiment(*point, seed, lengths, max_tokens) for point in grid for seed in seeds]
    settings = {"lengths": lengths, "max_tokens": max_tokens, "seeds": seeds, "chance": CHANCE}
    return Measurement("capacity", settings, sweep.map("capacity", sweep.result, experiments))
