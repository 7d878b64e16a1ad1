"""Times each job's translation of a test set. The time is stored, since the translations are cached and made once."""

import time
from contextlib import suppress
from pathlib import Path

from nmt.evaluation.systems import CachedTranslator
from nmt.studies.plan import Job
from nmt.support.digests import value_digest
from nmt.support.files import write_atomic


def translate_timed(job: Job, translator: CachedTranslator, sources: list[str]) -> None:
    """Translates the sources into the run's cache and stores the time taken, unless they are cached already."""
    if not translator.has_translated(sources):
        start = time.perf_counter()
        translator.system(job.name, sources)
        write_atomic(_file(job, sources), str(time.perf_counter() - start))


def search_seconds(job: Job, sources: list[str]) -> float | None:
    """Returns the stored time, or None if something else, such as `nmt eval`, made the translations."""
    with suppress(OSError, ValueError):
        return float(_file(job, sources).read_bytes())
    return None


def _file(job: Job, sources: list[str]) -> Path:
    key = value_digest([[path.name for path in job.paths], dict(job.config.search), sources])
    return job.run.cache_folder / f"seconds-{key}.json"
