"""Training with CUDA graphs (`training.graphs`): batches are padded to a few shapes, and each shape has one graph.

For the first batch of a shape, the update is computed as usual and recorded. For the second, it is both computed and
replayed, and the results are compared. From the third on, it is only replayed. If memory runs out, the graphs that
have passed the comparison stay in use, and no others are added. After any other error, ordinary updates take over.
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
from nmt.training.distributed import Processes
from nmt.training.tasks import Examples
from nmt.training.update import Scalars, StopAfterUpdate, Updater, seed_step

ON_BY_DEFAULT = False  # What `auto` means on a GPU. It stays off until `scripts/gpu-check` has passed on one.

# A step's memory for each unit of the model's width, as measured by `scripts/graph-memory`.
BYTES_PER_TOKEN = 90
BYTES_PER_POSITION_PAIR = 4.5
MAX_MEMORY_FRACTION = 0.3  # For one step. A new shape's first step needs memory on top of the CUDA graphs' pool.
MIN_FITTING_FRACTION = 0.95  # Batches are split into micro-batches until this fraction of them fits the memory.
MAX_MICRO_BATCHES = 8
POOL_MARGIN = 1.05
CHECKED_ROWS = 8

Snapshot = dict[str, dict[str, Tensor]]


class Disagreement(Exception):
    """Padding, or the replay of a CUDA graph, gave another result than ordinary training."""


@dataclass
class StepGraph:
    """The CUDA graph of the update for one shape."""

    batches: list[Any]  # The tensors that a replay reads, for each micro-batch.
    replay: Callable[[], None] | None = None
    is_verified: bool = False  # Whether a replay has given the same result as an ordinary update.


def build_updater(
    model: Model,
    settings: TrainingSettings,
    dtype: torch.dtype,
    processes: Processes,
    shapes: Callable[[], Iterable[Shape]],
) -> Updater:
    """Returns an updater with CUDA graphs if the settings ask for them and allow them, and else an ordinary one.

    `shapes` returns the shapes of the batches to come, or of a representative sample of them.
    """
    wanted = settings.graphs
    if wanted == "auto":
        wanted = ON_BY_DEFAULT and model.device.type == "cuda"
    obstacles = {
        "under torchrun": processes.size > 1,
        "with training.accumulate": (settings.accumulate or 1) > 1,
        # On a CPU, where this code is tested, Adadelta cannot take its learning rate as a tensor.
        "with adadelta": settings.optimizer == "adadelta",
    }
    obstacle = next((name for name, applies in obstacles.items() if applies), None)
    if wanted and obstacle and processes.is_rank_0:
        note(f"Training without CUDA graphs, which do not work {obstacle}.")
    if wanted and not obstacle:
        memory = torch.cuda.mem_get_info(model.device)[1] if model.device.type == "cuda" else math.inf
        return GraphUpdater(model, settings, dtype, *shapes_within(model.settings, memory, list(shapes())))
    return Updater(model, settings, dtype, processes)


def step_bytes(model: ModelSettings, shapes: np.ndarray) -> np.ndarray:
    """Estimates the memory of a training step in each of the shapes: (..., 1 + sides) -> (...).

    It grows with the tokens, B x (S + T), and with attention's pairs of positions, B x S x T.
    """
    is_transformer = model.attention == "transformer"  # Its hidden size is that of the feed-forward layers.
    token_bytes = BYTES_PER_TOKEN * model.layers * (model.embedding_size if is_transformer else model.hidden_size)
    keeps_pairs = model.has_attention and not is_transformer
    pair_bytes = BYTES_PER_POSITION_PAIR * (model.attention_size or model.hidden_size) if keeps_pairs else 0
    return token_bytes * slots(shapes) + pair_bytes * shapes.prod(-1)


def memory_bound(model: ModelSettings, memory: float) -> Bound:
    """Returns a test of whether a shape's step fits into its allowed fraction of `memory` bytes."""
    return lambda shapes: step_bytes(model, shapes) <= MAX_MEMORY_FRACTION * memory


def shapes_within(model: ModelSettings, memory: float, needed: list[Shape]) -> tuple[list[Shape], int]:
    """Returns the padded shapes for these batches, and the micro-batches per batch at which nearly all fit `memory`."""
    fits = memory_bound(model, memory)
    for micro_batches in range(1, MAX_MICRO_BATCHES + 1):
        micro_shapes = [micro_batch_shape(shape, micro_batches) for shape in needed]
        if fits(np.array(micro_shapes, float)).mean() >= MIN_FITTING_FRACTION:
            break
    return choose_shapes(micro_shapes, fits=fits), micro_batches


def micro_batch_shape(shape: Shape, micro_batches: int) -> Shape:
    return math.ceil(shape[0] / micro_batches), *shape[1:]


def pool_bytes(model: ModelSettings, shapes: list[Shape]) -> int:
    """Returns the size of the memory pool that the CUDA graphs share. The largest shape decides it."""
    return int(POOL_MARGIN * max((step_bytes(model, np.array(shape, float)) for shape in shapes), default=0))


class GraphUpdater(Updater):
    """An updater that replays a CUDA graph for each batch that fits one of its shapes."""

    def __init__(
        self, model: Model, settings: TrainingSettings, dtype: torch.dtype, shapes: list[Shape], micro_batches: int = 1
    ) -> None:
        """Each CUDA graph will compute a batch as so many `micro_batches` in turn, all of the same shape."""
        super().__init__(model, settings, dtype, Processes())
        self.graph_micro_batches = micro_batches
        self.shapes, self.recorder = shapes, graphs.find_recorder(self.device, pool_bytes(model.settings, shapes))
        self.graphs: dict[Shape, StepGraph] = {}
        self.inputs = model.output.weight.new_zeros(len(Scalars._fields))
        self.steps: Counter[str] = Counter()  # By how they were computed: `replayed`, `padded` or `ordinary`.
        self.reported_replays, self.failure = 0, ""
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["capturable"] = True

    def update(self, examples: Examples, learning_rate: float, step: int) -> None:
        shape = fitting_shape(self.shapes, micro_batch_shape(examples.shape, self.graph_micro_batches))
        if shape and len(examples) >= self.graph_micro_batches:
            scalars = self.scalars(examples, learning_rate, step)
            if self._update_in(shape, examples, scalars, step):
                return
        self.steps["ordinary"] += 1
        super().update(examples, learning_rate, step)

    def _update_in(self, shape: Shape, examples: Examples, scalars: Scalars, step: int) -> bool:
        """Tries the update with the batch padded to `shape`. Returns whether it was made; if not, nothing changed."""
        graph = self.graphs.get(shape)
        if graph and graph.replay and graph.is_verified:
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
                f"step {step:,} could not be recorded as a CUDA graph: {self.failure}. {advice}"
            ) from error
        except Exception as error:
            self.failure = first_line(first_cause(error))
            is_short_of_memory = is_out_of_memory(error)
        else:
            self.steps["padded"] += 1
            return True
        self._roll_back(before)
        self.graphs = {one: graph for one, graph in self.graphs.items() if is_short_of_memory and graph.is_verified}
        self.shapes = [one for one in self.shapes if one in self.graphs]
        if self.graphs:
            going_on = f"with the {counted(len(self.graphs), 'CUDA graph')} so far"
        else:
            going_on = "without CUDA graphs"
            self.recorder = None  # This frees their memory pool.
        note(f"Going on {going_on}, from step {step:,}: {self.failure}")
        return False

    def take_report(self) -> dict[str, Any]:
        """Adds to the report the steps replayed since the last one, and any error that a CUDA graph met."""
        replayed = self.steps["replayed"] - self.reported_replays
        self.reported_replays = self.steps["replayed"]
        failure = {"graphs_failure": self.failure} if self.failure else {}
        return super().take_report() | {"replayed_steps": replayed} | failure

    def _new_graph(self, examples: Examples, shape: Shape) -> StepGraph:
        """Checks that padding leaves the gradient unchanged, and allocates the inputs of the shape's CUDA graph.

        The check uses a few rows only, since a whole batch would take as much memory as another step.
        """
        few = examples[: min(CHECKED_ROWS, shape[0])]
        padded_shape = (min(shape[0], len(few) + 1), *shape[1:])
        batches = few.batch(self.device, padded_shape), few.batch(self.device)
        backend = Backend(self.backend.name) if self.device.type == "cpu" else self.backend
        found, expected = (gradient(self.model, backend, batch) for batch in batches)
        if (difference := relative_difference(found, expected)) > tolerance(self.device):
            raise Disagreement(f"padding changes this model's gradient by {difference:.1%}")
        return self.graphs.setdefault(shape, StepGraph(self.padded(examples, shape, self.device)))

    def padded(self, examples: Examples, shape: Shape, device: torch.device) -> list[Any]:
        """Splits the examples into micro-batches, and pads each to `shape`."""
        count = self.graph_micro_batches
        return [examples[first::count].batch(device, shape) for first in range(count)]

    def _load(self, graph: StepGraph, examples: Examples, shape: Shape, scalars: Scalars, step: int) -> None:
        """Copies the batch and the scalars into the tensors that the CUDA graph reads, and seeds its dropout."""
        fresh = [tensor for batch in self.padded(examples, shape, torch.device("cpu")) for tensor in batch.tensors()]
        fresh.append(torch.tensor(scalars, dtype=self.inputs.dtype))
        read = [tensor for batch in graph.batches for tensor in batch.tensors()]
        for kept, new in zip([*read, self.inputs], fresh, strict=True):
            kept.copy_(new.pin_memory() if kept.is_cuda else new, non_blocking=kept.is_cuda)
        seed_step(self.device, self.settings.seed, step, 0)

    def _step(self, *batches: Any) -> None:
        """Computes one update from the loaded inputs. This is what a CUDA graph records."""
        scalars = Scalars(*self.inputs.unbind())
        self.model.train().zero_grad()
        loss = torch.stack([self.backward(batch) for batch in batches]).sum()
        self.latest_loss.copy_(loss / scalars.tokens)
        self.apply_gradients(loss, scalars)

    def _record_or_compare(self, recorder: graphs.Recorder, graph: StepGraph, before: Snapshot, step: int) -> None:
        """Records the step that was just computed, or replays its recording from `before` and compares the results.

        Either way, the weights and the optimizers end as the computed step left them.
        """
        expected, loss = self._snapshot(), self.latest_loss.clone()
        if graph.replay is None:
            graph.replay = recorder.record(lambda: self._step(*graph.batches))
        else:
            self._roll_back(before)
            seed_step(self.device, self.settings.seed, step, 0)
            graph.replay()
            self._compare(before, expected)
            graph.is_verified = True
        self._roll_back(expected)
        self.latest_loss.copy_(loss)

    def _compare(self, before: Snapshot, expected: Snapshot) -> None:
        """Raises `Disagreement` if the state is far from `expected`, relative to how much the step changed it."""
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
        """Restores a snapshot in place, since the CUDA graphs hold on to these tensors.

        A tensor that the snapshot lacks is an optimizer's new state, and is set to its initial value, zero.
        """
        for group, tensors in self.live_state().items():
            for name, tensor in tensors.items():
                earlier = snapshot.get(group, {}).get(name)
                tensor.copy_(torch.zeros_like(tensor) if earlier is None else earlier)
