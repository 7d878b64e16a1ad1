"""Taking charge of a study's folder without harming what is in it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nmt.data.prepare import VOCABULARY_FILE, prepare
from nmt.errors import NmtError
from nmt.files import check_writable, locked, write_atomic
from nmt.runs import read_facts
from nmt.studies.findings import delete_report
from nmt.studies.plan import Job, StudyPlan
from nmt.training.plan import changed_settings

MARK = ".study"
FREE = {"data.sources", "data.vocabulary"}
FREE |= {f"training.{key}" for key in ("save_every", "save_minutes", "report_every", "tensorboard", "accumulate")}
"""A run that differs only in these is still the study's."""


def outdated_jobs(plan: StudyPlan, threads: int | None) -> dict[str, str]:
    """The jobs whose folders hold a run that the study would not train, each with the reason."""
    reasons = {job.name: _difference(plan, job, threads) for job in plan.jobs if job.trains and job.run.exists}
    return {name: reason for name, reason in reasons.items() if reason}


def _difference(plan: StudyPlan, job: Job, threads: int | None) -> str:
    if changes := changed_settings(job.run.config, job.config, ("data.", "model.", "training."), FREE):
        return changes
    same = job.run.vocabulary_file.read_bytes() == plan.data.vocabulary.model
    with suppress(NmtError, OSError):  # A run that has lost its resume state cannot tell.
        trained_on = read_facts(job.run.resume_file)["progress"]["data"]
        same = same and trained_on == prepare(plan.corpus, job.config.data, plan.data.vocabulary, threads).fingerprint
    return "" if same else "the corpus was another"


def check_folder(folder: Path) -> None:
    check_writable(folder / MARK)
    if folder.is_dir() and any(folder.iterdir()) and not (folder / MARK).exists():
        raise NmtError(f"{folder} holds other files than a study's. Name a new folder with --out.")


@contextmanager
def claimed(plan: StudyPlan, replacing: bool) -> Iterator[None]:
    plan.folder.mkdir(parents=True, exist_ok=True)
    (plan.folder / MARK).touch()
    with locked(plan.folder, f"a study is live in {plan.folder}. Wait for it, or use another --out."):
        for folder in [plan.folder, *filter(Path.is_dir, plan.folder.glob("on-*"))] if replacing else []:
            delete_report(folder)
        write_atomic(plan.folder / VOCABULARY_FILE, plan.data.vocabulary.model)
        yield
