"""The one path for text: a document becomes plain sentences, and their translations become the document again."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import regex

from nmt.support.languages import UNSPACED_CHARACTER
from nmt.text.markup import BareText, Restorer
from nmt.text.passages import Document, Item, Kind, Passage
from nmt.text.projection import Projection, Stretch, link_weights
from nmt.text.segments import sentence_places
from nmt.text.sentences import CLOSER, is_abbreviation
from nmt.text.spans import STAND_IN, STAND_IN_PATTERN, has_words
from nmt.text.translation import Rules, Sentence, Translation
from nmt.text.words import find_tokens, tokens
from nmt.text.wrapping import place_breaks

_POSITIONAL_PLACEHOLDER = regex.compile(
    r"(?<![\w/=%.&?#{])(?:%[-+#0]*[\d*]*(?:\.[\d*]+)?[hljzt]*[sdiufxXc@]|\{(?::[^{}]*)?\})(?!\w)"
)
_UNBROKEN_NUMBER = regex.compile(r"\d+(?:[\xa0\u202f]\d+)+")
_OPEN_ENDING = regex.compile(rf"(?r)(?:[\p{{Cased}}\d]|{STAND_IN})([:,;]?)$")
_NEEDS_NO_SPACE = regex.compile(rf"(?r)(?:[。！？．]|{UNSPACED_CHARACTER}){CLOSER}*$")


class Draft:
    """A document on its way through a model: its `sentences` go in, and `written` takes what comes out."""

    def __init__(self, document: Document, rules: Rules) -> None:
        self.document = document
        self._passages = [_PassageDraft(passage, rules) for passage in document.passages]
        self.sentences = [sentence for passage in self._passages for sentence in passage.sentences]
        self._objects = [passage.bare.objects for passage in self._passages for _ in passage.sentences]

    def written(self, translations: Sequence[Translation]) -> Any:
        """The document, as text or as bytes, with these in place of its sentences."""
        remaining, changed = iter(translations), {}
        for draft in self._passages:
            own = list(islice(remaining, len(draft.sentences)))
            if any(found.text != sentence.text for found, sentence in zip(own, draft.sentences, strict=True)):
                changed[draft.passage] = draft.items(own)
        return self.document.write(changed)

    def readable(self, text: str, sentence: int) -> str:
        """A sentence or its translation for a person to read, with each object in place of its stand-in."""
        objects = self._objects[sentence]
        return STAND_IN_PATTERN.sub(lambda found: objects[found[0]].text if found[0] in objects else "", text)


def versions(n_best_lists: Sequence[Sequence[Translation]]) -> Iterator[list[Translation]]:
    """Ways to translate several sentences, best first. The Nth has each one's Nth translation, or else its best."""
    for rank in range(max(map(len, n_best_lists), default=1)):
        yield [found[rank] if rank < len(found) else found[0] for found in n_best_lists]


class _PassageDraft:
    def __init__(self, passage: Passage, rules: Rules) -> None:
        self.passage, self.rules = passage, rules
        self.bare = bare = BareText(passage.items, passage.line)
        self.places = [place for place in sentence_places(bare, rules) if self._goes_to_the_model(place)]
        self.sentences, edges = [], bare.edges()
        for place in self.places:
            text = bare.text[place.start : place.stop]
            shown = text if rules.keeps_spans else STAND_IN_PATTERN.sub(" ", text)
            edge = bisect_right(edges, place.start)
            has_markup = shown != text or (edge < len(edges) and edges[edge] < place.stop)
            line = passage.line + bisect_right(bare.line_starts, place.start)
            self.sentences.append(Sentence(" ".join(shown.split()), line, has_markup))

    def _goes_to_the_model(self, place: range) -> bool:
        """A model that keeps spans also gets bare numbers, which it writes as its target language does."""
        text = self.bare.text[place.start : place.stop]
        if len(text) == 1 and text.isascii() and text.isalpha():  # As the x in a table's cell.
            return False
        return any(map(str.isalnum, text)) if self.rules.keeps_spans else has_words(text, self.rules.spans(text))

    def items(self, translations: Sequence[Translation]) -> list[Item]:
        """The passage with these translations in place of its sentences."""
        projection = self._projection(translations)
        if not (self.bare.root.children or self.bare.wraps or self.bare.objects):
            return [Item(Kind.TEXT, None, projection.target)]
        breaks = [*self.bare.wraps, *(node for node in self.bare.root.walk() if node.item.kind == Kind.BREAK)]
        return Restorer(self.bare, projection, place_breaks(breaks, projection, self.passage.keeps_lines)).restored()

    def _projection(self, translations: Sequence[Translation]) -> Projection:
        source, parts, stretches = self.bare.text, list[str](), list[Stretch]()

        def add(place: range, text: str, translation: Translation | None = None) -> None:
            written = stretches[-1].target.stop if stretches else 0
            attention = translation.attention if translation else None
            stretches.append(Stretch(place, range(written, written + len(text)), translation is None, attention))
            parts.append(text)

        position = 0
        for place, translation in zip(self.places, translations, strict=True):
            between = source[position : place.start]
            needs_gap = bool(parts) and not source[position - 1].isalnum()
            add(range(position, place.start), _sentence_gap(between, parts[-1]) if needs_gap else between)
            sentence = source[place.start : place.stop]
            text = _mended(sentence, translation)
            add(place, _ending_as(sentence, text) if self.rules.split else text, translation)
            position = place.stop
        add(range(position, len(source)), source[position:])
        return Projection(source, "".join(parts), stretches)


def _sentence_gap(between: str, before: str) -> str:
    """Sentences of Chinese have no space between them, and their translations may need one."""
    return between or ("" if _NEEDS_NO_SPACE.search(before) else " ")


def _ending_as(source: str, text: str) -> str:
    """A model ends everything with a full stop. A heading or a label that had none, or a colon, is given that back."""
    if not (ending := _OPEN_ENDING.search(source)) or not text.endswith(".") or text.endswith(".."):
        return text
    return (text if is_abbreviation(text[:-1].rpartition(" ")[2]) else text[:-1].rstrip()) + ending[1]


def _mended(source: str, translation: Translation) -> str:
    """A translation with each of its source's stand-ins exactly once, and its unnamed placeholders in their order."""
    text = " ".join(translation.text.split())
    if not any(map(str.isalnum, text)):
        return source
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
    """Puts each after the translation of the word that it followed, or if it followed none, first."""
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
