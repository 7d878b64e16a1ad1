"""Fixed shapes and replayed steps, shown without a GPU: `make_fx` records a step as a CUDA graph would."""

import gc
import re
import weakref
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from models import (
    CELLS,
    CPU,
    KINDS,
    WITH_HEADS,
    WITH_MEMORY,
    WITH_TRACES,
    assert_same_run,
    label,
    random_model,
    random_pairs,
    train_toy,
    weights_in,
)
from torch.fx.experimental.proxy_tensor import make_fx

import nmt
from nmt.backends import Backend
from nmt.backends.check import gradient
from nmt.backends.graphs import CudaRecorder, without_collection
from nmt.backends.shapes import choose_shapes, fitting_shape, slots
from nmt.lm.task import TextWindows
from nmt.model.attention import General
from nmt.model.language import parts_of
from nmt.runs.folder import Run
from nmt.settings.layers import build_config, parse_assignments
from nmt.settings.presets import load_preset
from nmt.settings.schema import TrainingSettings
from nmt.training.distributed import Processes
from nmt.training.graphs import GraphUpdater, build_updater, memory_bound, shapes_within
from nmt.training.tasks.translation import Pairs
from nmt.training.update import Updater

SHAPE = (4, 3, 3)
LENGTHS = [[(1, 2), (2, 1), (1, 2)], [(2, 1), (0, 2), (2, 2), (1, 0)], [(1, 2)], [(2, 1), (0, 2)]]
BATCHES = [Pairs(random_pairs(lengths, seed=seed)) for seed, lengths in enumerate(LENGTHS)]
EVERY_KIND = [*KINDS, *({"cell": cell} for cell in CELLS[1:]), {"attention": "luong", "input_feeding": False}]
EVERY_KIND += WITH_HEADS + WITH_MEMORY + WITH_TRACES
REPEATED = [KINDS[index] for index in (3, 4, 6, 8, 9, 10, 11, 13)]  # Each score and window is recorded in another pair.


class TracingRecorder:
    """Like a CUDA graph, a trace keeps tensors by their identity and numbers by their value, and cannot read one."""

    warming_up = nullcontext

    def record(self, step):
        return torch.no_grad()(make_fx(step)())


@pytest.fixture
def traced(monkeypatch):
    monkeypatch.setattr("nmt.backends.graphs.find_recorder", lambda *_: TracingRecorder())


def updaters(kind=None, shape=SHAPE, **options):
    training = TrainingSettings(**{"weight_decay": 0.1, "average": 0.5, "clip_norm": 2} | options)
    graphed = GraphUpdater(random_model(**kind or {}), training, torch.float32, [shape])
    return graphed, Updater(random_model(**kind or {}), training, torch.float32, Processes())


def assert_same_updates(graphed, ordinary, batches=BATCHES):
    for step, examples in enumerate(batches, 1):
        for updater in (graphed, ordinary):
            updater.update(examples, 0.02 / step, step)
        torch.testing.assert_close(graphed.state(), ordinary.state(), atol=1e-8, rtol=1e-6)
        assert graphed.latest_loss.item() == pytest.approx(ordinary.latest_loss.item())


@settings(max_examples=40)
@given(
    st.sampled_from(EVERY_KIND),
    st.sampled_from(CELLS),
    st.lists(st.tuples(st.integers(0, 14), st.integers(0, 4)), min_size=1, max_size=3),
    st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(0, 2)),
    st.booleans(),
)
def test_padding_changes_no_loss_and_no_gradient(kind, cell, lengths, room, fast):
    model = random_model(**{"cell": cell, "layers": 2, "reverse_source": bool(room[0])} | kind)
    examples, backend = Pairs(random_pairs(lengths)), Backend.of(fast)
    batches = examples.batch(CPU, tuple(np.add(examples.shape, room).tolist())), examples.batch(CPU)
    torch.testing.assert_close(*([part.sum() for part in model(backend.ops(), batch, 0.1)] for batch in batches))
    torch.testing.assert_close(*(gradient(model, backend, batch) for batch in batches), atol=1e-10, rtol=0)


@pytest.mark.parametrize("kind", [kind for kind in EVERY_KIND if kind not in REPEATED], ids=label)
def test_a_step_recorded_on_one_batch_replays_on_others_at_other_rates(kind, traced, capsys):
    graphed, ordinary = updaters(kind, optimizer="sgd", average=0)
    assert_same_updates(graphed, ordinary)
    assert (graphed.steps, capsys.readouterr().err) == ({"padded": 2, "replayed": 2}, "")


@pytest.mark.parametrize(
    ("options", "shape"),
    [({}, SHAPE), ({"optimizer": "adam", "normalize_by": "sentences", "fast": False}, (4, 10, 3))],
    ids=["muon", "adam"],
)
def test_a_replay_holds_the_optimizers_and_the_average_and_a_gathered_window(options, shape, traced):
    graphed, ordinary = updaters({"attention": "luong-local-p", "window": 1}, shape, **options)
    assert_same_updates(graphed, ordinary, [*BATCHES[:3], Pairs(random_pairs([(2, 9)])), BATCHES[3]])
    assert graphed.steps == {"padded": 2, "replayed": 2, "ordinary": 1}


def test_dropout_in_a_replay_follows_the_step(traced, monkeypatch):
    monkeypatch.setattr("nmt.model.ops.Dropout.forward", torch.nn.Dropout.forward)  # As on a GPU.
    graphed, _ = updaters({"attention": "none", "dropout": 0.5}, optimizer="sgd")
    losses = []
    for step in (1, 2, 3, 4, 3):
        graphed.update(BATCHES[0], 0.0, step)
        losses.append(graphed.latest_loss.item())
    assert graphed.steps["replayed"] == 3 and len(set(losses)) == 4 and losses[2] == losses[4]


def test_a_replay_draws_the_output_samples_that_a_padded_step_would(traced, capsys):
    replaying, padding = (updaters(optimizer="sgd", output_samples=5)[0] for _ in range(2))
    padding.recorder = None
    assert_same_updates(replaying, padding)
    assert (replaying.steps["replayed"], padding.steps, capsys.readouterr().err) == (2, {"padded": 4}, "")


def test_a_replay_carries_a_language_models_state(traced):
    kind = {"task": "language", "attention": "none"}
    graphed, ordinary = updaters(kind, (2, 3), optimizer="sgd", average=0)
    carried = {one: [one.model.start_states(2) for _ in ("before", "after")] for one in (graphed, ordinary)}
    for step, tokens in enumerate(np.random.default_rng(0).integers(4, 12, (4, 2, 4)), 1):
        for updater, (before, after) in carried.items():
            torch._foreach_copy_(parts_of(before), parts_of(after))
            # Unlike a capture, a trace also computes, and with moved weights it would leave another state.
            updater.update(TextWindows(tokens, np.arange(2), before, after), 0.1 * (step > 1), step)
    torch.testing.assert_close(*([updater.state(), states] for updater, states in carried.items()))
    assert graphed.steps["replayed"] == 2


class Counting(General):
    """A replay would go on with the number that it was recorded with."""

    calls = 0

    def keys(self, ops, states):
        self.calls += self.training
        return super().keys(ops, states) * (1 + self.calls)


class Reading(General):
    def keys(self, ops, states):
        return super().keys(ops, states) * (2 if states.isfinite().all().item() else 1)


class Measuring(General):
    def keys(self, ops, states):
        return super().keys(ops, states) * len(states)


@pytest.mark.parametrize(
    ("score", "said"), [(Counting, "2: a replay differs"), (Reading, "1: .*tensor"), (Measuring, "1: padding changes")]
)
def test_a_model_that_cannot_be_replayed_is_trained_as_usual(score, said, traced, own_kinds, capsys):
    nmt.register("mine")(score)
    graphed, ordinary = updaters({"attention": "luong", "score": "mine"})
    if score is Counting:
        for step, examples in enumerate(BATCHES, 1):
            before = graphed.model.output.bias.clone()
            graphed.update(examples, 0.02, step)
            assert not torch.equal(graphed.model.output.bias, before)
        assert graphed.take_report()["skipped_steps"] == 0
    else:
        assert_same_updates(graphed, ordinary)
    assert re.fullmatch(f"Going on without CUDA graphs, from step {said}.*\n", capsys.readouterr().err)
    assert graphed.steps["ordinary"] >= 3 and not graphed.steps["replayed"]


def test_running_out_of_memory_in_a_shape_ends_in_the_ordinary_update(capsys):
    graphed, ordinary = updaters()

    def check(model, arguments):
        if model.training and len(arguments[1].source.lengths) > 2:
            raise torch.OutOfMemoryError

    graphed.model.register_forward_pre_hook(check)
    assert_same_updates(graphed, ordinary)
    assert "without CUDA graphs" in (said := capsys.readouterr().err) and "into 2 micro-batches" in said


def test_short_of_memory_it_keeps_the_graphs_that_it_has_and_reports_that(traced, capsys):
    graphed, ordinary = updaters(optimizer="sgd", average=0)
    graphed.shapes.append((4, 12, 3))

    def check(model, arguments):
        if model.training and arguments[1].source.real is not None and len(arguments[1].source.tokens) > 12:
            raise torch.OutOfMemoryError("no room")

    graphed.model.register_forward_pre_hook(check)
    long = Pairs(random_pairs([(9, 2)]))
    assert_same_updates(graphed, ordinary, [*BATCHES[:2], long, long, *BATCHES[2:]])
    assert graphed.steps == {"padded": 2, "ordinary": 2, "replayed": 2}
    assert capsys.readouterr().err == "Going on with the 1 CUDA graph so far, from step 3: no room\n"
    first, second = graphed.take_report(), graphed.take_report()
    assert (first["replayed_steps"], first["graphs_failure"], second["replayed_steps"]) == (2, "no room", 0)


def test_a_failed_capture_saves_the_run_and_names_its_cause(short_corpus, tmp_path, monkeypatch):
    @contextmanager
    def failing_capture(*_):
        assert not gc.isenabled()
        try:
            raise RuntimeError("a kernel that cannot be captured")
            yield
        finally:
            raise RuntimeError("a previous error during capture")

    for name in ("graph_pool_handle", "Stream", "CUDAGraph", "stream"):
        monkeypatch.setattr(torch.cuda, name, nullcontext)
    monkeypatch.setattr(torch.cuda, "graph", failing_capture)
    monkeypatch.setattr(CudaRecorder, "warming_up", nullcontext)
    monkeypatch.setattr("nmt.backends.graphs.find_recorder", lambda *_: CudaRecorder(0))
    with pytest.raises(nmt.NmtError, match=r"a kernel that cannot be captured.*training\.graphs=false"):
        train_toy(short_corpus, tmp_path, {"training.graphs": True})
    assert gc.isenabled() and Run(tmp_path).read_progress().step == 1
    assert Run(tmp_path).log()[-1]["graphs_failure"] == "a kernel that cannot be captured"
    nmt.train(out=tmp_path, resume=True, settings={"training.graphs": False})
    assert Run(tmp_path).summary()["finished"]


def test_an_updater_is_freed_without_the_collector():
    with without_collection():
        updater, _ = updaters()
        updater.update(BATCHES[0], 0.01, 1)
        gone = weakref.ref(updater)
        del updater
        assert gone() is None


def test_padding_is_checked_on_a_few_rows(monkeypatch):
    rows = []
    monkeypatch.setattr(
        "nmt.training.graphs.gradient", lambda *given: rows.append(given[2].source.sizes[0]) or gradient(*given)
    )
    updaters(shape=(40, 3, 3))[0].update(Pairs(random_pairs([(2, 2)] * 30)), 0.01, 1)
    assert rows == [9, 8]


def test_a_batch_that_is_too_large_for_one_shape_is_replayed_in_pieces(traced):
    model, needed = build_config(load_preset("wmt14-en-de").layer()).model, [(700, 70, 36), (1400, 36, 18)]
    assert [shapes_within(model, memory, needed)[1] for memory in (150e9, 85e9)] == [1, 2]
    graphed, ordinary = updaters(shape=(2, 3, 3), optimizer="sgd", average=0)
    graphed.graph_micro_batches = 2
    assert_same_updates(graphed, ordinary)
    assert graphed.steps == {"padded": 2, "ordinary": 1, "replayed": 1}


def test_no_shape_is_larger_than_the_memory_allows():
    fits = memory_bound(build_config(load_preset("wmt14-en-de").layer()).model, 80e9)
    usual, long_source = [(600 - size, 40 + size % 9, 30 + size % 5) for size in range(99)], (2400, 100, 10)
    shapes = choose_shapes([*usual, long_source, (240, 110, 100)], 4, fits)
    assert fits(np.array(shapes)).all() and not fitting_shape(shapes, long_source)
    assert all(fitting_shape(shapes, shape) for shape in usual)
    assert memory_bound(build_config(load_preset("europarl").layer()).model, 80e9)(np.array(long_source))


@pytest.mark.parametrize(
    ("options", "kind", "said"),
    [
        ({}, Updater, ""),
        ({"graphs": True}, GraphUpdater, ""),
        ({"graphs": True, "accumulate": 2}, Updater, "with training.accumulate"),
        ({"graphs": True, "optimizer": "adadelta"}, Updater, "with adadelta"),
    ],
)
def test_graphs_are_used_on_request_or_it_says_why_not(options, kind, said, capsys):
    updater = build_updater(random_model(), TrainingSettings(**options), torch.float32, Processes(), lambda: [SHAPE])
    notes = capsys.readouterr().err
    assert type(updater) is kind and said in notes and bool(said) == bool(notes)


def test_the_setting_reads_as_a_switch():
    found = [build_config(parse_assignments([f"training.graphs={text}"])) for text in ("true", "off", "auto")]
    assert [config.training.graphs for config in found] == [True, False, "auto"]
    with pytest.raises(nmt.NmtError, match="takes auto, true or false, not 'always'"):
        build_config({"training.graphs": "always"})


def test_a_run_in_fixed_shapes_resumes_exactly_and_ends_as_an_ordinary_one(short_corpus, tmp_path, capsys):
    def train(name, changes, **options):
        return train_toy(short_corpus, tmp_path / name, {"training.validations": 1} | changes, max_steps=6, **options)

    train("stopped", {"training.graphs": True}, max_minutes=0)
    assert_same_run(train("stopped", {}, resume=True), train("whole", {"training.graphs": True}))
    runs = [train(f"{graphs}", {"training.graphs": graphs, "model.dropout": 0}) for graphs in (True, False)]
    torch.testing.assert_close(*map(weights_in, runs), atol=1e-4, rtol=0)
    assert "without CUDA graphs" not in capsys.readouterr().err


@given(st.lists(st.tuples(*[st.integers(1, 900)] * 3), min_size=1, max_size=30), st.integers(1, 8))
def test_the_chosen_shapes_hold_every_batch_and_the_smallest_is_taken(needed, most):
    shapes = choose_shapes(needed, most)
    assert len(shapes) <= most
    for batch in needed:
        holding = np.array([shape for shape in shapes if (np.array(shape) >= batch).all()])
        assert slots(np.array(fitting_shape(shapes, batch))) == slots(holding).min()


def test_shapes_that_are_alike_are_merged_first():
    assert choose_shapes([(10, 4, 4)] * 9 + [(9, 5, 4), (2, 20, 20), (2, 22, 19)], 2) == [(2, 22, 20), (10, 5, 4)]
