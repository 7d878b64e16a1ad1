"""Scores a study's runs, and computes the controls that its `compare` asks for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from nmt.evaluation.buckets import Bucket
from nmt.evaluation.report import EvaluationReport, EvaluationSet, build_report, with_buckets
from nmt.evaluation.seeds import over_seeds
from nmt.evaluation.tables import length_table
from nmt.studies.controls import Curve, Panel
from nmt.studies.findings import Findings
from nmt.studies.jobs import Slot, translator_of
from nmt.studies.plan import Arm, Job, StudyPlan, TestSet
from nmt.studies.scores import scores_as_dict
from nmt.studies.summary import summary_table
from nmt.studies.variants import difference_notes


class Analysis:
    """The analysis of the jobs that succeeded. Their translations are already in the runs' caches."""

    def __init__(
        self, plan: StudyPlan, failures: Mapping[str, str], remarks: list[str], slot: Slot, edges: Sequence[int]
    ) -> None:
        self.plan, self.study, self.slot, self.edges = plan, plan.recipe.study, slot, edges
        self.jobs = [job for job in plan.jobs if job.name not in failures]
        self.main_jobs = [job for job in self.jobs if job.arm.is_main]
        self.remarks = remarks + [f"Missing: {name} failed: {reason}" for name, reason in failures.items()]

    def findings(self, test: TestSet) -> Findings:
        """Scores the variants and the controls on one test set."""
        runs = self._score(self.main_jobs, test, self.edges)
        variants = _by_arm(runs, self.main_jobs)
        shown = [result for result in variants.results if result.system.name in self.study.figure]
        figure = variants.subset(shown) if shown else variants
        scores = scores_as_dict(self.main_jobs, runs, variants)
        remarks = [*difference_notes(self.plan.setups), *self.remarks]
        scores["notes"] = [*runs.notes, *remarks]
        summary = summary_table(self.plan, test, variants, scores["variants"], remarks)
        panels = list(self._controls(test, variants))
        return Findings(f"{self.plan.name}: {test.name}", runs, variants, figure, scores, summary, panels)

    def _score(self, jobs: Sequence[Job], test: TestSet, edges: Sequence[int] | None = None) -> EvaluationReport:
        sources, targets = map(list, zip(*test.pairs, strict=True))
        systems = [translator_of(job, self.slot).system(job.name, sources) for job in jobs]
        test_set = EvaluationSet([targets, *test.further_references], sources, *self.plan.corpus.languages)
        return build_report(test_set, systems, edges)

    def _controls(self, test: TestSet, variants: EvaluationReport) -> Iterator[Panel]:
        """Yields a panel for each control whose runs all succeeded."""
        compare = self.study.compare
        results = dict(zip(variants.names, variants.results, strict=True))
        if not compare or not {compare.fixed, compare.attention} <= results.keys():
            return
        fixed, attention = results[compare.fixed], results[compare.attention]
        caps = {job.arm.variant: job.run.max_training_length for job in self.main_jobs}
        cap = min(caps[compare.fixed], caps[compare.attention])
        versus = f"{compare.fixed} over {compare.attention}"
        panel = partial(Panel, unit=f"source {variants.length_unit}", buckets=variants.buckets, cap=cap)

        without_attention = [
            job.arm.variant for job in self.main_jobs if job.trains and not job.config.model.has_attention
        ]
        names = dict.fromkeys(name for name in [*without_attention, compare.fixed] if caps[name] >= cap)
        curves = {name: Curve.of(name, variants, results[name], attention) for name in names}
        yield panel("cap", f"BLEU over {compare.attention}'s", [*curves.values()])

        whole = curves[compare.fixed]
        lenient = Curve.of("without the brevity penalty", variants, fixed, attention, brevity_penalty=False)
        lengths = length_table(variants.subset([fixed, attention]), "length_ratio")
        yield panel("ending", versus, [replace(whole, name="BLEU"), lenient], scores=lengths)

        _, *arms = dict.fromkeys(job.arm for job in self.plan.jobs if job.arm.variant == compare.fixed)  # Its controls.
        if self.plan.joined and test is self.plan.test_sets[0]:
            pairs, buckets, _ = self.plan.joined
            if joined := self._pair(arms[-1], compare.attention, TestSet("joined", pairs, test.folder), buckets):
                yield _join_panel(versus, arms[-1], joined)

        smaller = []  # The fixed vector over attention, both at a smaller budget.
        weaker = []  # Attention at a smaller budget, over attention at the whole budget.
        scored = []
        for arm in arms:
            if not arm.join and (pair := self._pair(arm, compare.attention, test, variants.buckets)):
                name = _budget_name(arm.budget)
                arm_fixed, arm_attention = pair.results
                smaller.append(Curve.of(name, pair, arm_fixed, arm_attention))
                weaker.append(Curve.of(f"attention, {name}", pair, arm_attention, attention))
                scored += pair.results
        if scored:
            scores = replace(length_table(variants.subset(scored), "bleu"), title="BLEU at smaller budgets")
            by_budget = [*smaller, replace(whole, name=_budget_name(1)), *weaker]
            yield panel("budget", versus, by_budget, scores=scores)

    def _pair(self, arm: Arm, attention: str, test: TestSet, buckets: list[Bucket]) -> EvaluationReport | None:
        """Scores a control's fixed-vector model and its attention model, in that order, on the seeds that both have."""
        jobs = [job for job in self.jobs if job.arm in (arm, arm._replace(variant=attention))]
        seeds = [job.config.training.seed for job in jobs]
        jobs = [job for job in jobs if seeds.count(job.config.training.seed) == 2]
        return _by_arm(with_buckets(self._score(jobs, test), buckets), jobs) if jobs else None


def _budget_name(fraction: float) -> str:
    return "the whole budget" if fraction == 1 else f"{Fraction(fraction).limit_denominator(1000)} of the budget"


def _join_panel(versus: str, arm: Arm, pair: EvaluationReport) -> Panel:
    title, header = "BLEU on the same short sentences, joined", ["joined by", "lines", *pair.names]
    scores = replace(length_table(pair, "bleu"), title=title, header=header)
    curve = Curve.of(_budget_name(arm.budget), pair, pair.results[0], pair.results[1])
    return Panel("join", versus, [curve], "the same sentences, joined by", pair.buckets, scores=scores)


def _by_arm(report: EvaluationReport, jobs: Sequence[Job]) -> EvaluationReport:
    """Turns a report with a system for each job into one with a system for each arm: the mean over its seeds."""
    results = dict(zip(report.names, report.results, strict=True))
    means = []
    for arm in dict.fromkeys(job.arm for job in jobs):
        seeds = [job for job in jobs if job.arm == arm]
        runs = [{path.name for path in job.paths} for job in seeds]
        means.append(over_seeds(report, arm.name, [results[job.name] for job in seeds], runs))
    return report.subset(means)
