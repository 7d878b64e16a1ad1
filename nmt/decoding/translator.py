"""The `Translator`: text as people write it goes through `nmt.text`, and its sentences through a model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from nmt.decoding.limits import numbered_as, windows, within_limit
from nmt.decoding.sentences import SentenceTranslator, as_lines, best_texts
from nmt.decoding.terms import Terms
from nmt.support.console import progress
from nmt.text.draft import Draft, versions
from nmt.text.formats import parse_document
from nmt.text.formats.plain import read_line
from nmt.text.translation import Rules, Sentence, Translation, joined
from nmt.text.words import tokens


class Version(NamedTuple):
    """One way to translate a text."""

    whole: Translation
    parts: list[Translation]  # One for each sentence.


class Translator(SentenceTranslator):
    """In each call, `glossary` and `search` override the translator's own. `split=False` takes each line whole."""

    def translate(
        self, lines: Iterable[str], glossary: Terms | None = None, split: bool | None = None, **search: Any
    ) -> list[str]:
        """One translation for each line, in order."""
        return best_texts(partial(self.search, glossary=self._glossary_for(glossary), split=split, **search), lines)

    def search(
        self,
        lines: Iterable[str],
        n_best: int = 1,
        glossary: Terms | None = None,
        split: bool | None = None,
        **search: Any,
    ) -> list[list[Translation]]:
        """Up to `n_best` different translations of each line, best first. A line with no words is copied."""
        rules = self.rules(split, glossary)
        drafts = [Draft(read_line(line, number), rules) for number, line in enumerate(as_lines(lines), 1)]
        return [[one.whole for one in found] for found in self.search_drafts(drafts, n_best, rules.glossary, **search)]

    def translate_text(
        self,
        text: str,
        format: str | None = None,
        glossary: Terms | None = None,
        split: bool | None = None,
        **search: Any,
    ) -> str:
        """The same document in the other language. Without a `format` it is plain text, wrapped or not."""
        rules, languages = self.rules(split, glossary), self.run.languages if self.run else None
        draft = Draft(parse_document(text, format or ("lines" if split is False else None), languages), rules)
        return draft.written(self.translate_draft(draft, rules.glossary, **search))

    def rules(self, split: bool | None = None, glossary: Terms | None = None) -> Rules:
        """How this model wants its text. One that was trained on joined sentences is given them uncut."""
        is_joined = self.run is not None and self.run.config.data.join > 1
        return Rules(
            language=self.run.languages[0] if self.run else None,
            split=not is_joined if split is None else split,
            scripts=self.vocabulary.scripts,
            keeps_spans=self.vocabulary.protect_spans,
            glossary=self._glossary_for(glossary),
        )

    def translate_draft(self, draft: Draft, glossary: Terms | None = None, **search: Any) -> list[Translation]:
        """The best translation of each sentence of a document."""
        found: list[Translation] = []
        with progress("translating", len(draft.sentences)) as update:
            for window in windows(draft.sentences):
                found += [best for best, *_ in self.search_sentences(window, 1, glossary, **search)]
                update(len(found))
        return found

    def search_drafts(
        self, drafts: Sequence[Draft], n_best: int = 1, glossary: Terms | None = None, **search: Any
    ) -> list[list[Version]]:
        """Up to `n_best` versions of each text, from one search of all their sentences."""
        sentences = [sentence for draft in drafts for sentence in draft.sentences]
        found = iter(self.search_sentences(sentences, n_best, glossary, **search))
        is_sampled = self._settings_with(search).sample
        return [ranked_versions(draft, list(islice(found, len(draft.sentences))), is_sampled) for draft in drafts]

    def search_sentences(
        self, sentences: Sequence[Sentence], n_best: int = 1, glossary: Terms | None = None, **search: Any
    ) -> list[list[Translation]]:
        """`search_whole`, with the attention by which markup follows its words, for the sentences that have any."""
        with numbered_as([sentence.line - 1 for sentence in sentences]):
            found = self.search_whole([sentence.text for sentence in sentences], n_best, glossary, **search)
        places = [
            (index, rank)
            for index, sentence in enumerate(sentences)
            if sentence.needs_attention and self.has_attention
            for rank, translation in enumerate(found[index])
            if within_limit(self.vocabulary, sentence.text, translation.text)
        ]
        if places:
            sources = [sentences[index].text for index, _ in places]
            targets = [found[index][rank].text for index, rank in places]
            for (index, rank), one in zip(places, self.align_tokens(sources, targets, tokens, glossary), strict=True):
                found[index][rank] = replace(found[index][rank], attention=one.weights)
        return found


def ranked_versions(draft: Draft, n_best_lists: list[list[Translation]], is_sampled: bool = False) -> list[Version]:
    """The different translations of a text, best first, from those of its sentences. Samples may repeat."""
    found = [Version(joined(draft.written(one), one), one) for one in versions(n_best_lists)]
    if is_sampled:
        return found
    by_text: dict[str, Version] = {}
    for version in sorted(found, key=lambda version: -version.whole.score):
        by_text.setdefault(version.whole.text, version)
    return list(by_text.values())
