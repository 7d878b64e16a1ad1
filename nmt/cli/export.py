"""`nmt export`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmt.cli.options import Plugins
from nmt.support.console import note
from nmt.support.errors import UsageError, require_extra


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run folder.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The export's folder.")],
    int8: Annotated[bool, Option("--int8", help="A quarter of the size, and faster.")] = False,
    shortlist: Annotated[
        bool, Option("--shortlist", help="Faster still: int8, and search tries only the subwords that suit a sentence.")
    ] = False,
    with_test_set: Annotated[
        bool, Option("--with-test-set", help="Include the run's test sentences, for nmt eval.")
    ] = False,
    with_rare_text: Annotated[
        bool, Option("--with-rare-text", help="Export even if the vocabulary may hold whole sentences.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an export even if you edited its files.")] = False,
    plugins: Plugins = None,
) -> None:
    """Write a run as ONNX graphs, which translate without torch."""
    if str(output) == "-":
        raise UsageError("an export is a folder, and cannot go to stdout. Give -o a folder's name.")
    require_extra("export", "nmt export", "onnx", "onnxruntime", "onnxscript")
    from nmt.exporting.export import export
    from nmt.runs.folder import Run

    made = export(Run.open(run), output, int8 or shortlist, shortlist, with_test_set, overwrite, with_rare_text)
    size = sum(path.stat().st_size for path in output.iterdir() if path.is_file())
    note(f"Wrote {output}: {size / 1e6:.1f} MB. Its scores are in {made.card_file}")
    note(f"Next: nmt translate -m {shlex.quote(str(output))} FILE")
