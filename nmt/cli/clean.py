"""`nmt clean`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmt.cli.options import Columns, Device, Encoding, Langs, Plugins, Threads
from nmt.cli.outputs import check_outputs, output_stream
from nmt.support.console import note
from nmt.support.errors import NmtError, UsageError


def command(
    source: Annotated[str, Argument(metavar="SOURCE", help="A corpus, as --data takes it.")],
    output: Annotated[Path, Option("--output", "-o", metavar="KEPT.tsv", help="For the good pairs; - is stdout.")],
    rejected: Annotated[Path | None, Option(metavar="FILE.tsv", help="Write the others here, with reasons.")] = None,
    model: Annotated[str | None, Option("--model", "-m", metavar="DIR", help="Also drop misaligned pairs.")] = None,
    langs: Langs = None,
    columns: Columns = None,
    encoding: Encoding = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Repair a corpus's training pairs, and drop the noise among them."""
    from nmt.cleaning.clean import judge_corpus, write_kept, write_rejected
    from nmt.corpora.corpus import as_given, open_corpus
    from nmt.corpora.identify import is_identifiable
    from nmt.decoding.translator import Translator
    from nmt.runs.opening import open_run_or_export
    from nmt.support.languages import same_languages

    for path in filter(None, (output, rejected)):
        if path.suffix.lower() not in ("", ".tsv", ".tab", ".txt"):
            raise UsageError(f"{path} would hold plain, tab-separated text: name it .tsv")
    files = [path for path in (output, rejected) if str(path) != "-"]
    if not files:
        raise UsageError("only one of --output and --rejected can be stdout")
    run = open_run_or_export(model) if model else None
    corpus = open_corpus(as_given([source]) or [], langs or (run.config.data.langs if run else None), encoding, columns)
    check_outputs(files, list(map(str, corpus.files)))
    if run and not same_languages(run.languages, corpus.languages):
        raise NmtError(f"{run.path} translates {'-'.join(run.languages)}, not {'-'.join(corpus.languages)}")
    verdicts = judge_corpus(corpus, Translator.load(run.path, device, threads) if run else None, threads)
    with output_stream(output) as file:
        write_kept(corpus, verdicts, file)
    if rejected:
        with output_stream(rejected) as file:
            write_rejected(corpus, verdicts, file)
    for text in corpus.notes:
        note(text)
    for language in [language for language in corpus.languages if not is_identifiable(language)]:
        note(f"The language of the {language} side was not checked: nmt cannot identify it. --langs names the two.")
    if corpus.splits["valid"] or corpus.splits["test"]:
        note("Only the training pairs were read. Leave validation and test sets as they are.")
    show = print if files == [output, rejected] else note  # If stdout has the pairs, it has nothing else.
    show("\n".join(verdicts.summary()))
