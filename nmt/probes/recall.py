"""Can a cell learn to name one item that it read a known number of steps ago, among distractors?"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from statistics import fmean, median

import torch
from torch import Tensor, nn

from nmt.backends.fast import FastOps
from nmt.backends.sequences import by_kernel
from nmt.model.cells import LSTM, Elman, Linear
from nmt.model.language import rectangle
from nmt.model.ops import CellState, Ops, linear_layer
from nmt.probes.sweep import Measurement, Row, Sweep, clipped_step
from nmt.settings.kinds import CELLS
from nmt.settings.schema import ModelSettings

ITEMS = 8  # And as many distractors, which are other symbols.
CHANCE, SOLVED = 1 / ITEMS, 0.9
LEAD = 5  # Distractors before the item, so that it does not meet an empty state.
EMBEDDING_SIZE, BATCH, TEST_BATCHES = 16, 32, 16
FLAWLESS_BATCHES = 10  # In a row. They end a training early.

Point = tuple[str, str, int, int | None]  # A cell, its initialisation, its width and the truncation.


class RecallModel(nn.Module):
    def __init__(self, cell: str, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(2 * ITEMS, EMBEDDING_SIZE)
        self.cell = CELLS[cell](EMBEDDING_SIZE, width)
        self.answer = linear_layer(width, ITEMS)

    def forward(self, symbols: Tensor, truncation: int | None) -> Tensor:
        """Returns logits (B, ITEMS) for symbols (T, B). The gradient goes back only `truncation` steps."""
        state = self.cell.zero_state(symbols.shape[1])
        if truncation and truncation < len(symbols):
            with torch.no_grad():
                state = self._read(symbols[:-truncation], state)
            symbols = symbols[-truncation:]
        return self.answer(self._read(symbols, state)[0])

    def _read(self, symbols: Tensor, state: CellState) -> CellState:
        """Returns the state after `symbols`, by the route that is quickest for a narrow cell of this kind."""
        job = (self.cell, self.embedding(symbols.flatten()), None, rectangle(*symbols.shape, symbols.device), state)
        if type(self.cell) is LSTM:  # A subclass may have a step of its own.
            return by_kernel(*job, state[0].dtype)[1]
        ops = FastOps() if symbols.is_cuda or type(self.cell) is Linear else Ops()
        return ops.recur(*job)[1]


def draw_task(distance: int, mixed: bool = False) -> tuple[Tensor, Tensor]:
    """Returns symbols (LEAD + distance, B), and the item (B,) that is `distance` from the end, or nearer if `mixed`."""
    symbols = torch.randint(ITEMS, 2 * ITEMS, (LEAD + distance, BATCH))
    items = torch.randint(ITEMS, (BATCH,))
    back = torch.randint(1, distance + 1, (BATCH,)) if mixed else distance
    symbols[-back, torch.arange(BATCH)] = items
    return symbols, items


@dataclass(frozen=True)
class RecallExperiment:
    cell: str
    init: str
    """`standard`, or `long`: gates with memories of up to the distance (chrono), or for Elman a rotation."""
    width: int
    truncation: int | None
    max_updates: int
    rate: float
    mixed: bool
    distance: int = 1
    seed: int = 1

    @property
    def model(self) -> ModelSettings:
        return ModelSettings(cell=self.cell)

    def run(self, device: torch.device) -> Row:
        torch.manual_seed(self.seed)
        model = RecallModel(self.cell, self.width)
        if self.init == "long" and isinstance(model.cell, Elman):
            nn.init.orthogonal_(model.cell.state.weight)
        elif self.init == "long":
            model.cell.remember_for(self.distance)
        optimizer = torch.optim.Adam(model.to(device).parameters(), self.rate, fused=True)

        def attempt(mixed: bool) -> tuple[Tensor, float]:
            symbols, items = (part.to(device) for part in draw_task(self.distance, mixed))
            logits = model(symbols, self.truncation)
            accuracy = (logits.argmax(1) == items).float().mean().item()
            return nn.functional.cross_entropy(logits, items), accuracy

        recent: deque[float] = deque(maxlen=FLAWLESS_BATCHES)
        updates = 0
        while updates < self.max_updates and sum(recent) < FLAWLESS_BATCHES:
            loss, accuracy = attempt(self.mixed)
            recent.append(attempt(False)[1] if self.mixed and accuracy == 1 else accuracy)
            clipped_step(optimizer, loss)
            updates += 1
        with torch.no_grad():
            return {"accuracy": fmean(attempt(False)[1] for _ in range(TEST_BATCHES)), "updates": updates}


def _try_distances(sweep: Sweep, distances: Sequence[int], seeds: Sequence[int], base: RecallExperiment) -> Row:
    """Tries ever longer distances, until no seed reaches twice chance. Each failure would take the whole budget."""
    results = []
    for distance in distances:
        # A truncation beyond the first symbol changes nothing, and the untruncated result may be cached.
        cut = base.truncation if (base.truncation or 0) < LEAD + distance else None
        found = [sweep.result(replace(base, distance=distance, seed=seed, truncation=cut)) for seed in seeds]
        result = {key: [row[key] for row in found] for key in ("accuracy", "updates")}
        results.append({"distance": distance, **result})
        if max(result["accuracy"]) < 2 * CHANCE:
            break
    metadata = {key: getattr(base, key) for key in ("cell", "init", "width", "truncation")}
    return metadata | find_cliff(results) | {"distances": results}


def find_cliff(results: Sequence[Row]) -> Row:
    """Returns the last distance that is solved and the first that is not, by the median accuracy over seeds."""
    solved = len(list(takewhile(lambda result: median(result["accuracy"]) >= SOLVED, results)))
    return {
        "solved_up_to": results[solved - 1]["distance"] if solved else None,
        "fails_at": results[solved]["distance"] if solved < len(results) else None,
    }


def measure_recall(
    sweep: Sweep, grid: Iterable[Point], distances: list[int], seeds: list[int], updates: int, rate: float, mixed: bool
) -> Measurement:
    experiments = [RecallExperiment(*point, updates, rate, mixed) for point in grid]
    rows = sweep.map("recall", partial(_try_distances, sweep, distances, seeds), experiments)
    settings = {"distances": distances, "seeds": seeds, "updates": updates, "rate": rate, "mixed": mixed}
    return Measurement("recall", settings | {"chance": CHANCE}, rows)
