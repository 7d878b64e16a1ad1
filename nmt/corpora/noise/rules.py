"""The rules by which a pair is noise."""

import operator
import re
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from nmt.corpora.formats.reader import Pair
from nmt.corpora.identify import is_kind_of, wrong_languages
from nmt.corpora.noise.numbers import numbers_disagree
from nmt.corpora.noise.repair import repair
from nmt.support.languages import Languages
from nmt.support.text import normalize
from nmt.text.spans import TAG

LEAST_COPIED_WORDS, COPIED_FRACTION = 3, 0.9  # A name or "OK" is rightly the same on both sides.
LONGEST_COPIED_TERM = 20  # Letters.
LONGEST_FILLER = 30  # Characters.
LONGEST_NAME = 4  # Words, each with a capital.
LENGTH_RATIO, LENGTH_SLACK = 3, 25  # A side may have so many times the other's characters, and so many more.
LEAST_SENTENCE_SIZE = 15  # Letters, or what they amount to.
SAME_TAGS = {"strong": "b", "em": "i"}
SPELLING_TAGS = {"sup", "sub", "wbr"}  # As in 1<sup>er</sup>.

_PARTLY_GARBLED = re.compile("[a-z]Ã[¡-¿]|Ã[¡-ª¶¸¼][a-z]|â€")
_CONTROL = re.compile("[\ufffd\x00-\x08\x0e-\x1b\x80-\x84\x86-\x9f]")
_LOST_LETTER = re.compile(r"\?(?:[a-zß-ÿ](?![\w.-]{0,40}+=)|\? \?\?|(?<=^\?)\?\?)")
_QUESTION_MARK_IN_A_SENTENCE = re.compile(r"\?(?<=[a-z]\?)(?: [a-z]|[A-Z])")
_NO_TEXT = re.compile(r"[-–—.…?_* ]+|#(?:N/A|NV|[A-Z/0]{3,8}[!?])|Err:\d{3}")
_FILLER = re.compile(r"[\[(<]?(?:[Nn]/[Aa]|NA|TODO|TBD|FIXME|[Xx]{3,}|NULL|null|None|NaN|nan|undefined)[\])>]?")
_NO_SENTENCE = re.compile(r"\d+|[Nn]\. ?[Aa]\.|\[object \w+\]|(?:https?://|www\.)[!-~]+")
_INNER_LINE_BREAK = re.compile(r"(?<!^)<br ?/?>(?!$)", re.IGNORECASE)
_KANA = re.compile("[ぁ-ヿｦ-ﾟ]")
_TAG = re.compile(TAG)
_BARE_HTML_TAG = re.compile(r"<(?:[pbiu]|br|hr|li|ul|ol|t[dhr]|h[1-6]|em|div|span|strong)>")
_WIDE = re.compile("[\u2e80-\ud7ff]")  # Chinese, Japanese and Korean, where a character says as much as three letters.
_LOOP, _SHORT_LOOP = (re.compile(rf"(.{{1,80}}?)\1{{{repeats},}}") for repeats in (3, 2))
_CODE = re.compile(r"%(?:\(\w+\))?[-\d$.]*[a-z]+|\{[^{}]*\}|<[^<>]*>|(?<!\S)(?:--\w|[^\s_=@\\/]*+(?:[_=@\\]|//))\S*")
_WORD = re.compile(r"[^\W\d_]+")


class Noise(IntEnum):
    """Why a pair is dropped, in the order that the rules apply."""

    NONE = 0
    BLANK = 1
    MOJIBAKE = 2
    MARKUP = 3
    NO_TRANSLATION = 4
    UNTRANSLATED = 5
    LOOP = 6
    SWAPPED = 7
    WRONG_LANGUAGE = 8
    LENGTH = 9
    NUMBERS = 10
    DUPLICATE = 11
    MISALIGNED = 12

    @property
    def reason(self) -> str:
        return self.name.lower().replace("_", " ")


def repaired(pairs: Sequence[Pair]) -> tuple[list[Pair], np.ndarray]:
    """Returns the pairs as the rules take them, repaired and normalised, and whether each needed a repair."""
    whole = list(map(repair, pairs))
    was_damaged = np.fromiter(map(operator.ne, whole, pairs), bool, len(pairs))
    return [(normalize(source), normalize(target)) for source, target in whole], was_damaged


def judge(languages: Languages, pairs: Sequence[Pair]) -> np.ndarray:
    """Returns the `Noise` of each pair, duplicates aside. The pairs are those that `repaired` returns."""
    found = zip(*(_other_languages(pairs, side, languages[side]) for side in (0, 1)), strict=True)
    return np.array([_noise(pair, codes, languages) for pair, codes in zip(pairs, found, strict=True)], np.uint8)


def _noise(pair: Pair, found: tuple[str | None, ...], languages: Languages) -> Noise:
    """`found` has for each side the language that it is in instead of its own, if any."""
    source, target = pair
    if not (source and target):
        return Noise.BLANK
    if _has_lost_characters(source, target) or _has_lost_characters(target, source):
        return Noise.MOJIBAKE
    if ("<" in source or "<" in target) and _markup(source) != _markup(target):
        return Noise.MARKUP
    may_have_filler = min(len(source), len(target)) <= LONGEST_FILLER or " " not in source or " " not in target
    if may_have_filler and (_is_filler(source, target) or _is_filler(target, source)):
        return Noise.NO_TRANSLATION
    lower_source, lower_target = source.lower(), target.lower()
    pieces = _pieces(lower_target)
    if any(map(lower_source.__contains__, pieces)) and _is_copy(lower_source, lower_target) and not _is_name(target):
        return Noise.UNTRANSLATED
    if max(map(lower_target.count, pieces)) > 2 and _loops(lower_target, lower_source):
        return Noise.LOOP
    if max(map(lower_source.count, _pieces(lower_source))) > 2 and _loops(lower_source, lower_target):
        return Noise.LOOP
    if found[0] or found[1]:
        is_swapped = all(code and is_kind_of(code, other) for code, other in zip(found, languages[::-1], strict=True))
        return Noise.SWAPPED if is_swapped else Noise.WRONG_LANGUAGE
    if _lengths_disagree(source, target):
        return Noise.LENGTH
    return Noise.NUMBERS if numbers_disagree(lower_source, lower_target, languages) else Noise.NONE


def _pieces(text: str) -> list[str]:
    """Returns four short pieces from all over a text. Unless one occurs again, the text is no copy and has no loop."""
    step, size = len(text) // 5, min(len(text) // 16 + 2, 10)
    return [text[start : start + size] for start in (step, 2 * step, 3 * step, 4 * step)]


def _has_lost_characters(text: str, other: str) -> bool:
    """Returns whether a side has U+FFFD, control characters, unrepaired mojibake, or `?` in place of letters."""
    if "\ufffd" in text or (not text.isprintable() and _CONTROL.search(text)):
        return True
    if ("Ã" in text or "€" in text) and _PARTLY_GARBLED.search(text):
        return True
    if "?" not in text:
        return False
    if any(mark not in other for mark in set(_LOST_LETTER.findall(text))):  # If both have it, it is code.
        return True
    return text.count("?") > sum(map(other.count, "?？؟")) and bool(_QUESTION_MARK_IN_A_SENTENCE.search(text))


def _markup(text: str) -> set[str]:
    """Returns the names of a side's HTML or XML tags. A word in angle brackets, such as <Enter>, is none.

    A line break inside the text does not count, since each language breaks its lines where it needs to.
    """
    tags = (tag.lower() for tag in _TAG.findall(_INNER_LINE_BREAK.sub(" ", text)))
    markup = (tag for tag in tags if "/" in tag or "=" in tag or _BARE_HTML_TAG.fullmatch(tag))
    names = {tag.strip("</>").split()[0] for tag in markup} - SPELLING_TAGS
    return {SAME_TAGS.get(name, name) for name in names} | ({"<!--"} if "<!--" in text else set())


def _is_filler(text: str, other: str) -> bool:
    """Returns whether a side only fills the place of a translation. "N/A" can translate a term, but no sentence."""
    if text == other:
        return False
    if _NO_SENTENCE.fullmatch(text):
        return other.endswith(tuple(".?!。？！")) and text not in other and _size(other) >= LEAST_SENTENCE_SIZE
    if _NO_TEXT.fullmatch(text):
        return any(map(str.isalpha, other))
    return bool(_FILLER.fullmatch(text)) and (other.count(" ") > 1 or bool(re.search(r"\w{3}[.?!。]$", other)))


def _is_copy(source: str, target: str) -> bool:
    """Returns whether nearly all words are on both sides. Placeholders, tags and addresses are no words."""
    most_new = len(target) // 20 + 1  # A tenth of as many words as the target could have.
    if sum(word not in source and word.isalpha() for word in target.split(" ", 2 * most_new)[:-1]) > most_new:
        return False
    ours, theirs = _words(source), _words(target)
    if len(theirs) < LEAST_COPIED_WORDS:  # A script without spaces has few, long words.
        return ours == theirs and len("".join(ours)) > LONGEST_COPIED_TERM
    return sum(map(set(ours).__contains__, theirs)) >= COPIED_FRACTION * max(len(ours), len(theirs))


def _is_name(text: str) -> bool:
    words = _words(text)
    return len(words) <= LONGEST_NAME and all(word[0].isupper() for word in words) and not text.isupper()


def _words(text: str) -> list[str]:
    return _WORD.findall(_CODE.sub(" ", text[:2000]))


def _loops(text: str, other: str) -> bool:
    """Returns whether a quarter of a side is one phrase four times in a row or more, unless the other repeats too."""
    return 4 * _longest_loop(_LOOP, text) >= len(text[:1000]) and not _longest_loop(_SHORT_LOOP, other)


def _longest_loop(pattern: re.Pattern[str], text: str) -> int:
    """Returns its length. A repeated letter, as in "sooooo", or repeated punctuation is no loop."""
    loops = (loop for loop in pattern.finditer(text[:1000]) if len(loop[1]) > 1 or _WIDE.match(loop[1]))
    return max((len(loop[0]) for loop in loops if any(map(str.isalpha, loop[1]))), default=0)


def _other_languages(pairs: Sequence[Pair], side: int, language: str) -> list[str | None]:
    """Returns the language that this side of each pair is in instead, if it still is without names and code."""
    found = wrong_languages([pair[side] for pair in pairs], language)
    doubted = [place for place, code in enumerate(found) if code]
    own_words = [_own_words(pairs[place][side], pairs[place][1 - side]) for place in doubted]
    for place, code in zip(doubted, wrong_languages(own_words, language), strict=True):
        if not code or _may_be_han_of(pairs[place][side], code, language):
            found[place] = None
    return found


def _may_be_han_of(text: str, found: str, language: str) -> bool:
    """Returns whether Chinese and Japanese were confused: the text has no kana, and could be in `language`."""
    is_confusable = any(is_kind_of(found, a) and is_kind_of(language, b) for a, b in (("zh", "ja"), ("ja", "zh")))
    if not is_confusable or _KANA.search(text):
        return False
    han = "".join(filter(str.isalpha, _WIDE.findall(text)))
    return is_kind_of(language, "zh") or b"?" not in han.encode("cp932", "replace")  # Japanese Windows's characters.


def _own_words(text: str, other: str) -> str:
    """Returns a side without its code, and without the words that the other side has too."""
    shared = set(_words(other.lower()))
    own = _WORD.sub(lambda word: "" if word[0].lower() in shared else word[0], _CODE.sub(" ", text[:2000]))
    return normalize(own)


def _lengths_disagree(source: str, target: str) -> bool:
    if len(source) < 2 * len(target) < 4 * len(source):
        return False
    short, long = sorted([_size(source), _size(target)])
    return long > LENGTH_RATIO * short + LENGTH_SLACK


def _size(text: str) -> int:
    """Returns a side's length in letters, or in what they amount to. Each letter of an acronym counts as three."""
    if text.isupper() and text.isalpha():
        return 3 * len(text)
    return len(text) if text.isascii() else len(text) + 2 * len(_WIDE.findall(text))
