"""`nmt lm`"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from nmt.cli.options import (
    AsJson,
    Assignments,
    Device,
    Encoding,
    Epochs,
    Init,
    LanguageRun,
    MaxMinutes,
    MaxSteps,
    MaxTokens,
    Overwrite,
    Plugins,
    Resume,
    Threads,
    TrainingSeed,
    given,
    kind_option,
)
from nmt.settings.shipped import preset_files
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import JSON_FORMAT

if TYPE_CHECKING:
    from nmt.lm.predictor import Predictor
    from nmt.runs.folder import Run

LONGEST_SAMPLE = 10_000_000
_CONFIG_HELP = f"A YAML file of settings, or a preset: {', '.join(preset_files('language'))}. [default: by the unit]"

app = Typer(help="Train a language model, sample from it and score text.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def train(
    source: Annotated[str, Argument(metavar="SOURCE", help="A text file, or a folder of train, valid and test files.")],
    cell: Annotated[str | None, kind_option("cell", "The recurrent cell. [default: the preset's]")] = None,
    unit: Annotated[
        Literal["characters", "subwords"] | None, Option(help="What a token is. [default: characters]")
    ] = None,
    encoding: Encoding = None,
    config: Annotated[str | None, Option("--config", "-c", metavar="PRESET|FILE", help=_CONFIG_HELP)] = None,
    assignments: Assignments = None,
    max_tokens: MaxTokens = None,
    max_steps: MaxSteps = None,
    epochs: Epochs = None,
    max_minutes: MaxMinutes = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder. [default: runs/TEXT-UNIT-CELL]")] = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    init: Init = None,
    seed: TrainingSeed = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Train a language model on a text."""
    from nmt.settings.layers import build_config, parse_assignments
    from nmt.support.errors import as_usage

    init_path = str(init) if init else None
    training = given(max_tokens=max_tokens, max_steps=max_steps, epochs=epochs, seed=seed, init=init_path)
    flags = given(**{"data.sources": [source], "data.unit": unit, "data.encoding": encoding, "model.cell": cell})
    flags |= {f"training.{name}": value for name, value in training.items()}
    with as_usage():
        build_config(flags)
    choices = [flags, parse_assignments(assignments or [])]
    from nmt.lm.train import plan_language
    from nmt.training.launch import launch

    launch(partial(plan_language, config, choices, out, resume), resume, overwrite, max_minutes, device, threads)


@app.command()
def sample(
    model: LanguageRun = None,
    prompt: Annotated[str, Option(metavar="TEXT", help="Text for the model to continue.")] = "",
    length: Annotated[int, Option(min=0, max=LONGEST_SAMPLE, metavar="N", help="How many tokens to generate.")] = 300,
    temperature: Annotated[
        float | None, Option(metavar="T", help="Below 1 favours likely tokens. [default: 1]")
    ] = None,
    top_k: Annotated[int | None, Option(min=1, metavar="K", help="Sample among the K likeliest tokens.")] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="The seed for sampling. [default: 1]")] = None,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Generate text with a language model."""
    from nmt.runs.folder import search_settings
    from nmt.support.text import composed

    run = language_run(model)
    settings = search_settings([run], given(temperature=temperature, top_k=top_k, seed=seed))
    if prompt != prompt.encode(errors="replace").decode():
        raise UsageError("--prompt is not text in this terminal's encoding")
    predictor = load_predictor(run, device, threads)
    sys.stdout.write(prompt)
    for text in predictor.sample(composed(prompt.replace("\r\n", "\n")), length, settings):
        print(text, end="", flush=True)
    print()


@app.command()
def score(
    file: Annotated[str, Argument(metavar="FILE", help="A text; - is stdin.")],
    model: LanguageRun = None,
    encoding: Encoding = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Score without the neural cache of recent tokens.")] = False,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Print a language model's loss and perplexity on a text."""
    from nmt.display.runs import text_score_lines
    from nmt.lm.text import text_lines, with_progress
    from nmt.support.text import display_name

    predictor = load_predictor(language_run(model), device, threads)
    if no_cache:
        predictor.cache_size = 0
    found = predictor.score(with_progress(text_lines(file, encoding), "scoring"))
    if not found.tokens:
        raise NmtError(f"there is nothing to score: {display_name(file)} is empty")
    figures = found.as_json()
    print(json.dumps({"format": JSON_FORMAT, **figures}) if as_json else "\n".join(text_score_lines(figures)))


def language_run(path: str | None) -> "Run":
    from nmt.runs.opening import choose_runs

    return choose_runs([path] if path else None, "language")[0]


def load_predictor(run: "Run", device: str, threads: int | None) -> "Predictor":
    from nmt.lm.predictor import Predictor
    from nmt.support.hardware import find_device, use_threads

    use_threads(threads)
    return Predictor.load(run, find_device(device))
