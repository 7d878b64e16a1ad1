"""Places a passage's line breaks in its translation, so that each line keeps the same fraction of the text."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby

import regex

from nmt.support.languages import UNSPACED_CHARACTER
from nmt.text.markup import Node
from nmt.text.passages import ItemKind
from nmt.text.projection import Projection
from nmt.text.spans import find_spans

_SPACE = regex.compile(" ")
_SPACE_OR_CHARACTER = regex.compile(rf" |(?<=\S)(?={UNSPACED_CHARACTER})(?!\p{{M}})")


def place_breaks(breaks: Sequence[Node], projection: Projection, between_characters: bool) -> dict[Node, range]:
    """Returns the range of the translation that each break replaces: a space, or nothing.

    A break between two sentences stays there. A `WRAP` is left out if its sentence has no space left for it.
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
    """Places the breaks of stretch `number`, each at the gap nearest to its relative position in the source."""
    source, target, *_ = projection.stretches[number]
    gaps = _gaps(projection.target[target.start : target.stop], len(nodes), between_characters)
    surplus = max(len(nodes) - len(gaps), 0)
    dropped = [node for node in reversed(nodes) if node.item.kind == ItemKind.WRAP][:surplus]
    nodes = [node for node in nodes if node not in dropped]
    gaps += [(len(target), len(target))] * (len(nodes) - len(gaps))  # Breaks that must stay go to the end.
    starts = [start for start, _ in gaps]
    places, first = {}, 0
    for done, node in enumerate(nodes):
        wanted = (node.start - source.start) * len(target) / len(source)
        last = len(gaps) - len(nodes) + done  # Leaves a gap for each later break.
        chosen = bisect_left(starts, wanted, first, last)
        if chosen > first and wanted - starts[chosen - 1] < starts[chosen] - wanted:
            chosen -= 1
        places[node] = range(target.start + gaps[chosen][0], target.start + gaps[chosen][1])
        first = chosen + 1
    return places


def _gaps(text: str, needed: int, between_characters: bool) -> list[tuple[int, int]]:
    """Returns the ranges at which a line may break.

    Those inside a span, such as an account number, are included only if there are fewer than `needed` others.
    """
    gaps = [gap.span() for gap in (_SPACE_OR_CHARACTER if between_characters else _SPACE).finditer(text)]
    inside = {place for span in find_spans(text) for place in range(span.start + 1, span.end)}
    outside = [gap for gap in gaps if gap[0] not in inside]
    return outside if len(outside) >= needed else gaps
