"""Names all the text that a run learned from, directly or through other runs. The names hold no local paths."""

from contextlib import suppress
from pathlib import Path

from nmt.runs.folder import Run
from nmt.runs.opening import open_run_or_export
from nmt.settings.schema import Config
from nmt.support.errors import NmtError


def public_name(source: str) -> str:
    """Returns the last part of a path. The name of a built-in corpus, or of something on a hub, stays whole."""
    is_path = Path(source).is_absolute() or source.startswith((".", "~")) or Path(source).exists()
    return Path(source).name if is_path else source


def learned_from(run: Run) -> list[str]:
    """Returns the names of the texts that a run learned from: as recorded, or else as its settings imply."""
    return run.metadata.get("learned_from") or text_sources(run.config, run.metadata.get("started"))


def text_sources(config: Config, started: str | None = None) -> list[str]:
    """Returns a name for each text that a run with these settings learns from. `started` is None for a new run."""
    data = config.data
    sources = [public_name(source) for source in data.sources]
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
