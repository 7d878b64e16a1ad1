"""Judges a corpus's training pairs in one pass, and writes them in another, so that no text is held in memory."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, compress
from typing import TYPE_CHECKING, NamedTuple, TextIO

import numpy as np

from nmt.corpora.corpus import Corpus
from nmt.corpora.formats.reader import Pair
from nmt.corpora.formats.tables.quoting import is_quoted_by_a_program
from nmt.corpora.noise.duplicates import are_duplicates, pair_hashes
from nmt.corpora.noise.repair import with_repairs
from nmt.corpora.noise.rules import Noise, judge, repaired
from nmt.corpora.workers import map_chunks
from nmt.support.errors import NmtError
from nmt.support.languages import Languages

if TYPE_CHECKING:
    from nmt.decoding.translator import Translator

_BREAKS_A_ROW = re.compile("[\t\r\n]")


class Verdicts(NamedTuple):
    """Both arrays have an entry for each training pair."""

    noise: np.ndarray
    is_repaired: np.ndarray

    def kept_pairs(self, corpus: Corpus) -> Iterator[Pair]:
        is_kept = self.noise == Noise.NONE
        return with_repairs(compress(corpus.pairs("train"), is_kept.tobytes()), self.is_repaired[is_kept])

    def summary(self) -> list[str]:
        counts = np.bincount(self.noise, minlength=len(Noise))
        kept, repairs = counts[Noise.NONE], np.count_nonzero(self.is_repaired[self.noise == Noise.NONE])
        headline = f"Kept {kept:,} of {len(self.noise):,} pairs ({kept / len(self.noise):.1%})"
        headline += f", {repairs:,} of them repaired." if repairs else "."
        return [headline, *(f"{counts[kind]:>12,}  {kind.reason}" for kind in Noise if kind and counts[kind])]


def judge_corpus(corpus: Corpus, translator: "Translator | None", threads: int | None) -> Verdicts:
    """Applies the rules to each training pair. With a translator, it also finds the misaligned ones."""
    chunks = map_chunks(partial(_judge, corpus.languages), corpus.pairs("train"), corpus.count(), "Cleaning", threads)
    noise, is_repaired, hashes = map(np.concatenate, zip(*chunks, strict=True))
    if not len(noise):
        raise NmtError(f"{corpus.name} has no training pairs")
    noise[are_duplicates(hashes) & (noise == Noise.NONE)] = Noise.DUPLICATE
    if translator:
        from nmt.cleaning.misaligned import find_misaligned

        left, pairs = np.flatnonzero(noise == Noise.NONE), Verdicts(noise, is_repaired).kept_pairs(corpus)
        noise[left[find_misaligned(translator, pairs, len(left))]] = Noise.MISALIGNED
    return Verdicts(noise, is_repaired)


def _judge(languages: Languages, pairs: list[Pair]) -> tuple[np.ndarray, ...]:
    plain, is_repaired = repaired(pairs)
    return judge(languages, plain), is_repaired, pair_hashes(plain)


def write_kept(corpus: Corpus, verdicts: Verdicts, file: TextIO) -> None:
    """Writes the good pairs, with their repairs."""
    _write_table(file, corpus.languages, lambda: verdicts.kept_pairs(corpus))


def write_rejected(corpus: Corpus, verdicts: Verdicts, file: TextIO) -> None:
    """Writes the other pairs as they were read, each with its reason."""

    def rows() -> Iterator[tuple[str, ...]]:
        judged = zip(corpus.pairs("train"), verdicts.noise.tobytes(), strict=True)
        return ((*pair, Noise(kind).reason) for pair, kind in judged if kind)

    _write_table(file, (*corpus.languages, "reason"), rows)


def _write_table(file: TextIO, header: tuple[str, ...], rows: Callable[[], Iterable[tuple[str, ...]]]) -> None:
    """Writes TSV without quoting, unless the text's own quotation marks would then be read back as quoting."""

    def cells() -> Iterator[list[str]]:
        for row in chain([header], rows()):
            yield [cell if cell.isprintable() else _BREAKS_A_ROW.sub(" ", cell) for cell in row]

    if is_quoted_by_a_program(map("\t".join, cells())):
        csv.writer(file, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(cells())
    else:
        file.writelines("\t".join(row) + "\n" for row in cells())
