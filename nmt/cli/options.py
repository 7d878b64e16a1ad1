"""Options that several commands share."""

from typing import Annotated, Any

from typer import Option

Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]|mps", help="Where to compute.")]
Threads = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="CPU threads. [default: all free cores]")]
Beam = Annotated[int | None, Option(min=1, metavar="N", help="Beam width; 1 is greedy. [default: the run's]")]
LengthPenalty = Annotated[float | None, Option(metavar="ALPHA", help="Favours longer outputs. [default: the run's]")]
CoveragePenalty = Annotated[float | None, Option(metavar="BETA", help="Favours attending to the whole source.")]
Langs = Annotated[str | None, Option(metavar="SRC-TGT", help="The direction, such as en-de or en:pt-BR.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding of input files. [default: UTF-8]")]
Models = Annotated[
    list[str] | None,
    Option("--model", "-m", metavar="DIR", help="A run folder; several are an ensemble. [default: the newest run]"),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}
