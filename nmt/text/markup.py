"""Takes the markup off a passage, and puts it on the translation, nested as it was."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import regex

from nmt.support.errors import NmtError
from nmt.support.text import composed
from nmt.text.passages import Item, Kind
from nmt.text.projection import Projection
from nmt.text.spans import STAND_IN_PATTERN, STAND_INS
from nmt.text.words import without_invisibles

MAX_DEPTH = 100
NEIGHBOURS = 4  # Tokens on each side.

_OTHER_SPACE = regex.compile("[\n\v\f\r\x1c-\x1f\x85\u2028\u2029]")
BREAKS = (Kind.WRAP, Kind.BREAK, Kind.CUT)


@dataclass(eq=False)
class Node:
    """An item of markup, and where it lies in the bare text. All but an `OPEN` start where they end."""

    item: Item
    start: int
    end: int
    closing: Item | None = None
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.walk()


class BareText:
    """A passage as a reader sees it, with a stand-in for each object, and its markup kept aside."""

    def __init__(self, items: Sequence[Item], line: int) -> None:
        self.objects: dict[str, Item] = {}
        self.wraps: list[Node] = []
        self.line_starts: list[int] = []
        self.root = Node(Item(Kind.OPEN), 0, 0)
        self._line, parts, size, stack = line, [], 0, [self.root]
        for item in items:
            parts.append(self._shown(item))
            size += len(parts[-1])
            self.line_starts += [size] * (item.source.count("\n") if isinstance(item.source, str) else 0)
            if item.kind == Kind.CLOSE:
                stack[-1].end, stack[-1].closing = size, item
                stack.pop()
            elif item.kind == Kind.WRAP:
                self.wraps.append(Node(item, size - len(parts[-1]), size))
            elif item.kind not in (Kind.TEXT, Kind.OBJECT):
                stack[-1].children.append(Node(item, size, size))
                if item.kind == Kind.OPEN:
                    stack.append(stack[-1].children[-1])
            if len(stack) > MAX_DEPTH + 1:
                raise NmtError(f"line {line}: markup is nested deeper than the limit of {MAX_DEPTH} levels")
        self.text = "".join(parts)

    def edges(self) -> list[int]:
        """The places of all markup that goes with its words, in order."""
        nodes = (node for node in self.root.walk() if node.item.kind not in BREAKS)
        return sorted(place for node in nodes for place in (node.start, node.end))

    def _shown(self, item: Item) -> str:
        if item.kind == Kind.TEXT:
            text = _OTHER_SPACE.sub(" ", composed(without_invisibles(item.text)))
            return STAND_IN_PATTERN.sub(lambda own: self._stand_in(Item(Kind.TEXT, None, own[0])), text)
        if item.kind == Kind.OBJECT:
            return self._stand_in(item)
        return item.text if item.kind == Kind.WRAP else " " * (item.kind in BREAKS)

    def _stand_in(self, item: Item) -> str:
        if len(self.objects) == len(STAND_INS):
            raise NmtError(
                f"line {self._line}: a paragraph has more inline elements than the limit of {len(STAND_INS):,}"
            )
        stand_in = chr(STAND_INS[len(self.objects)])
        self.objects[stand_in] = item
        return stand_in


class Restorer:
    """Puts a passage's markup on its translation. `breaks` says where the line breaks inside sentences go."""

    def __init__(self, bare: BareText, projection: Projection, breaks: Mapping[Node, range]) -> None:
        self.bare, self.projection, self.breaks = bare, projection, breaks
        self.wraps = [node for node in bare.wraps if node in breaks]
        self.wraps.reverse()
        self.items: list[Item] = []
        self.position = 0

    def restored(self) -> list[Item]:
        self._write_inside(self.bare.root, range(len(self.projection.target)))
        self._write_text(len(self.projection.target), with_last_wraps=True)
        return self.items

    def _write_inside(self, parent: Node, room: range) -> None:
        places = {node: place for node in parent.children if (place := self._copied_place(node, room))}
        places |= self._around_words([node for node in parent.children if node not in places], room, places)
        places |= self._between_words([node for node in parent.children if node not in places], room, places)
        for node in sorted(parent.children, key=lambda node: (places[node].start, places[node].stop)):
            self._write_text(places[node].start)
            if node.item.kind in BREAKS:
                self._drop_space()
            elif not places[node] and (node.start < node.end or self._stood_alone(node)) and self._follows_word():
                self.items.append(Item(Kind.TEXT, None, " "))
            self.items.append(node.item)
            if node.closing:
                self._write_inside(node, places[node])
                self._write_text(places[node].stop)
                if not places[node] and not any(child.closing for child in node.children):
                    self._write_source(node)
                self.items.append(node.closing)

    def _write_source(self, node: Node) -> None:
        """Markup for which the translation has no word left keeps its own, since an empty link cannot be seen."""
        if words := STAND_IN_PATTERN.sub("", self.bare.text[node.start : node.end]).strip():
            self.items.append(Item(Kind.TEXT, None, words))

    def _copied_place(self, node: Node, room: range) -> range | None:
        """Markup around what lies between sentences, such as a link around a picture, stays exactly there."""
        place = self.projection.copied(node.start, node.end)
        return place if place and room.start <= place.start and place.stop <= room.stop else None

    def _around_words(self, nodes: list[Node], room: range, others: Mapping[Node, range]) -> dict[Node, range]:
        """Seeds each element at its best-aligned free token, and extends it while the sum of the gains rises."""
        gains_of = {node: self.projection.gains(node.start, node.end) for node in nodes if node.start < node.end}
        if not gains_of:
            return {}
        tokens = self.projection.target_tokens
        allowed, seeds = tokens.overlapping(room.start, room.stop), {}
        taken = {token for other in others.values() for token in tokens.overlapping(other.start, other.stop)}
        for node in sorted(gains_of, key=lambda node: -gains_of[node][1].max(initial=-1)):
            first, gains = gains_of[node]
            best_first = [first + int(place) for place in _best_first(gains) if gains[place] > -1]
            if any(map(str.isalnum, self.bare.text[node.start : node.end])):
                best_first.sort(key=lambda token: not tokens.texts[token][0].isalnum())  # Words before punctuation.
            if (seed := next((one for one in best_first if one in allowed and one not in taken), None)) is not None:
                seeds[node] = seed
                taken.add(seed)
        places = {}
        for node, seed in seeds.items():
            low, high = (_grown(seed, step, *gains_of[node], allowed, taken) for step in (-1, 1))
            taken.update(range(low, high + 1))
            start = self._with_space(tokens.starts[low], node.start, -1)
            end = self._with_space(tokens.ends[high], node.end, 1)
            places[node] = range(max(start, room.start), min(end, room.stop))
        return places

    def _with_space(self, place: int, source_place: int, side: int) -> int:
        """An edge that lay between sentences stays there, even if spaces part it from the words."""
        exact = self.projection.exact(source_place)
        if exact is None or (exact - place) * side < 0:
            return place
        return exact if self.projection.target[min(place, exact) : max(place, exact)].isspace() else place

    def _between_words(self, nodes: list[Node], room: range, others: Mapping[Node, range]) -> dict[Node, range]:
        """These keep their order, and stay outside the `others`."""
        occupied = sorted(others.values(), key=lambda other: other.start)
        starts, places, place = [other.start for other in occupied], {}, room.start
        for node in nodes:
            wanted = min(max(place, self._wanted_place(node)), room.stop)
            if (before := bisect_left(starts, wanted)) and wanted < (other := occupied[before - 1]).stop:
                # A line break at the very end would part nothing.
                goes_before = node in self.breaks and other.stop == room.stop and other.start >= place
                wanted = other.start if goes_before else other.stop
            place = wanted
            places[node] = range(place, place)
        return places

    def _wanted_place(self, node: Node) -> int:
        if node in self.breaks:
            return self.breaks[node].stop
        if (exact := self.projection.exact(node.start)) is not None:
            return exact
        return self.projection.beside(node.start, self._stood_alone(node) or self.bare.text[node.start - 1] != " ")

    def _stood_alone(self, node: Node) -> bool:
        """Whether it had a space on both sides, inside a sentence."""
        around = self.bare.text[node.start - 1 : node.start] + self.bare.text[node.end : node.end + 1]
        return around == "  " and self.projection.exact(node.start) is None

    def _follows_word(self) -> bool:
        return bool(self.items) and not (self.items[-1].kind == Kind.TEXT and self.items[-1].text.endswith(" "))

    def _drop_space(self) -> None:
        """A break takes the place of the space before it."""
        if self.items and self.items[-1].kind == Kind.TEXT:
            self.items[-1] = self.items[-1]._replace(text=self.items[-1].text.removesuffix(" "))

    def _write_text(self, end: int, with_last_wraps: bool = False) -> None:
        """Writes the translation as far as `end`, with its objects and its wraps."""
        while self.wraps and (self.breaks[self.wraps[-1]].start < end or with_last_wraps):
            wrap = self.wraps.pop()
            self._write_words(self.breaks[wrap].start)
            self.items.append(wrap.item)
            self.position = max(self.position, self.breaks[wrap].stop)
        self._write_words(end)

    def _write_words(self, end: int) -> None:
        for part in filter(None, STAND_IN_PATTERN.split(self.projection.target[self.position : end])):
            self.items.append(self.bare.objects.get(part) or Item(Kind.TEXT, None, part))
        self.position = max(self.position, end)


def _best_first(gains: np.ndarray) -> np.ndarray:
    """The places of the gains, largest first. Of equal ones, that with the best neighbours."""
    around = np.convolve(gains.clip(-1, 1), np.ones(2 * NEIGHBOURS + 1))[NEIGHBOURS:-NEIGHBOURS] if len(gains) else 0
    return np.argsort(-gains - 1e-3 * around, kind="stable")


def _grown(seed: int, step: int, first: int, gains: np.ndarray, allowed: range, taken: set[int]) -> int:
    """The free token on one side of the seed up to which the gains have their largest sum."""
    best, best_sum, total, token = seed, 0.0, 0.0, seed + step
    while token in allowed and token not in taken and 0 <= token - first < len(gains):
        total += gains[token - first]
        if total > best_sum:
            best, best_sum = token, total
        token += step
    return best
