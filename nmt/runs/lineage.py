"""Names all the text that a run learned from, directly or through other runs. The names hold no local paths."""

from contextlib import suppress
from pathlib import Path

from yaml import YAMLError

from nmt.pretrained.families import CARD_FILE
from nmt.runs.folder import Run, TeacherRecord
from nmt.runs.opening import open_run_or_export
from nmt.settings.schema import Config
from nmt.support.errors import NmtError


def public_name(source: str) -> str:
    """Returns the last part of a path. The name of a built-in corpus, or of something on a hub, stays whole."""
    is_path = Path(source).is_absolute() or source.startswith((".", "~")) or Path(source).exists()
    return Path(source).name if is_path else source


def learned_from(run: Run) -> list[str]:
    """Returns the names of the texts that a run learned from: as recorded, or else as its settings imply."""
    sources = run.metadata.get("learned_from") or text_sources(run.config, run.metadata.get("started"))
    if teacher := run.teacher:
        origin = f", a model of {', '.join(teacher['learned_from'])}" if teacher["learned_from"] else ""
        sources = [*sources, f"translations by {credit(teacher)}{origin}"]
    return list(dict.fromkeys(sources))


def credit(teacher: TeacherRecord) -> str:
    return f"{teacher['name']} (licence: {teacher['licence'] or 'not stated'})"


def teacher_record(name: str, teacher: Run, is_reference: bool) -> TeacherRecord:
    """Describes the model that the user called `name`."""
    sources = [] if teacher.is_pretrained else learned_from(teacher)
    return TeacherRecord(
        name=public_name(name), licence=_licence(teacher), learned_from=sources, is_reference=is_reference
    )


def _licence(model: Run) -> str | None:
    """Returns the licence that the header of a model card states, or None."""
    from huggingface_hub import metadata_load

    with suppress(OSError, ValueError, YAMLError):
        header = metadata_load(model.path / CARD_FILE) or {}
        licence = header.get("license_name") or header.get("license")
        return ", ".join(map(str, licence)) if isinstance(licence, list) else licence and str(licence)
    return None


def text_sources(config: Config, started: str | None = None) -> list[str]:
    """Returns a name for each text that a run with these settings learns from. `started` is None for a new run."""
    data = config.data
    sources = [public_name(source) for source in [*data.sources, *(data.texts or [])]]
    if data.monolingual and data.reverse:
        reverse = ", ".join(_sources_of(data.reverse, started))
        sources.append(f"{public_name(data.monolingual)} (back-translated by a model of {reverse})")
    if data.vocabulary:
        sources.append(f"the vocabulary of {Path(data.vocabulary).parent.name}")
    if config.training.init:
        sources += _sources_of(config.training.init, started)
    return list(dict.fromkeys(sources))


def _sources_of(path: str, before: str | None) -> list[str]:
    """Returns the texts of the run at `path`, if it is there and began before the time `before`."""
    with suppress(NmtError):
        run = open_run_or_export(path, task=None)
        # A run that began later is another one, which has replaced it in the same folder.
        if before is None or run.metadata.get("started", before) < before:
            return learned_from(run)
    return [f"the unknown data of the run {public_name(path)}"]
