"""Options that several commands share."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import BadParameter, Option

import nmt
from nmt.settings.kinds import ALIASES, REGISTRIES
from nmt.settings.shipped import preset_files
from nmt.support.errors import UsageError

MOST_SEEDS = 100
T = TypeVar("T")


def _load_plugins(files: list[Path] | None) -> list[Path] | None:
    for file in files or []:
        nmt.load_plugin(file)
    return files


def kind_names(setting: str) -> list[str]:
    """Returns the valid names for the setting `attention`, `score` or `cell`, with those of the loaded plug-ins."""
    return [*REGISTRIES[setting], *(ALIASES if setting == "attention" else ())]


def kind_option(setting: str, help: str) -> Any:
    """Returns an option that takes one of the `kind_names` of a setting."""

    def known(name: str | None) -> str | None:
        if name not in (None, *kind_names(setting)):
            raise BadParameter(f"{name!r} is not one of {', '.join(kind_names(setting))}. Your own needs --plugin.")
        return name

    return Option(metavar=f"[{'|'.join(kind_names(setting))}]", callback=known, help=help)


Plugins = Annotated[  # Eager, so that a plug-in's names are registered before the other flags are checked.
    list[Path] | None,
    Option(
        "--plugin",
        metavar="FILE",
        callback=_load_plugins,
        is_eager=True,
        help="A Python file with your own attention, score function or cell. Repeatable.",
    ),
]
Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]|mps", help="Where to compute.")]
Threads = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="CPU threads. [default: all free cores]")]
Beam = Annotated[int | None, Option(min=1, max=1000, metavar="N", help="Beam width; 1 is greedy. [default: the run's]")]
LengthPenalty = Annotated[
    float | None, Option(metavar="ALPHA", help="Higher values favour longer outputs. [default: the run's]")
]
CoveragePenalty = Annotated[
    float | None, Option(metavar="BETA", help="Higher values favour outputs that attend to the whole source.")
]
Langs = Annotated[str | None, Option(metavar="SRC-TGT", help="Source and target language, as en-de or en:pt-BR.")]
Columns = Annotated[
    str | None, Option(metavar="SRC,TGT", help="A table's source and target columns: header names, or numbers from 1.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding of input files. [default: UTF-8]")]
Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        "-m",
        metavar="DIR",
        help="A run, an export or hf:OWNER/NAME. Several are an ensemble. [default: the newest run]",
    ),
]
Translators = Annotated[
    list[str] | None,
    Option(
        "--model",
        "-m",
        metavar="DIR",
        help="A run, an export, a pretrained model or hf:OWNER/NAME. Runs form ensembles. [default: the newest run]",
    ),
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here. [default: stdout]")]
Data = Annotated[
    list[str] | None,
    Option(metavar="SOURCE", help="A folder, a file, wmt14 ... wmt19, europarl, multi30k or hf:OWNER/NAME[:CONFIG]."),
]
_CONFIG_HELP = f"A YAML file of settings, or a preset: {', '.join(preset_files())}. [default: by corpus and device]"
_SET_HELP = "One setting, as model.layers=2. The keys are in docs/settings.md, and in any run's config.yaml."
ConfigName = Annotated[str | None, Option("--config", "-c", metavar="PRESET|FILE", help=_CONFIG_HELP)]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help=_SET_HELP)]
MaxPairs = Annotated[int | None, Option(min=1, metavar="N", help="Train on a sample of N pairs of the corpus.")]
MaxTokens = Annotated[int | None, Option(min=1, metavar="N", help="How long to train, in target tokens.")]
MaxSteps = Annotated[int | None, Option(min=1, metavar="N", help="How long to train, in updates.")]
Epochs = Annotated[float | None, Option(metavar="N", help="How long to train, in passes over the corpus.")]
MaxMinutes = Annotated[float | None, Option(min=0, metavar="M", help="Stop after M minutes; --resume continues.")]
Resume = Annotated[bool, Option("--resume", help="Continue from the last checkpoint, if there is one.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the run in the folder.")]
Init = Annotated[Path | None, Option(metavar="DIR", help="Start from this run's weights and vocabulary.")]
TrainingSeed = Annotated[
    int | None, Option(min=0, metavar="N", help="The seed for weights, batches and dropout. [default: 1]")
]
LanguageRun = Annotated[
    str | None, Option("--model", "-m", metavar="DIR", help="A run folder. [default: the newest language model]")
]
Buckets = Annotated[
    str | None, Option(metavar="10,20,30", help="The source lengths at which the buckets end. [default: 10,20,...,60]")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]
Seeds = Annotated[str, Option(metavar="N|A,B,...", help="N runs seeds 1 to N; a list with a comma runs those seeds.")]


def parse_list(flag: str, text: str, read: Callable[[str], T], is_valid: Callable[[T], bool], wanted: str) -> list[T]:
    """Parses a comma-separated list, and drops repeats. `wanted` describes valid values, for the error message."""
    with suppress(ValueError):
        values = list(dict.fromkeys(map(read, text.replace(",", " ").split())))
        if values and all(map(is_valid, values)):
            return values
    raise UsageError(f"{flag} takes {wanted}, with commas between them, not {text!r}")


def parse_seeds(text: str) -> list[int]:
    seeds = parse_list("--seeds", text, int, lambda seed: 0 <= seed < 2**32, "a count, or whole numbers")
    if "," in text or len(seeds) > 1:
        return seeds
    if not 1 <= seeds[0] <= MOST_SEEDS:
        raise UsageError(f"--seeds N runs seeds 1 to N, at most {MOST_SEEDS}. For that one seed: --seeds {seeds[0]},")
    return list(range(1, seeds[0] + 1))


def parse_lines(ranges: str | None, count: int) -> list[int]:
    """Returns the indices, from 0, that `--lines` selects among `count` lines."""
    if ranges is None:
        return list(range(count))
    chosen: list[int] = []
    for part in ranges.split(","):
        if not (match := re.fullmatch(r" *([0-9]{1,12})(-([0-9]{1,12})?)? *", part)):
            raise UsageError(f"--lines takes numbers and ranges, such as 3,10-20,50-, not {part!r}")
        first = int(match[1])
        last = int(match[3] or count) if match[2] else first
        if not 1 <= first <= last <= count:
            raise UsageError(f"--lines {part}: the text has lines 1 to {count}")
        chosen += range(first - 1, last)
    return list(dict.fromkeys(chosen))


def given(**options: Any) -> dict[str, Any]:
    """Returns the options that the user set: those that are not None."""
    return {name: value for name, value in options.items() if value is not None}
