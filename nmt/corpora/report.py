"""The short account of a corpus that comes before training."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np

from nmt.corpora.corpus import Corpus
from nmt.corpora.formats.reader import Pair, shortened
from nmt.corpora.identify import language_warnings
from nmt.corpora.noise.rules import Noise, judge, repaired
from nmt.corpora.selection import Decision, Selection, source_hashes
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError
from nmt.support.languages import Languages, length_unit, looks_unspaced
from nmt.support.text import looks_tokenized, printable

SPLIT_WORDS = {"train": "training", "valid": "validation", "test": "test"}
MAX_QUIET_DROP = 0.3
FIRST_PAIRS = 200
NOISE_SAMPLE, LEAST_NOTED_NOISE = 1000, 0.005


@dataclass(frozen=True)
class CorpusReport:
    languages: list[str]
    read: int
    """Pairs in the corpus's training split."""
    pairs: dict[str, int]
    """Pairs in use, by split."""
    dropped: dict[str, int]
    """By reason."""
    max_length: int
    lengths: list[dict[str, Any]]
    """The length statistics of each side of the training pairs."""
    examples: dict[str, list[str]]
    held_out: list[str]
    """The splits that were taken from the training split."""
    overlap: dict[str, int]
    """By split, the sources that are also trained on."""
    notes: list[str]
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[str]:
        sizes = ", ".join(f"{count:,} {SPLIT_WORDS[split]}" for split, count in self.pairs.items())
        lines = [f"Read {self.read:,} pairs, {' to '.join(self.languages)}. In use: {sizes}."]
        if self.dropped:
            lines.append(f"Dropped from training: {self._reasons()}.")
        if self.lengths:
            sides = (
                f"{language} mean {side['mean']:.1f} {side['unit']}, longest {side['longest']}"
                for language, side in zip(self.languages, self.lengths, strict=True)
            )
            lines.append(f"Training lengths: {'; '.join(sides)}.")
        for split, pair in self.examples.items():
            for label, language, text in zip((split, ""), self.languages, pair, strict=True):
                lines.append(f"  {label:5} {language}: {text}")
        if self.held_out:
            names = " or ".join(SPLIT_WORDS[split] for split in self.held_out)
            lines.append(f"The corpus has no {names} set, so pairs are held out by a hash of their source.")
        lines += [*self.notes, *(f"warning: {warning}" for warning in self.warnings)]
        return list(map(printable, lines))

    def _reasons(self) -> str:
        wording = {
            "blank": "blank",
            "too_long": f"over {self.max_length} {length_unit(self.languages[0])} (data.max_length)",
            "mismatched": "mismatched in length (data.max_ratio)",
            "reserved": "reserved for a held-out set",
            "noise": "as noise (data.clean)",
            "not_drawn": "not drawn (data.max_pairs)",
        }
        return ", ".join(f"{count:,} {wording[reason]}" for reason, count in self.dropped.items())

    def require_training_pairs(self, name: str) -> None:
        if self.pairs["train"]:
            return
        if not self.read:
            raise NmtError(f"{name} has no training pairs")
        held_out = sum(self.pairs[split] for split in self.held_out)
        counts = ", ".join(filter(None, [self._reasons(), f"{held_out:,} held out" if held_out else ""]))
        advice = "".join(f" Note that {warning}" for warning in self.warnings if "--langs" in warning)
        if not advice and self.dropped.keys() & {"too_long", "mismatched"}:
            key = "max_length" if self.dropped.get("too_long", 0) >= self.dropped.get("mismatched", 0) else "max_ratio"
            advice = f" Raise the limit with --set data.{key}=N."
        raise NmtError(f"none of the {self.read:,} pairs of {name} is left to train on: {counts}.{advice}")


def build_report(selection: Selection, corpus: Corpus, settings: DataSettings) -> CorpusReport:
    languages, notes = corpus.languages, corpus.notes
    counts = {decision: int(np.count_nonzero(selection.decisions == decision)) for decision in Decision}
    trained = selection.decisions == Decision.TRAIN
    tested = {"valid": selection.valid, "test": selection.test}
    trained_hashes = np.sort(selection.hashes[trained])
    overlap = {split: _count_among(source_hashes(pairs), trained_hashes) for split, pairs in tested.items()}
    warnings = [
        f"{count:,} of {len(tested[split]):,} {SPLIT_WORDS[split]} sources are also in training, which flatters scores."
        for split, count in overlap.items()
        if count
    ]
    filtered = counts[Decision.BLANK] + counts[Decision.TOO_LONG] + counts[Decision.MISMATCHED]
    share = filtered / max(len(selection.decisions), 1)
    unit_warnings = _unit_warnings(corpus)
    warnings += unit_warnings
    if not corpus.is_built_in:
        samples = {"train": selection.sample or _first_pairs(corpus), **tested}
        warnings += language_warnings({SPLIT_WORDS[split]: pairs for split, pairs in samples.items()}, languages)
    if share > MAX_QUIET_DROP and not unit_warnings:
        warnings.append(f"the filters drop {share:.0%} of the pairs. Check that the sides line up, or raise the limit.")
    if corpus.sources and not (settings.clean or corpus.is_built_in):  # `nmt clean` takes no teacher.
        notes = [*notes, *_noise_note(selection.sample, languages)]
    if count := np.count_nonzero(selection.is_repaired & trained):
        notes = [*notes, f"Repaired the entities or the mojibake of {count:,} training pairs (data.clean)."]
    empty = " or ".join(SPLIT_WORDS[split] for split, pairs in tested.items() if not pairs)
    if empty and trained.any():
        notes = [*notes, f"The corpus is too small to hold out a {empty} set."]
    return CorpusReport(
        languages=list(languages),
        read=len(selection.decisions),
        pairs={"train": counts[Decision.TRAIN], **{split: len(pairs) for split, pairs in tested.items()}},
        dropped={
            decision.name.lower(): count for decision, count in counts.items() if count and decision >= Decision.BLANK
        },
        max_length=settings.max_length,
        lengths=[
            {"unit": length_unit(language), "mean": float(side.mean()), "longest": int(side.max())}
            for language, side in zip(languages, selection.lengths[trained].T, strict=True)
            if side.size
        ],
        examples={split: _example(pairs) for split, pairs in {"train": selection.sample, **tested}.items() if pairs},
        held_out=[split for split in tested if counts[Decision[split.upper()]]],
        overlap=overlap,
        notes=notes,
        warnings=warnings + _preprocessing_warnings(selection.sample, languages),
    )


def _noise_note(sample: list[Pair], languages: Languages) -> list[str]:
    """Returns a note on the fraction that cleaning would drop, unless that is negligible."""
    judged = sample[:: max(1, len(sample) // NOISE_SAMPLE)]
    share = float(np.mean(judge(languages, repaired(judged)[0]) != Noise.NONE)) if judged else 0
    text = f"`nmt clean` would drop about {share:.0%} of the pairs, and any duplicates, by a sample of {len(judged):,}."
    return [text] if share >= LEAST_NOTED_NOISE else []


def _first_pairs(corpus: Corpus) -> list[Pair]:
    return list(islice(corpus.pairs("train"), FIRST_PAIRS))


def _unit_warnings(corpus: Corpus) -> list[str]:
    """Warns of a side without spaces whose language is measured in words: each line would count as one word."""
    sides = zip(("source", "target"), corpus.languages, zip(*_first_pairs(corpus), strict=True), strict=False)
    return [
        f"the {name} text has no spaces, but {language} is measured in words, so good pairs may be dropped. "
        "Name the languages with --langs, as in --langs en-zh."
        for name, language, lines in sides
        if length_unit(language) == "words" and not _is_segmented(lines) and looks_unspaced(lines)
    ]


def _is_segmented(lines: Sequence[str]) -> bool:
    return sum(len(line.split()) for line in lines) > 3 * len(lines)


def _count_among(few: np.ndarray, many: np.ndarray) -> int:
    """Returns how many of `few` are in `many`, which is sorted."""
    if not many.size:
        return 0
    return int(np.count_nonzero(many.take(np.searchsorted(many, few), mode="clip") == few))


def _example(pairs: list[Pair]) -> list[str]:
    """Returns an early pair that is long enough to show which language each side is in."""
    pair = next((pair for pair in pairs[:50] if min(len(side.strip()) for side in pair) >= 20), pairs[0])
    return [shortened(side) for side in pair]


def _preprocessing_warnings(sample: list[Pair], languages: Languages) -> list[str]:
    sample = sample[:: len(sample) // 2000 + 1]
    warnings = []
    for language, lines in zip(languages, zip(*sample, strict=True), strict=False):
        if sum("@@ " in line or line.startswith("\u2581") for line in lines) > 0.05 * len(lines):
            warnings.append(f"the {language} text is already split into subwords (@@ or \u2581). Give nmt plain text.")
        elif looks_tokenized(lines, 0.3):
            warnings.append(
                f"the {language} text looks tokenized. Unless that is meant, give nmt plain text: "
                "BLEU on it compares only with scores on the same tokens."
            )
    return warnings
