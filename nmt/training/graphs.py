"""Updates in fixed shapes, each recorded once and then replayed: `training.graphs`.

The first batch of a shape is computed as usual, and the step is recorded. The second is computed both ways, and
compared. From the third on, the step is only replayed. If memory runs out, the shapes that are replayed
stay, and no others are added. Whatever else goes wrong, ordinary updates take over.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nmt.backends import Backend, graphs
from nmt.backends.check import gradient, relative_difference, tolerance
from nmt.backends.shapes import Bound, Shape, choose_shapes, fitting_shape, slots
from nmt.model.interface import Model
from nmt.settings.schema import ModelSettings, TrainingSettings
from nmt.support.console import counted, note
from nmt.support.errors import first_cause, first_line, is_out_of_memory
from nmt.training.distributed import World
from nmt.training.tasks import Examples
from nmt.training.update import Scalars, StopAfterUpdate, Updater, seed_step

ON_UNASKED = False  # What `auto` means on a GPU. It waits for `scripts/gpu-check` to pass on one.

BYTES_A_TOKEN, BYTES_A_PAIR = 90, 4.5  # For each unit of width, by `scripts/graph-memory`.
STEP_SHARE = 0.3  # A new shape's step runs beside the graphs' pool.
LEAST_FITTING, MOST_PIECES = 0.95, 8
POOL_SPARE = 1.05
CHECKED_ROWS = 8

Snapshot = dict[str, dict[str, Tensor]]


class Disagreement(Exception):
    """Two ways to one result gave two."""


@dataclass
class Graph:
    batches: list[Any]  # The tensors that a replay reads, for each piece.
    replay: Callable[[], None] | None = None
    trusted: bool = False


def build_updater(
    model: Model, settings: TrainingSettings, dtype: torch.dtype, world: World, shapes: Callable[[], Iterable[Shape]]
) -> Updater:
    """`shapes` gives those of the batches to come, or of a fair sample."""
    wanted = ON_UNASKED and model.device.type == "cuda" if settings.graphs == "auto" else settings.graphs
    obstacles = {
        "under torchrun": world.size > 1,
        "with training.accumulate": (settings.accumulate or 1) > 1,
        "with adadelta": settings.optimizer == "adadelta",  # On a CPU, where it is tested, its rate is no tensor.
    }
    obstacle = next((name for name, applies in obstacles.items() if applies), None)
    if wanted and obstacle and world.leads:
        note(f"Training without graphs, which do not work {obstacle}.")
    if wanted and not obstacle:
        memory = torch.cuda.mem_get_info(model.device)[1] if model.device.type == "cuda" else math.inf
        return GraphUpdater(model, settings, dtype, *shapes_within(model.settings, memory, list(shapes())))
    return Updater(model, settings, dtype, world)


def step_bytes(model: ModelSettings, shapes: np.ndarray) -> np.ndarray:
    """(..., 1 + sides) -> (...): about the memory that a step in each shape takes.

    It grows with the tokens, B x (S + T), and with attention's pairs of positions, B x S x T.
    """
    is_transformer = model.attention == "transformer"  # Its hidden size is that of the feed-forward layers.
    token_bytes = BYTES_A_TOKEN * model.layers * (model.embedding_size if is_transformer else model.hidden_size)
    keeps_pairs = model.has_attention and not is_transformer
    pair_bytes = BYTES_A_PAIR * (model.attention_size or model.hidden_size) if keeps_pairs else 0
    return token_bytes * slots(shapes) + pair_bytes * shapes.prod(-1)


def memory_bound(model: ModelSettings, memory: float) -> Bound:
    """Allows the shapes whose step takes a small enough share of so many bytes."""
    return lambda shapes: step_bytes(model, shapes) <= STEP_SHARE * memory


def shapes_within(model: ModelSettings, memory: float, needed: list[Shape]) -> tuple[list[Shape], int]:
    """The shapes for these batches, and the pieces that each is cut into so that nearly all fit the memory."""
    fits = memory_bound(model, memory)
    for pieces in range(1, MOST_PIECES + 1):
        of_pieces = [piece_shape(shape, pieces) for shape in needed]
        if fits(np.array(of_pieces, float)).mean() >= LEAST_FITTING:
            break
    return choose_shapes(of_pieces, fits=fits), pieces


def piece_shape(shape: Shape, pieces: int) -> Shape:
    return math.ceil(shape[0] / pieces), *shape[1:]


def pool_bytes(model: ModelSettings, shapes: list[Shape]) -> int:
    return int(POOL_SPARE * max((step_bytes(model, np.array(shape, float)) for shape in shapes), default=0))


class GraphUpdater(Updater):
    def __init__(
        self, model: Model, settings: TrainingSettings, dtype: torch.dtype, shapes: list[Shape], pieces: int = 1
    ) -> None:
        """A graph computes a batch in so many `pieces`, one after the other, each in the same shape."""
        super().__init__(model, settings, dtype, World())
        self.graph_pieces = pieces
        self.shapes, self.recorder = shapes, graphs.find_recorder(self.device, pool_bytes(model.settings, shapes))
        self.graphs: dict[Shape, Graph] = {}
        self.inputs = model.output.weight.new_zeros(len(Scalars._fields))
        self.steps: Counter[str] = Counter()  # By how they were computed: `replayed`, `padded` or `ordinary`.
        self.reported_replays, self.failure = 0, ""
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["capturable"] = True

    def update(self, examples: Examples, rate: float, step: int) -> None:
        shape = fitting_shape(self.shapes, piece_shape(examples.shape, self.graph_pieces))
        if (
            shape
            and len(examples) >= self.graph_pieces
            and self._update_in(shape, examples, self.scalars(examples, rate, step), step)
        ):
            return
        self.steps["ordinary"] += 1
        super().update(examples, rate, step)

    def _update_in(self, shape: Shape, examples: Examples, scalars: Scalars, step: int) -> bool:
        """Returns whether the update was made. If not, nothing has changed."""
        graph = self.graphs.get(shape)
        if graph and graph.replay and graph.trusted:
            self._load(graph, examples, shape, scalars, step)
            graph.replay()
            self.steps["replayed"] += 1
            return True
        before = self._snapshot()
        try:
            graph = graph or self._new_graph(examples, shape)
            self._load(graph, examples, shape, scalars, step)
            with self.recorder.warming_up() if self.recorder else nullcontext():
                self._step(*graph.batches)
            if self.recorder:
                self._record_or_compare(self.recorder, graph, before, step)
        except graphs.CaptureFailed as error:
            self.failure = first_line(first_cause(error))
            advice = "The run is saved. Go on with --resume --set training.graphs=false."
            raise StopAfterUpdate(
                f"step {step:,} could not be recorded as a graph: {self.failure}. {advice}"
            ) from error
        except Exception as error:
            self.failure, is_short_of_memory = first_line(first_cause(error)), is_out_of_memory(error)
        else:
            self.steps["padded"] += 1
            return True
        self._roll_back(before)
        self.graphs = {one: graph for one, graph in self.graphs.items() if is_short_of_memory and graph.trusted}
        self.shapes = [one for one in self.shapes if one in self.graphs]
        self.recorder = self.recorder if self.graphs else None  # That frees their memory.
        going_on = f"with the {counted(len(self.graphs), 'graph')} so far" if self.graphs else "without graphs"
        note(f"Going on {going_on}, from step {step:,}: {self.failure}")
        return False

    def take_report(self) -> dict[str, Any]:
        """With the steps that were replayed since the last report, and why graphs were given up, if they were."""
        replayed, self.reported_replays = self.steps["replayed"] - self.reported_replays, self.steps["replayed"]
        failure = {"graphs_failure": self.failure} if self.failure else {}
        return super().take_report() | {"replayed_steps": replayed} | failure

    def _new_graph(self, examples: Examples, shape: Shape) -> Graph:
        """Padding is checked on a few rows, since a whole batch would take as much memory as another step."""
        few = examples[: min(CHECKED_ROWS, shape[0])]
        batches = few.batch(self.device, (min(shape[0], len(few) + 1), *shape[1:])), few.batch(self.device)
        backend = Backend(self.backend.name) if self.device.type == "cpu" else self.backend
        found, expected = (gradient(self.model, backend, batch) for batch in batches)
        if (difference := relative_difference(found, expected)) > tolerance(self.device):
            raise Disagreement(f"padding changes this model's gradient by {difference:.1%}")
        return self.graphs.setdefault(shape, Graph(self.padded(examples, shape, self.device)))

    def padded(self, examples: Examples, shape: Shape, device: torch.device) -> list[Any]:
        return [examples[piece :: self.graph_pieces].batch(device, shape) for piece in range(self.graph_pieces)]

    def _load(self, graph: Graph, examples: Examples, shape: Shape, scalars: Scalars, step: int) -> None:
        """Puts all that differs from step to step where the graph reads it. A replay takes the generator's seed too."""
        fresh = [tensor for batch in self.padded(examples, shape, torch.device("cpu")) for tensor in batch.tensors()]
        fresh.append(torch.tensor(scalars, dtype=self.inputs.dtype))
        read = [tensor for batch in graph.batches for tensor in batch.tensors()]
        for kept, new in zip([*read, self.inputs], fresh, strict=True):
            kept.copy_(new.pin_memory() if kept.is_cuda else new, non_blocking=kept.is_cuda)
        seed_step(self.device, self.settings.seed, step, 0)

    def _step(self, *batches: Any) -> None:
        scalars = Scalars(*self.inputs.unbind())
        self.model.train().zero_grad()
        loss = torch.stack([self.backward(batch) for batch in batches]).sum()
        self.latest_loss.copy_(loss / scalars.tokens)
        self.apply(loss, scalars)

    def _record_or_compare(self, recorder: graphs.Recorder, graph: Graph, before: Snapshot, step: int) -> None:
        """Leaves the state as the step that was just computed left it."""
        expected, loss = self._snapshot(), self.latest_loss.clone()
        if graph.replay is None:
            graph.replay = recorder.record(lambda: self._step(*graph.batches))
        else:
            self._roll_back(before)
            seed_step(self.device, self.settings.seed, step, 0)
            graph.replay()
            self._compare(before, expected)
            graph.trusted = True
        self._roll_back(expected)
        self.latest_loss.copy_(loss)

    def _compare(self, before: Snapshot, expected: Snapshot) -> None:
        for group, tensors in self.live_state().items():
            errors = [(tensor.double() - expected[group][name].double()) for name, tensor in tensors.items()]
            changes = [(expected[group][name].double() - before[group][name].double()) for name in tensors]
            error, change = map(torch.nn.utils.get_total_norm, (errors, changes))
            if not error <= tolerance(self.device) * change:
                raise Disagreement(f"a replay differs from ordinary training, in the {group}")

    def _snapshot(self) -> Snapshot:
        groups = self.live_state().items()
        return {group: {name: tensor.detach().clone() for name, tensor in tensors.items()} for group, tensors in groups}

    @torch.no_grad()
    def _roll_back(self, snapshot: Snapshot) -> None:
        """In place, since graphs hold on to these tensors. An optimizer's state starts at zero."""
        for group, tensors in self.live_state().items():
            for name, tensor in tensors.items():
                earlier = snapshot.get(group, {}).get(name)
                tensor.copy_(torch.zeros_like(tensor) if earlier is None else earlier)
