"""The structural score against its equations, and its place in the presets."""

import numpy as np
import pytest
from agreement import assert_fast_equals_plain, assert_matches_oracle, assert_search_equals_forcing
from models import label, random_model, random_pairs
from oracle import Oracle

from nmt.training.plan import make_plan

SCORE = "decoder.attention.score"
KINDS = [{"attention": "luong", "input_feeding": False}]
KINDS += [{"attention": f"luong-{window}"} for window in ("global", "local-m", "local-p")]


class StructuralOracle(Oracle):
    """Keeps every step's weights, where the product keeps three traces."""

    def run(self, source, target):
        self.past = []
        return super().run(source, target)

    def scores(self, query, states, word):
        stay, move_on, covered = 4 * self.affine(f"{SCORE}.gains", query)
        last = dict(enumerate(self.past[-1])) if self.past else {-1: 1}
        return np.array(
            [
                query @ self.affine(f"{SCORE}.key", h)
                + stay * last.get(j, 0)
                + move_on * last.get(j - 1, 0)
                + covered * sum(weights[j] for weights in self.past)
                for j, h in enumerate(states)
            ]
        )

    def weights(self, query, states, word, t):
        self.past.append(super().weights(query, states, word, t))
        return self.past[-1]


@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_it_equals_the_oracle_and_its_search_its_forced_scores(kind):
    model = random_model(**kind, score="structural", encoder_size=12)
    pairs = random_pairs([(3, 5), (17, 2), (0, 4)])
    assert_matches_oracle(model, pairs, StructuralOracle)
    assert_fast_equals_plain(model, pairs)
    assert_search_equals_forcing(model)


@pytest.mark.parametrize(
    ("preset", "choice", "score", "name"),
    [
        ("iwslt15", {}, "structural", "luong-global"),
        ("multi30k", {}, "structural", "luong-global"),
        ("multi30k-plain", {}, "general", "luong-global"),
        ("news-commentary", {}, "structural", "luong-global"),
        ("news-commentary", {"model.attention": "none"}, None, "none"),
        ("small", {"model.attention": "luong", "model.score": "structural"}, "structural", "luong-global-structural"),
    ],
)
def test_presets_use_it_and_keep_their_folders(preset, choice, score, name, short_corpus):
    plan = make_plan(preset, [{"data.sources": [str(short_corpus)], **choice}], None, False)
    assert (plan.config.model.score, plan.run.path.name) == (score, f"short-en-fr-{name}")
