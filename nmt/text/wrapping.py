"""Says where a passage's line breaks go in its translation, so that each line keeps its share of the text."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby

import regex

from nmt.support.languages import UNSPACED_CHARACTER
from nmt.text.markup import Node
from nmt.text.passages import Kind
from nmt.text.projection import Projection
from nmt.text.spans import find_spans

_SPACE = regex.compile(" ")
_SPACE_OR_CHARACTER = regex.compile(rf" |(?<=\S)(?={UNSPACED_CHARACTER})(?!\p{{M}})")


def place_breaks(breaks: Sequence[Node], projection: Projection, between_characters: bool) -> dict[Node, range]:
    """The part of the translation that each break takes the place of: a space, or nothing.

    A break between two sentences stays there. A `WRAP` for which its sentence has no space left is given no place.
    """
    places, inside = {}, []
    for node in sorted(breaks, key=lambda node: node.start):
        start, end = projection.exact(node.start), projection.exact(node.end)
        if start is None or end is None:
            inside.append(node)
        else:
            places[node] = range(start, end)
    for number, nodes in groupby(inside, lambda node: projection.stretch_at(node.start)):
        places |= _in_sentence(list(nodes), projection, number, between_characters)
    return places


def _in_sentence(nodes: list[Node], projection: Projection, number: int, between_characters: bool) -> dict[Node, range]:
    source, target, *_ = projection.stretches[number]
    gaps = _gaps(projection.target[target.start : target.stop], len(nodes), between_characters)
    dropped = [node for node in reversed(nodes) if node.item.kind == Kind.WRAP][: max(len(nodes) - len(gaps), 0)]
    nodes = [node for node in nodes if node not in dropped]
    gaps += [(len(target), len(target))] * (len(nodes) - len(gaps))
    starts, places, first = [start for start, _ in gaps], {}, 0
    for done, node in enumerate(nodes):
        wanted, last = (node.start - source.start) * len(target) / len(source), len(gaps) - len(nodes) + done
        after = bisect_left(starts, wanted, first, last)
        chosen = after - (after > first and wanted - starts[after - 1] < starts[after] - wanted)
        places[node] = range(target.start + gaps[chosen][0], target.start + gaps[chosen][1])
        first = chosen + 1
    return places


def _gaps(text: str, needed: int, between_characters: bool) -> list[tuple[int, int]]:
    """Where a line may break. Inside a span, such as an account number, only if the other places are too few."""
    gaps = [gap.span() for gap in (_SPACE_OR_CHARACTER if between_characters else _SPACE).finditer(text)]
    inside = {place for span in find_spans(text) for place in range(span.start + 1, span.end)}
    outside = [gap for gap in gaps if gap[0] not in inside]
    return outside if len(outside) >= needed else gaps
