"""Chooses a few fixed shapes that hold all batches with little padding, since a CUDA graph serves only one shape."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

MAX_SHAPES = 48
SIZES_PER_OCTAVE = 16

Shape = tuple[int, ...]
"""The sentences of a batch, then the steps of each side."""
Bound = Callable[[np.ndarray], np.ndarray]
"""Tells for each of the shapes (..., 1 + sides) whether it is small enough."""


def slots(shapes: np.ndarray) -> np.ndarray:
    """Returns how many tokens each of the shapes (..., 1 + sides) holds, padding included."""
    return shapes[..., 0] * shapes[..., 1:].sum(-1)


def choose_shapes(needed: Iterable[Shape], most: int = MAX_SHAPES, fits: Bound | None = None) -> list[Shape]:
    """Merges the two shapes whose union adds the least padding, until `most` are left. Smallest first.

    No shape is larger than `fits` allows. A batch that is, or that is rare and merges with none, gets no shape.
    """
    fits = fits or (lambda shapes: np.ones(shapes.shape[:-1], bool))
    counted = Counter(tuple(map(_rounded_up, shape)) for shape in needed)
    shapes, counts = np.array(list(counted), float), np.array(list(counted.values()))
    alive = fits(shapes)

    def merging_costs(one: int) -> np.ndarray:
        united = np.maximum(shapes, shapes[one])
        added = slots(united) * (counts + counts[one]) - slots(shapes) * counts - slots(shapes[one]) * counts[one]
        return np.where(alive & fits(united) & (np.arange(len(shapes)) != one), added, np.inf)

    costs = np.stack([merging_costs(one) for one in range(len(shapes))])
    while alive.sum() > most and costs.min() < np.inf:
        kept, dropped = divmod(int(costs.argmin()), len(shapes))
        shapes[kept] = np.maximum(shapes[kept], shapes[dropped])
        counts[kept] += counts[dropped]
        alive[dropped] = False
        costs[dropped] = costs[:, dropped] = np.inf
        costs[kept] = costs[:, kept] = merging_costs(kept)
    chosen = shapes[alive][np.argsort(-counts[alive], kind="stable")[:most]].astype(int)
    return sorted(map(tuple, chosen.tolist()), key=lambda shape: (slots(np.array(shape)), shape))


def _rounded_up(size: int) -> int:
    """Rounds a size up a little. That leaves few shapes to merge, and room for batches that were not looked at."""
    step = max(1, (1 << size.bit_length()) // (2 * SIZES_PER_OCTAVE))
    return size + -size % step


def fitting_shape(shapes: Sequence[Shape], needed: Shape) -> Shape | None:
    """Returns the first of `shapes` that holds a batch of the shape `needed`, or None."""
    return next((shape for shape in shapes if all(map(int.__ge__, shape, needed))), None)
