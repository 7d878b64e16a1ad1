"""The answer to `/compare`, which the page calls: a text as each model translates it, with their attention."""

import asyncio
from dataclasses import dataclass
from typing import Any, NamedTuple

from nmt.decoding.translator import Translator
from nmt.display.heatmaps import MAX_WORDS
from nmt.serving.batching import Batcher
from nmt.serving.fields import Fields
from nmt.serving.languages import find_language
from nmt.serving.limits import MAX_CHARACTERS, MAX_SENTENCE_SUBWORDS, invalid
from nmt.serving.models import ServedModel, models_for, served_languages
from nmt.support.errors import NmtError
from nmt.text.draft import Draft
from nmt.text.translation import Sentence, Translation
from nmt.text.words import shown_words, spaced_words

BREAKS = ("\n", ". ", "。", " ")  # Where a text that is too long may be cut, the best first.


class _Output(NamedTuple):
    """What one model made of one sentence."""

    translation: Translation
    attention: list[list[float]] | None = None  # (target words, source words)
    remark: str | None = None  # Why there is no attention to show.
    problem: str | None = None  # Why the sentence is left as it was.


@dataclass(frozen=True)
class _WithAttention:
    """The work of finding each sentence's best translation, and its attention."""

    translator: Translator

    def __call__(self, sentences: list[Sentence]) -> list[_Output]:
        found = [best for best, *_ in self.translator.search_sentences(sentences)]
        if not self.translator.has_attention:
            return [_Output(best) for best in found]
        outputs = [_Output(best, remark=f"Sentences of over {MAX_WORDS} words do not light up.") for best in found]
        places = [place for place, one in enumerate(sentences) if len(shown_words(one.text)) <= MAX_WORDS]
        sources, targets = [sentences[place].text for place in places], [found[place].text for place in places]
        for place, alignment in zip(places, self.translator.align_tokens(sources, targets, shown_words), strict=True):
            outputs[place] = _Output(found[place], alignment.weights.astype(float).round(2).tolist())
        return outputs


async def compare(served: list[ServedModel], batcher: Batcher, fields: Fields) -> dict[str, Any]:
    """Translates as much of a text as the limits allow, and says what it left."""
    text, cut_notice = _within_limit(fields.required("q"))
    source, target = (find_language(fields.required(side), served_languages(served)) for side in ("source", "target"))
    models = models_for(served, source, target)
    try:
        drafts = [(await asyncio.to_thread(model.draft, text))[0] for model in models]
    except NmtError as error:
        raise invalid(f"the text, {error}") from None
    shown = max(drafts, key=lambda draft: len(draft.sentences))  # Models may cut the text differently.

    texts, columns, notices = [], [], []
    for model, draft in zip(models, drafts, strict=True):
        columns.append(await _outputs(model, batcher, shown.sentences))
        own = columns[-1] if draft.sentences == shown.sentences else await _outputs(model, batcher, draft.sentences)
        texts.append(await asyncio.to_thread(draft.written, [output.translation for output in own]))
        notices.append(_left_notice(draft, own))
    return {
        "models": [model.description for model in models],
        "texts": texts,
        "sentences": await asyncio.to_thread(_sentence_views, shown, columns),
        "problem": " ".join(dict.fromkeys(filter(None, [*notices, cut_notice]))),
    }


async def _outputs(model: ServedModel, batcher: Batcher, sentences: list[Sentence]) -> list[_Output]:
    """Translates the sentences, and copies those that are too long."""
    lengths = model.lengths(sentences)
    fitting = [place for place, length in enumerate(lengths) if length <= MAX_SENTENCE_SUBWORDS]
    found = await batcher.run(
        _WithAttention(model.translator), [sentences[place] for place in fitting], [lengths[place] for place in fitting]
    )
    by_place = dict(zip(fitting, found, strict=True))
    return [by_place.get(place) or _too_long(sentence, lengths[place]) for place, sentence in enumerate(sentences)]


def _too_long(sentence: Sentence, length: int) -> _Output:
    problem = f"Not translated: it has {length:,} subwords, and the limit is {MAX_SENTENCE_SUBWORDS}."
    return _Output(Translation(sentence.text), problem=problem)


def _left_notice(draft: Draft, outputs: list[_Output]) -> str:
    """Returns a message that points to the sentences that were too long, if there are any."""
    left = [index for index, output in enumerate(outputs) if output.problem]
    if not left:
        return ""
    first = draft.sentences[left[0]]
    opening = _opening(draft.readable(first.text, left[0]))
    notice = f"The sentence {opening} in line {first.line} is too long, and is left as it is."
    return f"{notice} So {'is 1' if len(left) == 2 else f'are {len(left) - 1}'} more." if len(left) > 1 else notice


def _within_limit(text: str) -> tuple[str, str]:
    """Returns the part of a text that is translated, and a message about the rest, if there is any."""
    if not text[MAX_CHARACTERS:].strip():
        return text[:MAX_CHARACTERS], ""
    breaks = (
        at + len(mark) for mark in BREAKS if (at := text.rfind(mark, MAX_CHARACTERS * 3 // 4, MAX_CHARACTERS)) > 0
    )
    end = next(breaks, MAX_CHARACTERS)
    notice = f"The page takes {MAX_CHARACTERS:,} characters, so the text from {_opening(text[end:])} on is left out."
    return text[:end], notice


def _opening(text: str) -> str:
    return f"“{text.lstrip()[:40].rstrip()}…”"


def _sentence_views(draft: Draft, columns: list[list[_Output]]) -> list[dict[str, Any]]:
    """Returns each sentence as `attentionView` in attention.js takes it. `columns` has a list for each model."""

    def words(text: str, index: int) -> list[str]:
        return [draft.readable(word, index) for word in spaced_words(text)]

    def view(output: _Output, index: int) -> dict[str, Any]:
        translated = [] if output.problem else words(output.translation.text, index)
        return {"words": translated, "attention": output.attention, "remark": output.remark, "problem": output.problem}

    return [
        {"source": words(sentence.text, index), "outputs": [view(output, index) for output in outputs]}
        for index, (sentence, *outputs) in enumerate(zip(draft.sentences, *columns, strict=True))
    ]
