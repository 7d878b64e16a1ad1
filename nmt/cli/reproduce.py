"""`nmt reproduce`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmt.cli.options import (
    AsJson,
    Assignments,
    Beam,
    Buckets,
    Columns,
    ConfigName,
    Data,
    Device,
    Encoding,
    Langs,
    MaxPairs,
    Plugins,
    Threads,
    given,
    kind_option,
    parse_seeds,
)
from nmt.support.errors import NmtError
from nmt.support.files import JSON_FORMAT


def command(
    study: Annotated[
        str, Argument(metavar="STUDY", help="bottleneck, luong, width, successors, or a YAML file of your own.")
    ],
    attention: Annotated[str | None, kind_option("attention", "The attention type of variants that name none.")] = None,
    score: Annotated[
        str | None, kind_option("score", "The score function of variants that need one and name none.")
    ] = None,
    cell: Annotated[str | None, kind_option("cell", "The cell of variants that name none.")] = None,
    data: Data = None,
    langs: Langs = None,
    columns: Columns = None,
    encoding: Encoding = None,
    max_pairs: MaxPairs = None,
    join: Annotated[int | None, Option(min=1, metavar="N", help="Join 1 to N pairs into each training line.")] = None,
    test: Annotated[
        list[str] | None,
        Option(
            metavar="SOURCE",
            help="Also score on a file, a corpus, newstest2014 or the like, or sacrebleu:NAME. Repeatable.",
        ),
    ] = None,
    config: ConfigName = None,
    assignments: Assignments = None,
    max_tokens: Annotated[int | None, Option(min=1, metavar="N", help="Each run's budget, in target tokens.")] = None,
    max_steps: Annotated[
        int | None, Option(min=1, metavar="N", help="Each run's budget, as the target tokens of N updates.")
    ] = None,
    epochs: Annotated[
        float | None, Option(metavar="N", help="Each run's budget, as the target tokens of N passes over the corpus.")
    ] = None,
    max_minutes: Annotated[
        float | None, Option(min=0, metavar="M", help="Stop after M minutes; the same command continues.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Run only this seed.")] = None,
    seeds: Annotated[
        str | None,
        Option(metavar="N|A,B,...", help="N runs seeds 1 to N; a list with a comma runs those. [default: the study's]"),
    ] = None,
    beam: Beam = None,
    buckets: Buckets = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The study's folder. [default: studies/STUDY-CORPUS-SRC-TGT]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Train again the runs whose settings have changed.")] = False,
    estimate: Annotated[bool, Option("--estimate", help="Print how long it would take, and stop.")] = False,
    at_once: Annotated[
        int | None,
        Option("--jobs", min=1, metavar="N", help="Runs to train at once. [default: one for each GPU, or core]"),
    ] = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Train a study's variants on equal terms, and write its figures, tables and report.

    After an interruption, the same command continues. Without --data, it uses the built-in synthetic corpus.
    """
    arguments = dict(locals())
    from nmt.corpora.corpus import as_given
    from nmt.evaluation.buckets import DEFAULT_EDGES, check_edges, parse_edges
    from nmt.settings.layers import parse_assignments
    from nmt.studies.recipe import StudyRequest
    from nmt.studies.study import find_study

    path = find_study(study)
    chosen_seeds = None if seeds is None else parse_seeds(seeds)
    edges = DEFAULT_EDGES if buckets is None else parse_edges(buckets)
    check_edges(edges)
    assigned = parse_assignments(assignments or [])
    from nmt.studies.reproduce import reproduce
    from nmt.training.train import FLAGS

    flags = {key: arguments.get(name) for name, key in FLAGS.items()}
    flags |= {"data.sources": as_given(data), "search.beam": beam}
    request = StudyRequest(path, config, [given(**flags), assigned], chosen_seeds, test or [], out)
    run_options = {name: arguments[name] for name in ("overwrite", "max_minutes", "at_once", "device", "threads")}
    outcome = reproduce(request, edges, only_estimate=estimate, **run_options)
    if as_json and estimate:
        print(json.dumps({"format": JSON_FORMAT, **outcome.estimate._asdict()}))
    for findings in outcome.findings[:1] if as_json else outcome.findings:
        print(json.dumps(findings.scores, ensure_ascii=False) if as_json else findings.as_text() + "\n")
    if outcome.failure:
        raise NmtError(outcome.failure)
