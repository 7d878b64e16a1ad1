"""Word links: gold ones from a file, and the error of others against them (Och and Ney 2000)."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nmt.support.errors import NmtError
from nmt.support.text import display_name, read_lines, unequal_lengths

Link = tuple[int, int]  # (source word, target word), counted from 0.
MarkedLink = tuple[int, str, int]  # As a file has it, with `-` between the two if it is sure.
TokenPair = tuple[list[str], list[str]]
_TOKEN = re.compile(r"[^ \t]+")
_LINK = re.compile(r"([0-9]{1,9})([-p?])([0-9]{1,9})", re.IGNORECASE)


@dataclass(frozen=True)
class Gold:
    sure: frozenset[Link]
    possible: frozenset[Link]  # Holds the sure ones too.


@dataclass(frozen=True)
class LinkScores:
    """How well links agree with gold links. A score is None where there is nothing to divide by."""

    precision: float | None
    recall: float | None
    aer: float | None


@dataclass(frozen=True)
class GoldFile:
    pairs: list[Gold]
    base: int  # The index that it gives a first word.
    tokens: list[TokenPair]  # What its indices count.


def read_gold(
    path: str, texts: Sequence[tuple[str, str]], base: int | None = None, encoding: str | None = None
) -> GoldFile:
    """Reads the gold links for these sentence pairs.

    Without `base`, the file must show it, by an index of 0 or by one that equals a count of tokens.
    """
    name, lines = display_name(path), _read_links(path, len(texts), encoding)
    bases = (0, 1) if base is None else (base,)
    by_words = [(source.split(), target.split()) for source, target in texts]
    by_spaces = [(_TOKEN.findall(source), _TOKEN.findall(target)) for source, target in texts]
    fitting_words = [first for first in bases if not _first_misfit(lines, by_words, first)]
    fitting = [first for first in bases if not _first_misfit(lines, by_spaces, first)]
    # Annotation tools split at plain spaces only. If a link would then point at a blank token, split at any space.
    tokens = by_spaces
    if fitting_words and all(_links_a_blank(lines, by_spaces, first) for first in fitting):
        tokens, fitting = by_words, fitting_words
    if not fitting:
        raise NmtError(
            f"{name} does not fit the text: {'; '.join(_first_misfit(lines, tokens, first) for first in bases)}.\n"
            "Links are SOURCE-TARGET, and count the whitespace-separated words of --src and --ref."
        )
    if len(fitting) > 1:
        raise NmtError(f"{name} could count words from 0 or from 1: say which with --gold-base")
    return GoldFile([_as_gold(links, fitting[0]) for links in lines], fitting[0], tokens)


def _read_links(path: str, count: int, encoding: str | None) -> list[list[MarkedLink]]:
    name, numbered = display_name(path), enumerate(read_lines(path, encoding), start=1)
    lines = [_parse(line, f"{name}, line {number}") for number, line in numbered]
    while len(lines) > count and not lines[-1]:
        lines.pop()
    if len(lines) != count:
        raise unequal_lengths({"--src": count, f"--gold {name}": len(lines)})
    if not any(lines):
        raise NmtError(f"{name} holds no links")
    return lines


def _parse(line: str, where: str) -> list[MarkedLink]:
    links = []
    for item in line.split():
        if not (match := _LINK.fullmatch(unicodedata.normalize("NFKC", item[:40]))):
            advice = "Write 3-4 for a sure one and 3p4 for a possible one."
            raise NmtError(f"{where}: {item[:40]!r} is not a link. {advice}")
        links.append((int(match[1]), match[2], int(match[3])))
    return links


def _first_misfit(lines: list[list[MarkedLink]], tokens: Sequence[TokenPair], first: int) -> str:
    for number, (links, pair) in enumerate(zip(lines, tokens, strict=True), start=1):
        sources, targets = map(len, pair)
        for source, mark, target in links:
            if not (0 <= source - first < sources and 0 <= target - first < targets):
                link = f"{source}{mark}{target}"
                return f"counted from {first}, line {number} has {link} for {sources} and {targets} words"
    return ""


def _links_a_blank(lines: list[list[MarkedLink]], tokens: Sequence[TokenPair], first: int) -> bool:
    return any(
        sources[source - first].isspace() or targets[target - first].isspace()
        for links, (sources, targets) in zip(lines, tokens, strict=True)
        for source, _, target in links
    )


def _as_gold(links: list[MarkedLink], first: int) -> Gold:
    sure = frozenset((source - first, target - first) for source, mark, target in links if mark == "-")
    return Gold(sure, frozenset((source - first, target - first) for source, _, target in links))


def diagonal(sources: int, targets: int) -> list[Link]:
    """Returns the baseline's links: each target word goes to the source word at the same relative position."""
    return [((2 * target + 1) * sources // (2 * targets), target) for target in range(targets if sources else 0)]


def score_links(found: Iterable[Iterable[Link]], gold: Sequence[Gold]) -> LinkScores:
    """Returns precision, recall and the alignment error rate (AER), from counts summed over all sentences."""
    links = sure = sure_found = possible_found = 0
    for guessed, truth in zip(map(set, found), gold, strict=True):
        links += len(guessed)
        sure += len(truth.sure)
        sure_found += len(guessed & truth.sure)
        possible_found += len(guessed & truth.possible)
    return LinkScores(
        precision=possible_found / links if links else None,
        recall=sure_found / sure if sure else None,
        aer=1 - (sure_found + possible_found) / (links + sure) if links + sure else None,
    )
