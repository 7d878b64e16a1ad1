"""Turns a study into its jobs and its test sets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product, repeat
from pathlib import Path
from typing import NamedTuple

from nmt.corpora.corpus import Corpus, names_benchmark
from nmt.corpora.evaluation_set import evaluation_pairs
from nmt.corpora.formats.benchmarks import benchmark_name
from nmt.corpora.formats.folders import corpus_stem
from nmt.corpora.formats.reader import Pair
from nmt.data.prepare import Prepared, joined
from nmt.evaluation.buckets import Bucket, consecutive
from nmt.runs.folder import Run
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.settings.schema import Config
from nmt.studies.recipe import Recipe, StudyRequest, find_recipe
from nmt.studies.study import Study
from nmt.studies.variants import Corpora, Setup, overruled_choices, resolve_variants, set_up_variants
from nmt.support.console import warn
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import text_length


class Arm(NamedTuple):
    """One condition of the experiment: a variant as it is, or as a control changes it. Each seed of it is a job."""

    variant: str
    budget: float = 1.0  # The fraction of the variant's budget.
    join: int | None = None  # For the join control, the most sentences that are joined into one example.

    @property
    def is_main(self) -> bool:
        """Whether this is the variant itself, and not a control."""
        return self == Arm(self.variant)

    @property
    def name(self) -> str:
        name = self.variant
        if self.join:
            name += f"_join{self.join}"
        if self.budget < 1:
            name += f"_budget{self.budget:g}"
        return name


class TestSet(NamedTuple):
    name: str
    pairs: list[Pair]
    folder: Path  # Where its report goes.
    further_references: Sequence[list[str]] = ()


class JoinedSet(NamedTuple):
    """The join control's test set: the same short pairs alone, joined in twos, and so on, with a bucket for each."""

    pairs: list[Pair]
    buckets: list[Bucket]
    longest: int  # The length up to which a source counts as short.


@dataclass(frozen=True)
class Job:
    """The work for one system: train a run, or use other jobs' runs, and then translate the test sets."""

    name: str
    arm: Arm
    config: Config
    paths: list[Path]  # The run folders that it translates with. An ensemble has several.
    sources: list[list[str]]  # The source lines of each test set.
    trains: bool = True
    data_rules: DataRules = CURRENT_RULES

    @property
    def run(self) -> Run:
        return Run(self.paths[0])

    @property
    def config_file(self) -> Path:
        """The file with the job's resolved settings, from which its run is trained."""
        return self.run.path.parents[1] / "configs" / f"{self.name}.yaml"

    @property
    def members(self) -> list[str]:
        """The names of the other jobs whose runs this one translates with."""
        return [] if self.trains else [path.name for path in self.paths]

    @property
    def tokens(self) -> int:
        """The target tokens that the job trains on."""
        return (self.config.training.max_tokens or 0) if self.trains else 0


@dataclass(frozen=True)
class StudyPlan:
    """All that a study will train and test, with its corpus prepared."""

    name: str
    recipe: Recipe
    corpus: Corpus
    data: Prepared
    setups: dict[str, Setup]
    jobs: list[Job]
    test_sets: list[TestSet]
    joined: JoinedSet | None

    @property
    def begun(self) -> list[Job]:
        """The jobs whose training has begun, or has ended."""
        return [job for job in self.jobs if job.trains and job.run.exists]


def plan_study(request: StudyRequest, threads: int | None, afresh: bool = False) -> StudyPlan:
    """Resolves the study's variants, prepares its corpus, and lists its jobs.

    A folder that has begun keeps its preset, its shipped study and its vocabulary, unless `afresh` is set.
    """
    recipe = find_recipe(request, afresh)
    study, folder = recipe.study, recipe.folder
    common = recipe.resolve()
    corpus, config = common.corpus, common.config
    configs = resolve_variants(recipe, config)
    seeds = _seeds(request, study, config)
    for text in overruled_choices(recipe, request.choices, configs):
        warn(text)
    extra_sets = [_read_test_set(source, config, folder) for source in request.tests]
    corpora = Corpora(recipe, corpus, config.data, threads)
    data = corpora.whole(config.data.vocabulary_size)
    own_sets = [TestSet(f"the test set of {corpus.name}", data.test, folder)] if data.test else []
    if not (test_sets := own_sets + extra_sets):
        raise NmtError(f"{corpus.name} is too small to hold out a test set. Name one with --test.")
    if len({test.folder for test in test_sets}) < len(test_sets):
        raise UsageError("two --test sets have the same name")
    joined_set = _joined_set(recipe, test_sets[0].pairs, corpus.languages[0])

    setups = set_up_variants(recipe, config, configs, corpora)
    jobs = []
    for arm, seed in product(_arms(study, bool(joined_set)), seeds):
        setup = setups[arm.variant]
        suffix = "" if seed == 1 else f"_seed{seed}"
        tokens = max(1, round(arm.budget * (setup.config.training.max_tokens or 0)))
        own = {"training.max_tokens": tokens, "training.seed": seed}
        tested_on = [test.pairs for test in test_sets]
        if arm.join and joined_set:
            own |= {"data.join": arm.join, "data.max_length": joined_set.longest}
            tested_on = [joined_set.pairs]
        trained_by = setup.trained_by if arm.is_main else [arm.name]
        paths = [folder / "runs" / (name + suffix) for name in trained_by]
        sources = [[source for source, _ in pairs] for pairs in tested_on]
        chosen = recipe.resolve(*setup.layers, own).config
        jobs.append(
            Job(
                arm.name + suffix,
                arm,
                chosen,
                paths,
                sources,
                trains=trained_by == [arm.name],
                data_rules=recipe.data_rules,
            )
        )
    if len({job.name for job in jobs}) < len(jobs):
        raise NmtError("a variant has the same name as a seed's or a control's run of another variant: rename it")
    return StudyPlan(study.title or request.study.stem, recipe, corpus, data, setups, jobs, test_sets, joined_set)


def _seeds(request: StudyRequest, study: Study, common: Config) -> Sequence[int]:
    """Returns the seeds to train. The user's flags override the study's file."""
    is_chosen = any("training.seed" in choice for choice in request.choices)
    if is_chosen and request.seeds:
        raise UsageError("--seeds does not go with --seed or training.seed")
    if request.seeds:
        return request.seeds
    if study.seeds and not is_chosen:
        return study.seeds
    return [common.training.seed]


def _arms(study: Study, can_join: bool) -> Iterator[Arm]:
    """Yields the variants, then the controls with smaller budgets, then the join control."""
    yield from map(Arm, study.variants)
    if compare := study.compare:
        pair = (compare.fixed, compare.attention)
        yield from (Arm(variant, budget) for budget in sorted(set(compare.budgets)) for variant in pair)
        if can_join:
            yield from (Arm(variant, max(compare.budgets, default=1), compare.join) for variant in pair)


def _read_test_set(source: str, config: Config, folder: Path) -> TestSet:
    path, data = Path(source), config.data
    name = corpus_stem(path) if path.is_file() else path.resolve().name.replace(":", "-")
    if names_benchmark(source):
        name = benchmark_name(source)
    _, pairs, further = evaluation_pairs(source, data.langs, data.encoding, {"each run": data.sources}, data.columns)
    return TestSet(name, pairs, folder / f"on-{name}", further)


def _joined_set(recipe: Recipe, pairs: list[Pair], language: str) -> JoinedSet | None:
    """Builds the join control's test set from the pairs that stay within the training cap when they are joined."""
    compare = recipe.study.compare
    if not (compare and compare.join):
        return None
    cap = recipe.resolve(recipe.study.layer(compare.fixed)).config.data.max_length
    longest = max(1, cap // compare.join)
    sizes = range(1, compare.join + 1)
    short = [pair for pair in pairs if 0 < text_length(pair[0], language) <= longest]
    count = len(short) - len(short) % math.lcm(*sizes)  # Every size must divide it, so all buckets hold the same text.
    if not count:
        warn(f"the join control is left out: the test set has too few sentences of up to {longest} words")
        return None
    groups = [joined(short[:count], repeat(size)) for size in sizes]
    return JoinedSet([pair for group in groups for pair in group], consecutive([*map(len, groups)]), longest)
