"""The `Translator`, which translates text as people write it: with paragraphs, layout and markup.

A `Draft` (`nmt/text/draft.py`) cuts the text into plain sentences. `SentenceTranslator` translates those, and the draft
puts the translations back into the layout and the markup.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from nmt.data.vocabulary import Reading
from nmt.decoding.limits import as_lines, best_texts, chunks, numbered_as, within_limit
from nmt.decoding.pretrained import PretrainedModel
from nmt.decoding.sentences import SentenceTranslator
from nmt.decoding.terms import Terms
from nmt.support.console import progress
from nmt.support.errors import NmtError
from nmt.text.draft import Draft, versions
from nmt.text.formats import parse_document
from nmt.text.formats.plain import read_line
from nmt.text.translation import Sentence, TextRules, Translation, joined
from nmt.text.words import tokens

if TYPE_CHECKING:
    from nmt.decoding.encoding import Encoding
    from nmt.decoding.ensemble import Ensemble


class Version(NamedTuple):
    """One entry in the n-best list of a text, which may have several sentences."""

    whole: Translation  # The whole text, with its layout and markup.
    parts: list[Translation]  # The translation of each sentence.


class Translator(SentenceTranslator):
    """Translates lines and documents sentence by sentence, and keeps their layout and markup.

    A method's `glossary` and search settings, such as `beam=1`, override the translator's own for that call.
    `split=False` turns off the splitting of a line into sentences.
    """

    def translate(
        self, lines: Iterable[str], glossary: Terms | None = None, split: bool | None = None, **search: Any
    ) -> list[str]:
        """Returns the best translation of each line, in order."""
        search_chunk = partial(self.search, glossary=self._glossary_for(glossary), split=split, **search)
        return best_texts(search_chunk, lines, self.chunk_lines)

    def search(
        self,
        lines: Iterable[str],
        n_best: int = 1,
        glossary: Terms | None = None,
        split: bool | None = None,
        **search: Any,
    ) -> list[list[Translation]]:
        """Returns up to `n_best` translations of each line, best first. A line with no words is copied."""
        rules = self.rules(split, glossary)
        drafts = [Draft(read_line(line, number), rules) for number, line in enumerate(as_lines(lines), 1)]
        n_best_lists = self.search_drafts(drafts, n_best, rules.glossary, **search)
        return [[version.whole for version in n_best_list] for n_best_list in n_best_lists]

    def translate_text(
        self,
        text: str,
        format: str | None = None,
        glossary: Terms | None = None,
        split: bool | None = None,
        **search: Any,
    ) -> str:
        """Translates a whole document, and returns it in the same format.

        Without a `format` it is plain text, whose lines are joined into paragraphs if they look wrapped.
        """
        rules = self.rules(split, glossary)
        languages = self.run.languages if self.run else None
        if not format:
            format = "lines" if split is False else None
        draft = Draft(parse_document(text, format, languages), rules)
        return draft.written(self.translate_draft(draft, rules.glossary, **search))

    def encode(self, lines: Iterable[str]) -> list["Encoding"]:
        """Returns the encoder's final state for each line, and its state at each subword. A line is read whole."""
        if self.run:
            self.run.require_own("the encoder's state")
            if self.run.is_export:
                raise NmtError(f"{self.run.path} is an export, which does not give the encoder's state. Use its run.")
        from nmt.decoding.encoding import Encoding, encode_batch, require_recurrent  # Only a run needs torch.

        (first, ops), *others = cast("Ensemble", self._ensemble).members
        if others:
            raise NmtError("each run of an ensemble has an encoder of its own. Load one run to encode with it.")
        model = require_recurrent(first, str(self.run.path) if self.run else "this model")

        def encode_readings(readings: list[Reading]) -> list[Encoding]:
            all_states, vectors = encode_batch(model, ops, [reading.ids for reading in readings])
            encodings = []
            for reading, states, vector in zip(readings, all_states, vectors, strict=True):
                pieces = [*self.vocabulary.shown(reading, [])[0], "</s>"]
                encodings.append(Encoding(pieces, states[: len(pieces)].copy(), vector.copy()))
            return encodings

        return self._in_batches(encode_readings, self._read(as_lines(lines)), lambda reading: len(reading.ids), 1)

    def rules(self, split: bool | None = None, glossary: Terms | None = None) -> TextRules:
        """Returns the rules by which text is prepared for this model.

        By default text is split into sentences, unless the model was trained on several at once (`data.join`).
        """
        if split is None:
            trained_on_joined = self.run is not None and self.run.config.data.join > 1
            split = not trained_on_joined
        return TextRules(
            language=self.run.languages[0] if self.run else None,
            split=split,
            scripts=self.vocabulary.scripts,
            keeps_spans=self.vocabulary.protect_spans,
            glossary=self._glossary_for(glossary),
        )

    def translate_draft(self, draft: Draft, glossary: Terms | None = None, **search: Any) -> list[Translation]:
        """Returns the best translation of each sentence of a document, and shows its progress."""
        best: list[Translation] = []
        with progress("translating", len(draft.sentences)) as update:
            for chunk in chunks(draft.sentences, self.chunk_lines):
                best += [translations[0] for translations in self.search_sentences(chunk, 1, glossary, **search)]
                update(len(best))
        return best

    def search_drafts(
        self, drafts: Sequence[Draft], n_best: int = 1, glossary: Terms | None = None, **search: Any
    ) -> list[list[Version]]:
        """Returns up to `n_best` translations of each draft. The sentences of all drafts are batched together."""
        sentences = [sentence for draft in drafts for sentence in draft.sentences]
        remaining = iter(self.search_sentences(sentences, n_best, glossary, **search))
        is_sampled = self._settings_with(search).sample
        results = []
        for draft in drafts:
            n_best_lists = list(islice(remaining, len(draft.sentences)))
            results.append(ranked_versions(draft, n_best_lists, is_sampled))
        return results

    def search_sentences(
        self, sentences: Sequence[Sentence], n_best: int = 1, glossary: Terms | None = None, **search: Any
    ) -> list[list[Translation]]:
        """Returns up to `n_best` translations of each sentence, best first.

        If a sentence had markup inside it, its translations carry their attention weights. The draft uses those to put
        the markup around the right words.
        """
        with numbered_as([sentence.line - 1 for sentence in sentences]):
            results = self.search_whole([sentence.text for sentence in sentences], n_best, glossary, **search)
        to_align = [
            (index, rank)
            for index, sentence in enumerate(sentences)
            if sentence.needs_attention
            for rank, translation in enumerate(results[index])
            if within_limit(self.vocabulary, sentence.text, translation.text)
        ]
        if to_align:
            sources = [sentences[index].text for index, _ in to_align]
            targets = [results[index][rank].text for index, rank in to_align]
            attentions = self._token_attention(sources, targets, glossary)
            for (index, rank), attention in zip(to_align, attentions, strict=True):
                results[index][rank] = replace(results[index][rank], attention=attention)
        return results

    def _token_attention(
        self, sources: list[str], targets: list[str], glossary: Terms | None
    ) -> Sequence[np.ndarray | None]:
        """Returns each pair's attention (target tokens, source tokens), or None where there is none."""
        if isinstance(self._ensemble, PretrainedModel):
            return self._ensemble.token_attention(sources, targets)
        if not self.has_attention:
            return [None] * len(sources)
        return [alignment.weights for alignment in self.align_tokens(sources, targets, tokens, glossary)]


def ranked_versions(draft: Draft, n_best_lists: list[list[Translation]], is_sampled: bool = False) -> list[Version]:
    """Builds the n-best list of a whole text from the n-best lists of its sentences.

    The result is sorted best first and has no text twice. Samples are the exception: all are kept, in their order.
    """
    candidates = [Version(joined(draft.written(parts), parts), parts) for parts in versions(n_best_lists)]
    if is_sampled or len(candidates) == 1:
        return candidates
    by_text: dict[str, Version] = {}
    for version in sorted(candidates, key=lambda version: -version.whole.score):
        by_text.setdefault(version.whole.text, version)
    return list(by_text.values())
