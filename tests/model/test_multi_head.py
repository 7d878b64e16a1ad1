"""Multi-head additive attention against its equations, and its place in the WMT presets."""

import math

import numpy as np
import pytest
from agreement import assert_fast_equals_plain, assert_matches_oracle, assert_search_equals_forcing
from models import label, random_model, random_pairs
from oracle import Oracle

from nmt import NmtError
from nmt.settings.layers import build_config
from nmt.training.plan import make_plan

SCORE = "decoder.attention.score"
KINDS = [{"attention": "bahdanau", "heads": 2}, {"attention": "luong", "input_feeding": False}]
KINDS += [{"attention": f"luong-{window}"} for window in ("global", "local-m", "local-p")]


class MultiHeadOracle(Oracle):
    """Each head is a whole attention of its own, on its share of the units."""

    def scores(self, query, states, word):
        inner = self.affine(f"{SCORE}.query", query)
        if self.s.attention == "bahdanau":
            inner = inner + self.affine("decoder.word_query", word)
        units = [self.w[f"{SCORE}.vector"] * np.tanh(inner + self.affine(f"{SCORE}.key", h)) for h in states]
        return np.array([math.fsum(np.split(row, self.s.heads)[self.head]) for row in units])

    def attend(self, query, states, word, t):
        values, looks, contexts = np.array([self.affine(f"{SCORE}.value", h) for h in states]), [], []
        for head in range(self.s.heads):
            self.head = head
            looks.append(self.weights(query, states, word, t))
            contexts.append(looks[-1] @ np.split(values, self.s.heads, axis=1)[head])
        return np.mean(looks, axis=0), np.concatenate(contexts)


@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_it_equals_the_oracle_and_its_search_its_forced_scores(kind):
    model = random_model(**{"heads": 3} | kind, score="multi-head", attention_size=6, encoder_size=12)
    pairs = random_pairs([(3, 5), (17, 2), (0, 4)])
    assert_matches_oracle(model, pairs, MultiHeadOracle)
    assert_fast_equals_plain(model, pairs)
    assert_search_equals_forcing(model)


@pytest.mark.parametrize("preset", ["wmt14-en-de", "wmt14-en-fr"])
@pytest.mark.parametrize(
    ("choice", "score", "name"),
    [
        ({}, "multi-head", "bahdanau"),
        ({"model.attention": "bahdanau"}, "multi-head", "bahdanau"),
        ({"model.score": "concat"}, None, "bahdanau"),
        ({"model.attention": "none"}, None, "none"),
        ({"model.attention": "luong"}, "general", "luong-global"),
        ({"model.attention": "luong", "model.score": "multi-head"}, "multi-head", "luong-global-multi-head"),
    ],
)
def test_the_wmt_presets_use_it_and_keep_their_folders(preset, choice, score, name, short_corpus):
    plan = make_plan(preset, [{"data.sources": [str(short_corpus)], **choice}], None, False)
    assert (plan.config.model.score, plan.run.path.name) == (score, f"short-en-fr-{name}")


@pytest.mark.parametrize("key", ["model.attention_size", "model.encoder_size"])
def test_heads_must_divide_both_widths(key):
    with pytest.raises(NmtError, match=f"must divide {key}"):
        build_config({"model.score": "multi-head", key: 6})
