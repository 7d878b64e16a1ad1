"""Subwords that both languages share: byte-pair encoding (Sennrich et al. 2016), by sentencepiece."""

import hashlib
import io
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from nmt.support.errors import NmtError
from nmt.support.text import composed, normalize
from nmt.text.words import scripts_in

if TYPE_CHECKING:
    from nmt.data.marks.slots import Slot
    from nmt.text.glossary import Glossary

PAD, UNK, BOS, EOS = 0, 1, 2, 3
FIRST_BYTE = 4
FIRST_SUBWORD = FIRST_BYTE + 256
WORD_START = "\u2581"
RESERVED_CHARACTERS = WORD_START + "\u2585"  # sentencepiece's own marks for a space and for an unknown character.
LONGEST_TRAINING_WORD = 200
RAREST_CHARACTER = 1e-6
MAX_TRAINING_CHARACTERS = 3_000_000
"""In distinct words, which is what training's time and memory grow with."""


class Reading(NamedTuple):
    """A source as a model gets it, and what it takes to write its translation."""

    ids: list[int]
    copy: str
    """Stands for the translation if there is nothing to translate."""
    has_words: bool
    slots: Sequence["Slot"] = ()
    in_capitals: bool = False


class Vocabulary:
    """Turns text into ids and back. Any text comes back as `normalize` leaves it."""

    trainer_options: ClassVar[dict[str, Any]] = {}
    case_marks = protect_spans = False  # A `MarkedVocabulary` has them.

    def __init__(self, model: bytes) -> None:
        self.model, self.digest = model, hashlib.sha256(model).hexdigest()
        self._processor = processor = SentencePieceProcessor()
        processor.load_from_serialized_proto(model)
        self._pieces: list[str] = processor.id_to_piece(list(range(len(processor))))
        marks = (processor.pad_id(), processor.unk_id(), processor.bos_id(), processor.eos_id())
        if marks != (PAD, UNK, BOS, EOS) or not all(map(processor.is_byte, range(FIRST_BYTE, FIRST_SUBWORD))):
            raise ValueError("its first ids are not four marks and 256 bytes")
        subwords = (piece.replace(WORD_START, " ").encode() for piece in self._pieces[FIRST_SUBWORD:])
        self._bytes = [*[b""] * FIRST_BYTE, *(bytes([byte]) for byte in range(256)), *subwords]
        self.unwritable = [PAD, UNK, BOS, *(FIRST_BYTE + byte for byte in (*range(0x20), 0x7F))]

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(path.read_bytes())
        except OSError as error:
            raise NmtError(f"cannot read {path}: {error.strerror or 'it is truncated or damaged'}") from error
        except (RuntimeError, ValueError, IndexError) as error:
            raise NmtError(f"{path} is truncated or damaged, or not a vocabulary that nmt wrote") from error

    @classmethod
    def train(cls, lines: Iterable[str], size: int, merging: bool = True) -> Self:
        return cls(cls.trained_model(lines, size, merging))

    @classmethod
    def trained_model(cls, lines: Iterable[str], size: int, merging: bool = True) -> bytes:
        """At most `size` ids. Merges never cross a space, so word counts are all that training needs."""
        words = Counter(chain.from_iterable(composed(line).split() for line in lines))
        words = _within_alphabet(_thinned(words), (size - FIRST_SUBWORD) * 3 // 4) or Counter("a")
        model, space = io.BytesIO(), "" if cls.trainer_options.get("add_dummy_prefix", True) else " "
        SentencePieceTrainer.train(
            sentence_iterator=(f"{space}{word}\t{count}" for word, count in sorted(words.items())),
            input_format="tsv",
            model_writer=model,
            model_type="bpe" if merging else "char",
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=1.0,
            normalization_rule_name="identity",
            pad_id=PAD,
            unk_id=UNK,
            bos_id=BOS,
            eos_id=EOS,
            num_threads=1,  # The number is saved in the model, whose bytes must not depend on the machine.
            minloglevel=2,
            **cls.trainer_options,
        )
        return model.getvalue()

    def __len__(self) -> int:
        return len(self._pieces)

    @cached_property
    def scripts(self) -> frozenset[str]:
        """The scripts that its corpus is written in."""
        return scripts_in(self._pieces[FIRST_SUBWORD:])

    def encode(self, lines: list[str]) -> list[list[int]]:
        """Ids without BOS or EOS. Those of a line are those of its words, one after the other."""
        return [self._encode_line(normalize(line)) for line in lines]

    def _encode_line(self, line: str) -> list[int]:
        if WORD_START not in line:
            return self._processor.encode(line)
        # sentencepiece would take this character for a space, so the word is spelled in bytes from there on.
        ids: list[int] = []
        for word in line.split():
            head, mark, tail = word.partition(WORD_START)
            ids += self._processor.encode(head) or [self._processor.piece_to_id(WORD_START)]
            ids += [FIRST_BYTE + byte for byte in (mark + tail).encode()]
        return ids

    def decode(self, ids: list[int]) -> str:
        """One line, whatever the ids: bytes that spell a line break or a tab become a space."""
        spelled = b"".join(self._bytes[index] for index in ids)
        return " ".join(spelled.decode(errors="replace").split())

    def pieces(self, ids: list[int]) -> list[str]:
        return [self._pieces[index] for index in ids]

    def split(self, text: str) -> list[int]:
        """The subwords of the text as it stands."""
        return self._processor.encode(text)

    def read(self, line: str, glossary: "Glossary | None" = None, target: str | None = None) -> Reading:
        line = normalize(line)
        return Reading(self._encode_line(line), line, any(map(str.isalpha, line)))

    def encode_target(self, line: str, reading: Reading) -> list[int]:
        return self.encode([line])[0]

    def write(self, ids: list[int], reading: Reading) -> str:
        """The translation that these ids stand for."""
        return self.decode(ids)

    def unplaced(self, ids: list[int], reading: Reading) -> tuple[str, ...]:
        """The spans that these ids have no slot for."""
        return ()

    def quotas(self, reading: Reading) -> dict[int, int | None]:
        """The bytes that are marks, and how often a translation is to have each. None is any number of times."""
        return {}

    def shown(self, reading: Reading, target: list[int]) -> tuple[list[str], list[str]]:
        """Each id of source and target as a piece of the user's text. An empty one is part of the piece before it."""
        return self.pieces(reading.ids), self.pieces(target)


def _thinned(words: Counter[str]) -> Counter[str]:
    """If there are too many, only one in N of the rare words, counted N times so that it stands for the others."""
    step = sum(map(len, words)) // MAX_TRAINING_CHARACTERS + 1
    kept = (word for word, count in words.items() if zlib.crc32(word.encode()) % step < count)
    return Counter({word: max(words[word], step) for word in kept})


def _within_alphabet(words: Counter[str], size: int) -> Counter[str]:
    """The words, cut at each character that is left to byte fallback: sentencepiece fails on too large an alphabet."""
    by_count: dict[int, list[str]] = {}
    for word, count in words.items():
        by_count.setdefault(count, []).append(word)
    characters: Counter[str] = Counter()
    for count, group in by_count.items():
        characters.update({character: times * count for character, times in Counter("".join(group)).items()})
    least = characters.total() * RAREST_CHARACTER
    usable = [
        character
        for character in sorted(characters, key=lambda character: (-characters[character], character))
        if characters[character] >= least
        and character not in RESERVED_CHARACTERS
        and unicodedata.category(character) != "Cc"
    ]
    parts: Counter[str] = Counter()
    if usable:
        run = re.compile(f"[{re.escape(''.join(usable[:size]))}]{{1,{LONGEST_TRAINING_WORD}}}")
        for word, count in words.items():
            for part in run.findall(word):
                parts[part] += count
    return parts
