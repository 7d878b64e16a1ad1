"""The exported graphs against the model that they are traced from.

A trace takes seconds, so a few models stand for all. With NMT_EVERY_EXPORT=1, every built-in kind is traced.
"""

import os
from functools import cache

import numpy as np
import onnx
import pytest
import torch
from models import CELLS, KINDS, WITH_HEADS, WITH_MEMORY, WITH_TRACES, label, random_model, random_pairs

from nmt import register
from nmt.backends import Backend
from nmt.data.batches import by_length
from nmt.data.vocabulary import BOS, FIRST_SUBWORD
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.exported import ExportedModel
from nmt.decoding.search import Search
from nmt.exporting.graphs import graphs
from nmt.exporting.shortlist import Shortlist
from nmt.exporting.state import StateLayout
from nmt.model.attention import General
from nmt.model.decoder import Luong
from nmt.settings.schema import SearchSettings

FEW_KINDS = [WITH_HEADS[0], WITH_MEMORY[0] | {"cell": "linear", "bidirectional": False}]
OTHER_KINDS = [*KINDS, WITH_HEADS[1], WITH_MEMORY[1], *WITH_TRACES, {"attention": "memory"}]
OTHER_KINDS += [{"cell": cell, "layers": 2, "residual": True} for cell in CELLS]
OTHER_KINDS += [WITH_HEADS[0] | {"positions": "sinusoidal", "layers": 2, "tie_embeddings": False}]
OTHER_KINDS += [WITH_HEADS[1] | {"attention": "luong-local-p", "input_feeding": False, "reverse_source": True}]
OTHER_KINDS += [{"attention": "none", "feed_summary": False, "readout": "maxout", "start_from": "backward"}]
OTHER_KINDS += [{"query_sees_word": False, "readout": "tanh", "layer_norm": False, "scale_embeddings": False}]
EVERY = bool(os.environ.get("NMT_EVERY_EXPORT"))
TRACED_KINDS = FEW_KINDS + OTHER_KINDS * EVERY
LISTED_KIND = WITH_TRACES[1]
PAIRS = random_pairs([(3, 5), (19, 2), (3, 8), (0, 0), (9, 3)])
WORDS = 2000


def shortlist():
    """Subword s goes with s + 1, and every target has the last subword."""
    sources = np.random.default_rng(0).integers(FIRST_SUBWORD, WORDS - 2, (3000, 3))
    return Shortlist.learn([(source, np.append(source + 1, WORDS - 1)) for source in sources], WORDS)


@cache
def engines(int8=False, **kind):
    """Returns a model under torch and its export. An int8 export has a shortlist."""
    sizes = {"embedding_size": 40, "hidden_size": 48, "layer_norm": True, "vocabulary": WORDS if int8 else 30}
    model = random_model(dtype=torch.float32, **sizes | kind)
    files = graphs(model, int8, shortlist() if int8 else None)
    for content in files:
        onnx.checker.check_model(content, full_check=True)
    return Ensemble([model], Backend("plain"), [0]), ExportedModel(files, model.settings.window, [0])


def searched(engine, sources, wanted=2, beam=3, **search):
    settings = SearchSettings(beam=beam, max_output_ratio=0.1, **search)
    return Search(engine.start(sources), sources, settings, wanted).run()


def assert_same_bits_in_any_batch(exported):
    sources = [source for source, _ in random_pairs([(length, 0) for length in (0, 1, *[5] * 20, 7, 16, 17, 23, 23)])]
    for group in by_length(list(map(len, sources)), 100, 1000, exported.band):
        batch = [sources[index] for index in group]
        for search in ({"beam": 1, "wanted": 1}, {}, {"sample": True}):
            assert searched(exported, batch, **search) == [searched(exported, [one], **search)[0] for one in batch]


@pytest.mark.parametrize("kind", TRACED_KINDS, ids=label)
def test_a_float32_export_scores_attends_and_searches_as_its_model_in_any_batch(kind):
    ours, exported = engines(**kind)
    np.testing.assert_allclose(*(np.concatenate(engine.force(PAIRS)) for engine in (ours, exported)), atol=2e-4)
    assert exported.attending == bool(ours.attending)
    for pair, *maps in zip(PAIRS, ours.attend(PAIRS), exported.attend(PAIRS), strict=True) if ours.attending else ():
        for expected, found in zip(*maps, strict=True):
            assert (expected is None) == (found is None)
            if expected is not None:
                inside = np.s_[: len(pair[1]) + 1, : len(pair[0]) + 1]
                np.testing.assert_allclose(found[inside], expected[inside], atol=1e-4)
    sources = [source for source, _ in PAIRS[:3]]
    found = [[[one.ids for one in best] for best in searched(engine, sources)] for engine in (ours, exported)]
    assert found[0] == found[1]
    assert_same_bits_in_any_batch(exported)


@pytest.mark.parametrize(
    "search",
    [{"sample": True}, {"sample": True, "top_k": 3, "temperature": 2}, {"coverage_penalty": 1}, {"wanted": 20}],
)
def test_every_way_to_search_is_the_models(search):
    sources = [source for source, _ in PAIRS[:3]]
    expected, found = (
        [one for best in searched(engine, sources, **search) for one in best] for engine in engines(**FEW_KINDS[0])
    )
    assert [one.ids for one in found] == [one.ids for one in expected]
    assert [one.score for one in found] == pytest.approx([one.score for one in expected], abs=1e-3)


@pytest.mark.parametrize("kind", [LISTED_KIND, *[*KINDS[:2], *WITH_HEADS, *WITH_MEMORY] * EVERY], ids=label)
def test_int8_is_close_and_a_line_gets_the_same_bits_in_any_batch(kind):
    ours, exported = engines(int8=True, **kind)
    errors = np.subtract(*(np.concatenate(engine.force(PAIRS)) for engine in (ours, exported)))
    assert 1e-4 < np.abs(errors).mean() < 0.1
    assert_same_bits_in_any_batch(exported)


def test_an_encoder_of_version_1_gets_no_padding(monkeypatch):
    _, exported = engines(int8=True, **LISTED_KIND)
    sources = [source for source, _ in random_pairs([(length, 0) for length in (2, 2, 5, 3)])]
    expected, encode = searched(exported, sources), exported.encoder.run

    def without_lengths(given):
        sentences, length = given["tokens"].shape
        return encode(given | {"token_counts": np.full(sentences, length)})

    monkeypatch.setattr(exported.encoder, "run", without_lengths)
    monkeypatch.setattr(exported.encoder, "version", 1)
    assert searched(exported, sources) == expected


def test_a_shortlist_has_the_bytes_the_common_subwords_and_a_sentences_translations():
    _, exported = engines(int8=True, **LISTED_KIND)
    sources = [list(range(700, 740, 4)), list(range(1500, 1540, 4))]
    for source, listed in zip(sources, exported.start(sources).source["sentence.subwords"].tolist(), strict=True):
        assert listed[:FIRST_SUBWORD] == list(range(FIRST_SUBWORD)) and len(set(listed)) == len(listed) < WORDS / 2
        assert {WORDS - 1, *source, *(subword + 1 for subword in source)} <= set(listed)


def test_a_step_over_the_shortlist_is_the_whole_step_renormalised():
    _, exported = engines(int8=True, **LISTED_KIND)
    sources = [source for source, _ in random_pairs([(length, 0) for length in (17, 17, 20, 23)], WORDS)]
    whole, listed, live = exported.start(sources), exported.start(sources), np.array([0, 2, 3])
    whole.advance(np.full(4, BOS), live)
    listed.step(np.full(4, BOS), live, True, np.zeros(3, bool))
    expected = np.take_along_axis(whole.log_probs, listed.source["sentence.subwords"][live], 1)
    expected -= np.logaddexp.reduce(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(listed.log_probs[:, 1:], expected[:, 1:], atol=1e-4)  # Subword 0 is banned.
    log_probs, subwords = listed.best(3)
    gains = log_probs - np.take_along_axis(whole.log_probs, subwords, 1)
    assert gains.min() > 0 and np.ptp(gains, axis=1).max() < 1e-4


@pytest.mark.parametrize("kind", FEW_KINDS + OTHER_KINDS, ids=label)
@torch.no_grad()
def test_every_kinds_state_passes_between_steps_as_named_tensors(kind):
    model = random_model(dtype=torch.float32, **kind)
    layout = StateLayout(model)
    tensors = {name: given.example for name, given in layout.inputs.items()}
    following = layout.following(layout.build(tensors), torch.Size([3, 5]))
    states = {name.replace("state.", "next."): tensors[name] for name in tensors if name.startswith("state.")}
    assert states
    torch.testing.assert_close(following, states, atol=0, rtol=0)
    assert {name for given in layout.inputs.values() for name in given.axes.values()} <= set("BKST")


def test_a_plugin_that_would_hold_only_for_some_lengths_is_refused(own_kinds):
    @register("by-length")
    class ByLength(General):
        def keys(self, ops, states):
            return super().keys(ops, states) * (2 if states.shape[1] > 20 else 1)

    with pytest.raises(Exception, match="Constraints violated"):
        graphs(random_model(dtype=torch.float32, attention="luong", score="by-length"), int8=False)


def test_a_plugin_whose_first_step_differs_for_none_is_refused(own_kinds):
    @register("first-step")
    class FirstStep(Luong):
        def step(self, ops, memory, state, word):
            return super().step(ops, memory, state, (word[0] + (state.fed is None),))

    with pytest.raises(ValueError, match="zeros in its place"):
        graphs(random_model(dtype=torch.float32, attention="first-step"), int8=False)
