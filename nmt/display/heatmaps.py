"""The attention between the words of a sentence pair, and its heatmap in the terminal."""

import shutil
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from rich.cells import cell_len, set_cell_size

from nmt.support.text import printable

MAX_WORDS = 200  # On each side of a heatmap.
SHADES, SHADES_FROM = "░▒▓█", (0.1, 0.3, 0.5, 0.75)


@dataclass(frozen=True)
class Heatmap:
    title: str
    source_words: list[str]
    target_words: list[str]
    weights: np.ndarray  # Target words x source words.
    window: np.ndarray | None = None  # Where local attention could look.
    # The sure and the possible links of a gold alignment, each as (source word, target word).
    sure: frozenset[tuple[int, int]] = frozenset()
    possible: frozenset[tuple[int, int]] = frozenset()


def heatmaps_text(rows: Sequence[Sequence[Heatmap]]) -> str:
    """Returns the heatmaps as text for the terminal, with a legend of the shades."""
    key = "  ".join(f"{2 * shade} from {low}" for shade, low in zip(SHADES, SHADES_FROM, strict=True))
    return "\n\n".join([*(terminal_heatmaps(row, shutil.get_terminal_size().columns) for row in rows), key])


def terminal_heatmaps(heatmaps: Sequence[Heatmap], width: int) -> str:
    """Returns the heatmaps side by side if they fit in `width`, and otherwise one below the other."""
    blocks = [_terminal_lines(heatmap) for heatmap in heatmaps]
    widths = [max(map(cell_len, block)) + 4 for block in blocks]
    if sum(widths) - 4 > width:
        return "\n\n".join("\n".join(map(str.rstrip, block)) for block in blocks)
    rows = zip_longest(*blocks, fillvalue="")
    return "\n".join("".join(map(set_cell_size, row, widths)).rstrip() for row in rows)


def _terminal_lines(heatmap: Heatmap) -> list[str]:
    """Returns one heatmap's lines. Source words are written vertically, and a cell is two columns wide to be square."""
    sources, targets = word_labels(heatmap.source_words, 10), word_labels(heatmap.target_words, 20)
    margin, height = max(map(cell_len, targets)) + 1, max(map(len, sources))
    letters = zip(*(word.rjust(height) for word in sources), strict=True)
    header = [" " * margin + "".join(set_cell_size(letter, 2) for letter in row) for row in letters]
    cells = np.array(["· ", *(2 * shade for shade in SHADES)])[np.digitize(heatmap.weights, SHADES_FROM)]
    if heatmap.window is not None:
        cells[~heatmap.window] = "  "
    rows = [set_cell_size(word, margin) + "".join(row) for word, row in zip(targets, cells, strict=True)]
    return [heatmap.title, *header, *rows]


def word_labels(words: list[str], longest: int) -> list[str]:
    # A word is cut before it is normalised, which takes quadratic time in its combining marks.
    composed = (printable(unicodedata.normalize("NFC", word[: 4 * longest])) for word in words)
    return [word if len(word) <= longest else f"{word[: longest - 1]}…" for word in composed]
