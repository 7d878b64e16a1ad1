"""A vocabulary that reads and writes marks. Its file says so, and holds what it has learned of the corpus's ways."""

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
from nmt.data.marks.case import Casing, in_capitals, line_mark_of, words_to_mark
from nmt.data.marks.slots import Slot, in_order, put_in, take_out, take_out_of_target
from nmt.data.vocabulary import FIRST_BYTE, FIRST_SUBWORD, WORD_START, Reading, Vocabulary
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError
from nmt.support.languages import base_language
from nmt.support.text import normalize
from nmt.text.glossary import Glossary
from nmt.text.numbers import NumberStyle
from nmt.text.spans import NUMBER, Span, find_spans

EXTENSION = b"\xc2\x0c"
"""Opens field 200 of a sentencepiece model, which its format leaves to others. Its length follows, in 4 bytes."""
CASES = {"lower": AS_IT_STANDS, "capital": CAPITAL, "upper": UPPER}
SLOT_IDS = [FIRST_BYTE + byte_of(mark) for mark in SLOTS]
HINT_ID = FIRST_BYTE + byte_of(HINT)
DOTLESS_I = {"tr", "az"}
REMEMBERED_WORDS = 300_000
LONGEST_MARKED = 70_000  # Characters. More make too many subwords for any search, and should be refused at once.

_MARK = re.compile("[\ud800-\udfff]")
_IN_BYTES = re.compile(f"([\udc80-\udcff{WORD_START}])")
_SLOT = re.compile(f"[{SLOTS}]")
_HINT = re.compile(f"{HINT}[^{SLOTS}]*")


class Language(BaseModel):
    has_dotless_i: bool = False
    cases: dict[int, Literal["capital", "upper"]] = {}
    """By subword, the usual case of the words that begin with it, unless that is lower case."""


class Conventions(BaseModel):
    case_marks: bool
    protect_spans: bool
    sides: tuple[Language, Language]
    numbers: NumberStyle | None


class _Remembered(dict[str, bytes]):
    """Words' ids, packed. Unlike `lru_cache`, it keeps nothing for the garbage collector to walk."""

    def __init__(self, compute: Callable[[str], bytes]) -> None:
        self.compute = compute

    def __missing__(self, word: str) -> bytes:
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        return self.setdefault(word, self.compute(word))


def load_vocabulary(path: Path) -> Vocabulary:
    plain = Vocabulary.load(path)
    return MarkedVocabulary.load(path) if plain.model.startswith(EXTENSION) else plain


class MarkedVocabulary(Vocabulary):
    trainer_options: ClassVar = {"add_dummy_prefix": False, "remove_extra_whitespaces": False}

    def __init__(self, model: bytes) -> None:
        super().__init__(model)
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(model[2:6]))
        self.conventions = Conventions.model_validate_json(model[6 : 6 + size])
        self.case_marks, self.protect_spans = self.conventions.case_marks, self.conventions.protect_spans
        self._subwords = _Remembered(lambda text: array("i", self._processor.encode(text)).tobytes())
        self._known: dict[tuple[bool, str], _Remembered] = {}  # By side and line mark.
        self.source_case, self.target_case = (
            Casing(lru_cache(REMEMBERED_WORDS)(partial(self._usual_case, side)), side.has_dotless_i)
            for side in self.conventions.sides
        )

    @classmethod
    def learn(cls, pairs: Sequence[tuple[str, str]], languages: Sequence[str], settings: DataSettings) -> Self:
        case_marks, protect_spans = settings.case_marks, settings.protect_spans
        texts = [[normalize(pair[side]) for pair in pairs] for side in (0, 1)]
        casings = [Casing(lambda _: AS_IT_STANDS, base_language(language) in DOTLESS_I) for language in languages]
        lines = [map(casing.lower, side) if case_marks else side for casing, side in zip(casings, texts, strict=True)]
        subwords = Vocabulary(cls.trained_model(chain(*lines), settings.vocabulary_size))
        source, target = (
            _language(subwords, casing, side if case_marks else []) for casing, side in zip(casings, texts, strict=True)
        )
        numbers = NumberStyle.learn(zip(*texts, strict=True)) if protect_spans else None
        found = Conventions(case_marks=case_marks, protect_spans=protect_spans, sides=(source, target), numbers=numbers)
        header = found.model_dump_json().encode()
        length = bytes(len(header) >> 7 * place & 0x7F | (place < 3) << 7 for place in range(4))
        return cls(EXTENSION + length + header + subwords.model)

    def encode(self, lines: list[str]) -> list[list[int]]:
        """As sources."""
        return [self.read(line).ids for line in lines]

    def decode(self, ids: list[int]) -> str:
        """A source, with an underscore for each slot."""
        return _SLOT.sub("_", self._source_text(ids)).strip()

    def read(self, line: str, glossary: Glossary | None = None, target: str | None = None) -> Reading:
        """With a `target`, only the spans that stand in it too get slots."""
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
            hints = map(self._hint_ids, slots)
            ids = [one for index in ids for one in ([*next(hints), index] if index in SLOT_IDS else [index])]
        if line_mark:
            ids.append(FIRST_BYTE + byte_of(line_mark))
        copy = put_in(text, slots) if any(slot.output != slot.source for slot in slots) else line
        return Reading(ids, copy, any(map(str.isalpha, text)), slots, line_mark == LINE_IN_CAPITALS)

    def spans(self, line: str, glossary: Glossary | None = None) -> list[Span]:
        """What gets a slot, with each amount as the target language writes it."""
        spans = find_spans(line, self.scripts, glossary.find(line) if glossary else ()) if self.protect_spans else []
        if not (style := self.conventions.numbers):
            return spans
        return [
            span._replace(output=style.rewritten(span.output, line[: span.start])) if span.hint == NUMBER else span
            for span in spans
        ]

    def split(self, text: str) -> list[int]:
        return array("i", self._subwords[text]).tolist()

    def _hint_ids(self, slot: Slot) -> list[int]:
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
        free = dict.fromkeys(CASE_MARKS if self.case_marks else ())
        return {byte_of(mark): count for mark, count in (free | Counter(slot.mark for slot in reading.slots)).items()}

    def shown(self, reading: Reading, target: list[int]) -> tuple[list[str], list[str]]:
        placed, _ = in_order(_SLOT.findall(self._spelled(target)), reading.slots)
        sources, outputs = [slot.source for slot in reading.slots], [slot.output if slot else "" for slot in placed]
        source_pieces = self._shown(reading.ids, self._source_text(reading.ids), sources)
        target_pieces = self._shown(target, self._target_text(target, reading), outputs)
        return _closed_up(source_pieces, reading.ids, reading.slots), _closed_up(target_pieces, target, placed)

    def _shown(self, ids: list[int], text: str, spans: list[str]) -> list[str]:
        """`text` is what the ids spell, with its case and its slots. Its letters are dealt out to the subwords."""
        pieces, sizes, remaining, in_hint = [], [], iter(spans), False
        for index in ids:
            spelled = self._bytes[index].decode(errors="surrogateescape")
            is_slot, is_mark = bool(spelled) and spelled in SLOTS, AS_IT_STANDS <= spelled <= HINT
            if spelled == HINT or (is_slot and not in_hint):
                pieces.append(next(remaining, "").replace(WORD_START, "▂").replace(" ", WORD_START))
            else:
                pieces.append("" if in_hint or is_mark else self._pieces[index])
            goes_on = len(spelled) == 1 and "\udc80" <= spelled < "\udcc0"  # A byte inside a character.
            sizes.append(1 if is_slot else 0 if in_hint or is_mark or goes_on else len(spelled))
            in_hint = spelled == HINT or (in_hint and not is_slot)
        if sum(sizes) == len(text):
            place = 0
            for number, (index, size) in enumerate(zip(ids, sizes, strict=True)):
                if index >= FIRST_SUBWORD and size:
                    pieces[number] = text[place : place + size].replace(" ", WORD_START)
                place += size
        return pieces

    def _source_text(self, ids: list[int]) -> str:
        text = _HINT.sub("", self._spelled(ids))
        line_mark = text[-1] if text.endswith((LINE_IN_CAPITALS, LINE_IN_TITLE_CASE)) else ""
        return self._restored(self.source_case, text, line_mark)

    def _target_text(self, ids: list[int], reading: Reading) -> str:
        """A source in capitals gets a translation in capitals, whatever case the model gives it."""
        text = self._restored(self.target_case, self._spelled(ids), "")
        return self.target_case.upper(text) if reading.in_capitals else text

    def _restored(self, casing: Casing, text: str, line_mark: str) -> str:
        """With its first space, and no marks but slots."""
        words = text.lstrip(" ")
        restored = casing.restore(words, line_mark) if self.case_marks else words
        cleaned = _MARK.sub(lambda mark: mark[0] if mark[0] in SLOTS else "\ufffd" * (mark[0] < AS_IT_STANDS), restored)
        return text[: len(text) - len(words)] + cleaned

    def _spelled(self, ids: list[int]) -> str:
        return b"".join(self._bytes[index] for index in ids).decode(errors="surrogateescape")

    def _cased_ids(self, text: str, line_mark: str, is_source: bool) -> list[int]:
        """The ids of text with its case marks. Most words come again and again, and cost one look-up."""
        if (is_source, line_mark) not in self._known:
            casing = self.source_case if is_source else self.target_case
            mark = partial(casing.mark_word, line_mark=line_mark) if self.case_marks else str
            self._known[is_source, line_mark] = _Remembered(lambda word: array("i", self._ids(mark(word))).tobytes())
        return array("i", b"".join(map(self._known[is_source, line_mark].__getitem__, words_to_mark(text)))).tolist()

    def _ids(self, marked: str) -> list[int]:
        return list(chain.from_iterable(map(self._split_word, marked.split())))

    def _split_word(self, word: str) -> list[int]:
        if not _IN_BYTES.search(word):
            return self.split(" " + word)
        ids: list[int] = []
        for number, part in enumerate(_IN_BYTES.split(" " + word)):
            in_bytes = number % 2
            ids += (
                [FIRST_BYTE + byte for byte in part.encode(errors="surrogateescape")] if in_bytes else self.split(part)
            )
        return ids

    def _usual_case(self, language: Language, word: str) -> str:
        return CASES[language.cases.get(_first_subword(self, word), "lower")]


def _closed_up(pieces: list[str], ids: list[int], slots: Sequence[Slot | None]) -> list[str]:
    """Without the space that a slot has before the word that it opens."""
    places = [place for place, index in enumerate(ids[:-1]) if index in SLOT_IDS]
    opened = {place + 1 for place, slot in zip(places, slots, strict=False) if slot and slot.opens_word}
    return [piece.removeprefix(WORD_START) if place in opened else piece for place, piece in enumerate(pieces)]


def _first_subword(vocabulary: Vocabulary, word: str) -> int:
    ids = vocabulary.split(" " + word)
    return ids[1] if vocabulary.pieces(ids[:1]) == [WORD_START] else ids[0]


def _language(subwords: Vocabulary, casing: Casing, lines: list[str]) -> Language:
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for word, mark, count in casing.count_cases(lines):
        counts[_first_subword(subwords, word)][mark] += count
    usual = {first: max(CASES, key=lambda name: marks[CASES[name]]) for first, marks in sorted(counts.items())}
    cases = {first: name for first, name in usual.items() if name != "lower"}
    return Language.model_validate({"has_dotless_i": casing.has_dotless_i, "cases": cases})


def _checked(line: str) -> str:
    if _MARK.search(line):
        raise NmtError(f"a line holds a lone surrogate, which is no text: {line[:50]!a}")
    return normalize(line)
