"""`nmt score`"""

from operator import methodcaller
from typing import Annotated

from typer import Option

from nmt.cli.options import Device, Encoding, Models, Output, Plugins, Threads
from nmt.cli.outputs import check_outputs, write_results
from nmt.support.errors import NmtError


def command(
    src: Annotated[str, Option(metavar="FILE", help="The source text; - is stdin.")],
    ref: Annotated[str, Option("--ref", "--tgt", metavar="FILE", help="The translations to score.")],
    models: Models = None,
    output: Output = None,
    per_token: Annotated[bool, Option("--per-token", help="Add each subword and its log-probability.")] = False,
    jsonl: Annotated[bool, Option("--jsonl", help="Print a JSON object for each pair.")] = False,
    encoding: Encoding = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Print the log-probability of each given translation.

    Logarithms are natural. The overall perplexity goes to stderr.
    """
    from nmt.evaluation.texts import read_files
    from nmt.runs.opening import choose_runs

    runs = choose_runs(models)
    check_outputs([output], [src, ref])
    sources, targets = read_files([("--src", src), ("--ref", ref)], encoding)
    if not sources:
        raise NmtError(f"there is nothing to score: {src} is empty")

    from nmt.decoding.streams import score_lines
    from nmt.decoding.translator import Translator

    translator = Translator.load([run.path for run in runs], device, threads)
    form = methodcaller("as_json") if jsonl else methodcaller("as_text", per_token)
    write_results(output, score_lines(translator, sources, targets), form, "scoring", len(sources))
