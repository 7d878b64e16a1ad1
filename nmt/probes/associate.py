"""Associative recall (Arora et al. 2023): N key-value pairs are read, and then each key is asked for its value."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.backends.fast import FastOps
from nmt.model.language import rectangle
from nmt.model.ops import linear_layer
from nmt.probes.sweep import Measurement, Row, Sweep, clipped_step
from nmt.settings.kinds import CELLS
from nmt.settings.schema import ModelSettings

ATTENTION = "attention"  # What the probe takes in place of a cell's name.
KEYS, VALUES = 256, 32
CHANCE, RECALLED = 1 / VALUES, 0.9
EMBEDDING_SIZE = 32
ANSWERS_IN_A_BATCH, TEST_BATCHES = 256, 8
RATE, DECAY = 0.01, 0.3
GOOD_ACCURACY, GROWTH = 0.7, 1.05  # The curriculum's limit grows by this factor after a good batch near that limit.


class AssociationModel(nn.Module):
    """A step reads a key with its value, or with a blank. All kinds have the same embeddings and the same answer."""

    def __init__(self, kind: str, width: int) -> None:
        super().__init__()
        self.width = width
        self.key, self.value = nn.Embedding(KEYS, EMBEDDING_SIZE), nn.Embedding(VALUES + 1, EMBEDDING_SIZE)
        self.cell = None if kind == ATTENTION else CELLS[kind](2 * EMBEDDING_SIZE, width)
        if self.cell is None:
            self.projections = linear_layer(2 * EMBEDDING_SIZE, 3 * width)
        else:
            self.cell.remember_for(KEYS)
        self.hidden, self.answer = linear_layer(width + EMBEDDING_SIZE, 2 * width), linear_layer(2 * width, VALUES)

    def forward(self, keys: Tensor, values: Tensor, asked: Tensor) -> Tensor:
        """Returns logits (N, B, VALUES) for the keys `asked`, after reading `keys` with `values`. Each is (N, B)."""
        shown = torch.cat([values, torch.full_like(values, VALUES)])
        inputs = torch.cat([self.key(torch.cat([keys, asked])), self.value(shown)], dim=-1)
        found = torch.cat([self._read(inputs)[-len(asked) :], self.key(asked)], dim=-1)
        return self.answer(F.gelu(self.hidden(found)))

    def _read(self, inputs: Tensor) -> Tensor:
        """Returns the outputs (T, B, width) of the cell or of attention, for inputs (T, B, 2E)."""
        if self.cell is None:
            queries, keys, values = self.projections(inputs).transpose(0, 1).chunk(3, dim=-1)
            return F.scaled_dot_product_attention(queries, keys, values, is_causal=True).transpose(0, 1)
        steps, streams, _ = inputs.shape
        layout, state = rectangle(steps, streams, inputs.device), self.cell.zero_state(streams)
        return FastOps().recur(self.cell, inputs.flatten(0, 1), None, layout, state)[0].view(steps, streams, -1)

    def numbers_held(self, pairs: int) -> int:
        """Returns how many numbers hold the pairs: a cell's whole state, or attention's keys and values."""
        return 2 * self.width * pairs if self.cell is None else sum(part.numel() for part in self.cell.zero_state(1))


def draw_task(pairs: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns keys, their values, the keys in another order, and the values in that order: each (pairs, B)."""
    streams = max(1, ANSWERS_IN_A_BATCH // pairs)
    keys, values = torch.rand(KEYS, streams).argsort(0)[:pairs], torch.randint(VALUES, (pairs, streams))
    order = torch.rand(pairs, streams).argsort(0)
    return keys, values, keys.gather(0, order), values.gather(0, order)


@dataclass(frozen=True)
class AssociationExperiment:
    kind: str
    width: int
    seed: int
    pairs: list[int]
    updates: int

    @property
    def model(self) -> ModelSettings:
        return ModelSettings() if self.kind == ATTENTION else ModelSettings(cell=self.kind)

    def run(self, device: torch.device) -> Row:
        torch.manual_seed(self.seed)
        model = AssociationModel(self.kind, self.width).to(device)
        found: Row = {"kind": self.kind, "width": self.width, "seed": self.seed}
        found["trained_up_to"] = self._train(model, device)
        with torch.no_grad():
            tests = [
                {
                    "pairs": pairs,
                    "accuracy": fmean(_attempt(model, pairs, device)[1] for _ in range(TEST_BATCHES)),
                    "numbers_held": model.numbers_held(pairs),
                }
                for pairs in self.pairs
            ]
        recalled = [test["pairs"] for test in tests if test["accuracy"] >= RECALLED]
        return found | {"tests": tests, "most_recalled": max(recalled, default=None)}

    def _train(self, model: AssociationModel, device: torch.device) -> int:
        """Trains with a curriculum, in which the number of pairs grows as it is mastered. Returns the last number."""
        optimizer, most = torch.optim.Adam(model.parameters(), RATE, fused=True), 2.0
        for update in range(self.updates):
            limit = min(int(most), max(self.pairs))
            pairs = int(torch.randint(1, limit + 1, (2,)).max())
            loss, accuracy = _attempt(model, pairs, device)
            optimizer.param_groups[0]["lr"] = RATE * min(1, (1 - update / self.updates) / DECAY)
            clipped_step(optimizer, loss)
            if pairs >= 0.8 * limit and accuracy >= GOOD_ACCURACY:
                most = min(most * GROWTH, KEYS)
        return limit


def _attempt(model: AssociationModel, pairs: int, device: torch.device) -> tuple[Tensor, float]:
    """Returns the loss and the accuracy on a new batch. Only the answers count."""
    *task, answers = (part.to(device) for part in draw_task(pairs))
    logits = model(*task)
    loss = F.cross_entropy(logits.flatten(0, 1), answers.flatten())
    return loss, (logits.argmax(-1) == answers).float().mean().item()


def measure_association(
    sweep: Sweep, kinds: Iterable[str], width: int, pairs: list[int], updates: int, seeds: Sequence[int]
) -> Measurement:
    experiments = [AssociationExperiment(kind, width, seed, pairs, updates) for kind in kinds for seed in seeds]
    rows = sweep.map("associate", sweep.result, experiments)
    settings = {"pairs": pairs, "width": width, "updates": updates, "seeds": list(seeds), "chance": CHANCE}
    return Measurement("associate", settings, rows)
