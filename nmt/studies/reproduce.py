"""`nmt reproduce` from start to end: plan, estimate, train, report."""

from collections.abc import Sequence
from typing import NamedTuple

from nmt.evaluation.buckets import DEFAULT_EDGES
from nmt.studies.analysis import Analysis
from nmt.studies.estimate import estimate_seconds, parallel_seconds
from nmt.studies.findings import Findings
from nmt.studies.folder import check_folder, claimed, code_notes, outdated_jobs
from nmt.studies.jobs import find_slots, run_jobs, unfinished
from nmt.studies.plan import StudyPlan, TestSet, plan_study
from nmt.studies.recipe import StudyRequest
from nmt.support.console import counted, duration, note, warn
from nmt.support.errors import NmtError
from nmt.support.hardware import find_device, use_threads


class StudyEstimate(NamedTuple):
    runs: int
    jobs: int  # How many jobs run at once.
    seconds: float


class Outcome(NamedTuple):
    estimate: StudyEstimate
    findings: list[Findings]  # One for each test set. They cover the jobs that succeeded.
    failure: str | None = None


def reproduce(
    request: StudyRequest,
    edges: Sequence[int] = DEFAULT_EDGES,
    *,
    overwrite: bool = False,
    only_estimate: bool = False,
    max_minutes: float | None = None,
    at_once: int | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Outcome:
    """Trains the study's unfinished jobs, and writes a report for each test set. `edges` bound the length buckets."""
    torch_device = find_device(device)  # This refuses a missing device before the corpus is read.
    plan, outdated = _plan(request, overwrite, threads)
    folder, jobs = plan.recipe.folder, unfinished(plan.jobs, outdated)
    slots = find_slots(device, threads, max(1, len(jobs)), at_once)
    use_threads(slots[0].threads)
    seconds = estimate_seconds(plan, jobs, outdated, torch_device)
    budgets = [job.tokens for job in plan.jobs if job.trains]
    estimate = StudyEstimate(len(budgets), len(slots), parallel_seconds([*seconds.values()], len(slots)))
    size = f"{counted(estimate.runs, 'run')} of up to {max(budgets):,} target tokens"
    left = f"About {duration(estimate.seconds)} to go, {estimate.jobs} at a time on {torch_device.type}."
    note(f"Study {folder}: {size}. {left if jobs else 'All are done.'}")
    for text in (remarks := code_notes(plan, outdated)):
        warn(text)
    if only_estimate:
        return Outcome(estimate, [])

    with claimed(plan, outdated):
        longest_first = sorted(jobs, key=lambda job: -seconds[job.name])
        failures = run_jobs(longest_first, slots, outdated, folder / "logs", max_minutes)
        if failures is None:
            note("Stopped by --max-minutes, with every run saved. To go on: the same command.")
            return Outcome(estimate, [])
        analysis = Analysis(plan, failures, remarks, slots[0], edges)
        findings = [_report(analysis, test_set) for test_set in plan.test_sets if analysis.main_jobs]
    if not failures:
        return Outcome(estimate, findings)
    name, reason = next(iter(failures.items()))
    count = f"{len(failures)} of {len(plan.jobs)}"
    return Outcome(estimate, findings, f"{count} failed, and the same command tries them again. {name}: {reason}")


def _report(analysis: Analysis, test_set: TestSet) -> Findings:
    findings = analysis.findings(test_set)
    findings.save(test_set.folder)
    for text in findings.runs.notes:
        warn(text)
    note(f"Wrote {test_set.folder / 'report.html'}, with figures and tables beside it")
    return findings


def _plan(request: StudyRequest, overwrite: bool, threads: int | None) -> tuple[StudyPlan, dict[str, str]]:
    """Returns the plan, and the jobs whose stored runs it replaces, each with the reason."""
    plan = plan_study(request, threads)
    folder, outdated = plan.recipe.folder, outdated_jobs(plan, threads)
    check_folder(folder)
    if outdated and not overwrite:
        name, reason = next(iter(outdated.items()))
        raise NmtError(f"{folder} cannot keep its run {name}: {reason}. Use another --out, or --overwrite.")
    if outdated and len(outdated) == len(plan.begun):
        plan = plan_study(request, threads, afresh=True)  # All runs are replaced, so the current preset can be used.
        outdated = outdated_jobs(plan, threads)
    note("\n".join(plan.data.report.lines()))
    if plan.corpus.is_built_in:
        note("Using the built-in corpus, which is synthetic. For real data: --data europarl --langs en-fr")
    return plan, outdated
