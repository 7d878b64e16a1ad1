"""Judges a corpus's training pairs in one pass, and writes them in another. It holds nine bytes for each."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nmt.corpora.corpus import Corpus
from nmt.corpora.formats.tables.quoting import is_quoted_by_a_program
from nmt.corpora.noise import Noise, find_noise
from nmt.support.errors import NmtError
from nmt.support.files import atomic

if TYPE_CHECKING:
    from nmt.decoding.translator import Translator

_BREAKS_A_ROW = re.compile("[\t\r\n]")


def judge_corpus(corpus: Corpus, translator: "Translator | None", threads: int | None) -> np.ndarray:
    """The `Noise` of each training pair."""
    noise = find_noise(corpus, threads)
    if not len(noise):
        raise NmtError(f"{corpus.name} has no training pairs")
    if translator:
        from nmt.cleaning.misaligned import find_misaligned

        left = np.flatnonzero(noise == Noise.NONE)
        pairs = compress(corpus.pairs("train"), (noise == Noise.NONE).tobytes())
        noise[left[find_misaligned(translator, pairs, len(left))]] = Noise.MISALIGNED
    return noise


def write_pairs(corpus: Corpus, noise: np.ndarray, path: Path, rejected: bool) -> None:
    """The kept pairs, or the rejected ones with their reasons."""

    def rows() -> Iterator[list[str]]:
        for pair, kind in zip(corpus.pairs("train"), noise, strict=True):
            if bool(kind) == rejected:
                yield [*(_BREAKS_A_ROW.sub(" ", side) for side in pair), *[Noise(kind).reason] * rejected]

    _write_table(path, lambda: chain([[*corpus.languages, *["reason"] * rejected]], rows()))


def _write_table(path: Path, rows: Callable[[], Iterable[list[str]]]) -> None:
    """Unquoted, unless its own quotation marks would then be read back as a program's."""
    with atomic(path) as partial_file, partial_file.open("w", encoding="utf-8", newline="\n") as file:
        if is_quoted_by_a_program(map("\t".join, rows())):
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows())
        else:
            file.writelines("\t".join(row) + "\n" for row in rows())


def summary(noise: np.ndarray) -> list[str]:
    counts = np.bincount(noise, minlength=len(Noise))
    lines = [f"Kept {counts[Noise.NONE]:,} of {len(noise):,} pairs ({counts[Noise.NONE] / len(noise):.1%})."]
    return lines + [f"{counts[kind]:>12,}  {kind.reason}" for kind in Noise if kind and counts[kind]]
