"""The answers to LibreTranslate's routes."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any

from nmt.decoding.translator import Translator, ranked_versions
from nmt.display.names import shortened
from nmt.serving.batching import Batcher
from nmt.serving.fields import Fields
from nmt.serving.languages import detect_language, detect_source, find_language, language_name
from nmt.serving.limits import MAX_CHARACTERS, MAX_LARGE_REQUESTS, MAX_SENTENCE_SUBWORDS, check_size, invalid
from nmt.serving.models import ServedModel, default_model, models_for, models_named, served_languages
from nmt.support.errors import NmtError
from nmt.text.draft import Draft
from nmt.text.translation import Sentence, Translation


@dataclass(frozen=True)
class _NBest:
    """The work of finding each sentence's `count` best translations."""

    translator: Translator
    count: int

    def __call__(self, sentences: list[Sentence]) -> list[list[Translation]]:
        return self.translator.search_sentences(sentences, self.count)


class Api:
    """Has a method for each route. Work on a text runs in a thread, so that other requests are answered meanwhile."""

    def __init__(self, models: list[ServedModel], batcher: Batcher, has_key: bool) -> None:
        self.models, self.batcher, self.has_key = models, batcher, has_key
        self.codes = served_languages(models)
        self._large_requests = asyncio.Semaphore(MAX_LARGE_REQUESTS)

    async def translate(self, fields: Fields) -> dict[str, Any]:
        texts = fields.texts()
        asked_source, asked_target = fields.required("source"), fields.required("target")
        alternatives, is_html = fields.alternatives, fields.is_html
        models = models_named(self.models, fields.optional("model"))
        target = find_language(asked_target, self.codes)
        columns: dict[str, list[Any]] = {}  # Each has a value for each text.
        if asked_source.lower() == "auto":
            known = [model.source for model in models if model.target == target] or self.codes
            detected = [await asyncio.to_thread(detect_source, text, is_html, known, target) for text in texts]
            sources = [one.language if one.language in known else target for one in detected]  # Others are copied.
            columns["detectedLanguage"] = [one._asdict() for one in detected]
        else:
            sources = [find_language(asked_source, self.codes)] * len(texts)

        results = [[text] for text in texts]
        for source in dict.fromkeys(source for source in sources if source != target):
            model = default_model(models_for(models, source, target))
            places = [place for place, own in enumerate(sources) if own == source]
            async with self._large_requests if sum(map(len, texts)) > MAX_CHARACTERS else nullcontext():
                drafts = [
                    await asyncio.to_thread(_checked_draft, model, texts[place], is_html, fields.text_name(place))
                    for place in places
                ]
                for place, found in zip(places, await self._translations(model, drafts, alternatives), strict=True):
                    results[place] = found
        columns["translatedText"] = [best for best, *_ in results]
        if alternatives:
            columns["alternatives"] = [others for _, *others in results]
        return columns if fields.is_list else {name: value for name, (value,) in columns.items()}

    async def detect(self, fields: Fields) -> list[dict[str, Any]]:
        detected = await asyncio.to_thread(detect_language, fields.texts(), self.codes)
        return [detected._asdict()]

    def languages(self) -> list[dict[str, Any]]:
        return [
            {**_named(code), "targets": sorted({model.target for model in self.models if model.source == code})}
            for code in self.codes
        ]

    def settings(self) -> dict[str, Any]:
        """Returns what LibreTranslate's graphical clients ask for before they translate."""
        return {
            "charLimit": MAX_CHARACTERS,
            "frontendTimeout": 500,  # Milliseconds between a keystroke and its request.
            "apiKeys": self.has_key,
            "keyRequired": self.has_key,
            "suggestions": False,
            "filesTranslation": False,
            "supportedFilesFormat": [],
            "language": {"source": _named(self.models[0].source), "target": _named(self.models[0].target)},
        }

    async def _translations(
        self, model: ServedModel, drafts: list[tuple[Draft, list[int]]], alternatives: int
    ) -> list[list[str]]:
        """Returns each text's translation, followed by its alternatives.

        The alternatives get a search of their own, whose wider beam could otherwise change the translation.
        """
        best = await self._search(model, drafts, 1)
        if not alternatives:
            return best
        wider = await self._search(model, drafts, 1 + alternatives)
        return [list(dict.fromkeys(one + more))[: 1 + alternatives] for one, more in zip(best, wider, strict=True)]

    async def _search(self, model: ServedModel, drafts: list[tuple[Draft, list[int]]], count: int) -> list[list[str]]:
        """Returns up to `count` different translations of each text, best first."""
        sentences = [sentence for draft, _ in drafts for sentence in draft.sentences]
        sizes = [count * length for _, lengths in drafts for length in lengths]
        found = iter(await self.batcher.run(_NBest(model.translator, count), sentences, sizes))
        ranked = [
            await asyncio.to_thread(ranked_versions, draft, list(islice(found, len(lengths))))
            for draft, lengths in drafts
        ]
        return [[version.whole.text for version in versions] for versions in ranked]


def _checked_draft(model: ServedModel, text: str, is_html: bool, name: str) -> tuple[Draft, list[int]]:
    """Returns `model.draft` of a text, or refuses the text by its `name`."""
    try:
        draft, lengths = model.draft(text, "html" if is_html else None)
    except NmtError as error:
        raise invalid(f"{name}, {error}") from None
    for sentence, length in zip(draft.sentences, lengths, strict=True):
        which = f'{name}, line {sentence.line}: the sentence "{shortened(sentence.text)}"'
        check_size(which, length, "subwords", MAX_SENTENCE_SUBWORDS)
    return draft, lengths


def _named(code: str) -> dict[str, str]:
    return {"code": code, "name": language_name(code)}
