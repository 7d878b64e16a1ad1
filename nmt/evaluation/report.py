"""Scores several systems on one test set. Tables, plots and the HTML page are all made from this report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nmt.evaluation import notes
from nmt.evaluation.buckets import Bucket, short_and_long, split_by_length
from nmt.evaluation.measures import BLEU, Estimate, Measure, MetricScores, Tally
from nmt.evaluation.metrics import FOUR_GRAMS, PRECISIONS, Scorer
from nmt.evaluation.scoring import SystemResult, score_systems
from nmt.evaluation.systems import System
from nmt.evaluation.tokenizers import bleu_metric
from nmt.evaluation.words import BANDS, ERRORS, FREQUENCIES, POSITIONS, Band
from nmt.support.console import counted
from nmt.support.files import JSON_FORMAT
from nmt.support.languages import length_unit, looks_unspaced, text_length

QUARTERS = ("short", "long")
BAND_MEASURES = {band.measure for bands in BANDS.values() for band in bands}


@dataclass(frozen=True)
class EvaluationSet:
    references: list[list[str]]  # One list of lines for each reference.
    sources: list[str] | None = None
    source_language: str = ""
    target_language: str = ""
    teacher: str | None = None  # The model that wrote the references, if one did.

    @property
    def lengths(self) -> list[int]:
        """The length of each source, or of each reference if there are no sources."""
        if self.sources is None:
            language = "zh" if self.word_unit == "characters" else ""  # Any language that is counted in characters.
            return [text_length(line, language) for line in self.references[0]]
        return [text_length(line, self.source_language) for line in self.sources]

    @property
    def length_unit(self) -> str:
        return self.word_unit if self.sources is None else length_unit(self.source_language)

    @property
    def length_side(self) -> str:
        """The text whose length is counted."""
        return "reference" if self.sources is None else "source"

    @property
    def word_unit(self) -> str:
        """What is matched between an output and its reference."""
        return "characters" if looks_unspaced(self.references[0]) else "words"


@dataclass(frozen=True)
class EvaluationReport:
    test_set: EvaluationSet
    results: list[SystemResult]
    baseline: SystemResult
    buckets: list[Bucket]  # Empty unless scores by length were asked for.
    scorer: Scorer
    notes: list[str]  # What a reader must know before trusting the figures.
    quarters: Sequence[Bucket] = ()  # The short and the long sentences, if errors or positions were asked for.
    shown: Sequence[str] = (BLEU.key,)  # The measures to show by length.
    frequency_source: str | None = None  # Where words were counted, for recall by frequency.

    @property
    def signatures(self) -> dict[str, str]:
        return self.scorer.signatures

    @property
    def measures(self) -> dict[str, Measure]:
        return self.scorer.measures

    @property
    def metrics(self) -> list[Measure]:
        """The measures of a translation as a whole, without those that analyse its errors."""
        of_errors = {*ERRORS, *PRECISIONS, *BAND_MEASURES}
        return [measure for measure in self.measures.values() if measure not in of_errors]

    @property
    def has_errors(self) -> bool:
        return ERRORS[0].key in self.measures

    @property
    def has_positions(self) -> bool:
        return POSITIONS[0].measure.key in self.measures

    @property
    def has_frequencies(self) -> bool:
        return FREQUENCIES[0].measure.key in self.measures

    @property
    def has_seeds(self) -> bool:
        """Whether any result is a mean over several seeds."""
        return any(result.has_seeds for result in self.results)

    @property
    def analyses(self) -> list[str]:
        has = {"errors": self.has_errors, "position": self.has_positions, "frequency": self.has_frequencies}
        return [kind for kind in has if has[kind]]

    @property
    def pictures(self) -> list[str]:
        """The kinds of picture that can be drawn of this report."""
        return ["length", *self.analyses] if self.buckets and self.shown else self.analyses

    @property
    def frequency_bands(self) -> list[Band]:
        """The bands of frequency in which the reference has words."""
        return [band for band in FREQUENCIES if self.words_in(band)]

    @property
    def names(self) -> list[str]:
        return [result.system.name for result in self.results]

    @property
    def sentences(self) -> int:
        return len(self.test_set.references[0])

    @property
    def parts(self) -> list[Bucket]:
        """The sets of sentences that are scored: all of them, each bucket, and each quarter."""
        return [Bucket(0, None, np.arange(self.sentences)), *self.buckets, *self.quarters]

    @property
    def named_quarters(self) -> list[tuple[int, str, Bucket]]:
        """The place among the `parts`, the name and the sentences of each quarter that has any."""
        named = enumerate(zip(QUARTERS, self.quarters, strict=False), start=1 + len(self.buckets))
        return [(place, name, quarter) for place, (name, quarter) in named if quarter.sentences]

    @property
    def length_unit(self) -> str:
        return self.test_set.length_unit

    @property
    def training_caps(self) -> list[int]:
        """The distinct lengths of the longest source sentence that each system was trained on."""
        return sorted({cap for result in self.results if (cap := result.system.max_training_length)})

    def is_thin(self, place: int, measure: Measure) -> bool:
        """Tells whether any system's score on the part at `place` rests on too few sentences."""
        return self.parts[place].thin or any(result.parts[place][measure.key].thin for result in self.results)

    def words_in(self, band: Band, part: Bucket | None = None) -> int:
        """Counts the reference words of a band, in a part or in the whole test set."""
        counts = self.scorer.denominators(band.measure, self.baseline.statistics)
        return int(counts[part.lines].sum() if part else counts.sum())

    def subset(self, results: Sequence[SystemResult], baseline: int = 0) -> Self:
        """Returns a report of only these results, tested against the one at index `baseline`.

        Nothing is resampled again. The results may come from any report on the same sentences and buckets.
        """
        tested = [
            result.tested_against(None if index == baseline else results[baseline])
            for index, result in enumerate(results)
        ]
        return replace(self, results=tested, baseline=tested[baseline])

    def as_dict(self) -> dict[str, Any]:
        """Returns what `nmt eval --json` prints."""
        return {
            "format": JSON_FORMAT,
            "signatures": self.signatures,
            **({"length_unit": self.length_unit} if self.buckets or self.quarters else {}),
            **({"word_unit": self.test_set.word_unit} if self.quarters or self.has_frequencies else {}),
            **({"frequency_source": self.frequency_source} if self.has_frequencies else {}),
            "sentences": self.sentences,
            "baseline": self.baseline.system.name,
            "systems": [self._system_dict(result) for result in self.results],
            "notes": self.notes,
        }

    def records(self) -> list[dict[str, Any]]:
        """Returns the rows of `nmt eval --table FILE.csv`, in a form that `pandas.DataFrame` takes."""
        records = []
        kinds = ["all", *["bucket"] * len(self.buckets), *QUARTERS]
        for result in self.results:
            for kind, part, scores in zip(kinds, self.parts, result.parts, strict=False):
                record = {"system": result.system.name, "min": part.min or None, "max": part.max}
                record["sentences"] = part.sentences
                for key, measure in self.measures.items():
                    record |= scores[key].as_dict(measure)
                records.append(record | ({"part": kind} if self.quarters else {}))
        return records

    def __repr__(self) -> str:  # The default would hold every sentence, and a notebook would store it.
        return f"<EvaluationReport of {', '.join(self.names)} on {counted(self.sentences, 'sentence')}>"

    def _system_dict(self, result: SystemResult) -> dict[str, Any]:
        overall, *scores = map(self._scores_dict, self.parts, result.parts)
        parts = [
            {"min": part.min, "max": part.max, "sentences": part.sentences, "thin": part.thin, **found}
            for part, found in zip(self.parts[1:], scores, strict=True)
        ]
        buckets, quarters = parts[: len(self.buckets)], parts[len(self.buckets) :]
        return {
            "name": result.system.name,
            **overall,
            "search": result.system.search,
            "max_training_length": result.system.max_training_length,
            **({"buckets": buckets} if buckets else {}),
            **dict(zip(QUARTERS, quarters, strict=False)),
        }

    def _scores_dict(self, part: Bucket, scores: MetricScores) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, measure in self.measures.items():
            if measure not in BAND_MEASURES:
                found |= scores[key].as_dict(measure)
        for name, bands in BANDS.items():
            if bands[0].measure.key in self.measures:
                found[name] = [self._band_dict(band, part, scores[band.measure.key]) for band in bands]
        return found

    def _band_dict(self, band: Band, part: Bucket, recall: Estimate) -> dict[str, Any]:
        return band.limits | {"words": self.words_in(band, part)} | recall.as_dict(replace(band.measure, key="recall"))


def build_report(
    test_set: EvaluationSet,
    systems: Sequence[System],
    edges: Sequence[int] | None = None,
    baseline: int = 0,
    tokenize: str | None = None,
    lowercase: bool = False,
    tallies: Sequence[Tally] = (),
) -> EvaluationReport:
    """Scores the systems overall and, given bucket `edges`, by source length. `baseline` is an index into `systems`.

    Tallies of errors bring BLEU's precisions with them. They and those of positions bring the short and long quarter.
    """
    bleu = bleu_metric(test_set.target_language, test_set.references[0], tokenize)
    bleu.lowercase = lowercase
    tallied = {tally.measure for tally in tallies}
    scorer = Scorer(test_set.references, bleu, tallies, precisions=ERRORS[0] in tallied)
    statistics = scorer.statistics([system.outputs for system in systems])
    buckets = split_by_length(test_set.lengths, edges) if edges else []
    quarters = short_and_long(test_set.lengths) if tallied & {ERRORS[0], POSITIONS[0].measure} else []
    results = score_systems(scorer, systems, statistics, buckets, quarters)
    remarks = [*_notes(test_set, results, buckets, tokenize), *(text for tally in tallies for text in tally.notes)]
    if len(test_set.references) > 1 and tallied & {*ERRORS, *BAND_MEASURES}:
        remarks.append("errors and recall are counted against the first reference alone")
    untested = EvaluationReport(test_set, results, results[baseline], buckets, scorer, remarks, quarters)
    return untested.subset(results, baseline)


def with_buckets(report: EvaluationReport, buckets: list[Bucket]) -> EvaluationReport:
    """Returns a report of the same systems, with the sentences grouped into other buckets."""
    statistics = np.stack([result.statistics for result in report.results], axis=1)
    systems = [result.system for result in report.results]
    results = score_systems(report.scorer, systems, statistics, buckets, report.quarters)
    return replace(report, buckets=buckets).subset(results)


def _notes(
    test_set: EvaluationSet, results: Sequence[SystemResult], buckets: Sequence[Bucket], tokenize: str | None
) -> Iterator[str]:
    references, sources = test_set.references, test_set.sources or []
    yield from notes.reference_notes(references)
    yield from notes.teacher_notes(test_set.teacher)
    if tokenize is None:
        yield from notes.unspaced_notes("reference", references[0], test_set.target_language, "BLEU counts characters")
    if buckets:
        yield from notes.unspaced_notes("source", sources, test_set.source_language, "its length is in words")
    for result in results:
        name, outputs = result.system.name, result.system.outputs
        yield from notes.unanswered_notes(name, sources, outputs, is_model=bool(result.system.search))
        if tokenize != "none":
            yield from notes.tokenized_notes(name, outputs)
        yield from notes.text_notes(name, outputs)
        yield from notes.four_gram_notes(name, result.statistics[:, FOUR_GRAMS], buckets)
