"""Runs a pretrained translator under CTranslate2, for the `Translator`. The search is CTranslate2's own."""

import json
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn, cast

import numpy as np

from nmt.data.batches import by_length
from nmt.data.vocabulary import Reading, Vocabulary
from nmt.decoding.search import beam_width, output_limit
from nmt.pretrained.letters import UNKNOWN_TOKEN, MissingLetters
from nmt.pretrained.masks import MaskedSentence, mask_spans
from nmt.pretrained.subwords import joined, load_splitter
from nmt.runs.folder import Run
from nmt.runs.pretrained import Pretrained
from nmt.settings.schema import SearchSettings
from nmt.support.allocator import keep_freed_memory
from nmt.support.cores import usable_cores
from nmt.support.errors import NmtError
from nmt.support.text import normalize
from nmt.text.glossary import Glossary
from nmt.text.spans import NAME, Span, find_spans, has_words
from nmt.text.translation import Translation
from nmt.text.words import find_tokens, tokens

BATCH_ROWS = 64  # Hypotheses in a batch.
SUBWORDS_PER_SENTENCE = 64  # A batch holds fewer sentences if they are longer than this.
CACHED_CHARACTERS = 10_000


class PretrainedVocabulary(Vocabulary):
    """Reads a source with a pretrained model's tokenizer. It serves for translating only."""

    protect_spans = True

    def __init__(self, model: Pretrained, folder: Path, metadata: dict[str, Any]) -> None:
        self._pieces = json.loads((folder / "shared_vocabulary.json").read_bytes())
        self._ids = {piece: index for index, piece in enumerate(self._pieces)}
        self._languages = model.prompt.languages
        self._split = load_splitter(folder)
        self._is_known = lru_cache(CACHED_CHARACTERS)(self._can_spell)
        self.scripts = frozenset(metadata["scripts"])
        self.special, self.end = frozenset(metadata["special"]), metadata["end"]
        self.unwritten = self.special - {UNKNOWN_TOKEN}
        self.missing_letters = MissingLetters(self._languages[1], self._is_known)
        self.prefix = [*model.prompt.source_tokens, *self._split(model.prompt.text.strip())]
        self.max_subwords = model.description.positions - len(self.prefix) - 1

    def split(self, text: str) -> list[int]:
        """Returns the ids of a text. A subword that the model lacks is spelled out, if the model has its characters."""
        ids = []
        for piece in self._split(text):
            is_usable = piece in self._ids and piece not in self.special
            ids += [self._ids[piece]] if is_usable else [self._ids[char] for char in piece if char in self._ids]
        return ids

    def encode(self, lines: list[str]) -> list[list[int]]:
        return [self.read(line).ids for line in lines]

    def encode_target(self, line: str, reading: Reading) -> list[int]:
        return self.split(line)

    def ids_of(self, pieces: list[str]) -> tuple[int, ...]:
        return tuple(self._ids[piece] for piece in pieces)

    def read(self, line: str, glossary: Glossary | None = None, target: str | None = None) -> Reading:
        line = normalize(line)
        terms = glossary.find(line) if glossary else []
        spans = find_spans(line, self.scripts, terms)
        spans = sorted([*spans, *self._unspellable(line, spans)])
        hidden = [span for span in spans if span in terms or not all(map(self._is_known, span.output))]
        masked = mask_spans(line, spans, hidden, self._languages)
        if has_words(line, spans):
            return Reading(self.split(masked.text), line, True, masked=masked)
        masked = masked.fully_masked()
        return Reading([], masked.restore(masked.text).text, False)

    def split_tokens(self, text: str) -> tuple[list[str], np.ndarray]:
        """Returns the subwords of the text's `tokens`, and (tokens, subwords) which token each subword is in."""
        ids = [self.split(token if all(map(self._is_known, token)) else "X") for token in tokens(text)]
        sizes = np.array(list(map(len, ids)))
        return self.pieces(list(chain(*ids))), np.eye(len(ids)).repeat(sizes, axis=1)

    def _unspellable(self, line: str, spans: Sequence[Span]) -> list[Span]:
        """Returns a span for each word outside `spans` that has a character which the model lacks."""
        if all(map(self._is_known, set(line))):
            return []
        taken = {place for span in spans for place in range(span.start, span.end)}
        words = (word for word in find_tokens(line) if taken.isdisjoint(range(*word.span())))
        return [
            Span(word.start(), word.end(), word[0], NAME) for word in words if not all(map(self._is_known, word[0]))
        ]

    def _can_spell(self, character: str) -> bool:
        return all(piece in self._ids and piece not in self.special for piece in self._split(character))


class PretrainedModel:
    """A converted model, for one pair of languages."""

    attending = False
    rows, band = BATCH_ROWS, None

    def __init__(self, model: Pretrained, threads: int) -> None:
        folder, metadata = model.converted()
        import ctranslate2

        self.name, self.positions = model.description.name, model.description.positions
        self.target_prefix = list(model.prompt.target_tokens)
        self.vocabulary = PretrainedVocabulary(model, folder, metadata)
        self._translator = ctranslate2.Translator(str(folder), compute_type="int8", intra_threads=threads)

    @classmethod
    def load(cls, runs: Sequence[Run], device: str, threads: int | None) -> tuple["PretrainedModel", Vocabulary]:
        run, *others = runs
        if others or not isinstance(run, Pretrained):
            raise NmtError("a pretrained translator cannot be part of an ensemble")
        if device not in ("auto", "cpu"):
            raise NmtError(f"a pretrained translator runs on a CPU, not on {device}")
        keep_freed_memory()
        model = cls(run, threads or usable_cores())
        return model, model.vocabulary

    def search(
        self, readings: list[Reading], settings: SearchSettings, wanted: int, batch_size: int | None
    ) -> list[list[Translation]]:
        """Returns up to `wanted` translations of each source, best first.

        If the best one lost or changed a span, the source is translated again with more of its spans masked.
        """
        sentences = [cast(MaskedSentence, reading.masked) for reading in readings]
        results = self._search(sentences, [reading.ids for reading in readings], settings, wanted, batch_size)
        masked = {
            index: second
            for index, (first, (best, *_)) in enumerate(zip(sentences, results, strict=True))
            if best.unplaced and (second := first.second_try(best.unplaced)).text != first.text
        }
        sources = {index: self.vocabulary.split(sentence.text) for index, sentence in masked.items()}
        again = [index for index in masked if len(sources[index]) <= self.vocabulary.max_subwords]
        found = self._search([masked[i] for i in again], [sources[i] for i in again], settings, wanted, batch_size)
        for index, translations in zip(again, found, strict=True):
            results[index] = translations
        return results

    def _search(
        self,
        sentences: list[MaskedSentence],
        sources: list[list[int]],
        settings: SearchSettings,
        wanted: int,
        batch_size: int | None,
    ) -> list[list[Translation]]:
        vocabulary, width = self.vocabulary, beam_width(settings, wanted)
        size = batch_size or max(1, BATCH_ROWS // width)
        lengths = list(map(len, sources))
        results: list[list[Translation]] = [[] for _ in sources]
        for batch in by_length(lengths, size, size * SUBWORDS_PER_SENTENCE):
            limit = output_limit(max(lengths[index] for index in batch), settings) + len(self.target_prefix)
            found = self._translator.translate_batch(
                [[*vocabulary.prefix, *vocabulary.pieces(sources[index]), vocabulary.end] for index in batch],
                [self.target_prefix] * len(batch) if self.target_prefix else None,
                beam_size=width,
                num_hypotheses=wanted,
                length_penalty=settings.length_penalty,
                max_input_length=0,  # By default a long source is cut off.
                max_decoding_length=min(limit, self.positions - 1),
                disable_unk=not vocabulary.missing_letters,
                return_scores=True,
                return_end_token=True,
            )
            for index, result in zip(batch, found, strict=True):
                hypotheses = zip(result.hypotheses, result.scores, strict=True)
                results[index] = [self._translation(sentences[index], *one, settings) for one in hypotheses]
        return results

    def _translation(
        self, sentence: MaskedSentence, pieces: list[str], score: float, settings: SearchSettings
    ) -> Translation:
        """Turns a hypothesis into text. If that text is blank, the source is copied instead."""
        subwords = [piece for piece in pieces[len(self.target_prefix) :] if piece not in self.vocabulary.unwritten]
        text, unplaced = sentence.restore(self.vocabulary.missing_letters.restore(joined(subwords)) or sentence.text)
        log_prob = score * len(pieces) ** settings.length_penalty  # CTranslate2 has divided it by this.
        hit_limit = pieces[-1:] != [self.vocabulary.end]
        return Translation(text, log_prob, score, self.vocabulary.ids_of(subwords), hit_limit, unplaced)

    def token_attention(self, sources: list[str], targets: list[str]) -> list[np.ndarray | None]:
        """Returns each pair's attention (target tokens, source tokens), or None for a pair that is too long."""
        vocabulary = self.vocabulary
        pairs = [tuple(map(vocabulary.split_tokens, pair)) for pair in zip(sources, targets, strict=True)]
        lengths = [max(len(source), len(target) + len(self.target_prefix)) for (source, _), (target, _) in pairs]
        results: list[np.ndarray | None] = [None] * len(pairs)
        for batch in by_length(lengths, BATCH_ROWS, BATCH_ROWS * SUBWORDS_PER_SENTENCE):
            if not (batch := [index for index in batch if lengths[index] <= vocabulary.max_subwords]):
                continue
            forced = [[*self.target_prefix, *pairs[index][1][0], vocabulary.end] for index in batch]
            found = self._translator.translate_batch(
                [[*vocabulary.prefix, *pairs[index][0][0], vocabulary.end] for index in batch],
                forced,
                beam_size=1,
                max_input_length=0,
                max_decoding_length=max(map(len, forced)),
                return_attention=True,
            )
            for index, result in zip(batch, found, strict=True):
                (source, in_source), (target, in_target) = pairs[index]
                weights = np.array(result.attention[0])[len(self.target_prefix) :, len(vocabulary.prefix) :]
                merged = in_target @ weights[: len(target), : len(source)] @ in_source.T
                results[index] = merged / merged.sum(1, keepdims=True).clip(min=1e-9)
        return results

    def force(self, _: object) -> NoReturn:
        raise NmtError(f"{self.name} is a pretrained translator, which cannot score or align a given translation")

    attend = force
