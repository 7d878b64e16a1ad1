"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]|mps", help="Where to compute.")]
Threads = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="CPU threads. [default: all free cores]")]
Beam = Annotated[int | None, Option(min=1, max=1000, metavar="N", help="Beam width; 1 is greedy. [default: the run's]")]
LengthPenalty = Annotated[float | None, Option(metavar="ALPHA", help="Favours longer outputs. [default: the run's]")]
CoveragePenalty = Annotated[float | None, Option(metavar="BETA", help="Favours attending to the whole source.")]
Langs = Annotated[str | None, Option(metavar="SRC-TGT", help="The direction, such as en-de or en:pt-BR.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding of input files. [default: UTF-8]")]
Models = Annotated[
    list[str] | None,
    Option("--model", "-m", metavar="DIR", help="A run folder; several are an ensemble. [default: the newest run]"),
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here. [default: stdout]")]
Data = Annotated[
    list[str] | None,
    Option(metavar="SOURCE", help="A folder, a file, wmt14 ... wmt19, europarl, multi30k or hf:OWNER/NAME[:CONFIG]."),
]
ConfigName = Annotated[
    str | None, Option("--config", "-c", metavar="PRESET|FILE", help="Settings. [default: by the corpus's size]")
]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting, as model.layers=2.")]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}
