"""What a study found on one test set, and the files that say so."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from nmt.data.reader import Pair
from nmt.evaluation.buckets import Bucket
from nmt.evaluation.curves import save_length_plot
from nmt.evaluation.page import render_page
from nmt.evaluation.pictures import picture_style, save_picture
from nmt.evaluation.report import MEASURES, EvaluationSet, Report, Result, build_report, pooled
from nmt.evaluation.tables import Table, length_table, report_tables, save_tables, score_cell
from nmt.files import write_atomic
from nmt.studies.controls import FLOOR, Curve, Panel, controls_figure
from nmt.studies.jobs import Slot, model_of
from nmt.studies.plan import Arm, Job, StudyPlan, TestSet, budget_name

READING_SHARES = (
    "Shares are a fixed vector's BLEU over attention's on the same sentences, with 95% intervals. A share falls if its "
    "interval at the longest length within the training cap, over that at the shortest, lies below 100%. Near the "
    f"floor is under {FLOOR:.0f} BLEU on the shortest sentences: such a model is undertrained, and shows little."
)


@dataclass(frozen=True)
class Findings:
    title: str
    runs: Report
    """A system for each run of the study proper, as `nmt eval` has them."""
    variants: Report
    """The same, with each variant's seeds pooled."""
    figure: Report
    tables: list[Table]
    panels: list[Panel]

    def save(self, folder: Path) -> None:
        for suffix in ("png", "pdf", "json"):  # Those of an earlier call would pass for this one's.
            (folder / f"controls.{suffix}").unlink(missing_ok=True)
        for suffix in ("png", "pdf"):
            save_length_plot(self.figure, folder / f"bleu-by-length.{suffix}")
            if self.panels:
                with picture_style():
                    save_picture(controls_figure(self.panels), folder / f"controls.{suffix}")
        for name in ("tables.md", "tables.tex", "scores.csv"):
            save_tables(self.runs, folder / name, [*self.tables, *report_tables(self.variants, list(MEASURES))])
        write_atomic(folder / "scores.json", json.dumps(self.runs.as_dict(), ensure_ascii=False) + "\n")
        if self.panels:
            controls = {"format": 1, "panels": [panel.as_dict() for panel in self.panels]}
            write_atomic(folder / "controls.json", json.dumps(controls, ensure_ascii=False) + "\n")
        lead: list[Table | Figure] = [*self.tables]
        if self.panels:
            with picture_style():
                lead.insert(1, controls_figure(self.panels))
        write_atomic(folder / "report.html", render_page(self.variants, self.title, lead))


class Examiner:
    """Scores the jobs that ended well. Their translations are in the runs' caches by now."""

    def __init__(self, plan: StudyPlan, failures: Mapping[str, str], slot: Slot, edges: Sequence[int]) -> None:
        self.plan, self.study, self.failures, self.slot, self.edges = plan, plan.study, failures, slot, edges
        self.jobs = [job for job in plan.jobs if job.name not in failures]
        self.proper = [job for job in self.jobs if job.arm == Arm(job.arm.variant)]

    def examine(self, test: TestSet) -> Findings:
        runs = self._score(self.proper, test.pairs)
        variants = _by_arm(runs, self.proper)
        shown = [result for result in variants.results if result.system.name in self.study.figure]
        figure = _only(variants, shown) if shown else variants
        panels, tables = [], [self._summary(test, runs, variants)]
        for panel, scores in self._controls(test, variants):
            panels.append(panel)
            tables += [*scores, panel.table()]
        if panels:
            tables[-1] = replace(tables[-1], footnotes=[READING_SHARES])
        return Findings(f"{self.study.title or self.plan.name}: {test.name}", runs, variants, figure, tables, panels)

    def _score(self, jobs: Sequence[Job], pairs: list[Pair]) -> Report:
        sources = [source for source, _ in pairs]
        test_set = EvaluationSet([[target for _, target in pairs]], sources, *self.plan.corpus.languages)
        return build_report(test_set, [model_of(job, self.slot).system(job.name, sources) for job in jobs], self.edges)

    def _summary(self, test: TestSet, runs: Report, variants: Report) -> Table:
        rows = []
        for result in variants.results:
            name = result.system.name
            jobs = [job for job in self.proper if job.arm.variant == name]
            seeds = [one for one in runs.results if one.system.name in {job.name for job in jobs}]
            size, published = jobs[0].run.facts["parameters"], self.study.variant(name).published
            rows.append(
                {
                    "variant": name,
                    "parameters": f"{size / 1e6:.2f}M" if jobs[0].trains else "",
                    "BLEU": score_cell(result.overall, "bleu"),
                    "by seed": ", ".join(f"{seed.overall.bleu:.1f}" for seed in seeds) if len(seeds) > 1 else "",
                    "published": "" if published is None else str(published),
                }
            )
        header = [key for key in rows[0] if any(row[key] for row in rows)]
        config, seeds_run = self.proper[0].config, {job.config.training.seed for job in self.jobs}
        notes = [
            f"Ours: cased sacreBLEU, beam {config.search.beam}. Each run has {config.training.max_tokens:,} target "
            f"tokens from {self.plan.data.report.pairs['train']:,} pairs of {self.plan.corpus.name} "
            f"({config.data.langs}), {len(self.plan.data.vocabulary):,} subwords, and the preset {config.preset}.",
            "Intervals (95%) cover the choice of test sentences, not the seed. "
            + (f"Scores pool {len(seeds_run)} seeds." if len(seeds_run) > 1 else "There is one seed."),
            *([f"* differs from {variants.baseline.system.name}"] if any("*" in row["BLEU"] for row in rows) else []),
            *([f"Published: {self.study.paper}"] if self.study.paper else []),
            *(f"Missing: {name} failed: {reason}" for name, reason in self.failures.items()),
        ]
        title = f"{self.study.title or self.plan.name}: {runs.sentences:,} sentences of {test.name}"
        return Table(title, header, [[row[key] or "-" for key in header] for row in rows], notes)

    def _controls(self, test: TestSet, variants: Report) -> Iterator[tuple[Panel, list[Table]]]:
        """Each control that has all of its runs, with a table of the scores behind it if no other has them."""
        compare, results = self.study.compare, {result.system.name: result for result in variants.results}
        if not compare or not {compare.fixed, compare.attention} <= results.keys():
            return
        fixed, attention = results[compare.fixed], results[compare.attention]
        caps = {job.arm.variant: job.run.max_training_length for job in self.proper}
        cap, versus = min(caps[compare.fixed], caps[compare.attention]), f"{compare.fixed} over {compare.attention}"
        panel = partial(Panel, unit=f"source {variants.length_unit}", buckets=variants.buckets, cap=cap)

        unaided = [job.arm.variant for job in self.proper if job.config.model.attention == "none"]
        names = dict.fromkeys(name for name in [*unaided, compare.fixed] if caps[name] >= cap)
        curves = {name: Curve.of(name, variants, results[name], attention) for name in names}
        yield panel(f"Does it fall within the training cap? BLEU over {compare.attention}'s", [*curves.values()]), []

        whole = curves[compare.fixed]
        lenient = Curve.of("without the brevity penalty", variants, fixed, attention, brevity_penalty=False)
        lengths = length_table(_only(variants, [fixed, attention]), "length_ratio")
        yield panel(f"Do its outputs merely end early? {versus}", [replace(whole, name="BLEU"), lenient]), [lengths]

        _, *arms = dict.fromkeys(job.arm for job in self.plan.jobs if job.arm.variant == compare.fixed)
        for arm in [arm for arm in arms if arm.join and test is self.plan.test_sets[0]]:
            if joined := self._pair(arm, compare.attention, self.plan.joined_pairs, self.plan.joined_buckets):
                title, scores = f"Are long sentences merely harder? {versus}", length_table(joined, "bleu")
                header = ["joined by", "lines", *scores.header[2:]]
                scores = replace(scores, title="BLEU on the same short sentences, joined", header=header)
                yield Panel(title, [_curve(arm, joined)], "the same sentences, joined by", joined.buckets), [scores]

        reports = {
            arm: self._pair(arm, compare.attention, test.pairs, variants.buckets) for arm in arms if not arm.join
        }
        if smaller := {arm: report for arm, report in reports.items() if report}:
            by_budget = [*(_curve(arm, report) for arm, report in smaller.items()), replace(whole, name=budget_name(1))]
            scores = length_table(_only(variants, [one for each in smaller.values() for one in each.results]), "bleu")
            yield (
                panel(f"Is it only undertrained? {versus}", by_budget),
                [replace(scores, title="BLEU at smaller budgets")],
            )

    def _pair(self, arm: Arm, attention: str, pairs: list[Pair], buckets: list[Bucket]) -> Report | None:
        """A control's fixed vector and attention, in that order."""
        both = (arm, arm._replace(variant=attention))
        jobs = [job for job in self.jobs if job.arm in both]
        if len({job.arm for job in jobs}) < 2:
            return None
        return _by_arm(replace(self._score(jobs, pairs), buckets=buckets), jobs)


def _curve(arm: Arm, pair: Report) -> Curve:
    fixed, attention = pair.results
    return Curve.of(budget_name(arm.budget), pair, fixed, attention)


def _only(report: Report, results: Sequence[Result]) -> Report:
    return pooled(report, {result.system.name: [result] for result in results})


def _by_arm(report: Report, jobs: Sequence[Job]) -> Report:
    groups: dict[str, list[Result]] = {}
    for job, result in zip(jobs, report.results, strict=True):
        groups.setdefault(job.arm.name, []).append(result)
    return pooled(report, groups)
