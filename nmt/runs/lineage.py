"""Names all the text that a run learned from, directly or through other runs. The names hold no local paths."""

from contextlib import suppress
from pathlib import Path

from yaml import YAMLError

from nmt.pretrained.families import CARD_FILE
from nmt.runs.folder import Run, find_folder
from nmt.runs.opening import open_run_or_export
from nmt.runs.teacher_record import TeacherRecord
from nmt.settings.schema import Config
from nmt.support.errors import NmtError

MOST_NAMED_TEXTS = 3  # A longer list would fill a model card, and tell too much about its owner's documents.


def public_name(source: str) -> str:
    """Returns the last part of a path. The name of a built-in corpus, or of something on a hub, stays whole."""
    is_path = Path(source).is_absolute() or source.startswith((".", "~")) or Path(source).exists()
    return Path(source).name if is_path else source


def text_names(texts: list[str] | None) -> list[str]:
    """Returns the public names of the files of `--text`, or only their number if they are many."""
    names = list(map(public_name, texts or []))
    return names if len(names) <= MOST_NAMED_TEXTS else [f"{len(names):,} documents"]


def learned_from(run: Run) -> list[str]:
    """Returns the names of the texts that a run learned from: as recorded, or else as its settings imply."""
    sources = run.metadata.get("learned_from") or text_sources(run.config, run.metadata.get("started"))
    if teacher := run.teacher:
        origin = f", a model of {', '.join(teacher['learned_from'])}" if teacher["learned_from"] else ""
        sources = [*sources, f"translations by {credit(teacher)}{origin}"]
    return list(dict.fromkeys(sources))


def credit(teacher: TeacherRecord) -> str:
    return _with_licence(teacher["name"], teacher["licence"])


def _with_licence(name: str, licence: str | None) -> str:
    return f"{name} (licence: {licence or 'not stated'})"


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
    sources = [*map(public_name, data.sources), *text_names(data.texts)]
    if data.monolingual and data.reverse:
        sources.append(f"{public_name(data.monolingual)} (back-translated by {_reverse_model(data.reverse, started)})")
    if data.vocabulary:
        sources.append(f"the vocabulary of {Path(data.vocabulary).parent.name}")
    if config.training.init:
        sources += _sources_of(config.training.init, started)
    return list(dict.fromkeys(sources))


def _reverse_model(path: str, started: str | None) -> str:
    """Describes a pretrained translator by its name and licence, and a run by what it learned from."""
    with suppress(NmtError):
        if (model := Run(find_folder(path))).holds_pretrained:
            return _with_licence(public_name(path), _licence(model))
    return f"a model of {', '.join(_sources_of(path, started))}"


def _sources_of(path: str, before: str | None) -> list[str]:
    """Returns the texts of the run at `path`, if it is there and began before the time `before`."""
    with suppress(NmtError):
        run = open_run_or_export(path, task=None)
        # A run that began later is another one, which has replaced it in the same folder.
        if before is None or run.metadata.get("started", before) < before:
            return learned_from(run)
    return [f"the unknown data of the run {public_name(path)}"]
