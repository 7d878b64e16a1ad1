"""Tells from a sample of text whether it is in the languages that it is said to be in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress, permutations
from typing import Any

import numpy as np
from langcodes.data_dicts import MACROLANGUAGES

from nmt.corpora.formats.reader import Pair
from nmt.support.languages import Languages, base_language, canonical

SAMPLE_LINES = 100
PASSAGES = 5
LINE_CHARACTERS = 200
LEAST_BYTES = 40
"""A passage whose distinct words have fewer bytes shows no language."""
SURE, RULED_OUT = 0.5, 0.01  # The probabilities of the language that is found, and of the stated one.
MOST = 0.8  # Of the passages must agree.
GLANCE_CHARACTERS = 60  # So many from a line's middle show most lines to be right, in a third of the time.
LEAST_LINE_BYTES, LEAST_ODDS = 20, 20  # A single line needs this length, and these odds, to count as another language.


@cache
def identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _passages(lines: Sequence[str]) -> list[str]:
    """Joins a sample of the lines into a few passages, since a single line is easily mistaken."""
    sample = [line[:LINE_CHARACTERS] for line in lines[:: len(lines) // SAMPLE_LINES + 1]]
    count = min(PASSAGES, len(sample) // 10 + 1)
    passages = [" ".join(sample[start::count]) for start in range(count)]
    return [passage for passage in passages if _letter_bytes(passage) >= LEAST_BYTES]


def _letter_bytes(passage: str) -> int:
    words = {"".join(filter(str.isalpha, word)) for word in passage.split()}
    return len("".join(words).encode())


def other_language(lines: Sequence[str], stated: str | None) -> str | None:
    """Returns the language that most of the lines are plainly in, unless they might be in the stated one."""
    passages = _passages(lines)
    votes: Counter[str] = Counter()
    for passage in passages:
        chances = identifier().rank(passage)
        of_stated = sum(chance for code, chance in chances if stated and is_kind_of(code, stated))
        if chances[0][1] > SURE and of_stated < RULED_OUT and canonical(chances[0][0]):
            votes[chances[0][0]] += 1
    return next((code for code, count in votes.items() if count >= MOST * len(passages)), None)


def wrong_language(line: str, stated: str) -> str | None:
    """Returns the language that a line is plainly in instead, or None. An unidentifiable one is never doubted."""
    if not is_identifiable(stated) or len(line.encode()) < LEAST_LINE_BYTES:
        return None
    if is_kind_of(identifier().classify(_glance(line))[0], stated):
        return None
    chances = identifier().rank(line[: 5 * LINE_CHARACTERS])
    (best, chance), of_stated = chances[0], sum(own for code, own in chances if is_kind_of(code, stated))
    return best if of_stated * LEAST_ODDS < chance and canonical(best) else None


def _glance(line: str) -> str:
    middle = max(0, len(line) - GLANCE_CHARACTERS) // 2
    return line[middle : middle + GLANCE_CHARACTERS]


def wrong_languages(lines: Sequence[str], stated: str) -> list[str | None]:
    """Returns `wrong_language` of each normalised line, far faster. It needs scipy, which an export may lack."""
    found: list[str | None] = [None] * len(lines)
    if not is_identifiable(stated):
        return found
    codes = identifier().nb_classes
    is_stated = np.array([is_kind_of(code, stated) for code in codes])
    doubted = np.flatnonzero(~is_stated[_chances(list(map(_glance, lines))).argmax(1)]).tolist()
    doubted = [place for place in doubted if len(lines[place].encode()) >= LEAST_LINE_BYTES]
    chances = _chances([lines[place][: 5 * LINE_CHARACTERS] for place in doubted])
    is_wrong = chances[:, is_stated].sum(1) * LEAST_ODDS < chances.max(1)
    for place, best in compress(zip(doubted, chances.argmax(1), strict=True), is_wrong):
        found[place] = codes[best] if canonical(codes[best]) else None
    return found


def _chances(lines: Sequence[str]) -> np.ndarray:
    """Returns the probabilities (lines, languages) that py3langid gives."""
    texts = [(line.lower() if line.isupper() else line).encode(errors="surrogatepass") for line in lines]
    scores = _scores(texts) / np.sqrt([len(text) or 1 for text in texts], dtype=np.float32)[:, None]
    chances = np.exp(scores - scores.max(1, keepdims=True))
    chances /= chances.sum(1, keepdims=True)
    codes = identifier().nb_classes
    for column, code in enumerate(codes):
        if (first := codes.index(code)) != column:  # A language has a column for each of its scripts.
            chances[:, first] += chances[:, column]
            chances[:, column] = 0
    return np.asarray(chances)


def _scores(texts: Sequence[bytes]) -> np.ndarray:
    """Returns py3langid's naive Bayes scores (texts, languages). Its automaton runs on all texts in step."""
    from scipy.sparse import csr_array

    following, rows, features, weights = _tables()
    lengths, letters = np.array(list(map(len, texts)), int), np.frombuffer(b"".join(texts), np.uint8)
    starts = (lengths.cumsum() - lengths)[np.argsort(-lengths)]  # Longest first, so that the unfinished are a slice.
    states, visited = np.zeros(len(texts), np.int64), np.zeros(len(letters), np.int64)
    for step, unfinished in enumerate(len(texts) - np.bincount(lengths, minlength=1).cumsum()[:-1]):
        places = starts[:unfinished] + step
        visited[places] = states = following.take(rows.take(states[:unfinished]) + letters.take(places))
    found = features.take(visited)  # The feature that ends at each byte, or -1.
    ends = np.flatnonzero(found >= 0)
    cells = found[ends], np.searchsorted(ends, np.append(0, lengths.cumsum()))
    counts = csr_array((np.ones(len(ends), np.float32), *cells), (len(texts), len(weights)))
    counts.sum_duplicates()
    return counts.log1p() @ weights + identifier().nb_pc * (np.diff(counts.indptr) > 0)[:, None]


@cache
def _tables() -> tuple[np.ndarray, ...]:
    model = identifier()
    rows = np.asarray(model.tk_row, np.int64) * 256
    return np.asarray(model.tk_nextmove), rows, np.asarray(model.tk_output), np.asarray(model.nb_ptc, np.float32)


@cache
def is_kind_of(code: str, language: str) -> bool:
    """Returns whether two codes name one language, or members of one macrolanguage, such as Chinese or Norwegian."""
    first, second = base_language(code), base_language(language)
    return MACROLANGUAGES.get(first, first) == MACROLANGUAGES.get(second, second)


def _findings(pairs: Sequence[Pair], languages: Languages) -> list[str | None]:
    return [
        other_language([pair[side] for pair in pairs], language) if canonical(language) else None
        for side, language in enumerate(languages)
    ]


@cache
def is_identifiable(language: str) -> bool:
    return any(is_kind_of(code, language) for code in identifier().labels)


def look_swapped(pairs: Sequence[Pair], languages: Languages) -> bool:
    """Returns whether a side is plainly in the other's language, and would not be with the two exchanged."""
    findings = _findings(pairs, languages)
    if not any(found and is_kind_of(found, other) for found, other in zip(findings, languages[::-1], strict=True)):
        return False
    exchanged = _findings(pairs, (languages[1], languages[0]))
    return not any(found and is_kind_of(found, own) for found, own in zip(exchanged, languages, strict=True))


def shared_language(pairs: Sequence[Pair], languages: Languages) -> str | None:
    """Returns the one of two different languages that both sides are plainly in, or None.

    Pairs with equal sides, such as names that stay untranslated, are no evidence.
    """
    pairs = [(source, target) for source, target in pairs if source.casefold() != target.casefold()]
    for absent, present in permutations(languages):
        findings = (other_language([pair[side] for pair in pairs], absent) for side in (0, 1))
        if all(found and is_kind_of(found, present) for found in findings) and is_identifiable(absent):
            return present
    return None


def language_warnings(splits: Mapping[str, Sequence[Pair]], languages: Languages) -> list[str]:
    """Returns warnings about the languages of these named sets of pairs. Sets with the same fault share one."""
    found: dict[str, list[str]] = {}
    for name, pairs in splits.items():
        for warning in _warnings(pairs, languages):
            found.setdefault(warning, []).append(name)
    return [warning.format(" and ".join(names)) for warning, names in found.items()]


def _warnings(pairs: Sequence[Pair], languages: Languages) -> list[str]:
    findings = _findings(pairs, languages)
    if any(findings) and look_swapped(pairs, languages):
        direction = f"{languages[1]} to {languages[0]}"
        return [f"the {{}} pairs look swapped: they seem to go from {direction}. Check --langs and --columns."]
    return [
        f"the {language} side of the {{}} pairs looks like {found}. Check --langs."
        for found, language, other in zip(findings, languages, languages[::-1], strict=True)
        if found and (is_identifiable(language) or is_kind_of(found, other))
    ]
