"""Embeddings from counts: the counts against plain loops, and what the vectors know of a made-up language."""

import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import train_toy, weights_in
from torch.nn import functional as F

from nmt.data.vocabulary import EOS
from nmt.model.build import build_model
from nmt.settings.schema import ModelSettings
from nmt.training import counts
from nmt.training.counts import association, sample, start_from_counts, translations

SIZE = 12
lines = st.lists(st.integers(4, SIZE - 1), max_size=12)
corpora = st.lists(st.tuples(lines, lines), min_size=1, max_size=6)


class ListStore:
    def __init__(self, pairs):
        self.pairs = [tuple(np.array(line, np.uint16) for line in pair) for pair in pairs]
        self.source_lengths = np.array([len(source) for source, _ in pairs])
        self.target_tokens = sum(len(target) + 1 for _, target in pairs)

    def __len__(self):
        return len(self.pairs)

    def source(self, index):
        return self.pairs[index][0]

    def target(self, index):
        return self.pairs[index][1]


def counted_model(pairs, size, **settings):
    torch.manual_seed(0)
    model = build_model(ModelSettings(**{"embedding_size": 32, "hidden_size": 8} | settings), size)
    start_from_counts(model, ListStore(pairs))
    return model


@given(st.lists(st.integers(0, SIZE - 1), min_size=1, max_size=30), st.sampled_from([[1], [-1], [-3, -2, 2, 3]]))
def test_association_is_that_of_plain_counting(tokens, distances):
    met = Counter((token, tokens[(at + step) % len(tokens)]) for at, token in enumerate(tokens) for step in distances)
    seen = {token: count * len(distances) for token, count in Counter(tokens).items()}
    expected = np.zeros((SIZE, SIZE))
    for (token, context), count in met.items():
        chance = seen[context] ** 0.75 / sum(total**0.75 for total in seen.values())
        expected[token, context] = math.log(1 + count / (seen[token] + 2) / chance)
    np.testing.assert_allclose(association(np.array(tokens), distances, SIZE).to_dense(), expected, rtol=1e-5)


@given(corpora)
def test_translations_are_those_of_model_one_written_as_loops(pairs):
    table = np.ones((SIZE, SIZE))
    for _ in range(4):
        links = np.zeros((SIZE, SIZE))
        for source, target in (([*source, EOS], [*target, EOS]) for source, target in pairs):
            for place, word in enumerate(target):
                diagonal = int((place + 0.5) / len(target) * len(source))
                near = [(other, abs(at - diagonal)) for at, other in enumerate(source) if abs(at - diagonal) <= 3]
                shares = [(other, table[other, word] * math.exp(-0.2 * distance)) for other, distance in near]
                for other, share in shares:
                    links[other, word] += share / sum(share for _, share in shares)
        table = links / (links.sum(1, keepdims=True) + 2)
    links = links + links.T
    totals = links.sum(1) + 2
    found = translations(*sample(ListStore(pairs)), SIZE).to_dense()
    np.testing.assert_allclose(found, links / np.sqrt(np.outer(totals, totals)), atol=1e-5)


def test_a_word_starts_nearest_to_its_translation_and_then_to_its_own_class():
    """Three classes of ten words follow each other. The other language numbers them 30 higher, and swaps two."""
    sources = 4 + np.random.default_rng(0).integers(10, size=(600, 3)) + [0, 10, 20]
    model = counted_model([(source, source[[0, 2, 1]] + 30) for source in sources], 64)
    vectors = F.normalize(model.output.weight[4:].detach())
    nearest = (vectors[:30] @ vectors.T).argsort(descending=True)
    assert nearest[:, 1].tolist() == list(range(30, 60))
    assert (nearest[:, 2:10] % 30 // 10 == torch.arange(30)[:, None] // 10).all()


def test_the_outputs_bias_is_the_targets_frequencies_above_a_floor():
    model = counted_model([([4, 4], [5, 5, 6])], 10)
    assert model.output.bias.softmax(0).tolist() == pytest.approx(
        [0.01, 0.01, 0.01, 0.235, 0.01, 0.46, 0.235, 0.01, 0.01, 0.01], rel=1e-4
    )


@given(corpora, st.sampled_from([2, 12, 32]), st.booleans(), st.sampled_from(["bahdanau", "transformer"]))
def test_any_corpus_gives_tables_of_a_random_ones_size_and_draws_no_random_number(pairs, width, tied, attention):
    settings = {"embedding_size": width, "attention_size": 8, "tie_embeddings": tied, "attention": attention}
    model, drawn_after = counted_model(pairs, SIZE, scale_embeddings=False, **settings), torch.rand(1)
    torch.manual_seed(0)
    plain = build_model(model.settings, SIZE)
    assert torch.rand(1) == drawn_after
    for table, random in zip(model.embeddings(), plain.embeddings(), strict=True):
        assert table.norm(dim=1).tolist() == pytest.approx([random.norm(dim=1).mean().item()] * SIZE, rel=1e-4)


def test_a_large_corpus_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(counts, "COUNTED_TOKENS", 20)
    source, target = sample(ListStore([([10 + number], [200 + number]) for number in range(101)]))
    assert source.tokens[::2].tolist() == [10, 35, 60, 85, 110]
    assert target.tokens[::2].tolist() == [200, 225, 250, 275, 300]


def test_a_new_run_starts_from_counts_and_one_with_init_does_not(short_corpus, tmp_path):
    frozen, counting = {"training.learning_rate": 1e-30}, {"training.count_embeddings": True}
    plain = train_toy(short_corpus, tmp_path / "plain", frozen | {"training.count_embeddings": False}, max_steps=1)
    counted = train_toy(short_corpus, tmp_path / "counted", frozen | counting, max_steps=1)
    tuned = train_toy(short_corpus, tmp_path / "tuned", frozen | counting, max_steps=1, init=plain)
    assert weights_in(counted)["output.bias"].std() > 0.5
    torch.testing.assert_close(weights_in(tuned), weights_in(plain))
