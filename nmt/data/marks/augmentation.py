"""Data augmentation for what a corpus seldom shows: text in other cases, and spans in every position.

How a pair is changed follows from its text alone. A stopped run resumes only on the same tokens, so any change here
needs a new version of the `DataRules`.
"""

import string
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import TypeVar

import regex

from nmt.data.lexicon import Side, cooccurrences
from nmt.data.marks.vocabulary import MarkedVocabulary
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.support.text import normalize
from nmt.text.glossary import Glossary

CASE_FRACTION, SPAN_FRACTION = 0.08, 0.1  # Of the pairs.
LEXICON_PAIRS, LEXICON_WORDS = 50_000, 20_000
LEAST_DICE = 0.3
PLACEMENTS = ["term"] * 4 + ["around"] * 4 + ["for", "beside", "end"] * 2
LONGEST_PHRASE = 6  # Words between a pair of tags.
NAMES = ["{{x{}}}", "{{x{}}}", "200{}", "4821{}"]
"""A model is told only a span's kind, so one of each kind stands for all. Each gets a digit that makes it unique."""
EMOJI = "😀😁😂"

T = TypeVar("T")
_WORDS = regex.compile(r"([\p{L}\p{M}\d_]+)")


@lru_cache(maxsize=1)  # In each worker.
def _vocabulary(model: bytes, rules: DataRules) -> MarkedVocabulary:
    return MarkedVocabulary(model, rules)


class Augmenter:
    """Encodes training pairs, and gives some of them another case or extra spans."""

    def __init__(self, model: bytes, sample: Sequence[tuple[str, str]], rules: DataRules = CURRENT_RULES) -> None:
        self.model, self.rules = model, rules
        pairs = sample[:: len(sample) // LEXICON_PAIRS + 1]
        self.lexicon = learn_lexicon(pairs) if _vocabulary(model, rules).protect_spans else {}

    def encode(self, pair: tuple[str, str]) -> tuple[list[int], list[int]]:
        vocabulary, (source, target) = _vocabulary(self.model, self.rules), map(normalize, pair)
        random, glossary = Random(zlib.crc32(f"{source}\t{target}".encode())), None
        if random.random() < CASE_FRACTION and vocabulary.case_marks:
            source = recased(source, random)
        if random.random() < SPAN_FRACTION and vocabulary.protect_spans:
            source, target, glossary = self.with_spans(source, target, random)
        reading = vocabulary.read(source, glossary, target)
        return reading.ids, vocabulary.encode_target(target, reading)

    def with_spans(self, source: str, target: str, random: Random) -> tuple[str, str, Glossary]:
        """Adds one to three spans or glossary terms, each in the same place on both sides.

        A span replaces a word, stands beside one, encloses a phrase, or stands at an end of the line.
        """
        sides, terms = [_WORDS.split(source), _WORDS.split(target)], {}
        links = self._links(sides[0], sides[1], random)
        for number in range(_pick([1, 1, 2, 3], random)):
            span = _pick([*(name.format(number) for name in NAMES), EMOJI[number]], random)
            placement = _pick(PLACEMENTS, random)
            if placement == "end" or not links:
                _add_at_an_end(sides, span, random)
            elif placement == "term":
                first, second = links.pop()
                terms[sides[0][first]] = sides[1][second]
            elif placement == "around":
                for side, (first, last) in zip(sides, _phrase(links, random), strict=True):
                    side[first] = f"<g{number}>{side[first]}"
                    side[last] += f"</g{number}>"
            else:
                form = "$" if placement == "for" else _pick(["@ $", "@ $", "@ ($)", "$ @"], random)
                for side, place in zip(sides, links.pop(), strict=True):
                    side[place] = form.replace("$", span).replace("@", side[place])
        return "".join(sides[0]), "".join(sides[1]), Glossary(terms.items())

    def _links(self, source: list[str], target: list[str], random: Random) -> list[tuple[int, int]]:
        """Returns the positions of words that translate each other. Rare words, such as names, tend to come last."""
        sources, targets = ([word.lower() for word in side] for side in (source, target))
        links = []
        for place, word in enumerate(sources):
            translation, count = self.lexicon.get(word, ("", 0))
            if count and sources.count(word) == targets.count(translation) == 1:
                links.append((random.random() / count**0.3, place, targets.index(translation)))
        return list({second: (first, second) for _, first, second in sorted(links)}.values())


def _phrase(links: list[tuple[int, int]], random: Random) -> list[tuple[int, int]]:
    """Returns the positions of a phrase's first and last word on each side, and removes its links from `links`.

    Half of the time the phrase has several words, if there is such a phrase whose links all stay inside it.
    """
    start = links.pop()
    ends = [start]
    for end in links:
        is_inside = [[start[side] < link[side] <= end[side] for side in (0, 1)] for link in links]
        lengths = [(end[side] - start[side]) // 2 for side in (0, 1)]  # Words alternate with what parts them.
        if 0 < min(lengths) <= max(lengths) < LONGEST_PHRASE and all(one == other for one, other in is_inside):
            ends.append(end)
    end = _pick([start, ends[-1]], random)
    links[:] = [link for link in links if not start[0] < link[0] <= end[0]]
    return list(zip(start, end, strict=True))


def _add_at_an_end(sides: list[list[str]], span: str, random: Random) -> None:
    """Adds a span before the first word or after the last word of both sides."""
    start, end = _pick([("$ ", "@"), ("$: ", "@"), ("", "@ $"), ("", " $@"), ("", " $@"), ("", " ($)@")], random)
    for side in sides:
        side[0] = start.replace("$", span) + side[0]
        side[-1] = end.replace("$", span).replace("@", side[-1])


def recased(line: str, random: Random) -> str:
    """Returns the line in capitals, in a title case, in lower case, or with one word in capitals."""
    words = line.split()
    stressed = int(random.random() * len(words))
    headline = " ".join(word[0].upper() + word[1:] if len(word) > 3 else word for word in words)
    with_stress = " ".join(word.upper() if place == stressed else word for place, word in enumerate(words))
    forms = [*[line.upper()] * 3, line.title(), string.capwords(line), headline, line.lower(), with_stress]
    return _pick(forms, random)


def _pick(choices: Sequence[T], random: Random) -> T:
    """Draws one choice. Unlike `Random.choice`, `random()` gives the same numbers in every version of Python."""
    return choices[int(random.random() * len(choices))]


def learn_lexicon(pairs: Sequence[tuple[str, str]]) -> dict[str, tuple[str, int]]:
    """Returns for each source word its best translation by Dice's coefficient, and how many pairs have the word."""
    source_words, source = _common_words([source for source, _ in pairs])
    target_words, target = _common_words([target for _, target in pairs])
    lexicon, in_source, in_target = cooccurrences(source, target, LEXICON_WORDS)
    dice = 2 * lexicon.counts.astype(float) / (in_source[lexicon.sources] + in_target[lexicon.targets])
    is_strong = (dice >= LEAST_DICE) & (lexicon.counts > 1)
    best, _ = lexicon.where(is_strong).best(dice[is_strong], 1)
    links = zip(best.sources, best.targets, strict=True)
    return {source_words[word]: (target_words[translation], int(in_source[word])) for word, translation in links}


def _common_words(texts: Sequence[str]) -> tuple[list[str], Side]:
    """Returns the words that are in most lines, and each line's words as places in that list."""
    lines = [set(_WORDS.findall(normalize(text).lower())) for text in texts]
    counts = Counter(word for line in lines for word in line if word[0].isalpha() and 2 < len(word) < 40)
    words = sorted((word for word in counts if counts[word] > 1), key=lambda word: (-counts[word], word))
    places = {word: place for place, word in enumerate(words[:LEXICON_WORDS])}
    return words, Side.of([[places[word] for word in line if word in places] for line in lines])
