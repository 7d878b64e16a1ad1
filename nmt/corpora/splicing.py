"""Makes new sentences from a small text, so that a student sees its teacher at work on more of them.

A *splice* is the start of one sentence and the end of another, joined at two words that both have:

    A man sleeps on a bench.  +  Two dogs play on a beach.  ->  A man sleeps on a beach.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice

SHARED_WORDS = 2  # With one, many splices are ungrammatical.
TRIES_PER_SPLICE = 5


def splices(sentences: Sequence[str], count: int, is_usable: Callable[[str], bool]) -> list[str]:
    """Returns up to `count` different new sentences. The same arguments always give the same ones."""
    new: dict[str, None] = {}
    known = set(sentences)
    for splice in islice(_candidates([sentence.split() for sentence in sentences]), TRIES_PER_SPLICE * count):
        if len(new) == count:
            break
        if splice not in known and is_usable(splice):
            new[splice] = None
    return list(new)


def _candidates(sentences: list[list[str]]) -> Iterator[str]:
    """Yields splices without end. Each sentence in turn gives its start, and in the next round its end."""
    places: dict[tuple[str, ...], list[tuple[list[str], int]]] = defaultdict(list)
    for words in sentences:
        for start in range(1, len(words) - SHARED_WORDS):
            places[tuple(words[start : start + SHARED_WORDS])].append((words, start))
    joints: dict[int, list[tuple[list[str], int]]] = defaultdict(list)
    for shared in places.values():
        for words, start in shared if len(shared) > 1 else ():
            joints[id(words)].append((words, start))
    generator = random.Random(0)

    def draw(choices: list[tuple[list[str], int]]) -> tuple[list[str], int]:
        return choices[int(generator.random() * len(choices))]  # Only `random` is the same in every version of Python.

    for gives_start in cycle((True, False)) if joints else ():
        for own in joints.values():
            words, start = draw(own)
            other, other_start = draw(places[tuple(words[start : start + SHARED_WORDS])])
            yield " ".join(words[:start] + other[other_start:] if gives_start else other[:other_start] + words[start:])
