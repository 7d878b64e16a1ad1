"""Takes the markup off a passage, and puts it on the translation with the same nesting."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import regex

from nmt.support.errors import NmtError
from nmt.support.text import composed
from nmt.text.passages import Item, ItemKind
from nmt.text.projection import Projection
from nmt.text.spans import STAND_IN_PATTERN, STAND_INS
from nmt.text.words import without_invisibles

MAX_DEPTH = 100
NEIGHBOURS = 4  # A tie between tokens is broken by this many tokens on each side.

_OTHER_SPACE = regex.compile("[\n\v\f\r\x1c-\x1f\x85\u2028\u2029]")
BREAKS = (ItemKind.WRAP, ItemKind.BREAK, ItemKind.CUT)


@dataclass(eq=False)
class Node:
    """An item of markup, and its range in the text without markup. Only an `OPEN` or a `WRAP` can have any length."""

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
    """A passage's `text` without markup, with a stand-in for each object. The markup is kept as a tree at `root`."""

    def __init__(self, items: Sequence[Item], line: int) -> None:
        self.objects: dict[str, Item] = {}
        self.wraps: list[Node] = []
        self.line_starts: list[int] = []
        self.root = Node(Item(ItemKind.OPEN), 0, 0)
        self._line = line
        parts, size = [], 0
        stack = [self.root]
        for item in items:
            parts.append(self._shown(item))
            size += len(parts[-1])
            if isinstance(item.source, str):
                self.line_starts += [size] * item.source.count("\n")
            if item.kind == ItemKind.CLOSE:
                stack[-1].end, stack[-1].closing = size, item
                stack.pop()
            elif item.kind == ItemKind.WRAP:
                self.wraps.append(Node(item, size - len(parts[-1]), size))
            elif item.kind not in (ItemKind.TEXT, ItemKind.OBJECT):
                stack[-1].children.append(Node(item, size, size))
                if item.kind == ItemKind.OPEN:
                    stack.append(stack[-1].children[-1])
            if len(stack) > MAX_DEPTH + 1:
                raise NmtError(f"line {line}: markup is nested deeper than the limit of {MAX_DEPTH} levels")
        self.text = "".join(parts)

    def edges(self) -> list[int]:
        """Returns the sorted start and end positions of all markup other than breaks."""
        nodes = (node for node in self.root.walk() if node.item.kind not in BREAKS)
        return sorted(place for node in nodes for place in (node.start, node.end))

    def _shown(self, item: Item) -> str:
        """Returns what an item adds to the text. A private-use character of the user's own becomes an object too."""
        if item.kind == ItemKind.TEXT:
            if item.text.isascii() and item.text.isprintable():
                return item.text
            text = _OTHER_SPACE.sub(" ", composed(without_invisibles(item.text)))
            return STAND_IN_PATTERN.sub(lambda own: self._stand_in(Item(ItemKind.TEXT, None, own[0])), text)
        if item.kind == ItemKind.OBJECT:
            return self._stand_in(item)
        if item.kind == ItemKind.WRAP:
            return item.text
        return " " if item.kind in BREAKS else ""

    def _stand_in(self, item: Item) -> str:
        if len(self.objects) == len(STAND_INS):
            raise NmtError(
                f"line {self._line}: a paragraph has more inline elements than the limit of {len(STAND_INS):,}"
            )
        stand_in = chr(STAND_INS[len(self.objects)])
        self.objects[stand_in] = item
        return stand_in


class Restorer:
    """Puts a passage's markup on its translation. `breaks` gives each line break's range in the translation."""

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
        """Places the children of `parent` in `room`, a range of the translation, and writes them with their text."""
        places = {node: place for node in parent.children if (place := self._copied_place(node, room))}
        places |= self._around_words([node for node in parent.children if node not in places], room, places)
        places |= self._between_words([node for node in parent.children if node not in places], room, places)
        for node in sorted(parent.children, key=lambda node: (places[node].start, places[node].stop)):
            self._write_text(places[node].start)
            if node.item.kind in BREAKS:
                self._drop_space()
            elif not places[node] and (node.start < node.end or self._stood_alone(node)) and self._follows_word():
                self.items.append(Item(ItemKind.TEXT, None, " "))
            self.items.append(node.item)
            if node.closing:
                self._write_inside(node, places[node])
                self._write_text(places[node].stop)
                if not places[node] and not any(child.closing for child in node.children):
                    self._write_source(node)
                self.items.append(node.closing)

    def _write_source(self, node: Node) -> None:
        """Writes an element's source words, if no translated word is left for it. An empty link could not be seen."""
        if words := STAND_IN_PATTERN.sub("", self.bare.text[node.start : node.end]).strip():
            self.items.append(Item(ItemKind.TEXT, None, words))

    def _copied_place(self, node: Node, room: range) -> range | None:
        """Returns the range of markup that lies wholly in copied text, such as a link around a picture, or None."""
        place = self.projection.copied(node.start, node.end)
        return place if place and room.start <= place.start and place.stop <= room.stop else None

    def _around_words(self, nodes: list[Node], room: range, others: Mapping[Node, range]) -> dict[Node, range]:
        """Returns the range in the translation of each element that encloses words.

        An element starts from a seed: the free target token that is best aligned with its words. It then grows in both
        directions, as far as makes the sum of `Projection.gains` largest. `others` are elements that are already
        placed.
        """
        gains_of = {node: self.projection.gains(node.start, node.end) for node in nodes if node.start < node.end}
        if not gains_of:
            return {}
        tokens = self.projection.target_tokens
        allowed = tokens.overlapping(room.start, room.stop)
        seeds = {}
        taken = {token for other in others.values() for token in tokens.overlapping(other.start, other.stop)}
        for node in sorted(gains_of, key=lambda node: -gains_of[node][1].max(initial=-1)):
            first, gains = gains_of[node]
            best_first = [first + int(place) for place in _best_first(gains) if gains[place] > -1]
            if any(map(str.isalnum, self.bare.text[node.start : node.end])):
                best_first.sort(key=lambda token: not tokens.texts[token][0].isalnum())  # Words before punctuation.
            seed = next((token for token in best_first if token in allowed and token not in taken), None)
            if seed is not None:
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
        """Moves an element's edge outwards over spaces, to where it lay between two sentences in the source.

        `side` is -1 for the element's start, and 1 for its end.
        """
        exact = self.projection.exact(source_place)
        if exact is None or (exact - place) * side < 0:
            return place
        return exact if self.projection.target[min(place, exact) : max(place, exact)].isspace() else place

    def _between_words(self, nodes: list[Node], room: range, others: Mapping[Node, range]) -> dict[Node, range]:
        """Returns an empty range for each node that encloses no words. They keep their order, outside the `others`."""
        occupied = sorted(others.values(), key=lambda other: other.start)
        starts = [other.start for other in occupied]
        places, place = {}, room.start
        for node in nodes:
            wanted = min(max(place, self._wanted_place(node)), room.stop)
            if (before := bisect_left(starts, wanted)) and wanted < (other := occupied[before - 1]).stop:
                # A line break at the very end would separate nothing.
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
        follows_word = self._stood_alone(node) or self.bare.text[node.start - 1] != " "
        return self.projection.beside(node.start, follows_word)

    def _stood_alone(self, node: Node) -> bool:
        """Returns whether the node lay inside a source sentence, with a space on both sides."""
        around = self.bare.text[node.start - 1 : node.start] + self.bare.text[node.end : node.end + 1]
        return around == "  " and self.projection.exact(node.start) is None

    def _follows_word(self) -> bool:
        return bool(self.items) and not (self.items[-1].kind == ItemKind.TEXT and self.items[-1].text.endswith(" "))

    def _drop_space(self) -> None:
        """Removes the space that was written last, since a break takes its place."""
        if self.items and self.items[-1].kind == ItemKind.TEXT:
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
            self.items.append(self.bare.objects.get(part) or Item(ItemKind.TEXT, None, part))
        self.position = max(self.position, end)


def _best_first(gains: np.ndarray) -> np.ndarray:
    """Returns the indices of the gains, largest first. A tie goes to the token whose neighbours gain more."""
    around = np.convolve(gains.clip(-1, 1), np.ones(2 * NEIGHBOURS + 1))[NEIGHBOURS:-NEIGHBOURS] if len(gains) else 0
    return np.argsort(-gains - 1e-3 * around, kind="stable")


def _grown(seed: int, step: int, first: int, gains: np.ndarray, allowed: range, taken: set[int]) -> int:
    """Returns the token up to which the gains have their largest sum, going from `seed` in the direction `step`.

    `first` is the number of the token that `gains[0]` belongs to.
    """
    best, best_sum = seed, 0.0
    token, total = seed + step, 0.0
    while token in allowed and token not in taken and 0 <= token - first < len(gains):
        total += gains[token - first]
        if total > best_sum:
            best, best_sum = token, total
        token += step
    return best
