"""The subword vocabulary that both languages share: byte-pair encoding (Sennrich et al. 2016), by sentencepiece.

The ids are four special tokens, then the 256 bytes, then the subwords. A character that is in no subword is spelled in
its UTF-8 bytes, so no text is ever unknown.
"""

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

from nmt.data.rare import rare_subwords, without_ids
from nmt.support.errors import NmtError
from nmt.support.text import composed, normalize
from nmt.text.words import scripts_in

if TYPE_CHECKING:
    from nmt.data.marks.slots import SpanSlot
    from nmt.pretrained.masks import MaskedSentence
    from nmt.text.glossary import Glossary

PAD, UNK, BOS, EOS = 0, 1, 2, 3
FIRST_BYTE = 4
FIRST_SUBWORD = FIRST_BYTE + 256
WORD_START = "\u2581"
RESERVED_CHARACTERS = WORD_START + "\u2585"  # sentencepiece's own marks for a space and for an unknown character.
MAX_SUBWORDS = 4096  # In one line. Time grows with the square of a line's length.
LONGEST_TRAINING_WORD = 200
RAREST_CHARACTER = 1e-6  # A character with a lower relative frequency is spelled in bytes.
MAX_TRAINING_CHARACTERS = 3_000_000
"""This counts the characters of distinct words, since sentencepiece's time and memory grow with those."""


class Reading(NamedTuple):
    """An encoded source: its ids for the model, and what else is needed to write its translation."""

    ids: list[int]
    copy: str
    """The output to use if the line has nothing to translate."""
    has_words: bool
    slots: Sequence["SpanSlot"] = ()
    """The spans, such as numbers and URLs, that were taken out of the line and go back into its translation."""
    in_capitals: bool = False
    masked: "MaskedSentence | None" = None
    """What a pretrained translator has in place of slots."""


class Vocabulary:
    """Turns text into ids and back. Decoding gives back any text that was encoded, as `normalize` leaves it.

    The methods that take a `Reading` are trivial here. `MarkedVocabulary` overrides them for case marks and spans.
    """

    trainer_options: ClassVar[dict[str, Any]] = {}
    keeps_rare_subwords: ClassVar[bool] = False
    case_marks = protect_spans = False  # Only a `MarkedVocabulary` turns these on.
    max_subwords = MAX_SUBWORDS

    def __init__(self, model: bytes) -> None:
        self.model, self.digest = model, hashlib.sha256(model).hexdigest()
        self._processor = processor = SentencePieceProcessor()
        processor.load_from_serialized_proto(model)
        self._pieces: list[str] = processor.id_to_piece(list(range(len(processor))))
        special_ids = (processor.pad_id(), processor.unk_id(), processor.bos_id(), processor.eos_id())
        if special_ids != (PAD, UNK, BOS, EOS) or not all(map(processor.is_byte, range(FIRST_BYTE, FIRST_SUBWORD))):
            raise ValueError("its first ids are not four special tokens and 256 bytes")
        subwords = (piece.replace(WORD_START, " ").encode() for piece in self._pieces[FIRST_SUBWORD:])
        self._bytes = [*[b""] * FIRST_BYTE, *(bytes([byte]) for byte in range(256)), *subwords]
        # Search never outputs these ids: the special tokens other than EOS, and the control characters.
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
        """Learns a sentencepiece model with at most `size` ids. Without `merging`, its tokens are single characters.

        A subword of several characters is kept only if enough different lines contain it: see `nmt.data.rare`.
        """
        if cls.keeps_rare_subwords:
            return cls._unpruned_model(lines, size, merging)
        lines = list(lines)
        learned = Vocabulary(cls._unpruned_model(lines, size, merging))
        ids = learned.merged_subwords()
        # Whatever was merged from a rare subword is rare too, so each subword that stays can still be reached.
        return without_ids(learned.model, {ids[subword] for subword in rare_subwords(ids, lines)})

    @classmethod
    def _unpruned_model(cls, lines: Iterable[str], size: int, merging: bool) -> bytes:
        """Runs sentencepiece. Merges never cross a space, so it is given only the words and their counts."""
        words = Counter(chain.from_iterable(composed(line).split() for line in lines))
        alphabet_size = (size - FIRST_SUBWORD) * 3 // 4  # The other ids are left for merges.
        words = _within_alphabet(_subsampled(words), alphabet_size)
        if not words:
            words = Counter("a")  # sentencepiece cannot train on nothing.
        model = io.BytesIO()
        space = "" if cls.trainer_options.get("add_dummy_prefix", True) else " "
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

    def merged_subwords(self) -> dict[str, int]:
        """Returns the id of each subword of several characters. A space stands for the start of a word."""
        subwords = enumerate(self._pieces[FIRST_SUBWORD:], FIRST_SUBWORD)
        return {subword.replace(WORD_START, " "): index for index, subword in subwords if len(subword) > 1}

    @cached_property
    def scripts(self) -> frozenset[str]:
        """The scripts, such as Latin or Cyrillic, that the vocabulary's corpus is written in."""
        return scripts_in(self._pieces[FIRST_SUBWORD:])

    def encode(self, lines: list[str]) -> list[list[int]]:
        """Returns each line's ids, without BOS or EOS. They are the ids of its words, one word after the other."""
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
        """Returns the text of the ids as one line: bytes that spell a line break or a tab become a space."""
        spelled = b"".join(self._bytes[index] for index in ids)
        return " ".join(spelled.decode(errors="replace").split())

    def pieces(self, ids: list[int]) -> list[str]:
        """Returns each id's subword, as sentencepiece spells it."""
        return [self._pieces[index] for index in ids]

    def split(self, text: str) -> list[int]:
        """Returns the subword ids of the text as it is, without normalizing it."""
        return self._processor.encode(text)

    def read(self, line: str, glossary: "Glossary | None" = None, target: str | None = None) -> Reading:
        """Encodes a source line."""
        line = normalize(line)
        return Reading(self._encode_line(line), line, any(map(str.isalpha, line)))

    def encode_target(self, line: str, reading: Reading) -> list[int]:
        """Encodes a known translation of the source that `reading` stands for."""
        return self.encode([line])[0]

    def write(self, ids: list[int], reading: Reading) -> str:
        """Returns the translation that the model's output `ids` stand for."""
        return self.decode(ids)

    def unplaced(self, ids: list[int], reading: Reading) -> tuple[str, ...]:
        """Returns the source's spans for which the model's output `ids` have no slot."""
        return ()

    def quotas(self, reading: Reading) -> dict[int, int | None]:
        """Returns how often the translation must contain each mark, by the mark's byte. None allows any number."""
        return {}

    def shown(self, reading: Reading, target: list[int]) -> tuple[list[str], list[str]]:
        """Returns a label for each id of the source and of the target, as in a plot of attention.

        A label is a part of the user's text. An id with an empty label belongs to the label before it.
        """
        return self.pieces(reading.ids), self.pieces(target)


def _subsampled(words: Counter[str]) -> Counter[str]:
    """Returns the word counts, with the rare words subsampled if there are too many to train on.

    About one rare word in N is kept, and counted N times so that it stands for the others.
    """
    step = sum(map(len, words)) // MAX_TRAINING_CHARACTERS + 1
    kept = (word for word, count in words.items() if zlib.crc32(word.encode()) % step < count)
    return Counter({word: max(words[word], step) for word in kept})


def _within_alphabet(words: Counter[str], size: int) -> Counter[str]:
    """Returns the word counts, with each word split at the characters that are not among the `size` commonest.

    Those characters are left to byte fallback, because sentencepiece fails on too large an alphabet.
    """
    by_count: dict[int, list[str]] = {}
    for word, count in words.items():
        by_count.setdefault(count, []).append(word)
    characters: Counter[str] = Counter()
    for count, group in by_count.items():
        characters.update({character: times * count for character, times in Counter("".join(group)).items()})
    min_count = characters.total() * RAREST_CHARACTER
    usable = [
        character
        for character in sorted(characters, key=lambda character: (-characters[character], character))
        if characters[character] >= min_count
        and character not in RESERVED_CHARACTERS
        and unicodedata.category(character) != "Cc"
    ]
    parts: Counter[str] = Counter()
    if usable:
        word_part = re.compile(f"[{re.escape(''.join(usable[:size]))}]{{1,{LONGEST_TRAINING_WORD}}}")
        for word, count in words.items():
            for part in word_part.findall(word):
                parts[part] += count
    return parts
