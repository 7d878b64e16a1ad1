"""Finds what may make a score misleading. Each function yields its warnings, which become a report's notes."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from nmt.evaluation.buckets import Bucket
from nmt.evaluation.tokenizers import lacks_word_breaks
from nmt.support.console import counted
from nmt.support.languages import length_unit
from nmt.support.text import looks_tokenized


def reference_notes(references: list[list[str]]) -> Iterator[str]:
    """Warns of blank reference lines, and of what `text_notes` finds in the references."""
    blank = np.array([[not line.strip() for line in lines] for lines in references])
    all_blank = np.asarray(blank.all(0))
    total = blank.shape[1]
    for number, count in enumerate((blank & ~all_blank).sum(1), start=1):
        if count:
            yield f"reference {number} is blank on {count} of {total} lines, and counts as absent there"
    if all_blank.any():
        yield f"{all_blank.sum()} of {total} lines have no reference, first line {all_blank.argmax() + 1}"
    for number, lines in enumerate(references, start=1):
        yield from text_notes(f"reference {number}", lines)


def teacher_notes(teacher: str | None) -> Iterator[str]:
    if teacher:
        meaning = "They say how well it is imitated. For real scores, give --data, or --src and --ref"
        yield f"these scores are against the translations of the teacher {teacher}. {meaning}"


def unspaced_notes(side: str, lines: list[str], language: str, consequence: str) -> Iterator[str]:
    """Warns if a text has no spaces between words, although its language should have them or is not known."""
    if length_unit(language) == "words" and lacks_word_breaks(lines):
        advice = f"that does not look like {language}, so check --langs" if language else "give --langs"
        yield f"the {side} is written without spaces, and {consequence}: {advice}"


def unanswered_notes(name: str, sources: list[str], outputs: list[str], is_model: bool) -> Iterator[str]:
    """Warns of source lines whose output is blank."""
    pairs = enumerate(zip(sources, outputs, strict=False), start=1)
    if lines := [number for number, (source, output) in pairs if source.strip() and not output.strip()]:
        cause = ": a model skips a source that is too long to translate" if is_model else ""
        yield f"{name} has no output for {counted(len(lines), 'line')}, first line {lines[0]}{cause}"


def tokenized_notes(name: str, outputs: list[str]) -> Iterator[str]:
    if looks_tokenized(outputs, 0.5):
        yield f"{name} looks tokenized: BLEU is comparable with published figures only on detokenized text"


def text_notes(name: str, lines: list[str]) -> Iterator[str]:
    """Warns of leftover subword marks, extra columns and decomposed accents.

    The text is not repaired, because the scores would then differ from sacreBLEU's under the same signature.
    """
    for mark, meaning in (("@@ ", "subwords"), (" ||| ", "scores or links"), ("\t", "several columns")):
        if sum(mark in line for line in lines) > len(lines) / 3:
            yield f"{name} seems to hold {meaning} ({mark!r}), which are scored as text"
    if count := sum(not unicodedata.is_normalized("NFC", line) for line in lines):
        where = f"{count} of {len(lines)} lines"
        yield f"{name} is not in Unicode NFC on {where}: decomposed accents do not match composed ones"


def four_gram_notes(name: str, four_grams: np.ndarray, buckets: Sequence[Bucket]) -> Iterator[str]:
    """Warns where a system's outputs have no 4-gram at all. `four_grams` holds the count for each output line."""
    without_any = [bucket.label for bucket in buckets if bucket.sentences and not four_grams[bucket.lines].any()]
    if without_any or not four_grams.any():
        where = f" at length {', '.join(without_any)}" if four_grams.any() else ""
        yield f"{name} has no 4-gram{where}, so its BLEU is 0 however good the output is: read chrF instead"
