"""`nmt train`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli.options import (
    Assignments,
    Columns,
    ConfigName,
    Data,
    Device,
    Encoding,
    Epochs,
    Init,
    Langs,
    MaxMinutes,
    MaxPairs,
    MaxSteps,
    MaxTokens,
    Overwrite,
    Plugins,
    Resume,
    Threads,
    TrainingSeed,
    kind_option,
)
from nmt.support.errors import UsageError
from nmt.support.files import JSON_FORMAT

NOT_FOR_TRAIN = ("plugins", "assignments", "dry_run", "as_json", "prepare")


def command(
    attention: Annotated[str | None, kind_option("attention", "The attention type. [default: bahdanau]")] = None,
    score: Annotated[
        str | None, kind_option("score", "Attention's score function. [default: by the attention type]")
    ] = None,
    cell: Annotated[str | None, kind_option("cell", "The recurrent cell. [default: lstm]")] = None,
    data: Data = None,
    langs: Langs = None,
    columns: Columns = None,
    encoding: Encoding = None,
    max_pairs: MaxPairs = None,
    join: Annotated[int | None, Option(min=1, metavar="N", help="Join 1 to N pairs into each training line.")] = None,
    weight: Annotated[
        list[float] | None, Option(metavar="W...", help="For each --data in order, how often an epoch sees its pairs.")
    ] = None,
    monolingual: Annotated[
        Path | None, Option(metavar="FILE", help="Text in the target language, to back-translate.")
    ] = None,
    reverse: Annotated[str | None, Option(metavar="RUN", help="The model that back-translates --monolingual.")] = None,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="Train on this model's translations of --text, or else of --data.")
    ] = None,
    text: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Text or documents in the source language, for --teacher.")
    ] = None,
    config: ConfigName = None,
    assignments: Assignments = None,
    max_tokens: MaxTokens = None,
    max_steps: MaxSteps = None,
    epochs: Epochs = None,
    max_minutes: MaxMinutes = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. [default: runs/CORPUS-SRC-TGT-ATTENTION]")
    ] = None,
    dry_run: Annotated[
        bool,
        Option("--dry-run", help="Print the settings, and the steps, time, memory and disk to expect. Train nothing."),
    ] = False,
    as_json: Annotated[bool, Option("--json", help="With --dry-run, print one JSON object.")] = False,
    prepare: Annotated[
        Path | None, Option(metavar="DIR", help="Only clean and tokenize the corpus, into a folder that --data takes.")
    ] = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    init: Init = None,
    seed: TrainingSeed = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Train a translator. Without --data or --teacher, it trains on a built-in synthetic corpus."""
    arguments = {name: value for name, value in locals().items() if name not in NOT_FOR_TRAIN}
    if as_json and not dry_run:
        raise UsageError("--json goes with --dry-run. For a run, use `nmt info --json`.")
    if dry_run and prepare:
        raise UsageError("--dry-run and --prepare do not go together")
    from nmt.settings.layers import parse_assignments
    from nmt.training.train import plan_training, train

    arguments["settings"] = parse_assignments(assignments or [])
    if prepare:
        plan_training(**arguments).prepare_into(prepare, threads)
    elif dry_run:
        from nmt.training.forecast import forecast

        found = forecast(plan_training(**arguments), resume, threads)
        print(json.dumps({"format": JSON_FORMAT, **found.as_json()}) if as_json else "\n".join(found.lines()))
    else:
        train(**arguments)
