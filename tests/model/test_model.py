"""The plain model against the oracle, and the fast arithmetic against the plain."""

import numpy as np
import pytest
import torch
from agreement import assert_fast_equals_plain, assert_matches_oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from models import ATTENTIONS, CELLS, KINDS, SCORES, label, random_model, random_pairs
from torch.autograd import gradcheck

from nmt.backends.fast import FastOps
from nmt.backends.sequences import by_kernel
from nmt.model.ops import Dropout, Ops, linear_layer
from nmt.model.packing import Packed
from nmt.settings.kinds import CELLS as CELL_TYPES

SHORT = [(3, 5), (9, 2), (1, 8), (6, 5), (0, 0)]
LONG = [(19, 4), (2, 21), (16, 7)]  # Long enough for local attention to copy its window out.


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_every_kind_matches_the_oracle_and_the_plain_gradients(kind, cell):
    model = random_model(**kind, cell=cell, layers=2, dropout=0.3)
    for lengths in (SHORT, LONG) if cell == "lstm" else (SHORT,):
        assert_matches_oracle(model.eval(), random_pairs(lengths))
        assert_fast_equals_plain(model, random_pairs(lengths))


@pytest.mark.parametrize("embeddings", [False, True])
def test_residuals_with_and_without_the_embeddings(embeddings):
    model = random_model(embedding_size=8, hidden_size=8, layers=2, residual=True, residual_embeddings=embeddings)
    assert_matches_oracle(model.eval(), random_pairs(SHORT))


@st.composite
def any_settings(draw):
    switches = "bidirectional reverse_source input_feeding feed_summary query_sees_word residual layer_norm"
    switches += " tie_embeddings scale_embeddings residual_embeddings"
    chosen = {name: draw(st.booleans()) for name in switches.split()}
    chosen |= {"attention": draw(st.sampled_from(ATTENTIONS)), "cell": draw(st.sampled_from(CELLS))}
    chosen |= {"layers": draw(st.integers(1, 3)), "embedding_size": draw(st.sampled_from([6, 8]))}
    chosen |= {"readout": draw(st.sampled_from(["linear", "tanh", "maxout"])), "window": draw(st.integers(1, 3))}
    if chosen["attention"].startswith("luong"):
        chosen["score"] = draw(st.sampled_from(SCORES))
    if chosen.get("score") != "dot":
        chosen["encoder_size"] = draw(st.sampled_from([None, 12]))
    if chosen["bidirectional"]:
        chosen["start_from"] = draw(st.sampled_from(["both", "backward"]))
    return chosen


@settings(max_examples=80)
@given(any_settings(), st.lists(st.tuples(st.integers(0, 14), st.integers(1, 6)), min_size=1, max_size=4))
def test_any_mix_of_settings_and_lengths(chosen, lengths):
    model = random_model(**chosen, dropout=0.2)
    assert_matches_oracle(model, random_pairs(lengths))
    assert_fast_equals_plain(model, random_pairs(lengths))


@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize("attention", ATTENTIONS)
def test_fast_equals_plain_in_float32_by_either_library_and_in_chunks(attention, onednn, monkeypatch):
    if onednn and not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("oneDNN is used on x86 only")
    monkeypatch.setattr("nmt.backends.products.ONEDNN_TYPES", {torch.float32} if onednn else set())
    model = random_model(
        300,
        dtype=torch.float32,
        attention=attention,
        embedding_size=96,
        hidden_size=128,
        attention_size=64,
        dropout=0.1,
    )
    lengths = np.random.default_rng(0).integers(3, 12, (45, 2))
    assert_fast_equals_plain(model, random_pairs(lengths, 300), tolerance=2e-3)


def test_written_out_backwards_pass_gradcheck():
    def random(*shape):
        return torch.randn(*shape, dtype=torch.float64, requires_grad=True)

    def twice(operation):
        """Two uses of one operand, as in a loop."""

        def run(inputs, *operands):
            apply = getattr(FastOps(), operation)
            return torch.cat([apply(inputs, *operands), apply(inputs.sin(), *operands)])

        return run

    torch.manual_seed(0)
    layer, cell = linear_layer(3, 5).double(), CELL_TYPES["lstm"](3, 2).double()
    packed, positions = Packed.of([[4, 4], [4, 4, 4], []]), torch.tensor([[[0, 1]], [[1, 2]]])

    def recur(inputs, output, memory, _):
        outputs, final = FastOps().recur(cell, inputs, None, packed, (output, memory))
        return outputs, *final

    assert gradcheck(twice("dot"), (random(2, 2, 3), random(2, 4, 3)))
    assert gradcheck(twice("mix"), (random(2, 2, 4), random(2, 4, 3)))
    assert gradcheck(twice("additive"), (random(2, 2, 3), random(2, 4, 3), random(3)))
    assert gradcheck(lambda table: FastOps().gather(table, positions), (random(2, 4, 3),))
    assert gradcheck(lambda inputs, *_: twice("linear")(inputs, layer), (random(4, 3), layer.weight, layer.bias))
    assert gradcheck(FastOps().tanh, (random(4, 3),))
    assert gradcheck(recur, (random(8, 3), random(3, 2), random(3, 2), cell.state.weight))
    assert gradcheck(
        lambda features, *_: FastOps().cross_entropy(features, layer, torch.tensor([0, 4, 2, 2]), 0.1)[0],
        (random(4, 3), layer.weight, layer.bias),
    )


@pytest.mark.parametrize("name", ["lstm", "gru", "elman"])
def test_the_call_that_reaches_cudnn_equals_the_step_loop(name):
    torch.manual_seed(0)
    cell = CELL_TYPES[name](3, 4, 5).double()
    for weight in cell.parameters():
        weight.data.normal_()
    packed = Packed.of([[4] * length for length in (2, 5, 0, 5, 3)])
    inputs, fed = torch.randn(len(packed.tokens), 3).double(), torch.randn(5, 5).double()
    state = tuple(torch.randn_like(part) for part in cell.zero_state(5))
    results = [
        by_kernel(cell, inputs, fed, packed, state, torch.float64),
        Ops().recur(cell, inputs, fed, packed, state),
    ]
    losses = [outputs.sin().sum() + sum(part.cos().sum() for part in final) for outputs, final in results]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(cell.parameters())) for loss in losses))


def test_the_scan_equals_its_loop_over_4096_steps():
    torch.manual_seed(0)
    cell = CELL_TYPES["linear"](3, 4)
    cell.remember_for(4096)
    packed = Packed.of([[4] * 4095, [4] * 1000])
    inputs, state = torch.randn(len(packed.tokens), 3), (torch.randn(2, 4),)
    results = [ops.recur(cell, inputs, None, packed, state) for ops in (FastOps(), Ops())]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    slopes = [torch.autograd.grad(outputs.square().mean(), cell.input.weight) for outputs, _ in results]
    torch.testing.assert_close(*slopes, atol=1e-5, rtol=1e-3)


def test_dropout_drops_its_share_in_every_lane_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(100_000, 4))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.3] * 4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_an_lstm_starts_with_a_forget_bias_of_one():
    assert CELL_TYPES["lstm"](3, 2).input.bias.tolist() == [0, 0, 1, 1, 0, 0, 0, 0]
