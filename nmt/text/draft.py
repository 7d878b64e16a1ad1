"""Cuts a document into plain sentences, and builds the translated document from their translations."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import regex

from nmt.support.languages import UNSPACED_CHARACTER
from nmt.text.markup import BareText, Restorer
from nmt.text.passages import Document, Item, ItemKind, Passage
from nmt.text.projection import Projection, Stretch, link_weights
from nmt.text.segments import sentence_places
from nmt.text.sentences import CLOSER, is_abbreviation
from nmt.text.spans import STAND_IN, STAND_IN_PATTERN, has_words
from nmt.text.translation import Sentence, TextRules, Translation
from nmt.text.words import find_tokens, tokens
from nmt.text.wrapping import place_breaks

_POSITIONAL_PLACEHOLDER = regex.compile(
    r"(?<![\w/=%.&?#{])(?:%[-+#0]*[\d*]*(?:\.[\d*]+)?[hljzt]*[sdiufxXc@]|\{(?::[^{}]*)?\})(?!\w)"
)
_UNBROKEN_NUMBER = regex.compile(r"\d+(?:[\xa0\u202f]\d+)+")
_MAY_NEED_REPAIR = re.compile(rf"[%{{\xa0\u202f{STAND_IN[1:-1]}]")  # A quick test that most sentences fail.
_OPEN_ENDING = regex.compile(rf"(?r)(?:[\p{{Cased}}\d]|{STAND_IN})([:,;]?)$")
_NEEDS_NO_SPACE = regex.compile(rf"(?r)(?:[。！？．]|{UNSPACED_CHARACTER}){CLOSER}*$")


class Draft:
    """A document that is being translated. Translate its `sentences`, and pass the results to `written`."""

    def __init__(self, document: Document, rules: TextRules) -> None:
        self.document = document
        self._passages = [_PassageDraft(passage, rules) for passage in document.passages]
        self.sentences = [sentence for passage in self._passages for sentence in passage.sentences]
        self._objects = [passage.bare.objects for passage in self._passages for _ in passage.sentences]

    def written(self, translations: Sequence[Translation]) -> Any:
        """Returns the document, as text or as bytes, with these translations in place of its sentences."""
        remaining = iter(translations)
        changed = {}
        for draft in self._passages:
            own = list(islice(remaining, len(draft.sentences)))
            if any(found.text != sentence.text for found, sentence in zip(own, draft.sentences, strict=True)):
                changed[draft.passage] = draft.items(own)
        return self.document.write(changed)

    def readable(self, text: str, sentence: int) -> str:
        """Returns sentence number `sentence`, or its translation, with each stand-in replaced by its object's text."""
        objects = self._objects[sentence]
        return STAND_IN_PATTERN.sub(lambda found: objects[found[0]].text if found[0] in objects else "", text)


def versions(n_best_lists: Sequence[Sequence[Translation]]) -> Iterator[list[Translation]]:
    """Yields the translations of several sentences together, rank by rank.

    The Nth list holds each sentence's Nth translation, or its best one if it has fewer than N.
    """
    for rank in range(max(map(len, n_best_lists), default=1)):
        yield [found[rank] if rank < len(found) else found[0] for found in n_best_lists]


class _PassageDraft:
    """One passage of a `Draft`. `places` holds the range of each sentence in the passage's text without markup."""

    def __init__(self, passage: Passage, rules: TextRules) -> None:
        self.passage, self.rules = passage, rules
        self.bare = bare = BareText(passage.items, passage.line)
        self.places = [place for place in sentence_places(bare, rules) if self._goes_to_the_model(place)]
        self.sentences = []
        edges = bare.edges() if bare.root.children else []
        for place in self.places:
            text = bare.text[place.start : place.stop]
            shown = text if rules.keeps_spans else STAND_IN_PATTERN.sub(" ", text)
            next_edge = bisect_right(edges, place.start)
            has_edge_inside = next_edge < len(edges) and edges[next_edge] < place.stop
            has_markup = has_edge_inside or shown != text
            line = passage.line + bisect_right(bare.line_starts, place.start)
            self.sentences.append(Sentence(" ".join(shown.split()), line, has_markup))

    def _goes_to_the_model(self, place: range) -> bool:
        """Returns whether a sentence is translated, rather than copied.

        A model that copies spans also gets a number by itself, so that it is written as the target language writes
        numbers.
        """
        text = self.bare.text[place.start : place.stop]
        if len(text) == 1 and text.isascii() and text.isalpha():  # Such as an x in a table's cell.
            return False
        if self.rules.keeps_spans:
            return any(map(str.isalnum, text))
        return has_words(text, self.rules.spans(text))

    def items(self, translations: Sequence[Translation]) -> list[Item]:
        """Returns the passage's items with these translations in place of its sentences, and its markup put back."""
        is_plain = not (self.bare.root.children or self.bare.wraps or self.bare.objects)
        if is_plain and self.places == [range(len(self.bare.text))]:  # One sentence, and nothing around it.
            return [Item(ItemKind.TEXT, None, self._finished(self.bare.text, translations[0]))]
        projection = self._projection(translations)
        if is_plain:
            return [Item(ItemKind.TEXT, None, projection.target)]
        breaks = [*self.bare.wraps, *(node for node in self.bare.root.walk() if node.item.kind == ItemKind.BREAK)]
        break_places = place_breaks(breaks, projection, self.passage.keeps_lines)
        return Restorer(self.bare, projection, break_places).restored()

    def _projection(self, translations: Sequence[Translation]) -> Projection:
        """Joins the translations and the text between them, and records which part came from where in the source."""
        source = self.bare.text
        parts: list[str] = []
        stretches: list[Stretch] = []

        def add(place: range, text: str, translation: Translation | None = None) -> None:
            written = stretches[-1].target.stop if stretches else 0
            attention = translation.attention if translation else None
            stretches.append(Stretch(place, range(written, written + len(text)), translation is None, attention))
            parts.append(text)

        position = 0
        for place, translation in zip(self.places, translations, strict=True):
            between = source[position : place.start]
            if parts and not source[position - 1].isalnum():
                between = _sentence_gap(between, parts[-1])
            add(range(position, place.start), between)
            add(place, self._finished(source[place.start : place.stop], translation), translation)
            position = place.stop
        add(range(position, len(source)), source[position:])
        return Projection(source, "".join(parts), stretches)

    def _finished(self, sentence: str, translation: Translation) -> str:
        """Returns the text that takes a sentence's place."""
        text = _repaired(sentence, translation)
        return _with_source_ending(sentence, text) if self.rules.split else text


def _sentence_gap(between: str, before: str) -> str:
    """Returns what goes between two translated sentences. Chinese has no space there, and a translation may need it."""
    if between:
        return between
    return "" if _NEEDS_NO_SPACE.search(before) else " "


def _with_source_ending(source: str, text: str) -> str:
    """Returns the translation without the full stop that a model adds to a heading or a label.

    A colon, comma or semicolon at the end of the source takes the full stop's place.
    """
    ending = None if source.endswith(".") else _OPEN_ENDING.search(source)
    if not ending or not text.endswith(".") or text.endswith(".."):
        return text
    last_word = text[:-1].rpartition(" ")[2]
    if not is_abbreviation(last_word):
        text = text[:-1].rstrip()
    return text + ending[1]


def _repaired(source: str, translation: Translation) -> str:
    """Returns the translation with each of the source's stand-ins exactly once.

    Unnamed placeholders, such as `%s` and `%d`, get back the source's order, and numbers their no-break spaces. A
    translation with no letter or digit is replaced by the source.
    """
    text = " ".join(translation.text.split())
    if not any(map(str.isalnum, text)):
        return source
    if not _MAY_NEED_REPAIR.search(source + text):
        return text
    placeholders = _POSITIONAL_PLACEHOLDER.findall(source)
    if placeholders and Counter(placeholders) == Counter(_POSITIONAL_PLACEHOLDER.findall(text)):
        in_order = iter(placeholders)  # A program fills them in one after the other.
        text = _POSITIONAL_PLACEHOLDER.sub(lambda _: next(in_order), text)
    for number in _UNBROKEN_NUMBER.findall(source):
        text = text.replace(" ".join(number.split()), number)
    missing = dict.fromkeys(STAND_IN_PATTERN.findall(source), True)
    text = STAND_IN_PATTERN.sub(lambda found: found[0] if missing.pop(found[0], False) else "", text)
    return _with_stand_ins(source, text.strip(), list(missing), translation) if missing else text.strip()


def _with_stand_ins(source: str, text: str, missing: list[str], translation: Translation) -> str:
    """Inserts each missing stand-in after the translation of the word that it followed, or else at the start."""
    sources, targets = tokens(source), find_tokens(text)
    weights = link_weights(sources, [token[0] for token in targets], translation.attention)
    additions: dict[int, list[str]] = {}
    place = 0
    for column, token in enumerate(sources):
        if token in missing:
            additions.setdefault(place, []).append(token)
        elif token[0].isalnum():
            place = targets[int(weights[:, column].argmax())].end()
    for place, stand_ins in sorted(additions.items(), reverse=True):
        added = " ".join(stand_ins)
        text = f"{text[:place]} {added}{text[place:]}" if place else f"{added} {text}"
    return text
