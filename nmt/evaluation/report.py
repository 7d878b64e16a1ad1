"""Scores several systems on one test set. Tables, plots and the HTML page are all made from this report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from nmt.evaluation import notes
from nmt.evaluation.buckets import THIN_BELOW, Bucket, split_by_length
from nmt.evaluation.metrics import FOUR_GRAMS, OUTPUT_LENGTH, REFERENCE_LENGTH, Scorer
from nmt.evaluation.significance import interval, p_value, resampled_sums
from nmt.evaluation.systems import System
from nmt.evaluation.tokenizers import bleu_metric
from nmt.support.console import counted
from nmt.support.files import JSON_FORMAT
from nmt.support.languages import length_unit, text_length

MEASURES = {"bleu": "BLEU", "chrf": "chrF", "length_ratio": "Length ratio"}


@dataclass(frozen=True)
class EvaluationSet:
    references: list[list[str]]  # One list of lines for each reference.
    sources: list[str] | None = None
    source_language: str = ""
    target_language: str = ""

    @property
    def lengths(self) -> list[int]:
        return [text_length(line, self.source_language) for line in self.sources or []]


@dataclass(frozen=True)
class MetricScores:
    """The scores of one system on a set of sentences. All are None if the set is empty.

    `_low` and `_high` are the bounds of a 95% confidence interval.
    """

    bleu: float | None = None
    bleu_low: float | None = None
    bleu_high: float | None = None
    bleu_p: float | None = None
    """The p-value against the baseline. None for the baseline itself, and for too few sentences."""
    chrf: float | None = None
    chrf_low: float | None = None
    chrf_high: float | None = None
    chrf_p: float | None = None
    length_ratio: float | None = None  # Output tokens per reference token, as BLEU counts them.

    def figures(self, measure: str) -> list[float | None]:
        """Returns [value, low, high] for a measure, or only [value] if it has no interval."""
        names = [measure] if measure == "length_ratio" else [measure, f"{measure}_low", f"{measure}_high"]
        return [getattr(self, name) for name in names]


@dataclass(frozen=True)
class SystemResult:
    system: System
    overall: MetricScores
    by_length: list[MetricScores]  # One for each of the report's buckets.
    statistics: np.ndarray  # A row for each sentence, as `Scorer` counts them.
    resampled: list[dict[str, np.ndarray]]
    """Each metric's bootstrap scores: overall, then for each bucket. Empty where there are too few sentences."""
    members: Sequence["SystemResult"] = ()  # For a mean over seeds, each seed's result. `system` is the first seed's.

    @property
    def test_name(self) -> str:
        return "t-test over seeds and sentences" if len(self.members) > 1 else "paired bootstrap"

    def tested_against(self, baseline: "SystemResult | None") -> "SystemResult":
        """Returns a copy with p-values against `baseline`, or without p-values if that is None.

        The baseline must have been scored on the same sentences.
        """
        scores = [replace(each, bleu_p=None, chrf_p=None) for each in (self.overall, *self.by_length)]
        if baseline:
            for place, baseline_scores in enumerate([baseline.overall, *baseline.by_length]):
                for metric, resampled in self.resampled[place].items():
                    difference = getattr(scores[place], metric) - getattr(baseline_scores, metric)
                    p = p_value(difference, resampled - baseline.resampled[place][metric])
                    scores[place] = replace(scores[place], **{f"{metric}_p": p})
        return replace(self, overall=scores[0], by_length=scores[1:])


@dataclass(frozen=True)
class EvaluationReport:
    test_set: EvaluationSet
    results: list[SystemResult]
    baseline: SystemResult
    buckets: list[Bucket]  # Empty unless scores by length were asked for.
    scorer: Scorer
    notes: list[str]  # What a reader must know before trusting the figures.

    @property
    def signatures(self) -> dict[str, str]:
        return self.scorer.signatures

    @property
    def names(self) -> list[str]:
        return [result.system.name for result in self.results]

    @property
    def sentences(self) -> int:
        return len(self.test_set.references[0])

    @property
    def length_unit(self) -> str:
        return length_unit(self.test_set.source_language)

    @property
    def training_caps(self) -> list[int]:
        """The distinct lengths of the longest source sentence that each system was trained on."""
        return sorted({cap for result in self.results if (cap := result.system.max_training_length)})

    def subset(self, results: Sequence[SystemResult], baseline: int = 0) -> "EvaluationReport":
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
            **({"length_unit": self.length_unit} if self.buckets else {}),
            "sentences": self.sentences,
            "baseline": self.baseline.system.name,
            "systems": [self._system_dict(result) for result in self.results],
            "notes": self.notes,
        }

    def records(self) -> list[dict[str, Any]]:
        """Returns the rows of `nmt eval --table FILE.csv`, in a form that `pandas.DataFrame` takes."""
        records = []
        for result in self.results:
            parts = [(None, None, self.sentences), *((one.min, one.max, one.sentences) for one in self.buckets)]
            for (least, most, sentences), scores in zip(parts, [result.overall, *result.by_length], strict=True):
                place = {"system": result.system.name, "min": least, "max": most, "sentences": sentences}
                records.append(place | asdict(scores))
        return records

    def __repr__(self) -> str:  # The default would hold every sentence, and a notebook would store it.
        return f"<EvaluationReport of {', '.join(self.names)} on {counted(self.sentences, 'sentence')}>"

    def _system_dict(self, result: SystemResult) -> dict[str, Any]:
        buckets = [
            {"min": bucket.min, "max": bucket.max, "sentences": bucket.sentences, "thin": bucket.thin, **asdict(scores)}
            for bucket, scores in zip(self.buckets, result.by_length, strict=True)
        ]
        return {
            "name": result.system.name,
            **asdict(result.overall),
            "search": result.system.search,
            "max_training_length": result.system.max_training_length,
            **({"buckets": buckets} if buckets else {}),
        }


def build_report(
    test_set: EvaluationSet,
    systems: Sequence[System],
    edges: Sequence[int] | None = None,
    baseline: int = 0,
    tokenize: str | None = None,
) -> EvaluationReport:
    """Scores the systems overall and, given bucket `edges`, by source length. `baseline` is an index into `systems`."""
    bleu = bleu_metric(test_set.target_language, test_set.references[0], tokenize)
    scorer = Scorer(test_set.references, bleu)
    statistics = scorer.statistics([system.outputs for system in systems])
    buckets = split_by_length(test_set.lengths, edges) if edges else []
    results = _results(scorer, systems, statistics, buckets)
    remarks = list(_notes(test_set, results, buckets, tokenize))
    untested = EvaluationReport(test_set, results, results[baseline], buckets, scorer, remarks)
    return untested.subset(results, baseline)


def with_buckets(report: EvaluationReport, buckets: list[Bucket]) -> EvaluationReport:
    """Returns a report of the same systems, with the sentences grouped into other buckets."""
    statistics = np.stack([result.statistics for result in report.results], axis=1)
    results = _results(report.scorer, [result.system for result in report.results], statistics, buckets)
    return replace(report, buckets=buckets).subset(results)


def _results(
    scorer: Scorer, systems: Sequence[System], statistics: np.ndarray, buckets: Sequence[Bucket]
) -> list[SystemResult]:
    """Returns each system's scores, overall and in each bucket, still without p-values."""
    parts = [_score(scorer, statistics), *(_score(scorer, statistics[bucket.lines]) for bucket in buckets)]
    results = []
    for index, system in enumerate(systems):
        (overall, *by_length), resampled = zip(*(part[index] for part in parts), strict=True)
        results.append(SystemResult(system, overall, by_length, statistics[:, index], list(resampled)))
    return results


def _score(scorer: Scorer, statistics: np.ndarray) -> list[tuple[MetricScores, dict[str, np.ndarray]]]:
    """Returns each system's scores and its bootstrap scores, given `statistics` (sentences, systems, 28)."""
    sentences, systems, _ = statistics.shape
    if not sentences:
        return [(MetricScores(), {})] * systems
    found = []
    for sums, resamples in zip(statistics.sum(0), resampled_sums(statistics).swapaxes(0, 1), strict=True):
        scores, resampled = {}, {}
        for name, metric in (("bleu", scorer.bleu), ("chrf", scorer.chrf)):
            scores[name] = metric(sums[None]).item()
            resampled[name] = metric(resamples)
            scores[f"{name}_low"], scores[f"{name}_high"] = interval(resampled[name])
        if sums[REFERENCE_LENGTH]:
            scores["length_ratio"] = float(sums[OUTPUT_LENGTH] / sums[REFERENCE_LENGTH])
        # Resamples of a handful of sentences vary too little: any difference would pass the test.
        found.append((MetricScores(**scores), resampled if sentences >= THIN_BELOW else {}))
    return found


def _notes(
    test_set: EvaluationSet, results: Sequence[SystemResult], buckets: Sequence[Bucket], tokenize: str | None
) -> Iterator[str]:
    references, sources = test_set.references, test_set.sources or []
    yield from notes.reference_notes(references)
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
