"""`nmt eval`."""

import json
from enum import StrEnum
from itertools import chain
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
from nmt.support.errors import UsageError


class Measure(StrEnum):
    bleu = "bleu"
    chrf = "chrf"
    length_ratio = "length-ratio"
    ter = "ter"
    similarity = "similarity"


def command(
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            metavar="[NAME=]DIR[+DIR]",
            help="A run, a folder of runs, an ensemble or a pretrained model. Repeatable.",
        ),
    ] = None,
    hyp: Annotated[
        list[str] | None, Option(metavar="[NAME=]FILE", help="A file of translations by any system. Repeatable.")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="SOURCE", help="A corpus's test set, newstest2014 or the like, or sacrebleu:NAME.")
    ] = None,
    src: Annotated[str | None, Option(metavar="FILE", help="The source text of --ref.")] = None,
    ref: Annotated[list[str] | None, Option(metavar="FILE", help="A reference translation. Repeatable.")] = None,
    langs: Langs = None,
    tokenize: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="BLEU's tokenizer, such as `moses`, or `none` for tokenized text. [default: by the language]",
        ),
    ] = None,
    lowercase: Annotated[bool, Option("--lowercase", help="BLEU and chrF ignore case.")] = False,
    by_length: Annotated[bool, Option("--by-length", help="Also score by source length, and plot it.")] = False,
    buckets: Buckets = None,
    measure: Annotated[
        list[Measure] | None,
        Option(metavar="NAME", help=f"What to show by length: {', '.join(Measure)}. Repeatable. [default: bleu]"),
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="MODEL", help="The sentence encoder for `similarity`: hf:OWNER/NAME, or a folder.")
    ] = None,
    scores: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="Another metric's score for each line. Repeat it for each system."),
    ] = None,
    errors: Annotated[bool, Option("--errors", help="Count missing, repeated and invented words, by length.")] = False,
    by_position: Annotated[
        bool, Option("--by-position", help="Show the recall of words along short and long sentences.")
    ] = False,
    by_frequency: Annotated[
        bool, Option("--by-frequency", help="Show the recall of words by how often the training text has them.")
    ] = False,
    training_text: Annotated[
        str | None,
        Option(metavar="FILE", help="The target text in which --by-frequency counts. [default: the run's corpus]"),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="The system to test the others against. [default: the first]")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="The picture: .png, .svg or .pdf. Others add to its name. [default: by its kind]"),
    ] = None,
    figure_size: Annotated[
        str | None, Option(metavar="WxH", help="The pictures' exact size: 3.3x2.5 in inches, or 8x6cm.")
    ] = None,
    font: Annotated[str | None, Option(metavar="NAME", help="The pictures' font, such as serif.")] = None,
    font_size: Annotated[float | None, Option(metavar="POINTS", help="The pictures' font size. [default: 9]")] = None,
    table: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Write the tables: .csv, .md or .tex. Repeatable.")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page of curves, tables and sentences.")] = None,
    sentences: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write each line's translations and scores.")
    ] = None,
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
    """Score models or translations with BLEU and chrF, overall and by source length, and say what goes wrong.

    With neither -m nor --hyp, compares every run under runs/ that shares the newest run's test set.
    """
    from nmt.display.tables import check_table_path
    from nmt.evaluation.buckets import parse_edges
    from nmt.evaluation.comparison import evaluate
    from nmt.evaluation.given_scores import parse_scores
    from nmt.evaluation.labels import label_systems
    from nmt.evaluation.outputs import picture_paths

    analyses = {"errors": errors, "position": by_position, "frequency": by_frequency or training_text is not None}
    asks_for_picture = any(option is not None for option in (plot, figure_size, font, font_size))
    by_length = by_length or (asks_for_picture and not any(analyses.values()))
    has_source = src is not None or not ref
    kinds = {"length": by_length or buckets is not None or (has_source and bool(measure or encoder))} | analyses
    pictures = picture_paths([kind for kind in kinds if kinds[kind]], plot)
    if pictures:
        from nmt.display.pictures import Look, check_picture_path

        check_picture_path(next(iter(pictures.values())))
        look = Look.of(figure_size, font, font_size)
    tables = list(dict.fromkeys(table or []))
    for path in tables:
        check_table_path(path)
    if sentences and sentences.suffix.lower() != ".csv":
        raise UsageError(f"{sentences}: the name for --sentences must end in .csv")
    score_files = parse_scores(scores or [])
    outputs = [path for path in (*pictures.values(), *tables, html, sentences) if path]
    texts = [src, *(ref or []), *label_systems(files=hyp or []).values(), training_text]
    check_outputs(outputs, [data, *texts, *chain.from_iterable(score_files.values())])

    report = evaluate(
        models or [],
        hyp or [],
        data=data,
        source=src,
        references=ref or [],
        langs=langs,
        tokenize=tokenize,
        lowercase=lowercase,
        measures=measure or [],
        encoder=encoder,
        scores=score_files,
        by_length=by_length or (has_source and html is not None),
        errors=errors,
        by_position=by_position,
        by_frequency=by_frequency,
        training_text=training_text,
        buckets=None if buckets is None else parse_edges(buckets),
        baseline=baseline,
        columns=columns,
        encoding=encoding,
        device=device,
        threads=threads,
        **given(beam=beam, length_penalty=length_penalty, coverage_penalty=coverage_penalty),
    )
    if pictures:
        report.save_pictures(pictures, look)
    report.save(tables=tables, html=html, sentences=sentences)
    print(json.dumps(report.as_dict(), ensure_ascii=False) if as_json else report, flush=True)
    for message in report.notes:
        warn(message)
    if outputs:
        note(f"Wrote {', '.join(map(str, outputs))}")
