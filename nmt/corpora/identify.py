"""Tells from a sample of text whether it is in the languages that it is said to be in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from langcodes.data_dicts import MACROLANGUAGES

from nmt.corpora.formats.reader import Pair
from nmt.support.languages import Languages, base_language, canonical
from nmt.support.text import composed

SAMPLE_LINES = 100
PASSAGES = 5
LINE_CHARACTERS = 200
LEAST_BYTES = 40
"""Of the distinct words in a passage. Fewer show no language."""
SURE, RULED_OUT = 0.5, 0.01
MOST = 0.8
GLANCE_CHARACTERS = 60  # They clear most lines, in a third of the time.
CLEAR_LEAD = 0.7  # Times the root of the bytes. In a closer call, the library's sum over scripts may decide.
LEAST_LINE_BYTES, LEAST_ODDS = 20, 20  # To judge a line by itself.


@cache
def identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _passages(lines: Sequence[str]) -> list[str]:
    """Several lines each, since one line is easily mistaken."""
    sample = [line[:LINE_CHARACTERS] for line in lines[:: len(lines) // SAMPLE_LINES + 1]]
    count = min(PASSAGES, len(sample) // 10 + 1)
    passages = [" ".join(sample[start::count]) for start in range(count)]
    return [passage for passage in passages if _letter_bytes(passage) >= LEAST_BYTES]


def _letter_bytes(passage: str) -> int:
    words = {"".join(filter(str.isalpha, word)) for word in passage.split()}
    return len("".join(words).encode())


def other_language(lines: Sequence[str], stated: str | None) -> str | None:
    """The language that most of the lines are plainly in, unless they might be in the stated one."""
    passages = _passages(lines)
    votes: Counter[str] = Counter()
    for passage in passages:
        chances = identifier().rank(passage)
        of_stated = sum(chance for code, chance in chances if stated and is_kind_of(code, stated))
        if chances[0][1] > SURE and of_stated < RULED_OUT and canonical(chances[0][0]):
            votes[chances[0][0]] += 1
    return next((code for code, count in votes.items() if count >= MOST * len(passages)), None)


def wrong_language(line: str, stated: str) -> str | None:
    """The language that one line is plainly in instead. None also if the stated one cannot be identified."""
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


def are_plainly_in(lines: Sequence[str], stated: str) -> list[bool]:
    """Whether `wrong_language` would clear each line at a glance. For all lines at once, that is far faster."""
    if not lines or not is_identifiable(stated):
        return [False] * len(lines)
    glances = [
        composed(one.lower() if one.isupper() else one).encode(errors="surrogatepass") for one in map(_glance, lines)
    ]
    scores, is_stated = _scores(glances), np.array([is_kind_of(code, stated) for code in identifier().nb_classes])
    leads = scores[:, is_stated].max(1) - scores[:, ~is_stated].max(1)
    return (leads > CLEAR_LEAD * np.sqrt(list(map(len, glances)))).tolist()


def _scores(texts: Sequence[bytes]) -> np.ndarray:
    """(texts, languages): py3langid's naive Bayes scores, with its automaton run on all texts in step."""
    from scipy.sparse import csr_array

    following, rows, features, weights = _tables()
    lengths, letters = np.array(list(map(len, texts))), np.frombuffer(b"".join(texts), np.uint8)
    starts, states = lengths.cumsum() - lengths, np.zeros(len(texts), np.int64)
    found = np.full(len(letters), -1)  # The feature that ends at each byte, if any.
    for step in range(lengths.max()):
        live = np.flatnonzero(lengths > step)
        states[live] = following[rows[states[live]] + letters[starts[live] + step]]
        found[starts[live] + step] = features[states[live]]
    cells = np.repeat(np.arange(len(texts)), lengths)[found >= 0], found[found >= 0]
    counts = csr_array((np.ones(len(cells[0]), np.float32), cells), (len(texts), len(weights)))
    return counts.log1p() @ weights + identifier().nb_pc * (np.diff(counts.indptr) > 0)[:, None]


@cache
def _tables() -> tuple[np.ndarray, ...]:
    model = identifier()
    rows = np.asarray(model.tk_row, np.int64) * 256
    return np.asarray(model.tk_nextmove), rows, np.asarray(model.tk_output), np.asarray(model.nb_ptc, np.float32)


@cache
def is_kind_of(code: str, language: str) -> bool:
    """Also within a macrolanguage, such as Chinese or Norwegian, whose members are named loosely."""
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
    """Whether a side is plainly in the other's language, and would not be with the two exchanged."""
    findings = _findings(pairs, languages)
    if not any(found and is_kind_of(found, other) for found, other in zip(findings, languages[::-1], strict=True)):
        return False
    exchanged = _findings(pairs, (languages[1], languages[0]))
    return not any(found and is_kind_of(found, own) for found, own in zip(exchanged, languages, strict=True))


def language_warnings(splits: Mapping[str, Sequence[Pair]], languages: Languages) -> list[str]:
    """For each set of pairs, by what to call it. What was said of one is not said again."""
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
