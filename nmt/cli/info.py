"""`nmt info`"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nmt.cli.options import Assignments, Columns, ConfigName, Data, Encoding, Langs, Plugins, given
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import JSON_FORMAT

Description = tuple[dict[str, Any], list[str]]  # The same description as a JSON object and as lines of text.


def command(
    path: Annotated[
        str | None,
        Argument(metavar="[RUN|SOURCE]", help="A run, a folder of runs or a corpus. [default: the newest run]"),
    ] = None,
    model: Annotated[str | None, Option("--model", "-m", metavar="DIR", help="A run folder.")] = None,
    data: Data = None,
    langs: Langs = None,
    columns: Columns = None,
    encoding: Encoding = None,
    config: ConfigName = None,
    assignments: Assignments = None,
    plugins: Plugins = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Describe a run, the runs in a folder, or a corpus as training would see it."""
    from nmt.runs.folder import Run

    if sum(map(bool, (path, model, data))) > 1:
        raise UsageError("name one run or one corpus")
    read_settings = given(**{"data.langs": langs, "data.columns": columns, "data.encoding": encoding})
    for_corpus = config or assignments or read_settings
    if path and (Run(Path(path)).exists or (not for_corpus and _holds_runs(path))):
        model, path = path, None
    if not model and (path or data or config):
        fields, lines = _corpus([path] if path else data, read_settings, config, assignments or [])
    elif for_corpus:
        raise UsageError("-c, --set, --langs, --columns and --encoding go with a corpus: a run has its own settings")
    else:
        fields, lines = _runs(model)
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


def _runs(path: str | None) -> Description:
    from nmt.display.runs import run_lines, runs_table
    from nmt.display.tables import as_text
    from nmt.runs.folder import Run
    from nmt.runs.listing import summaries_under
    from nmt.runs.opening import choose_runs

    if path and Run(Path(path)).exists and not Run(Path(path)).holds_export:
        run = Run(Path(path))  # It may have no weights yet.
    elif path and _holds_runs(path):
        summaries = summaries_under(Path(path))
        return {"kind": "runs", "path": path, "runs": summaries}, [as_text(runs_table(Path(path), summaries))]
    else:
        (run,) = choose_runs([path] if path else None, task=None)
    if run.weights_file.exists():
        run.verify_model()
    summary = run.summary()
    return {"kind": "run", **summary}, run_lines(summary)
