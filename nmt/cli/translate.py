"""`nmt translate`"""

import sys
from contextlib import nullcontext
from operator import methodcaller
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from nmt.cli.options import (
    Beam,
    Columns,
    CoveragePenalty,
    Device,
    Encoding,
    Langs,
    LengthPenalty,
    Output,
    Plugins,
    Threads,
    Translators,
    given,
)
from nmt.cli.outputs import check_outputs, output_stream, write_document, write_results
from nmt.support.console import counted, note
from nmt.support.errors import NmtError, UsageError
from nmt.support.text import display_name, format_of
from nmt.text.formats import DATA_SUFFIXES, PLAIN, Format, format_by_name, named, read_document


def command(
    file: Annotated[str, Argument(metavar="[FILE]", help="Text or a document; absent or - is stdin.")] = "-",
    models: Translators = None,
    langs: Langs = None,
    output: Output = None,
    beam: Beam = None,
    n_best: Annotated[
        int | None, Option(min=1, max=1000, metavar="N", help="Print each line's N best translations, in Moses format.")
    ] = None,
    scores: Annotated[bool, Option("--scores", help="Add each translation's score.")] = False,
    align: Annotated[bool, Option("--align", help="Add the word alignment, in Pharaoh format.")] = False,
    jsonl: Annotated[bool, Option("--jsonl", help="Print a JSON object for each translation.")] = False,
    format: Annotated[
        Format | None,
        Option(metavar="NAME", help=f"One of {', '.join(get_args(Format))}. [default: by the file's name and layout]"),
    ] = None,
    split: Annotated[
        bool | None,
        Option("--split/--no-split", help="Split text into sentences, or take each line whole. [default: split]"),
    ] = None,
    review: Annotated[
        Path | None, Option(metavar="FILE.tsv", help="List the translations to check, each with the reason.")
    ] = None,
    glossary: Annotated[
        Path | None, Option(metavar="FILE", help="A table of terms, each with the translation that it must get.")
    ] = None,
    columns: Columns = None,
    length_penalty: LengthPenalty = None,
    coverage_penalty: CoveragePenalty = None,
    sample: Annotated[bool, Option("--sample", help="Draw translations at random instead of searching.")] = False,
    temperature: Annotated[float | None, Option(metavar="T", help="Sample, at this temperature.")] = None,
    top_k: Annotated[int | None, Option(min=1, metavar="K", help="Sample among the K likeliest subwords.")] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="The seed for sampling. [default: 1]")] = None,
    batch_size: Annotated[int | None, Option(min=1, metavar="N", help="Sentences in a batch.")] = None,
    encoding: Encoding = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Translate text or a document, from a file or stdin."""
    from nmt.runs.opening import choose_runs, open_translators

    per_line_flags = {"--n-best": n_best, "--scores": scores, "--align": align, "--jsonl": jsonl}
    per_line_flag = next((flag for flag, value in per_line_flags.items() if value), None)
    format = _chosen_format(file, format, split, per_line_flag)
    if file != "-" and not Path(file).exists():
        raise NmtError(f"cannot read {file}: no such file")
    if str(review) == "-" and str(output or "-") == "-":
        raise UsageError("--review - needs -o FILE, or the two would be mixed on stdout")
    if format == "docx" and str(output or "-") == "-" and sys.stdout.isatty():
        raise UsageError("a Word document cannot be shown in a terminal. Name the new one with -o FILE.docx")
    if output and output.suffix and (format_by_name(output) == "docx") != (format == "docx"):
        raise UsageError(f"a translation has the format of its source, so {display_name(file)} cannot become {output}")
    runs = open_translators(models or choose_runs(None), langs)
    check_outputs([output, review], [file, *([str(glossary)] if glossary else [])])
    if align:
        runs[0].require_own("--align")
    if align and not any(run.has_attention for run in runs):
        raise NmtError(f"--align needs attention, and {runs[0].path} has none")
    document = None if format in PLAIN else read_document(file, format, encoding, runs[0].languages)

    from nmt.decoding.review import Review
    from nmt.decoding.streams import TranslationStream
    from nmt.decoding.terms import read_glossary
    from nmt.decoding.translator import Translator
    from nmt.text.draft import Draft

    search = given(beam=beam, length_penalty=length_penalty, coverage_penalty=coverage_penalty, seed=seed)
    if sample or temperature is not None or top_k:
        search |= given(sample=True, temperature=temperature, top_k=top_k)
    terms = read_glossary((glossary, columns), runs[0], encoding) if glossary else None
    translator = Translator.load(runs, device, threads, batch_size, terms, **search)
    if runs[0].config.data.is_demo:
        note("This model knows only the built-in grammar, and its few words.")
    rules = translator.rules(split)
    with output_stream(review) if review else nullcontext() as table:
        reviewer = Review(runs[0], rules, table)
        stream = TranslationStream(translator, rules, reviewer, n_best or 1, align)
        if document:
            with named(file):
                draft = Draft(document, rules)
                translations = translator.translate_draft(draft)
                written = draft.written(translations)
            write_document(output, written)
            reviewer.check([(draft, translations)])
            if not draft.sentences:
                note(f"Nothing in {display_name(file)} is to be translated.")
        else:
            if jsonl:
                write = methodcaller("as_json")
            elif n_best:
                write = methodcaller("as_moses")
            else:
                write = methodcaller("as_text", scores)
            write_results(output, stream.results(file, format, encoding, error_records=jsonl), write, "translating")
    reviewer.conclude(review)
    if stream.refused:
        raise NmtError(f"{counted(stream.refused, 'line')} got an error record in place of a translation")


def _chosen_format(file: str, asked: Format | None, split: bool | None, per_line_flag: str | None) -> Format | None:
    """Returns the format in which to read the file, or None for plain text whose layout decides.

    `per_line_flag` is a given flag, if any, that asks for a result for each line.
    """
    format = asked or format_by_name(file)
    if not asked and file != "-" and Path(file).is_file() and format_of(Path(file)) in DATA_SUFFIXES:
        advice = "If it is plain text all the same, pass --format lines."
        raise NmtError(f"{file} is in a format that nmt does not translate, and its syntax would be lost. {advice}")
    if not per_line_flag:
        return "lines" if format is None and split is False else format
    if asked not in (None, "lines") or (not asked and format not in (None, "markdown", "html")):
        raise UsageError(f"{per_line_flag} gives a result for each line, so it does not go with the format {format}")
    if format and not asked:
        note(f"With {per_line_flag}, {file} is read as plain lines, and not as {format}.")
    return "lines"
