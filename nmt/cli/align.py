"""`nmt align`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli.options import Beam, Device, Encoding, Plugins, Threads, given, parse_lines
from nmt.cli.outputs import check_outputs, output_stream
from nmt.support.console import note
from nmt.support.errors import UsageError


def command(
    src: Annotated[str, Option(metavar="FILE", help="The source text; - is stdin.")],
    models: Annotated[
        list[str] | None,
        Option("--model", "-m", metavar="[NAME=]DIR", help="A run. Repeat to compare. [default: the newest]"),
    ] = None,
    ref: Annotated[str | None, Option(metavar="FILE", help="Its translation. [default: the model's own]")] = None,
    lines: Annotated[str | None, Option(metavar="3,10-20,50-", help="Only these lines, counted from 1.")] = None,
    tokenized: Annotated[
        bool, Option("--tokenized", help="The files are tokenized: give the model plain text, and link their tokens.")
    ] = False,
    shift: Annotated[
        int, Option(min=0, max=100, metavar="N", help="Take a word's attention from N decoder steps later.")
    ] = 0,
    gold: Annotated[
        str | None, Option(metavar="FILE", help="Print the alignment error rate against these gold links.")
    ] = None,
    gold_base: Annotated[
        int | None, Option(min=0, max=1, metavar="0|1", help="Whether --gold counts from 0 or 1. [default: detected]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="With --gold, print the scores as JSON.")] = False,
    show: Annotated[bool, Option("--show", help="Print heatmaps.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Write heatmaps: .png, .svg or .pdf.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the links here.")] = None,
    beam: Beam = None,
    encoding: Encoding = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Link each target word to the source word that it attends to.

    Prints a line of links for each pair, in Pharaoh format (SOURCE-TARGET, counted from 0), with a tab between models.
    """
    if (gold or tokenized) and not ref:
        raise UsageError(f"{'--gold' if gold else '--tokenized'} needs --ref, the translation to link to")
    if not gold and (as_json or gold_base is not None):
        raise UsageError("--json and --gold-base go with --gold")
    if as_json and show:
        raise UsageError("--json and --show both print to stdout: write the heatmaps with --plot")
    if plot:
        from nmt.display.pictures import check_picture_path

        check_picture_path(plot)
    check_outputs([plot, output], [src, ref, gold])

    from nmt.alignment.report import AlignmentReport, align, choose_text
    from nmt.decoding.limits import numbered_as
    from nmt.display.heatmaps import heatmaps_text
    from nmt.display.tables import as_text
    from nmt.evaluation.systems import open_attention_models
    from nmt.evaluation.texts import read_files

    files = [("--src", src), ("--ref", ref)] if ref else [("--src", src)]
    sides = read_files(files, encoding)
    text = choose_text(sides, parse_lines(lines, len(sides[0])), gold, gold_base, encoding)
    opened = open_attention_models(models or [], given(beam=beam), device, threads)
    with numbered_as(text.lines):
        by_model = {name: align(text, model.load(), shift, tokenized) for name, model in opened.items()}
    report = AlignmentReport(text, by_model)

    if output or not (show or gold):
        with output_stream(output) as stream:
            stream.write(report.pharaoh())
    heatmaps = report.heatmaps(as_picture=bool(plot)) if show or plot else []
    if plot:
        from nmt.display.heatmap_pictures import save_heatmaps

        save_heatmaps(heatmaps, plot)
        note(f"Wrote {plot}")
    if show:
        print(heatmaps_text(heatmaps))
    if gold:
        print(json.dumps(report.as_dict(), ensure_ascii=False) if as_json else as_text(report.error_table()))
