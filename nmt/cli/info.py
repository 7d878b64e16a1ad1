"""`nmt info`"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nmt.cli.options import Assignments, Columns, ConfigName, Data, Encoding, Langs, Plugins, given
from nmt.support.console import counted
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import JSON_FORMAT

Description = tuple[dict[str, Any], list[str]]  # The same description as a JSON object and as lines of text.


def command(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="[RUN...|SOURCE]", help="Runs, folders of runs, or a corpus. [default: the newest run]"),
    ] = None,
    models: Annotated[
        list[str] | None, Option("--model", "-m", metavar="DIR", help="A run, or a folder of runs. Repeatable.")
    ] = None,
    data: Data = None,
    langs: Langs = None,
    columns: Columns = None,
    encoding: Encoding = None,
    config: ConfigName = None,
    assignments: Assignments = None,
    plugins: Plugins = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Describe a run, several runs and the settings in which they differ, or a corpus as training would see it."""
    from nmt.display.runs import run_lines
    from nmt.runs.folder import Run

    paths, models = paths or [], models or []
    if data and (paths or models):
        raise UsageError("name either runs or a corpus")
    read_settings = given(**{"data.langs": langs, "data.columns": columns, "data.encoding": encoding})
    for_corpus = config or assignments or read_settings
    named = [*paths, *models]
    if len(named) > 1 or any(Run(Path(path)).exists or (not for_corpus and _holds_runs(path)) for path in paths):
        models, paths = named, []
    if not models and (paths or data or config):
        fields, lines = _corpus(paths or data, read_settings, config, assignments or [])
    elif for_corpus:
        raise UsageError("-c, --set, --langs, --columns and --encoding go with a corpus: a run has its own settings")
    elif len(models) > 1 or (models and not Run(Path(models[0])).exists and _holds_runs(models[0])):
        fields, lines = _runs(models)
    else:
        summary = _summary(models[0] if models else None)
        fields, lines = {"kind": "run", **summary}, run_lines(summary)
    print(json.dumps({"format": JSON_FORMAT, **fields}, ensure_ascii=False) if as_json else "\n".join(lines))


def _holds_runs(path: str) -> bool:
    """Returns whether this is a folder of runs.

    A corpus folder is not, even with runs below it. A study's folder is, although its tables could be read as a corpus.
    """
    from nmt.corpora.corpus import open_corpus
    from nmt.runs.listing import STUDY_MARK, runs_under

    if not Path(path).is_dir():
        return False
    if Path(path, STUDY_MARK).exists():
        return True
    with suppress(NmtError):
        open_corpus([path], None, None)
        return False
    return bool(runs_under(Path(path)))


def _corpus(
    sources: list[str] | None, read_settings: dict[str, Any], config: str | None, assignments: list[str]
) -> Description:
    from nmt.corpora.corpus import as_given
    from nmt.data.prepare import survey
    from nmt.settings.layers import parse_assignments
    from nmt.support.hardware import find_device
    from nmt.training.plan import make_plan
    from nmt.training.presets import hardware_of

    flags = given(**{"data.sources": as_given(sources)}) | read_settings
    plan = make_plan(config, [flags, parse_assignments(assignments)], None, False, hardware_of(find_device("auto")))
    report, preset = survey(plan.corpus, plan.config.data), plan.config.preset
    report.require_training_pairs(plan.corpus.name)
    return {"kind": "corpus", "preset": preset, **report.as_json()}, [*report.lines(), f"Preset: {preset}"]


def _runs(paths: list[str]) -> Description:
    """Describes the runs at `paths`, each of which is a run or a folder of runs."""
    from nmt.display.differences import differences_text, differing_settings
    from nmt.display.runs import runs_table
    from nmt.display.tables import as_text
    from nmt.evaluation.labels import label_systems
    from nmt.runs.folder import Run
    from nmt.runs.listing import summaries_under

    by_place = {}  # A run that is named twice counts once.
    for path in paths:
        is_folder = not Run(Path(path)).exists and _holds_runs(path)
        for summary in summaries_under(Path(path)) if is_folder else [_summary(path)]:
            by_place[Path(summary["path"]).resolve()] = summary
    summaries, folder = list(by_place.values()), paths[0] if len(paths) == 1 else None
    differences, table = differing_settings(summaries), runs_table(Path(paths[0]), summaries)
    lines = [as_text(table if folder else replace(table, title=counted(len(summaries), "run")))]
    if differences:
        names = list(label_systems([summary["path"] for summary in summaries]))
        lines += ["", differences_text(names, differences)]
    elif len(summaries) > 1:
        lines += ["", "They have the same settings."]
    return {"kind": "runs", "path": folder, "runs": summaries, "differences": differences}, lines


def _summary(path: str | None) -> dict[str, Any]:
    """Describes the run or the export at `path`, or the newest run."""
    from nmt.runs.folder import Run
    from nmt.runs.opening import choose_runs

    if path and Run(Path(path)).exists and not Run(Path(path)).holds_export:
        run = Run(Path(path))  # It may have no weights yet.
    else:
        (run,) = choose_runs([path] if path else None, task=None)
    if run.weights_file.exists():
        run.verify_model()
    return run.summary()
