"""Attention between subwords, merged into links between words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmt.data.vocabulary import WORD_START

LEAST_ATTENTION = 0.1  # Added to each source word's total, so that a word that nothing looks at wins no link.

AttentionMap = tuple[np.ndarray, np.ndarray | None]
"""A model's weights (T, S) with end marks and padding, and where a local window let it look."""


@dataclass(frozen=True)
class Alignment:
    source_words: list[str]
    target_words: list[str]
    weights: np.ndarray  # (target words, source words)
    window: np.ndarray | None = None  # The same shape: which words a local attention could see.

    @property
    def links(self) -> list[tuple[int, int]]:
        """Returns a (source, target) link for each target word, counted from 0.

        Each source word's attention is normalised over the target words, and then a target word takes its maximum.
        By raw weight, a long or weighty source word would also win the links of the small words around it.
        """
        shares = self.weights / (self.weights.sum(0) + LEAST_ATTENTION)
        words = [target for target, word in enumerate(self.target_words) if self.source_words and word.strip()]
        return sorted((int(shares[target].argmax()), target) for target in words)

    def pharaoh(self) -> str:
        return pharaoh(self.links)

    def _repr_svg_(self) -> str | None:
        """Returns a heatmap for Jupyter, or None if it would be empty or too large."""
        from nmt.display.heatmap_pictures import heatmap_figure
        from nmt.display.heatmaps import MAX_WORDS, Heatmap
        from nmt.display.pictures import picture_bytes, picture_style

        if not all(0 < words <= MAX_WORDS for words in self.weights.shape):
            return None
        heatmap = Heatmap("", self.source_words, self.target_words, self.weights, self.window)
        with picture_style():
            return picture_bytes(heatmap_figure([[heatmap]]), "svg").decode()


class SubwordAttention(NamedTuple):
    ids: tuple[list[int], list[int]]  # Of source and target, without the end marks.
    weights: np.ndarray  # (target subwords, source subwords)
    window: np.ndarray | None


def pharaoh(links: Sequence[tuple[int, int]]) -> str:
    return " ".join(f"{source}-{target}" for source, target in links)


def subword_attention(ids: tuple[list[int], list[int]], found: AttentionMap, shift: int) -> SubwordAttention:
    """Returns a pair's attention without end marks and padding.

    A `shift` of 0 takes a subword's attention from the step that writes it, and 1 from the step that reads it back.
    """
    (source, target), (weights, window) = map(len, ids), found
    steps = np.clip(np.arange(target) + shift, 0, target)
    return SubwordAttention(ids, weights[steps, :source], None if window is None else window[steps, :source])


def merge_subwords(texts: tuple[str, str], pieces: Sequence[list[str]], attention: SubwordAttention) -> Alignment:
    words = [text.split() for text in texts]
    overlaps = [word_overlap(len(side), shown) for side, shown in zip(words, pieces, strict=True)]
    return merged(words, overlaps, attention.weights, attention.window)


def word_overlap(words: int, pieces: list[str]) -> np.ndarray:
    """Returns (words, pieces) which subword lies in which word. A protected span may cover several words."""
    first, last, word = list[int](), list[int](), -1
    for piece in pieces:
        first.append(word + piece.startswith(WORD_START) if piece or not first else first[-1])
        word += piece.count(WORD_START)
        last.append(word)
    places = np.arange(words)[:, None]
    return (np.array(first) <= places) & (places <= np.array(last))


def regrouped(alignment: Alignment, tokens: Sequence[list[str]]) -> Alignment:
    """Returns the same attention between `tokens`, each of which may hold several words, or none as U+3000 does."""
    word_counts = [np.array([len(token.split()) for token in side], int) for side in tokens]
    overlaps = [np.eye(len(counts), dtype=bool).repeat(counts, axis=1) for counts in word_counts]
    return merged(tokens, overlaps, alignment.weights, alignment.window)


def merged(
    words: Sequence[list[str]], overlaps: Sequence[np.ndarray], weights: np.ndarray, window: np.ndarray | None
) -> Alignment:
    """Sums weights over a source word's parts, and averages over a target word's. An overlap is (words, parts)."""
    source, target = (overlap.astype(np.float32) for overlap in overlaps)
    source /= source.sum(0).clip(min=1)  # A part that two words share is split between them.
    averaged = target @ weights @ source.T / target.sum(1, keepdims=True).clip(min=1)
    return Alignment(words[0], words[1], averaged, None if window is None else target @ window @ source.T > 0)
