"""`nmt clean`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmt.cli.options import Columns, Device, Encoding, Langs, Plugins, Threads
from nmt.cli.outputs import check_outputs
from nmt.support.console import note
from nmt.support.errors import NmtError, UsageError


def command(
    source: Annotated[str, Argument(metavar="SOURCE", help="A corpus, as --data takes it.")],
    output: Annotated[Path, Option("--output", "-o", metavar="KEPT.tsv", help="Write the good pairs here.")],
    rejected: Annotated[Path | None, Option(metavar="FILE.tsv", help="Write the others here, with reasons.")] = None,
    model: Annotated[str | None, Option("--model", "-m", metavar="DIR", help="Also drop misaligned pairs.")] = None,
    langs: Langs = None,
    columns: Columns = None,
    encoding: Encoding = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Drop the noise from a corpus's training pairs."""
    from nmt.cleaning.clean import judge_corpus, summary, write_pairs
    from nmt.corpora.corpus import as_given, open_corpus
    from nmt.corpora.identify import is_identifiable
    from nmt.decoding.translator import Translator
    from nmt.runs.folder import Run
    from nmt.support.languages import same_languages

    for path in filter(None, (output, rejected)):
        if path.suffix.lower() not in ("", ".tsv", ".tab", ".txt"):
            raise UsageError(f"{path} would hold plain, tab-separated text: name it .tsv")
    run = Run.open(model, or_export=True) if model else None
    corpus = open_corpus(as_given([source]) or [], langs or (run.config.data.langs if run else None), encoding, columns)
    check_outputs([output, rejected], list(map(str, corpus.files)))
    if run and not same_languages(run.languages, corpus.languages):
        raise NmtError(f"{run.path} translates {'-'.join(run.languages)}, not {'-'.join(corpus.languages)}")
    noise = judge_corpus(corpus, Translator.load(run.path, device, threads) if run else None, threads)
    write_pairs(corpus, noise, output, rejected=False)
    if rejected:
        write_pairs(corpus, noise, rejected, rejected=True)
    for text in corpus.notes:
        note(text)
    for language in [language for language in corpus.languages if not is_identifiable(language)]:
        note(f"The language of the {language} side was not checked: nmt cannot identify it. --langs names the two.")
    if corpus.splits["valid"] or corpus.splits["test"]:
        note("Only the training pairs were read. Leave validation and test sets as they are.")
    print("\n".join(summary(noise)))
