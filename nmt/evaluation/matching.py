"""Matches the words of an output with those of its reference. Each word matches at most one, as in compare-mt."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from nmt.support.languages import UNSPACED_CHARACTER
from nmt.support.text import composed

MISSING, REPEATED, INVENTED = "missing", "repeated", "invented"
LOOP_WORDS = 3  # Shorter phrases recur by chance.
_WORD = regex.compile(
    rf"[\w--\p{{M}}--{UNSPACED_CHARACTER}][\w--{UNSPACED_CHARACTER}]*|[\w&&{UNSPACED_CHARACTER}]\p{{M}}*", regex.V1
)

Piece = tuple[str, str]  # Some text, and the kind of error that it is, or "".


def words_of(text: str) -> list[str]:
    """Returns the runs of letters and digits, in lower case. In a script without spaces, each character is a word."""
    return _WORD.findall(composed(text).lower())


def credits(words: Sequence[str], others: Sequence[str]) -> list[float]:
    """Returns how far each of the `words` is matched among the `others`, from 0 to 1.

    If only some occurrences of a word can be matched, those whose neighbours also agree come first, and equals share
    what is left. Matching from left to right would make every translation seem to lose its end.
    """
    found = [0.0] * len(words)
    for places, matches in _matches(words, others):
        for place in places:
            found[place] = matches / len(places)
    return found


def invented_places(wanted: Sequence[str], written: Sequence[str]) -> set[int]:
    """Returns the places of the output's words that the reference lacks. Those in a loop are repeated instead.

    A loop is a phrase that the output has written before. Its first round is not counted.
    """
    known, phrases, in_loop = set(wanted), set(), set[int]()
    for start in range(len(written) - LOOP_WORDS + 1):
        phrase = tuple(written[start : start + LOOP_WORDS])
        if phrase in phrases:
            in_loop.update(range(start, start + LOOP_WORDS))
        phrases.add(phrase)
    return {place for place, word in enumerate(written) if word not in known} - in_loop


def marked(reference: Sequence[str], output: Sequence[str]) -> tuple[list[list[Piece]], list[list[Piece]]]:
    """Cuts each displayed word of a reference and of an output into pieces, which mark the unmatched words."""
    wanted, written = ([word for text in side for word in words_of(text)] for side in (reference, output))
    invented = invented_places(wanted, written)
    lost = [MISSING if is_unmatched else "" for is_unmatched in _unmatched(wanted, written)]
    surplus = [
        (INVENTED if place in invented else REPEATED) if is_unmatched else ""
        for place, is_unmatched in enumerate(_unmatched(written, wanted))
    ]
    return _in_pieces(reference, lost), _in_pieces(output, surplus)


def _matches(words: Sequence[str], others: Sequence[str]) -> Iterator[tuple[list[int], int]]:
    """Yields the places of occurrences that have an equal claim to a match, and how many of them get one."""
    available, places_of = Counter(others), defaultdict[str, list[int]](list)
    for place, word in enumerate(words):
        if word in available:
            places_of[word].append(place)
    bigrams = set(pairwise(["", *others, ""]))
    agrees = [bigram in bigrams for bigram in pairwise(["", *words, ""])]  # Word i is in bigrams i and i + 1.
    for word, places in places_of.items():
        left = available[word]
        if left >= len(places):
            yield places, len(places)
            continue
        for neighbours in (2, 1, 0):
            equals = [place for place in places if agrees[place] + agrees[place + 1] == neighbours]
            matches = min(left, len(equals))
            left -= matches
            yield equals, matches


def _unmatched(words: Sequence[str], others: Sequence[str]) -> list[bool]:
    """Tells whether each word lacks a match. Among equal claims, the first occurrences get one."""
    matched = {place for places, matches in _matches(words, others) for place in places[:matches]}
    return [place not in matched for place in range(len(words))]


def _in_pieces(texts: Sequence[str], kinds: Sequence[str]) -> list[list[Piece]]:
    """Cuts out of each text the words that have a kind of error. `kinds` has an entry for each word of all texts."""
    remaining, cut = iter(kinds), []
    for text in map(composed, texts):
        pieces, end = [], 0
        for word in _WORD.finditer(text):
            if kind := next(remaining, ""):
                pieces += [(text[end : word.start()], ""), (word[0], kind)]
                end = word.end()
        cut.append([piece for piece in [*pieces, (text[end:], "")] if piece[0]])
    return cut
