"""What each route answers: LibreTranslate's, and the one that the page calls."""

import asyncio
from dataclasses import dataclass
from itertools import islice
from typing import Any

from nmt.decoding.translator import Translator
from nmt.serving.batching import Batcher, Work
from nmt.serving.documents import Document
from nmt.serving.fields import Fields
from nmt.serving.languages import detect_language, detect_source, find_language, language_name
from nmt.serving.limits import MAX_CHARACTERS, MAX_COMPARED_CHARACTERS, MAX_SENTENCE_SUBWORDS, check_size
from nmt.serving.models import ServedModel, best_on_validation, models_for, models_named


@dataclass(frozen=True)
class _NBest:
    translator: Translator
    count: int

    def __call__(self, sentences: list[str]) -> list[list[str]]:
        return [[one.text for one in found] for found in self.translator.search(sentences, self.count)]


@dataclass(frozen=True)
class _WordsWithAttention:
    translator: Translator

    def __call__(self, sentences: list[str]) -> list[dict[str, Any]]:
        texts = [best.text for best, *_ in self.translator.search(sentences)]
        if not self.translator.has_attention:
            return [{"words": text.split()} for text in texts]
        return [
            {"words": alignment.target_words, "attention": alignment.weights.astype(float).round(2).tolist()}
            for alignment in self.translator.align(sentences, texts)
        ]


class Api:
    def __init__(self, models: list[ServedModel], has_key: bool) -> None:
        self.models, self.has_key, self.batcher = models, has_key, Batcher()
        self.codes = list(dict.fromkeys(code for model in models for code in (model.source, model.target)))

    async def translate(self, fields: Fields) -> dict[str, Any]:
        texts = fields.texts(MAX_CHARACTERS)
        asked_source, asked_target = fields.required("source"), fields.required("target")
        alternatives, is_html = fields.alternatives, fields.is_html
        models = models_named(self.models, fields.optional("model"))
        target = find_language(asked_target, self.codes)
        columns: dict[str, list[Any]] = {}  # Each with a value for each text.
        if asked_source.lower() == "auto":
            sources = [model.source for model in models if model.target == target] or self.codes
            detected = await asyncio.to_thread(detect_source, texts, sources, target)
            source, columns["detectedLanguage"] = detected.language, [detected._asdict()] * len(texts)
        else:
            source = find_language(asked_source, self.codes)

        if source == target:
            versions = [[text] for text in texts]
        else:
            model = best_on_validation(models_for(models, source, target))
            moves_tags = model.translator.vocabulary.protect_spans
            documents = [Document.of(text, model.sentences, is_html, moves_tags) for text in texts]
            versions = await self._versions(model, documents, 1 + alternatives)
        columns["translatedText"] = [best for best, *_ in versions]
        if alternatives:
            columns["alternatives"] = [others for _, *others in versions]
        return columns if fields.is_list else {name: value for name, (value,) in columns.items()}

    async def compare(self, fields: Fields) -> dict[str, Any]:
        """Each sentence as every model of the pair translates it, with their attention."""
        texts = fields.texts(MAX_COMPARED_CHARACTERS)
        source, target = (find_language(fields.required(side), self.codes) for side in ("source", "target"))
        models = models_for(self.models, source, target)
        sentences = Document.of("\n".join(texts), best_on_validation(models).sentences).sentences
        outputs = [await self._run(_WordsWithAttention(model.translator), model, sentences) for model in models]
        rows = zip(sentences, *outputs, strict=True)
        return {
            "models": [model.description for model in models],
            "sentences": [{"source": sentence.split(), "outputs": found} for sentence, *found in rows],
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

    async def _versions(self, model: ServedModel, documents: list[Document], count: int) -> list[list[str]]:
        sentences = [sentence for document in documents for sentence in document.sentences]
        found = iter(await self._run(_NBest(model.translator, count), model, sentences, count))
        return [document.versions(list(islice(found, len(document.sentences)))) for document in documents]

    async def _run(self, work: Work, model: ServedModel, sentences: list[str], count: int = 1) -> list[Any]:
        lengths = list(map(len, model.translator.vocabulary.encode(sentences)))
        check_size("a sentence", max(lengths, default=0), "subwords", MAX_SENTENCE_SUBWORDS)
        return await self.batcher.run(work, sentences, [count * length for length in lengths])


def _named(code: str) -> dict[str, str]:
    return {"code": code, "name": language_name(code)}
