"""The exported graphs against the model that they come from."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from models import CELLS, KINDS, WITH_HEADS, WITH_MEMORY, WITH_TRACES, label, random_model, random_pairs

from nmt.backends import Backend
from nmt.data.batches import by_length
from nmt.data.vocabulary import BOS, FIRST_SUBWORD
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.exported import ExportedModel
from nmt.decoding.search import Search
from nmt.exporting.export import graphs
from nmt.exporting.shortlist import Shortlist
from nmt.runs.checkpoint import weights_of
from nmt.settings.schema import SearchSettings

EVERY_KIND = [*KINDS, *WITH_HEADS, *WITH_MEMORY, *({"cell": cell} for cell in CELLS[1:]), {"attention": "memory"}]
EVERY_KIND += [WITH_HEADS[0] | {"positions": "sinusoidal"}, WITH_HEADS[1] | {"attention": "luong-local-p"}]
EVERY_KIND += WITH_TRACES
PAIRS = random_pairs([(3, 5), (19, 2), (3, 8), (0, 0), (9, 3)])


def engines(int8=False, shortlist=None, **kind):
    model = random_model(dtype=torch.float32, **kind)
    weights = {name: tensor.detach().numpy() for name, tensor in weights_of(model).items()}
    return Ensemble([model], Backend("plain"), [0]), ExportedModel(
        graphs(model.settings, weights, int8, shortlist), model.settings, [0]
    )


def searched(engine, sources, wanted=2, **search):
    return Search(engine.start(sources), sources, SearchSettings(beam=3, max_output_ratio=0.1, **search), wanted).run()


def assert_same_scores(ours, exported):
    np.testing.assert_allclose(*(np.concatenate(engine.force(PAIRS)) for engine in (ours, exported)), atol=2e-4)


@pytest.mark.parametrize("kind", EVERY_KIND, ids=label)
def test_a_float32_export_scores_attends_and_searches_as_its_model(kind):
    ours, exported = engines(**kind, layers=2)
    assert_same_scores(ours, exported)
    for pair, *maps in zip(PAIRS, ours.attend(PAIRS), exported.attend(PAIRS), strict=True) if ours.attending else ():
        for expected, found in zip(*maps, strict=True):
            assert (expected is None) == (found is None)
            if expected is not None:
                inside = np.s_[: len(pair[1]) + 1, : len(pair[0]) + 1]
                np.testing.assert_allclose(found[inside], expected[inside], atol=1e-4)
    sources = [source for source, _ in PAIRS[:3]]
    found = [[[one.ids for one in best] for best in searched(engine, sources)] for engine in (ours, exported)]
    assert found[0] == found[1]


@settings(max_examples=25)
@given(st.sampled_from([*KINDS[:4], WITH_MEMORY[0]]), st.data())
def test_any_mix_of_settings(kind, data):
    switches = "bidirectional reverse_source input_feeding feed_summary query_sees_word residual layer_norm"
    switches += " tie_embeddings scale_embeddings residual_embeddings"
    chosen = {name: data.draw(st.booleans()) for name in switches.split()}
    choices = {"cell": [*CELLS, "memory"], "layers": [1, 3], "embedding_size": [6, 8]}
    choices |= {
        "readout": ["linear", "tanh", "maxout"],
        "start_from": ["both", "backward"][: 1 + chosen["bidirectional"]],
    }
    assert_same_scores(
        *engines(**kind, **chosen, **{name: data.draw(st.sampled_from(choices[name])) for name in choices})
    )


@pytest.mark.parametrize(
    "search",
    [{"sample": True}, {"sample": True, "top_k": 3, "temperature": 2}, {"coverage_penalty": 1}, {"wanted": 20}],
)
def test_every_way_to_search_is_the_models(search):
    sources = [source for source, _ in PAIRS[:3]]
    expected, found = (
        [one for best in searched(engine, sources, **search) for one in best] for engine in engines(vocabulary=30)
    )
    assert [one.ids for one in found] == [one.ids for one in expected]
    assert [one.score for one in found] == pytest.approx([one.score for one in expected], abs=1e-3)


@pytest.mark.parametrize("kind", [*KINDS[:2], KINDS[3], KINDS[-2], *WITH_HEADS, *WITH_MEMORY, *WITH_TRACES], ids=label)
def test_int8_is_close_and_a_line_gets_the_same_bits_in_any_batch(kind):
    ours, exported = engines(int8=True, **{"embedding_size": 40, "hidden_size": 48, "layer_norm": True} | kind)
    errors = np.subtract(*(np.concatenate(engine.force(PAIRS)) for engine in (ours, exported)))
    assert 1e-4 < np.abs(errors).mean() < 0.1
    sources = [source for source, _ in random_pairs([(length, 0) for length in (1, 5, 5, 7, 16, 17, 23, 23)])]
    for group in by_length(list(map(len, sources)), 100, 1000, exported.band):
        batch = [sources[index] for index in group]
        assert searched(exported, batch) == [searched(exported, [source])[0] for source in batch]


WORDS = 2000


@pytest.fixture(scope="module")
def shortlist():
    """Subword s goes with s + 1, and every target has subword 1999."""
    random = np.random.default_rng(0)
    sources = random.integers(FIRST_SUBWORD, WORDS - 2, (3000, 3))
    return Shortlist.learn([(source, np.append(source + 1, WORDS - 1)) for source in sources], WORDS)


def test_a_shortlist_has_the_bytes_the_common_subwords_and_a_sentences_translations(shortlist):
    _, exported = engines(True, shortlist, vocabulary=WORDS)
    sources = [list(range(700, 740, 4)), list(range(1500, 1540, 4))]
    for source, listed in zip(sources, exported.start(sources).source["sentence.subwords"].tolist(), strict=True):
        assert listed[:FIRST_SUBWORD] == list(range(FIRST_SUBWORD)) and len(set(listed)) == len(listed) < WORDS / 2
        assert {WORDS - 1, *source, *(subword + 1 for subword in source)} <= set(listed)


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[3], WITH_HEADS[0] | {"tie_embeddings": False}], ids=label)
def test_with_a_shortlist_a_step_is_the_whole_one_renormalised_and_scores_stay_whole(kind, shortlist):
    whole, listed = (engines(True, own, vocabulary=WORDS, **kind)[1] for own in (None, shortlist))
    assert listed.force(PAIRS) == whole.force(PAIRS)
    sources = [source for source, _ in random_pairs([(length, 0) for length in (17, 17, 20, 23)], WORDS)]
    steppers, live = (whole.start(sources), listed.start(sources)), np.array([0, 2, 3])
    for stepper in steppers:
        stepper.step(np.full(4, BOS), live, True, np.zeros(3, bool))
    expected = np.take_along_axis(steppers[0].log_probs, steppers[1].source["sentence.subwords"][live], 1)
    expected -= np.logaddexp.reduce(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(steppers[1].log_probs, expected, atol=0.01)  # The one banned subword had a share.
    log_probs, subwords = steppers[1].best(3)
    gains = log_probs - np.take_along_axis(steppers[0].log_probs, subwords, 1)
    assert gains.min() > 0 and np.ptp(gains, axis=1).max() < 1e-4
    for search in ({}, {"sample": True}):
        assert searched(listed, sources, **search) == [searched(listed, [source], **search)[0] for source in sources]
