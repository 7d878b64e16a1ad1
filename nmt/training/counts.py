"""Embeddings from counts: before the first update, subwords that keep the same company already lie close together.

A short run sees a rare subword a few times only. Counting reads its occurrences in seconds.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.data.lexicon import Side, ibm_model_1
from nmt.data.store import Store
from nmt.data.vocabulary import EOS
from nmt.model.encoder_decoder import EncoderDecoder

COUNTED_TOKENS = 4_000_000  # Of both sides together. A larger corpus is sampled.
SMOOTHING = 2.0  # Added to a subword's count, so that one chance meeting proves little.
CONTEXT_POWER = 0.75  # Keeps rare contexts from counting most (Levy et al. 2015).
FARTHER_WEIGHT = 0.7  # Of the subwords two or three places away, against those next to it.
SINGULAR_POWER = 0.25
RANDOM_SHARE = 0.3  # Tells subwords of the same company apart.
BIAS_FLOOR = 0.1  # The probability that the output's bias spreads evenly.


@torch.no_grad()
def start_from_counts(model: EncoderDecoder, store: Store) -> None:
    """Replaces the model's embeddings and its output's bias. It leaves torch's random numbers as they were."""
    size, width = model.output.weight.shape
    source, target = sample(store)
    with torch.random.fork_rng(devices=[]):
        vectors = by_neighbours(np.concatenate([source.tokens, target.tokens]), size, width)
        vectors = F.normalize(vectors + RANDOM_SHARE * F.normalize(torch.randn(size, width)))
    vectors = F.normalize(vectors + translations(source, target, size) @ vectors)
    vectors = F.normalize(vectors - vectors.mean(0))
    # Not `model.embeddings()`, which may hold a plugin's table of something other than subwords.
    for table in {model.source_embedding, model.target_embedding, model.output.weight}:
        table.copy_(table.norm(dim=1).mean() * vectors)
    frequencies = np.bincount(target.tokens, minlength=size) / len(target.tokens)
    log_probs = np.log((1 - BIAS_FLOOR) * frequencies + BIAS_FLOOR / size)
    model.output.bias.copy_(torch.from_numpy(log_probs - log_probs.mean()))


def sample(store: Store) -> tuple[Side, Side]:
    """Pairs from all over the corpus, with about `COUNTED_TOKENS` at most."""
    tokens = int(store.source_lengths.sum(dtype=np.int64)) + len(store) + store.target_tokens
    count = min(len(store), max(1, len(store) * COUNTED_TOKENS // tokens))
    pairs = np.linspace(0, len(store) - 1, count).round().astype(int).tolist()
    sources, targets = [store.source(pair) for pair in pairs], [store.target(pair) for pair in pairs]
    return Side.of(sources, EOS), Side.of(targets, EOS)


def by_neighbours(tokens: np.ndarray, size: int, width: int) -> Tensor:
    """(N,) -> unit vectors (V, E): the largest singular vectors of how subwords go with those around them."""
    contexts = [association(tokens, distances, size) for distances in ([1], [-1], [-3, -2, 2, 3])]
    contexts[-1] *= FARTHER_WEIGHT
    joined = torch.cat(contexts, dim=1).coalesce()
    rows, values = joined.indices()[0], joined.values()
    values /= torch.zeros(size).index_add_(0, rows, values.square()).sqrt()[rows]
    left, singular, _ = torch.svd_lowrank(joined, min(width + 1, size), niter=1)
    vectors = (left * singular**SINGULAR_POWER)[:, 1:]  # All subwords share the first.
    return F.normalize(vectors) @ nn.init.orthogonal_(torch.empty(vectors.shape[1], width))


def association(tokens: np.ndarray, distances: list[int], size: int) -> Tensor:
    """Sparse (V, V): log(1 + p(context | subword) / p(context)), which is mutual information kept above zero."""
    meetings = np.concatenate([tokens * size + np.roll(tokens, -distance) for distance in distances])
    kinds, counts = np.unique(meetings, return_counts=True)
    subwords, contexts = np.divmod(kinds, size)
    totals = np.bincount(subwords, counts, size)
    expected = totals**CONTEXT_POWER / (totals**CONTEXT_POWER).sum()
    return _sparse(subwords, contexts, np.log1p(counts / (totals[subwords] + SMOOTHING) / expected[contexts]), size)


def translations(source: Side, target: Side, size: int) -> Tensor:
    """Returns a sparse, symmetric (V, V), near 1 for two subwords that translate each other and nothing else."""
    sources, targets, counts = ibm_model_1(source, target, size, SMOOTHING)
    totals = np.bincount(sources, counts, size) + np.bincount(targets, counts, size) + SMOOTHING
    one_way = _sparse(sources, targets, counts / np.sqrt(totals[sources] * totals[targets]), size)
    return one_way + one_way.t()


def _sparse(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, size: int) -> Tensor:
    places = torch.from_numpy(np.stack([rows, columns]))
    return torch.sparse_coo_tensor(places, torch.from_numpy(values).float(), (size, size), check_invariants=False)
