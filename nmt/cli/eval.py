"""`nmt eval`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli.options import (
    AsJson,
    Beam,
    Buckets,
    Columns,
    CoveragePenalty,
    Device,
    Encoding,
    Langs,
    LengthPenalty,
    Plugins,
    Threads,
    given,
)
from nmt.cli.outputs import check_outputs
from nmt.support.console import note, warn

DEFAULT_PLOT = Path("bleu-by-length.png")


class Measure(StrEnum):
    bleu = "bleu"
    chrf = "chrf"
    length_ratio = "length-ratio"


def command(
    models: Annotated[
        list[str] | None,
        Option(
            "--model", "-m", metavar="[NAME=]DIR[+DIR]", help="A run, an ensemble or a pretrained model. Repeatable."
        ),
    ] = None,
    hyp: Annotated[
        list[str] | None, Option(metavar="[NAME=]FILE", help="A file of translations by any system. Repeatable.")
    ] = None,
    data: Annotated[str | None, Option(metavar="SOURCE", help="Use this corpus's test set.")] = None,
    src: Annotated[str | None, Option(metavar="FILE", help="The source text of --ref.")] = None,
    ref: Annotated[list[str] | None, Option(metavar="FILE", help="A reference translation. Repeatable.")] = None,
    langs: Langs = None,
    tokenize: Annotated[
        str | None,
        Option(metavar="NAME", help="BLEU's tokenizer; `none` for tokenized text. [default: by the language]"),
    ] = None,
    by_length: Annotated[bool, Option("--by-length", help="Also score by source length, and plot it.")] = False,
    buckets: Buckets = None,
    measure: Annotated[list[Measure] | None, Option(help="What to show by length. Repeatable. [default: bleu]")] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="The system to test the others against. [default: the first]")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help=f"Plot by length: .png, .svg or .pdf. [default: {DEFAULT_PLOT}]")
    ] = None,
    table: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Write the tables: .csv, .md or .tex. Repeatable.")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page of curves, tables and sentences.")] = None,
    as_json: AsJson = False,
    beam: Beam = None,
    length_penalty: LengthPenalty = None,
    coverage_penalty: CoveragePenalty = None,
    columns: Columns = None,
    encoding: Encoding = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Score models or translations with BLEU and chrF, overall and by source length.

    With neither -m nor --hyp, compares every run under runs/ that shares the newest run's test set.
    """
    from nmt.display.tables import check_table_path
    from nmt.evaluation.buckets import parse_edges
    from nmt.evaluation.comparison import evaluate
    from nmt.evaluation.labels import label_systems
    from nmt.evaluation.outputs import report_text, write_report

    measures = list(dict.fromkeys(choice.name for choice in measure or [Measure.bleu]))
    if by_length or buckets or measure:
        plot = plot or DEFAULT_PLOT
    if plot:
        from nmt.display.pictures import check_picture_path

        check_picture_path(plot)
    tables = list(dict.fromkeys(table or []))
    for path in tables:
        check_table_path(path)
    outputs = [path for path in (plot, *tables, html) if path]
    check_outputs(outputs, [data, src, *(ref or []), *label_systems(files=hyp or []).values()])

    report = evaluate(
        models or [],
        hyp or [],
        data=data,
        source=src,
        references=ref or [],
        langs=langs,
        tokenize=tokenize,
        by_length=bool(plot or html),
        buckets=None if buckets is None else parse_edges(buckets),
        baseline=baseline,
        columns=columns,
        encoding=encoding,
        device=device,
        threads=threads,
        **given(beam=beam, length_penalty=length_penalty, coverage_penalty=coverage_penalty),
    )
    write_report(report, measures, plot, tables, html)
    print(json.dumps(report.as_dict(), ensure_ascii=False) if as_json else report_text(report, measures), flush=True)
    for message in report.notes:
        warn(message)
    if outputs:
        note(f"Wrote {', '.join(map(str, outputs))}")
