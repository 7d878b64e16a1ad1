"""The learned memory, as what a decoder reads and as a cell."""

import pytest
import torch
from agreement import assert_fast_equals_plain, assert_matches_oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_oracle import MemoryOracle
from models import CPU, label, random_model, random_pairs

from nmt.backends import Backend
from nmt.backends.check import gradient
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.search import Search
from nmt.model import titans
from nmt.model.cells import Cell
from nmt.model.memory_cell import MemoryCell
from nmt.model.ops import Ops
from nmt.model.packing import Batch, Packed
from nmt.model.titans import Gates, Layer
from nmt.settings.schema import SearchSettings

READ = {"attention": "memory", "memory_heads": 2, "memory_width": 3}
KINDS = [
    READ | {"layer_norm": True},
    READ | {"memory_depth": 2, "layers": 2, "input_feeding": False},
    READ | {"cell": "memory"},
    {"attention": "none", "cell": "memory", "layers": 2, "residual": True},
    {"attention": "bahdanau", "cell": "memory", "reverse_source": True},
]
PAIRS = random_pairs([(3, 5), (35, 2), (1, 8), (9, 5), (0, 0)])


@pytest.fixture(autouse=True)
def narrow_heads(monkeypatch):
    monkeypatch.setattr("nmt.model.memory_cell.WIDEST_HEAD", 2)


@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_it_equals_the_oracle_alone_in_a_batch_and_in_a_fixed_shape(kind):
    model = random_model(**kind)
    assert_matches_oracle(model, PAIRS, MemoryOracle)
    assert_matches_oracle(model, PAIRS[3:4], MemoryOracle)
    assert_fast_equals_plain(model, PAIRS)
    batches = Batch.of(PAIRS, CPU), Batch.fixed(PAIRS, CPU, (6, 41, 10))
    torch.testing.assert_close(*(gradient(model, Backend(), batch) for batch in batches), atol=1e-9, rtol=0)


@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_search_equals_forced_scores(kind):
    ensemble, sources = Ensemble([random_model(**kind)], Backend()), [source for source, _ in PAIRS[:4]]
    results = Search(ensemble.start(sources), sources, SearchSettings(beam=3, max_output_ratio=0.1), 2).run()
    pairs = [(source, one.ids) for source, found in zip(sources, results, strict=True) for one in found]
    searched = [one.log_prob for found in results for one in found]
    assert list(map(sum, ensemble.force(pairs))) == pytest.approx(searched, abs=1e-6)


@pytest.mark.parametrize("depth", [1, 2])
def test_what_the_decoder_holds_does_not_grow_with_the_source(depth):
    model = random_model(**READ, memory_depth=depth)
    held = [model.start(Ops(), Packed.of([[5] * length])).encoded for length in (1, 50)]
    assert [part.shape for part in held[0]] == [part.shape for part in held[1]]
    assert held[0].values.abs().sum() > 0  # A sentence shorter than a chunk writes too.


@settings(max_examples=15)
@given(st.lists(st.integers(0, 70), min_size=1, max_size=3), st.integers(0, 99))
def test_the_cells_chunks_equal_its_steps_from_any_state(lengths, seed):
    torch.manual_seed(seed)
    cell, packed = MemoryCell(3, 4).double(), Packed.of([[4] * length for length in lengths])
    shares = torch.randn(len(packed.tokens), 16).double()
    state = tuple(torch.randn_like(part) for part in cell.zero_state(len(lengths)))
    torch.testing.assert_close(
        cell.unroll(Ops(), shares, packed, state), Cell.unroll(cell, Ops(), shares, packed, state)
    )


@pytest.mark.parametrize("directions", [1, 2, 1000])
def test_it_stays_small_over_1000_tokens_whatever_the_gates(directions):
    """Each row has gates of its own: all wide open, or thrown open and shut at random. Nothing is forgotten."""
    torch.manual_seed(0)
    logits = torch.where(torch.rand(8, 1, 1000, 3) < torch.linspace(1, 0.1, 8).view(8, 1, 1, 1), 30.0, -30.0)
    logits[..., 2] = -30
    keys = titans.address(3 * torch.randn(8, 1, directions, 4)).repeat(1, 1, 1000 // directions, 1)
    values, zeros = torch.randn(8, 1, 1000, 4, requires_grad=True), torch.zeros(8, 1, 4, 4)
    gates, empty = Gates.of(logits, torch.ones(1, 1, 1000)), Layer(zeros, zeros)
    matrix, _ = titans.write_matrix(empty, gates, keys, values)
    _, mlp = titans.write_mlp(Layer(torch.randn(8, 1, 4, 4), zeros), empty, gates, keys, values)
    for layer in (matrix, mlp):
        assert layer.weights.abs().max() < 100
        assert torch.autograd.grad(layer.weights.sum(), values)[0].isfinite().all()
