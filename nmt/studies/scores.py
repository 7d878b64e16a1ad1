"""A study's scores as JSON and CSV: what `nmt eval` gives for each run, with its cost, and each variant's means."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from statistics import fmean
from typing import Any, Self

from nmt.evaluation.measures import USUAL_MEASURES
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.seeds import VariantResult
from nmt.model.build import build_model
from nmt.model.interface import Held
from nmt.runs.folder import Run
from nmt.settings.schema import ModelSettings
from nmt.studies.plan import Job
from nmt.studies.speed import search_seconds


@dataclass(frozen=True)
class Cost:
    """The size of a model, and the speed of its training and its search."""

    parameters: int
    target_tokens: int
    seconds: float  # Of training, without validation and saving.
    tokens_per_second: float | None
    held_fixed: int  # The decoder is given so many numbers about any source,
    held_per_token: int  # and so many more for each of its subwords.
    search_sentences_per_second: float | None

    @classmethod
    def of(cls, jobs: Sequence[Job], sources: list[str]) -> Self:
        """Returns the mean cost of these jobs, which differ in their seed. An ensemble costs the sum of its members."""
        runs = [[*map(Run, dict.fromkeys(job.paths))] for job in jobs]
        summaries = [[run.summary() for run in members] for members in runs]
        parameters, tokens, seconds = (
            fmean(sum(summary[key] for summary in members) for members in summaries)
            for key in ("parameters", "target_tokens", "seconds")
        )
        held = [_held(run.config.model) for run in runs[0]]
        searches = [taken for job in jobs if (taken := search_seconds(job, sources))]
        return cls(
            parameters=round(parameters),
            target_tokens=round(tokens),
            seconds=seconds,
            tokens_per_second=tokens / seconds if seconds else None,
            held_fixed=sum(member.fixed for member in held),
            held_per_token=sum(member.per_token for member in held),
            search_sentences_per_second=len(sources) / fmean(searches) if searches else None,
        )


def _held(settings: ModelSettings) -> Held:
    return build_model(settings, vocabulary_size=1).held()


METRICS = [measure.key for measure in USUAL_MEASURES if measure.has_interval]
COSTS = [field.name for field in fields(Cost)]
COLUMNS = ["system", "min", "max", "sentences", *(field for measure in USUAL_MEASURES for field in measure.fields)]
COLUMNS += ["variant", "seed", "seeds", *(f"{metric}_sd" for metric in METRICS), *COSTS]


def scores_as_dict(jobs: Sequence[Job], runs: EvaluationReport, variants: EvaluationReport) -> dict[str, Any]:
    """Returns the content of `scores.json`. `runs` must have a result for each job, in the same order."""
    record, means = runs.as_dict(), variants.as_dict()["systems"]
    sources = runs.test_set.sources or []
    for system, job in zip(record["systems"], jobs, strict=True):
        system |= {"variant": job.arm.variant, "seed": job.config.training.seed, **asdict(Cost.of([job], sources))}
    for mean, result in zip(means, variants.results, strict=True):
        assert isinstance(result, VariantResult)
        seeds = [job for job in jobs if job.arm.variant == mean["name"]]
        mean |= {"seeds": [job.config.training.seed for job in seeds], **asdict(Cost.of(seeds, sources))}
        for place, scores in enumerate([mean, *mean["buckets"]]):
            scores |= {f"{metric}_sd": result.spread(metric, place) for metric in METRICS}
    return record | {"variants": means}


def csv_rows(record: dict[str, Any]) -> Iterator[list[object]]:
    """Yields the rows of `scores.csv`: the header, the runs, and then the variants.

    Each system has a row for the whole test set, with `min` and `max` empty, and a row for each length bucket.
    """
    runs = [system | {"system": system["name"]} for system in record["systems"]]
    means = [
        mean | {"system": f"{mean['name']} (mean)", "variant": mean["name"], "seeds": len(mean["seeds"])}
        for mean in record["variants"]
    ]
    yield [*COLUMNS]
    for system in [*runs, *means]:
        for part in [{"sentences": record["sentences"]}, *system["buckets"]]:
            yield [*map((system | part).get, COLUMNS)]
