"""The probes agree with closed forms and with slow, direct computations."""

import json
import time
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from in_process import run_in_process
from leaky_cell import LEAKY_CELL
from models import random_model, random_pairs
from program import finish_program, start_program

from nmt.model.ops import Ops
from nmt.model.packing import Batch
from nmt.probes import capacity, gradient, influence, recall, tables
from nmt.probes.gradient import CellSetup
from nmt.settings.kinds import CELLS
from nmt.support.cache import cache_folder

CPU = torch.device("cpu")


def gradients(*setups, steps=60, input_scale=0.0, truncation=None):
    how = {"steps": steps, "width": 16, "input_scale": input_scale, "truncation": truncation}
    return gradient.measure_gradients(setups, **how, seeds=[1, 2], device=CPU).results


def test_a_linear_recurrence_gives_the_powers_of_its_factor(nmt, tmp_path):
    done = nmt("probe", "gradient", "--cells", "elman,linear", "--radius", "0.9,1.1", "--input-scale", 0, "--json")
    _, shrinking, growing, gated, _ = json.loads(done.stdout)["results"]
    for row, factor in ((shrinking, 0.9), (growing, 1.1), (gated, 1 / (1 + np.exp(-1)))):
        assert row["sizes"] == pytest.approx(factor ** np.arange(101), rel=1e-4)
        assert row["factor"] == pytest.approx(factor, rel=1e-5) and row["end"] is None
    assert growing["spectral_radius"] == pytest.approx([1.1], rel=1e-5) and gated["spectral_radius"] == []
    assert (tmp_path / "probe-gradient.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("kind", CELLS)
def test_gradient_sizes_match_finite_differences(kind):
    torch.manual_seed(0)
    cell = CellSetup(kind).build(3).double()
    inputs, direction = torch.randn(4, 1, gradient.INPUT_SIZE).double(), torch.randn(1, 3).double()

    def output(back, nudge):
        state = cell.zero_state(1)
        for step in range(5):
            if step == 4 - back:
                pieces = nudge.split([part.numel() for part in state])
                state = tuple(part + piece.view_as(part) for part, piece in zip(state, pieces, strict=True))
            if step < 4:
                state = cell.step(Ops(), cell.input(inputs[step]), state)
        return (state[0] * direction).sum().item()

    nudges = 1e-6 * torch.eye(sum(part.numel() for part in cell.zero_state(1))).double()
    wanted = [np.linalg.norm([(output(k, one) - output(k, -one)) / 2e-6 for one in nudges]) for k in range(5)]
    assert gradient.gradient_sizes(cell, inputs, direction)[:, 0].tolist() == pytest.approx(wanted, rel=1e-6)


@given(st.sampled_from(list(CELLS)), st.integers(1, 14))
def test_truncation_zeroes_the_gradient_past_the_cut_and_changes_none_before(kind, cut):
    (whole,), (row,) = (gradients(CellSetup(kind), steps=12, input_scale=1, truncation=one) for one in (None, cut))
    assert row["sizes"][: cut + 1] == whole["sizes"][: cut + 1] and min(whole["sizes"]) > 0
    assert row["sizes"][cut + 1 :] == [0] * (12 - cut)
    assert row["end"] == ({"step": cut + 1, "cause": "truncation"} if cut < 12 else None)


def test_underflow_and_overflow_are_named_and_never_a_number():
    rows = gradients(CellSetup("elman", radius=0.1), CellSetup("elman", radius=100.0))
    for row, factor, cause, step in zip(rows, (0.1, 100), ("underflow", "overflow"), (32, 20), strict=True):
        assert row["end"] == {"step": step, "cause": cause} and set(row["sizes"][step:]) == {None}
        assert row["factor"] == pytest.approx(factor, rel=1e-4)
    assert [cells[-1] for cells in tables.gradient_table(rows).rows] == ["underflow", "overflow"]


@pytest.mark.parametrize("attention", ["none", "bahdanau", "luong-local-p"])
def test_influence_equals_one_backward_pass_per_output(attention, monkeypatch):
    monkeypatch.setattr(influence, "OUTPUTS_AT_ONCE", 3)
    model, ((source, target),) = random_model(attention=attention).eval(), random_pairs([(5, 7)])
    seen, batch, wanted = [], Batch.of([(source, target)], CPU), []
    with model.encoder.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[1])):
        features = model.follow(Ops(), model.start(Ops(), batch.source), batch.target)
    for log_probs, token in zip(model.output(features).log_softmax(-1), batch.target.tokens, strict=True):
        wanted.append(
            torch.autograd.grad(log_probs[token].exp().logit(), seen, retain_graph=True)[0].norm(dim=1).tolist()
        )
    assert influence.influence(model, source, target) == pytest.approx(np.array(wanted), rel=1e-8)


def test_a_trained_run_is_probed_on_its_test_set(nmt, tiny_runs, tmp_path):
    runs = ["-m", f"$plain$={tiny_runs['none']}", "-m", tiny_runs["bahdanau"]]
    done = nmt("probe", "gradient", *runs, "--length", 8, "--sentences", 3, "--json", "--plot", "seen.svg")
    found = json.loads(done.stdout)
    lines = (tiny_runs["none"] / "test.en").read_text("utf-8").splitlines()
    misses = [abs(len(line.split()) - 8) for line in lines]
    assert [misses[line - 1] for line in found["settings"]["lines"]] == sorted(misses)[:3]
    for row in found["results"]:
        example = row["example"]
        assert np.shape(example["sizes"]) == (len(example["target"]), len(example["source"]))
        assert np.min(row["mean_sizes"]) > 0 and 0 < min(row["strongest_share"]) <= max(row["strongest_share"]) < 1
    assert "$plain$" in (tmp_path / "seen.svg").read_text("utf-8")


@given(st.integers(1, 30), st.booleans())
def test_a_recall_task_holds_one_item_at_its_distance(distance, mixed):
    symbols, items = recall.draw_task(distance, mixed)
    places, sequences = (symbols < recall.ITEMS).nonzero(as_tuple=True)
    assert sorted(sequences.tolist()) == list(range(recall.BATCH)) and symbols[places, sequences].equal(
        items[sequences]
    )
    assert set((len(symbols) - places).tolist()) <= (set(range(1, distance + 1)) if mixed else {distance})


@pytest.mark.parametrize("kind", CELLS)
def test_a_cut_carries_the_state_on_and_keeps_the_gradient_from_the_item(kind):
    torch.manual_seed(0)
    model, (symbols, _) = recall.RecallModel(kind, 8), recall.draw_task(6)
    state = model.cell.zero_state(recall.BATCH)
    for step in model.embedding(symbols):
        state = model.cell.step(Ops(), model.cell.input(step), state)
    for cut, reaches in ((None, True), (6, True), (5, False)):
        logits = model(symbols, cut)
        assert torch.allclose(logits, model.answer(state[0]), atol=1e-5)
        (of_table,) = torch.autograd.grad(logits.square().sum(), model.embedding.weight)
        assert bool(of_table[: recall.ITEMS].any()) == reaches and of_table[recall.ITEMS :].any()


def test_the_cliff_is_where_the_median_first_fails_and_moves_where_the_other_factor_is_no_limit():
    accuracies = {5: [1, 1, 0.1], 10: [0.95, 0.9, 0.2], 20: [1, 0.5, 0.1], 40: [1, 1, 1]}
    rungs = [{"distance": distance, "accuracy": seeds} for distance, seeds in accuracies.items()]
    assert recall.find_cliff(rungs) == {"solved_up_to": 10, "fails_at": 20}
    assert recall.find_cliff(rungs[2:]) == {"solved_up_to": None, "fails_at": 20}
    assert recall.find_cliff(rungs[:1]) == {"solved_up_to": 5, "fails_at": None}
    cliffs = {(None, 16): (20, 40), (5, 16): (None, 5), (None, 64): (160, None), (5, 64): (10, 20)}
    rows = [
        {"truncation": cut, "width": width, "solved_up_to": solved, "fails_at": failed}
        for (cut, width), (solved, failed) in cliffs.items()
    ]
    assert tables.cliff_movement(rows, "width") == "moves from 20-40 to past 160 as the width goes from 16 to 64"
    assert (
        tables.cliff_movement(rows, "truncation")
        == "moves from 10-20 to past 160 as the truncation goes from 5 to none"
    )
    assert tables.cliff_movement(rows[:2], "width") is None


def test_a_killed_sweep_goes_on_where_it_stopped_and_ends_as_an_unbroken_one(tmp_path):
    arguments = ["probe", "recall", "--cells", "lstm", "--widths", "8", "--truncations", "3,none", "--seeds", "2"]
    arguments += ["--distances", "2,30,70", "--updates", "100", "--json"]
    kept = cache_folder() / "probes"
    others = set(kept.glob("*.json"))
    process, streams = start_program([*arguments, "--threads", 1], tmp_path)
    while process.is_alive() and not set(kept.glob("*.json")) - others:
        time.sleep(0.02)
    process.terminate()
    finish_program(process, streams)
    before = {path: path.stat().st_mtime_ns for path in set(kept.glob("*.json")) - others}
    assert 0 < len(before) < 8
    resumed = json.loads(run_in_process(tmp_path, *arguments, "--threads", 1, drawn=()).stdout)
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert json.loads(run_in_process(tmp_path, *arguments, "--threads", 2, "--fresh", drawn=["png"]).stdout) == resumed
    assert all(path.stat().st_mtime_ns > written for path, written in before.items())
    for row in resumed["results"]:
        near, far = row["distances"]  # It stops at chance.
        assert min(near["accuracy"]) > 0.95 and far["accuracy"] == pytest.approx([1 / 8] * 2, abs=0.06)
        assert (row["solved_up_to"], row["fails_at"]) == (2, 30)


def test_copies_are_scored_place_by_place():
    scores = capacity.score_copies([[4, 5, 6]] * 4, [[4, 5, 6], [4, 6], [4, 5, 6, 7], []])
    assert scores == {"accuracy": (3 + 1 + 3 + 0) / (3 + 3 + 4 + 3), "exact": 0.25}


def test_a_narrow_vector_copies_short_sequences_only(tmp_path):
    arguments = ["--attention", "none", "--widths", 32, "--lengths", "2,40", "--max-tokens", 60000]
    done = run_in_process(tmp_path, "probe", "capacity", *arguments, "--json", "--plot", "a/b.pdf")
    (row,) = json.loads(done.stdout)["results"]
    assert row["longest_carried"] == 2 and row["copies"][1]["accuracy"] < 0.2 and row["copies"][1]["exact"] == 0
    assert tables.capacity_table([row], {"max_tokens": 1}).rows[0][:4] == ["none", "32", "2", str(row["trained_up_to"])]
    assert (tmp_path / "a/b.pdf").read_bytes().startswith(b"%PDF")


def test_a_users_cell_is_probed_and_a_changed_one_meets_no_old_result(own_kinds, tmp_path):
    nmt = partial(run_in_process, tmp_path, drawn=())

    def probe(keep, *arguments):
        (tmp_path / "leaky.py").write_text(LEAKY_CELL.format(keep=keep))
        return json.loads(nmt("probe", *arguments, "--plugin", "leaky.py", "--seeds", 1, "--json").stdout)["results"]

    (row,) = probe(0.9, "gradient", "--cells", "leaky", "--steps", 9, "--memory-span", 0)
    assert row["sizes"] == pytest.approx(0.9 ** np.arange(10), rel=1e-5)
    arguments = [
        "recall",
        "--cells",
        "leaky",
        "--widths",
        8,
        "--distances",
        2,
        "--truncations",
        "none",
        "--updates",
        60,
    ]
    assert probe(0.9, *arguments)[0]["distances"][0]["accuracy"][0] > 0.8
    assert probe(0.0, *arguments)[0]["distances"][0]["accuracy"][0] < 0.25  # It keeps nothing, unlike an LSTM.
    arguments = ["capacity", "--cell", "leaky", "--attention", "none", "--widths", 4, "--lengths", 2, "--max-tokens", 9]
    assert probe(0.9, *arguments)[0]["cell"] == "leaky"


def test_speed_times_a_scan_that_equals_its_loop(nmt):
    done = nmt("probe", "speed", "--lengths", "3,100", "--tokens", 300, "--width", 8, "--repeats", 1, "--json")
    rows = json.loads(done.stdout)["results"]
    assert [(row["length"], row["sequences"]) for row in rows] == [(3, 100), (100, 3)]
    assert all(row["scan_difference"] < 1e-5 and min(row["seconds"].values()) > 0 for row in rows)
    assert list(rows[0]["seconds"]) == ["linear_loop", "linear_scan", "lstm"]
    assert tables.speed_table(rows).header[2:] == ["linear, step loop", "linear, scan", "lstm, as in training"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["gradient", "--cells", "rnn"], "--cells takes some of lstm"),
        (["gradient", "--radius", "nan"], "--radius takes numbers"),
        (["gradient", "--input-scale", "nan"], "--input-scale"),
        (["gradient", "--src", "a.en"], "--src needs -m"),
        (["gradient", "-m", "run", "--steps", "5"], "--steps does not go with -m"),
        (["recall", "--truncations", "0"], "--truncations takes"),
        (["recall", "--seeds", "0"], "--seeds 0,"),
        (["capacity", "--widths", "15"], "must be even"),
        (["capacity", "--attention", "none,transformer"], "--attention transformer has no recurrent state"),
        (["speed", "--tokens", "100"], "does not fit"),
        (["speed", "--plot", "speed.jpg"], ".png, .svg or .pdf"),
    ],
)
def test_wrong_usage_is_explained_before_any_work(nmt, tmp_path, arguments, said):
    assert said in nmt("probe", *arguments, status=2).stderr and not list(tmp_path.iterdir())
