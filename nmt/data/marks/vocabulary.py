"""The vocabulary with case marks and slots.

Its file is a sentencepiece model with a JSON header, which holds the `Conventions` that were learned from the corpus.
"""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import BaseModel

from nmt.data.marks import (
    AS_IT_STANDS,
    CAPITAL,
    CASE_MARKS,
    HINT,
    LINE_IN_CAPITALS,
    LINE_IN_TITLE_CASE,
    SLOTS,
    UPPER,
    byte_of,
)
from nmt.data.marks.case import MAX_CACHED_WORDS, Casing, in_capitals, line_mark_of, words_to_mark
from nmt.data.marks.slots import SpanSlot, in_order, put_in, take_out, take_out_of_target
from nmt.data.vocabulary import FIRST_BYTE, FIRST_SUBWORD, WORD_START, Reading, Vocabulary
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError
from nmt.support.languages import base_language
from nmt.support.text import normalize
from nmt.text.glossary import Glossary
from nmt.text.numbers import NumberStyle
from nmt.text.spans import NUMBER, Span, find_spans

EXTENSION = b"\xc2\x0c"
"""The start of the header: the protobuf tag of field 200, which sentencepiece leaves free for extensions.

The header's length follows as a protobuf varint of 4 bytes, with 7 bits in each.
"""
CASES = {"lower": AS_IT_STANDS, "capital": CAPITAL, "upper": UPPER}
SLOT_IDS = [FIRST_BYTE + byte_of(mark) for mark in SLOTS]
HINT_ID = FIRST_BYTE + byte_of(HINT)
DOTLESS_I = {"tr", "az"}
LONGEST_MARKED = 70_000  # In characters. A longer line is not marked: it is too long to translate, and is refused.

_MARK = re.compile("[\ud800-\udfff]")
_IN_BYTES = re.compile(f"([\udc80-\udcff{WORD_START}])")
_SLOT = re.compile(f"[{SLOTS}]")
_HINT = re.compile(f"{HINT}[^{SLOTS}]*")


class CaseConventions(BaseModel):
    """How one language of the corpus uses case."""

    has_dotless_i: bool = False
    cases: dict[int, Literal["capital", "upper"]] = {}
    """For a subword's id, the usual case of the words that begin with that subword, unless it is lower case."""


class Conventions(BaseModel):
    """Which marks a vocabulary uses, and what it has learned about case and the writing of numbers."""

    case_marks: bool
    protect_spans: bool
    sides: tuple[CaseConventions, CaseConventions]
    numbers: NumberStyle | None


class _WordCache(dict[str, bytes]):
    """A cache of each word's ids, as bytes. Unlike `lru_cache`, it holds nothing for the garbage collector to scan."""

    def __init__(self, compute: Callable[[str], bytes]) -> None:
        self.compute = compute

    def __missing__(self, word: str) -> bytes:
        if len(self) >= MAX_CACHED_WORDS:
            self.clear()
        return self.setdefault(word, self.compute(word))


def under_rules(vocabulary: Vocabulary, rules: DataRules) -> Vocabulary:
    """Returns the vocabulary as it reads text under the data rules of a given run."""
    has_slots = isinstance(vocabulary, MarkedVocabulary) and vocabulary.protect_spans
    return MarkedVocabulary(vocabulary.model, rules) if has_slots else vocabulary


def load_vocabulary(path: Path) -> Vocabulary:
    """Loads a vocabulary, as a `MarkedVocabulary` if its file has the header."""
    plain = Vocabulary.load(path)
    return MarkedVocabulary.load(path) if plain.model.startswith(EXTENSION) else plain


class MarkedVocabulary(Vocabulary):
    """A vocabulary that adds marks and slots when it encodes, and resolves them when it decodes.

    `Vocabulary` says what each public method is for.
    """

    trainer_options: ClassVar = {"add_dummy_prefix": False, "remove_extra_whitespaces": False}

    def __init__(self, model: bytes, rules: DataRules = CURRENT_RULES) -> None:
        super().__init__(model)
        self._rules = rules
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(model[2:6]))
        self.conventions = Conventions.model_validate_json(model[6 : 6 + size])
        self.case_marks, self.protect_spans = self.conventions.case_marks, self.conventions.protect_spans
        self._subwords = _WordCache(lambda text: array("i", self._processor.encode(text)).tobytes())
        self._word_caches: dict[tuple[bool, str], _WordCache] = {}  # By side and line mark.
        self.source_case, self.target_case = (
            Casing(lru_cache(MAX_CACHED_WORDS)(partial(self._usual_case, side)), side.has_dotless_i)
            for side in self.conventions.sides
        )

    @classmethod
    def learn(cls, pairs: Sequence[tuple[str, str]], languages: Sequence[str], settings: DataSettings) -> Self:
        """Learns the subwords, each language's usual cases and the style of numbers from a sample of pairs."""
        case_marks, protect_spans = settings.case_marks, settings.protect_spans
        texts = [[normalize(pair[side]) for pair in pairs] for side in (0, 1)]
        casings = [Casing(lambda _: AS_IT_STANDS, base_language(language) in DOTLESS_I) for language in languages]
        lines = [map(casing.lower, side) if case_marks else side for casing, side in zip(casings, texts, strict=True)]
        subwords = Vocabulary(cls.trained_model(chain(*lines), settings.vocabulary_size))
        source, target = (
            _learn_cases(subwords, casing, side if case_marks else [])
            for casing, side in zip(casings, texts, strict=True)
        )
        numbers = NumberStyle.learn(zip(*texts, strict=True)) if protect_spans else None
        found = Conventions(case_marks=case_marks, protect_spans=protect_spans, sides=(source, target), numbers=numbers)
        header = found.model_dump_json().encode()
        length = bytes(len(header) >> 7 * place & 0x7F | (place < 3) << 7 for place in range(4))
        return cls(EXTENSION + length + header + subwords.model)

    def encode(self, lines: list[str]) -> list[list[int]]:
        """Returns the ids of each line, read as a source."""
        return [self.read(line).ids for line in lines]

    def decode(self, ids: list[int]) -> str:
        """Returns the text of a source's ids, with an underscore for each slot."""
        return _SLOT.sub("_", self._source_text(ids)).strip()

    def read(self, line: str, glossary: Glossary | None = None, target: str | None = None) -> Reading:
        """Encodes a source line. If its translation `target` is known, only the spans that occur in both get slots."""
        if len(line := _checked(line)) > LONGEST_MARKED:
            return Reading(self._ids(line), line, True)
        spans = self.spans(line, glossary)
        text, slots = take_out(line, spans) if spans else (line, [])
        if slots and target is not None:
            _, found = take_out_of_target(normalize(target), slots)
            text, slots = take_out(line, [span for span, is_found in zip(spans, found, strict=True) if is_found])
        line_mark = line_mark_of(text) if self.case_marks else ""
        ids = self._cased_ids(text, line_mark, is_source=True)
        if slots:
            ids = self._with_hints(ids, slots)
        if line_mark:
            ids.append(FIRST_BYTE + byte_of(line_mark))
        copy = put_in(text, slots) if any(slot.output != slot.source for slot in slots) else line
        return Reading(ids, copy, any(map(str.isalpha, text)), slots, line_mark == LINE_IN_CAPITALS)

    def spans(self, line: str, glossary: Glossary | None = None) -> list[Span]:
        """Returns the spans of a line that get a slot. A number's output is in the target language's style."""
        if self._rules.find_spans and self.protect_spans:
            return self._rules.find_spans(line, self.conventions.numbers, glossary)
        spans = find_spans(line, self.scripts, glossary.find(line) if glossary else ()) if self.protect_spans else []
        if not (style := self.conventions.numbers):
            return spans
        return [
            span._replace(output=style.rewritten(span.output, line[: span.start])) if span.hint == NUMBER else span
            for span in spans
        ]

    def split(self, text: str) -> list[int]:
        return array("i", self._subwords[text]).tolist()

    def _with_hints(self, ids: list[int], slots: Sequence[SpanSlot]) -> list[int]:
        """Returns a source's ids with each slot's hint inserted before the slot."""
        hints = map(self._hint_ids, slots)
        hinted = []
        for index in ids:
            if index in SLOT_IDS:
                hinted += next(hints)
            hinted.append(index)
        return hinted

    def _hint_ids(self, slot: SpanSlot) -> list[int]:
        hint = self.target_case.lower(slot.hint) if self.case_marks else slot.hint
        return [HINT_ID, *self._ids(hint)] if hint else []

    def encode_target(self, line: str, reading: Reading) -> list[int]:
        if len(line := _checked(line)) > LONGEST_MARKED:
            return self._ids(line)
        text = take_out_of_target(line, reading.slots)[0] if reading.slots else line
        line_mark = LINE_IN_CAPITALS if reading.in_capitals and in_capitals(text) else ""
        return self._cased_ids(text, line_mark, is_source=False)

    def write(self, ids: list[int], reading: Reading) -> str:
        text = self._target_text(ids, reading)
        return " ".join(put_in(text, reading.slots).split()) if text.strip() else ""

    def unplaced(self, ids: list[int], reading: Reading) -> tuple[str, ...]:
        left_over = in_order(_SLOT.findall(self._spelled(ids)), reading.slots)[1] if reading.slots else []
        return tuple(slot.output for slot in left_over)

    def quotas(self, reading: Reading) -> dict[int, int | None]:
        counts: dict[str, int | None] = dict.fromkeys(CASE_MARKS if self.case_marks else ())
        if reading.slots:
            counts |= Counter(slot.mark for slot in reading.slots)
        return {byte_of(mark): count for mark, count in counts.items()}

    def shown(self, reading: Reading, target: list[int]) -> tuple[list[str], list[str]]:
        placed, _ = in_order(_SLOT.findall(self._spelled(target)), reading.slots)
        sources = [slot.source for slot in reading.slots]
        outputs = [slot.output if slot else "" for slot in placed]
        source_pieces = self._labels(reading.ids, self._source_text(reading.ids), sources)
        target_pieces = self._labels(target, self._target_text(target, reading), outputs)
        return (
            _without_tag_spaces(source_pieces, reading.ids, reading.slots),
            _without_tag_spaces(target_pieces, target, placed),
        )

    def _labels(self, ids: list[int], text: str, spans: list[str]) -> list[str]:
        """Returns a label for each id. A subword's label is its part of `text`, and a slot's is the next of `spans`.

        `text` is what the ids spell, with its case restored and its slots not yet filled.
        """
        pieces = []
        sizes = []  # How many characters of `text` each id accounts for.
        remaining, in_hint = iter(spans), False
        for index in ids:
            spelled = self._bytes[index].decode(errors="surrogateescape")
            is_slot = bool(spelled) and spelled in SLOTS
            is_mark = AS_IT_STANDS <= spelled <= HINT
            if spelled == HINT or (is_slot and not in_hint):
                pieces.append(next(remaining, "").replace(WORD_START, "▂").replace(" ", WORD_START))
            else:
                pieces.append("" if in_hint or is_mark else self._pieces[index])
            continues_character = len(spelled) == 1 and "\udc80" <= spelled < "\udcc0"  # A UTF-8 continuation byte.
            if is_slot:
                sizes.append(1)
            elif in_hint or is_mark or continues_character:
                sizes.append(0)
            else:
                sizes.append(len(spelled))
            in_hint = spelled == HINT or (in_hint and not is_slot)
        if sum(sizes) == len(text):
            place = 0
            for number, (index, size) in enumerate(zip(ids, sizes, strict=True)):
                if index >= FIRST_SUBWORD and size:
                    pieces[number] = text[place : place + size].replace(" ", WORD_START)
                place += size
        return pieces

    def _source_text(self, ids: list[int]) -> str:
        """Returns the text of a source's ids, with its case restored and its slots, but without hints."""
        text = _HINT.sub("", self._spelled(ids))
        line_mark = text[-1] if text.endswith((LINE_IN_CAPITALS, LINE_IN_TITLE_CASE)) else ""
        return self._restored(self.source_case, text, line_mark)

    def _target_text(self, ids: list[int], reading: Reading) -> str:
        """Returns the text of a translation's ids, with its case restored and its slots.

        A source in capitals gets a translation in capitals, whatever case the model gives it.
        """
        text = self._restored(self.target_case, self._spelled(ids), "")
        return self.target_case.upper(text) if reading.in_capitals else text

    def _restored(self, casing: Casing, text: str, line_mark: str) -> str:
        """Restores the case of `text`, and removes all marks but slots. Leading spaces stay."""

        def replacement(match: re.Match) -> str:
            if match[0] in SLOTS:
                return match[0]
            is_invalid_byte = match[0] < AS_IT_STANDS  # The bytes below this one are not marks.
            return "\ufffd" if is_invalid_byte else ""

        words = text.lstrip(" ")
        restored = casing.restore(words, line_mark) if self.case_marks else words
        return text[: len(text) - len(words)] + _MARK.sub(replacement, restored)

    def _spelled(self, ids: list[int]) -> str:
        """Returns the ids as a string, with their marks in it."""
        return b"".join(map(self._bytes.__getitem__, ids)).decode(errors="surrogateescape")

    def _cased_ids(self, text: str, line_mark: str, is_source: bool) -> list[int]:
        """Adds case marks to the text, and returns its ids. Most words recur, so their ids are cached."""
        key = is_source, line_mark
        if key not in self._word_caches:
            casing = self.source_case if is_source else self.target_case
            mark = partial(casing.mark_word, line_mark=line_mark) if self.case_marks else str
            self._word_caches[key] = _WordCache(lambda word: array("i", self._ids(mark(word))).tobytes())
        packed = b"".join(map(self._word_caches[key].__getitem__, words_to_mark(text)))
        return array("i", packed).tolist()

    def _ids(self, marked: str) -> list[int]:
        return list(chain.from_iterable(map(self._split_word, marked.split())))

    def _split_word(self, word: str) -> list[int]:
        """Returns a word's ids. Marks, and sentencepiece's own sign for a space, are spelled in bytes."""
        if not _IN_BYTES.search(word):
            return self.split(" " + word)
        ids: list[int] = []
        for number, part in enumerate(_IN_BYTES.split(" " + word)):
            if number % 2:  # `re.split` puts the matches at the odd places.
                ids += [FIRST_BYTE + byte for byte in part.encode(errors="surrogateescape")]
            else:
                ids += self.split(part)
        return ids

    def _usual_case(self, language: CaseConventions, word: str) -> str:
        return CASES[language.cases.get(_first_subword(self, word), "lower")]


def _without_tag_spaces(pieces: list[str], ids: list[int], slots: Sequence[SpanSlot | None]) -> list[str]:
    """Removes from the labels the space that `SpanSlot.placed` added between an opening tag and its word."""
    places = [place for place, index in enumerate(ids[:-1]) if index in SLOT_IDS]
    opened = {place + 1 for place, slot in zip(places, slots, strict=False) if slot and slot.opens_word}
    return [piece.removeprefix(WORD_START) if place in opened else piece for place, piece in enumerate(pieces)]


def _first_subword(vocabulary: Vocabulary, word: str) -> int:
    """Returns the id of the word's first subword that is more than a space."""
    ids = vocabulary.split(" " + word)
    return ids[1] if vocabulary.pieces(ids[:1]) == [WORD_START] else ids[0]


def _learn_cases(subwords: Vocabulary, casing: Casing, lines: list[str]) -> CaseConventions:
    """Finds the commonest case of the words that begin with each subword."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for word, mark, count in casing.count_cases(lines):
        counts[_first_subword(subwords, word)][mark] += count
    usual = {first: max(CASES, key=lambda name: marks[CASES[name]]) for first, marks in sorted(counts.items())}
    cases = {first: name for first, name in usual.items() if name != "lower"}
    return CaseConventions.model_validate({"has_dotless_i": casing.has_dotless_i, "cases": cases})


def _checked(line: str) -> str:
    """Returns the line normalized. A lone surrogate is refused, since it could pass for a mark."""
    if _MARK.search(line):
        raise NmtError(f"a line holds a lone surrogate, which is no text: {line[:50]!a}")
    return normalize(line)
