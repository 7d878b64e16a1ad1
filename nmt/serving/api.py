"""What each route answers: LibreTranslate's, and the one that the page calls."""

import asyncio
from dataclasses import dataclass
from itertools import islice
from typing import Any

from nmt.decoding.translator import Translator, ranked_versions
from nmt.serving.batching import Batcher, Work
from nmt.serving.fields import Fields
from nmt.serving.languages import detect_language, detect_source, find_language, language_name
from nmt.serving.limits import MAX_CHARACTERS, MAX_COMPARED_CHARACTERS, MAX_SENTENCE_SUBWORDS, check_size, invalid
from nmt.serving.models import ServedModel, best_on_validation, models_for, models_named
from nmt.support.errors import NmtError
from nmt.text.draft import Draft
from nmt.text.formats import parse_document
from nmt.text.translation import Sentence, Translation
from nmt.text.words import shown_words, spaced_words


@dataclass(frozen=True)
class _NBest:
    translator: Translator
    count: int

    def __call__(self, sentences: list[Sentence]) -> list[list[Translation]]:
        return self.translator.search_sentences(sentences, self.count)


@dataclass(frozen=True)
class _WithAttention:
    """Gives each sentence its best translation, and the attention weights that the page shows."""

    translator: Translator

    def __call__(self, sentences: list[Sentence]) -> list[tuple[Translation, dict[str, Any]]]:
        found = [best for best, *_ in self.translator.search_sentences(sentences)]
        views: list[dict[str, Any]] = [{} for _ in found]
        if self.translator.has_attention:
            sources, targets = [sentence.text for sentence in sentences], [best.text for best in found]
            alignments = self.translator.align_tokens(sources, targets, shown_words)
            views = [{"attention": alignment.weights.astype(float).round(2).tolist()} for alignment in alignments]
        return list(zip(found, views, strict=True))


class Api:
    def __init__(self, models: list[ServedModel], has_key: bool) -> None:
        self.models, self.has_key, self.batcher = models, has_key, Batcher()
        self.codes = list(dict.fromkeys(code for model in models for code in (model.source, model.target)))

    async def translate(self, fields: Fields) -> dict[str, Any]:
        texts = fields.texts(MAX_CHARACTERS)
        asked_source, asked_target = fields.required("source"), fields.required("target")
        alternatives, format = fields.alternatives, "html" if fields.is_html else None
        models = models_named(self.models, fields.optional("model"))
        target = find_language(asked_target, self.codes)
        columns: dict[str, list[Any]] = {}  # Each with a value for each text.
        if asked_source.lower() == "auto":
            known = [model.source for model in models if model.target == target] or self.codes
            detected = await asyncio.to_thread(lambda: [detect_source(text, known, target) for text in texts])
            sources = [one.language for one in detected]
            columns["detectedLanguage"] = [one._asdict() for one in detected]
        else:
            sources = [find_language(asked_source, self.codes)] * len(texts)

        results = [[text] for text in texts]
        for source in dict.fromkeys(source for source in sources if source != target):
            model = best_on_validation(models_for(models, source, target))
            places = [place for place, own in enumerate(sources) if own == source]
            drafts = [_draft(texts[place], format, model) for place in places]
            for place, found in zip(places, await self._versions(model, drafts, 1 + alternatives), strict=True):
                results[place] = found
        columns["translatedText"] = [best for best, *_ in results]
        if alternatives:
            columns["alternatives"] = [others for _, *others in results]
        return columns if fields.is_list else {name: value for name, (value,) in columns.items()}

    async def compare(self, fields: Fields) -> dict[str, Any]:
        """The text as every model of the pair translates it, and each sentence with their attention."""
        texts = fields.texts(MAX_COMPARED_CHARACTERS)
        source, target = (find_language(fields.required(side), self.codes) for side in ("source", "target"))
        models = models_for(self.models, source, target)
        text = "\n".join(texts)
        draft = _draft(text, None, best_on_validation(models))
        outputs = [await self._run(_WithAttention(model.translator), model, draft.sentences) for model in models]

        async def whole(model: ServedModel, found: list[tuple[Translation, Any]]) -> str:
            own = _draft(text, None, model)
            if own.sentences == draft.sentences:
                return own.written([best for best, _ in found])
            return (await self._versions(model, [own], 1))[0][0]

        def words(text: str, index: int) -> list[str]:
            return [draft.readable(word, index) for word in spaced_words(text)]

        return {
            "models": [model.description for model in models],
            "texts": [await whole(model, found) for model, found in zip(models, outputs, strict=True)],
            "sentences": [
                {
                    "source": words(sentence.text, index),
                    "outputs": [{"words": words(best.text, index), **view} for best, view in found],
                }
                for index, (sentence, *found) in enumerate(zip(draft.sentences, *outputs, strict=True))
            ],
        }

    async def detect(self, fields: Fields) -> list[dict[str, Any]]:
        detected = await asyncio.to_thread(detect_language, fields.texts(MAX_CHARACTERS), self.codes)
        return [detected._asdict()]

    def languages(self) -> list[dict[str, Any]]:
        return [
            {**_named(code), "targets": sorted({model.target for model in self.models if model.source == code})}
            for code in self.codes
        ]

    def settings(self) -> dict[str, Any]:
        """What LibreTranslate's graphical clients ask before they translate."""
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

    async def _versions(self, model: ServedModel, drafts: list[Draft], count: int) -> list[list[str]]:
        """The different translations of each text, best first."""
        sentences = [sentence for draft in drafts for sentence in draft.sentences]
        found = iter(await self._run(_NBest(model.translator, count), model, sentences, count))
        ranked = [ranked_versions(draft, list(islice(found, len(draft.sentences)))) for draft in drafts]
        return [[version.whole.text for version in versions] for versions in ranked]

    async def _run(self, work: Work, model: ServedModel, sentences: list[Sentence], count: int = 1) -> list[Any]:
        lengths = list(map(len, model.translator.vocabulary.encode([sentence.text for sentence in sentences])))
        check_size("a sentence", max(lengths, default=0), "subwords", MAX_SENTENCE_SUBWORDS)
        return await self.batcher.run(work, sentences, [count * length for length in lengths])


def _draft(text: str, format: str | None, model: ServedModel) -> Draft:
    try:
        return Draft(parse_document(text, format, (model.source, model.target)), model.translator.rules())
    except NmtError as error:
        raise invalid(f"q, {error}") from None


def _named(code: str) -> dict[str, str]:
    return {"code": code, "name": language_name(code)}
