"""Checks a study's folder against its plan, locks it, and writes the files that its jobs need."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from nmt.runs.folder import Run
from nmt.runs.listing import STUDY_MARK
from nmt.settings.layers import dump_config
from nmt.studies.findings import delete_report
from nmt.studies.jobs import is_trained
from nmt.studies.plan import Job, StudyPlan
from nmt.studies.variants import is_trained_on, training_changes
from nmt.support.digests import code_digest
from nmt.support.errors import NmtError
from nmt.support.files import check_writable, locked, write_atomic


def outdated_jobs(plan: StudyPlan, threads: int | None) -> dict[str, str]:
    """Returns the jobs whose stored run is damaged or differs from the plan, by name, each with the reason."""
    reasons = {job.name: _difference(plan, job, threads) for job in plan.begun}
    return {name: reason for name, reason in reasons.items() if reason}


def code_notes(plan: StudyPlan, replaced: Collection[str]) -> list[str]:
    """Returns a note if other code trained some of the runs.

    Code changes too often for such runs to be refused, but the change may explain a difference between variants.
    """
    older = [job.name for job in plan.begun if job.name not in replaced and job.run.code != code_digest()]
    if not older:
        return []
    return [f"Another version of nmt's code trained {', '.join(older)}. A new --out trains all with this version."]


def _difference(plan: StudyPlan, job: Job, threads: int | None) -> str:
    """Returns why the job's stored run cannot be kept, or an empty string if it can."""
    run, vocabulary = job.run, plan.setups[job.arm.variant].data.vocabulary
    try:
        if changes := training_changes(run.config, job.config):
            return changes
        digests = {plugin.digest for plugin in run.config.plugins}
        for plugin in job.config.plugins:
            if plugin.digest not in digests:
                return f"the code of its {plugin.setting} {plugin.name} has changed"
        if lost := _lost_part(run):
            return f"it has lost its {lost}"
    except NmtError as error:
        return str(error)
    return "" if is_trained_on(run, plan.corpus, vocabulary, threads) else "it was trained on another corpus"


def _lost_part(run: Run) -> str:
    """Names the file that a run lacks to resume or to translate, if any. A damaged file raises an error."""
    has_weights = run.weights_file.exists() and run.metadata
    if is_trained(run):
        return ""
    if not (progress := run.read_progress()):
        return "resume state" if has_weights else ""
    return "weights" if progress.finished else ""


def check_folder(folder: Path) -> None:
    """Refuses a folder that cannot be written, or that holds files and is not a study's."""
    check_writable(folder / STUDY_MARK)
    if folder.is_dir() and any(folder.iterdir()) and not (folder / STUDY_MARK).exists():
        raise NmtError(f"{folder} holds other files than a study's. Name a new folder with --out.")


@contextmanager
def claimed(plan: StudyPlan, replaced: Collection[str]) -> Iterator[None]:
    """Locks the study's folder for the block, and writes its record, its vocabularies and each job's config."""
    folder = plan.recipe.folder
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STUDY_MARK).touch()
    with locked(folder, f"a study is live in {folder}. Wait for it, or use another --out."):
        if replaced:
            for reported in [folder, *filter(Path.is_dir, folder.glob("on-*"))]:
                delete_report(reported)
        plan.recipe.record.write(folder)
        vocabularies = {setup.config.data.vocabulary: setup.data.vocabulary for setup in plan.setups.values()}
        for file, vocabulary in vocabularies.items():
            write_atomic(Path(str(file)), vocabulary.model)
        for job in plan.jobs:
            if job.trains:
                write_atomic(job.config_file, dump_config(job.config))
        for job in plan.begun:  # `nmt eval` on a run must search as the report does.
            run, search = job.run, job.config.search
            if job.name not in replaced and run.config.search != search:
                write_atomic(run.config_file, dump_config(run.config.model_copy(update={"search": search})))
        yield
