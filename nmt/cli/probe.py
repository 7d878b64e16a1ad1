"""`nmt probe`"""

import math
from collections.abc import Collection
from itertools import product
from typing import Annotated

from typer import BadParameter, Context, Option, Typer

from nmt.cli import probe_vector
from nmt.cli.lm import language_run, load_predictor
from nmt.cli.options import (
    AsJson,
    Device,
    Encoding,
    LanguageRun,
    Plugins,
    Seeds,
    Threads,
    kind_names,
    kind_option,
    parse_list,
    parse_seeds,
)
from nmt.cli.probe_steps import Plot, plot_path, print_and_plot, set_up_device
from nmt.settings.kinds import reads
from nmt.support.errors import UsageError

ALL_CELLS = "elman,gru,lstm,linear"
ONLY_WITH_RUNS = ("src", "ref", "length", "sentences", "encoding")
ONLY_WITHOUT_RUNS = ("cells", "radius", "memory_span", "steps", "width", "input_scale", "truncation", "seeds")
MAX_WIDTH, MAX_LENGTH = 4096, 100_000

Cells = Annotated[str, Option(metavar="CELL,...", help=f"The cells to test, from {', '.join(kind_names('cell'))}.")]
Widths = Annotated[str, Option(metavar="N,...", help="The hidden sizes to test.")]
Width = Annotated[int, Option(min=1, max=MAX_WIDTH, metavar="N", help="The hidden size.")]
Fresh = Annotated[bool, Option("--fresh", help="Ignore cached results, and train again.")]

app = Typer(help="Measure why recurrence forgets.", no_args_is_help=True, rich_markup_mode=None)


def _refuse_nan(value: float) -> float:
    if math.isnan(value):  # The checks of min and max let NaN through.
        raise BadParameter("nan is not a number")
    return value


@app.command()
def gradient(
    context: Context,
    cells: Cells = ALL_CELLS,
    radius: Annotated[
        str, Option(metavar="R,...|none", help="Also test Elman cells with these spectral radii.")
    ] = "1.1,3",
    memory_span: Annotated[
        int,
        Option(
            min=0,
            max=MAX_LENGTH,
            metavar="N",
            help="Also test gated cells with chrono initialisation for N steps; 0 for none.",
        ),
    ] = 100,
    steps: Annotated[int, Option(min=1, max=MAX_LENGTH, metavar="N", help="How many steps back to measure.")] = 100,
    width: Width = 64,
    input_scale: Annotated[
        float, Option(min=0, max=1e6, callback=_refuse_nan, metavar="X", help="The inputs' standard deviation.")
    ] = 1.0,
    truncation: Annotated[
        int | None, Option(min=1, metavar="N", help="Truncate backpropagation after N steps.")
    ] = None,
    seeds: Seeds = "5",
    models: Annotated[
        list[str] | None, Option("--model", "-m", metavar="[NAME=]DIR", help="Probe this run instead. Repeatable.")
    ] = None,
    src: Annotated[str | None, Option(metavar="FILE", help="With -m: sources. [default: the first run's]")] = None,
    ref: Annotated[str | None, Option(metavar="FILE", help="With -m: their translations.")] = None,
    length: Annotated[int, Option(min=1, metavar="N", help="With -m: take sources of about this many words.")] = 25,
    sentences: Annotated[int, Option(min=1, metavar="N", help="With -m: the number of sentences.")] = 100,
    encoding: Encoding = None,
    plot: Plot = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Measure the gradient that reaches a state k steps back.

    With -m, measure how strongly each source position influences each output of a trained run.
    """
    for name in ONLY_WITHOUT_RUNS if models else ONLY_WITH_RUNS:
        if getattr(context.get_parameter_source(name), "name", None) == "COMMANDLINE":
            raise UsageError(f"--{name.replace('_', '-')} {'does not go with' if models else 'needs'} -m")
    if (src is None) != (ref is None):
        raise UsageError("--src and --ref go together")
    cell_names = _names("--cells", cells, kind_names("cell"))
    seed_list = parse_seeds(seeds)
    wanted = "numbers between 0 and 1e6"
    radii = [] if radius == "none" else parse_list("--radius", radius, float, lambda r: 0 < r < 1e6, wanted)
    plot = plot_path("influence" if models else "gradient", plot)
    torch_device = set_up_device(device, threads)
    from nmt.probes.gradient import choose_setups, measure_gradients
    from nmt.probes.influence import measure_influence

    if models:
        files = {"source": src, "references": [ref] if ref else [], "encoding": encoding}
        found = measure_influence(models, length, sentences, torch_device, **files)
    else:
        setups = choose_setups(cell_names, radii, memory_span)
        found = measure_gradients(setups, steps, width, input_scale, truncation, seed_list, torch_device)
    print_and_plot(found, plot, as_json)


app.command()(probe_vector.vector)


@app.command()
def recall(
    cells: Cells = ALL_CELLS,
    init: Annotated[
        str, Option(metavar="standard,long", help="`long` is chrono initialisation, or for Elman an orthogonal matrix.")
    ] = "standard",
    distances: Annotated[str, Option(metavar="N,...", help="Steps from the item to the answer.")] = "5,10,20,40,80,160",
    truncations: Annotated[
        str, Option(metavar="N|none,...", help="Truncate backpropagation after this many steps.")
    ] = "5,20,none",
    widths: Widths = "16,64",
    updates: Annotated[int, Option(min=1, metavar="N", help="The most updates for each model.")] = 500,
    rate: Annotated[
        float, Option(min=0, max=10, callback=_refuse_nan, metavar="X", help="Adam's learning rate.")
    ] = 0.01,
    mixed: Annotated[bool, Option("--mixed", help="Train on all distances up to the tested one.")] = False,
    seeds: Seeds = "3",
    fresh: Fresh = False,
    plot: Plot = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Measure how far back a cell learns to recall one item among distractors."""
    truncation_steps = parse_list(
        "--truncations",
        truncations,
        lambda text: None if text == "none" else int(text),
        lambda steps: steps is None or steps > 0,
        "whole numbers above 0, or none",
    )
    cell_names = _names("--cells", cells, kind_names("cell"))
    inits = _names("--init", init, ("standard", "long"))
    grid = product(cell_names, inits, _counts("--widths", widths, MAX_WIDTH), truncation_steps)
    tested = _counts("--distances", distances, MAX_LENGTH)
    seed_list = parse_seeds(seeds)
    plot = plot_path("recall", plot)
    from nmt.probes.recall import measure_recall
    from nmt.probes.sweep import Sweep

    sweep = Sweep(set_up_device(device, threads), threads, fresh)
    print_and_plot(measure_recall(sweep, grid, tested, seed_list, updates, rate, mixed), plot, as_json)


@app.command()
def capacity(
    attention: Annotated[str, Option(metavar="TYPE,...", help="Attention types, as in `nmt train`.")] = "none,bahdanau",
    cell: Annotated[str, kind_option("cell", "The recurrent cell.")] = "lstm",
    widths: Widths = "8,32,128",
    lengths: Annotated[str, Option(metavar="N,...", help="Sequence lengths to test.")] = "2,3,4,6,8,12,16,24,32,48,64",
    max_tokens: Annotated[int, Option(min=1, metavar="N", help="Target tokens to train each model on.")] = 1_000_000,
    seeds: Seeds = "1",
    fresh: Fresh = False,
    plot: Plot = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Find the longest random sequence that an encoder-decoder can copy."""
    attentions = _names("--attention", attention, kind_names("attention"))
    sizes = _counts("--widths", widths, MAX_WIDTH)
    if without_cell := [name for name in attentions if not reads(name, "cell")]:
        raise UsageError(f"--attention {without_cell[0]} has no recurrent state, whose width this probe varies")
    if any(size % 2 for size in sizes):
        raise UsageError("--widths must be even: each of the encoder's two directions gets half")
    tested = _counts("--lengths", lengths, 4096)
    seed_list = parse_seeds(seeds)
    plot = plot_path("capacity", plot)
    from nmt.probes.capacity import measure_capacity
    from nmt.probes.sweep import Sweep

    sweep = Sweep(set_up_device(device, threads), threads, fresh)
    print_and_plot(
        measure_capacity(sweep, product(attentions, [cell], sizes), tested, max_tokens, seed_list), plot, as_json
    )


@app.command()
def associate(
    kinds: Annotated[
        str, Option(metavar="NAME,...", help="The models to test: names of cells, and `attention`.")
    ] = f"{ALL_CELLS},memory,attention",
    pairs: Annotated[str, Option(metavar="N,...", help="Numbers of pairs to test.")] = "1,2,4,8,16,32,64,128,256",
    width: Width = 64,
    updates: Annotated[int, Option(min=1, metavar="N", help="Updates to train each model for.")] = 2000,
    seeds: Seeds = "1",
    fresh: Fresh = False,
    plot: Plot = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Measure how many key-value pairs a vector state, a matrix state and attention can hold."""
    names = _names("--kinds", kinds, [*kind_names("cell"), "attention"])
    seed_list = parse_seeds(seeds)
    tested = _counts("--pairs", pairs, 256)
    plot = plot_path("associate", plot)
    from nmt.probes.associate import measure_association
    from nmt.probes.sweep import Sweep

    sweep = Sweep(set_up_device(device, threads), threads, fresh)
    print_and_plot(measure_association(sweep, names, width, tested, updates, seed_list), plot, as_json)


@app.command()
def context(
    model: LanguageRun = None,
    text: Annotated[
        str | None, Option(metavar="FILE", help="The text to predict. [default: the run's held-out text]")
    ] = None,
    lengths: Annotated[
        str, Option(metavar="K,...", help="Context lengths, in tokens.")
    ] = "1,2,4,8,16,32,64,128,256,512",
    predictions: Annotated[int, Option(min=2, max=MAX_LENGTH, metavar="N", help="Tokens to predict.")] = 1000,
    encoding: Encoding = None,
    plot: Plot = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Measure how much context a trained language model uses, and plot its gates over a passage."""
    from nmt.lm.text import text_lines
    from nmt.runs.folder import HELD_OUT_FILE

    tested = _counts("--lengths", lengths, MAX_LENGTH)
    plot = plot_path("context", plot)
    run = language_run(model)
    lines = text_lines(text, encoding) if text else text_lines(run.path / HELD_OUT_FILE, None)
    from nmt.probes.context import measure_context

    found = measure_context(load_predictor(run, device, threads), run.name, lines, tested, predictions)
    print_and_plot(found, plot, as_json)


@app.command()
def speed(
    lengths: Annotated[str, Option(metavar="N,...", help="Sequence lengths.")] = "4,16,64,256,1024,4096,16384",
    tokens: Annotated[
        int, Option(min=1, max=2**24, metavar="N", help="Tokens in each timed pass, at every length.")
    ] = 16384,
    width: Width = 64,
    repeats: Annotated[int, Option(min=1, metavar="N", help="Passes to take the median of.")] = 5,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The seed for weights and inputs.")] = 1,
    plot: Plot = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Measure time against sequence length, for a step-by-step loop and for a parallel scan."""
    tested = _counts("--lengths", lengths, 2**24)
    plot = plot_path("speed", plot)
    if tested[-1] > tokens:
        raise UsageError(f"a sequence of {tested[-1]:,} does not fit in --tokens {tokens}: give shorter --lengths")
    from nmt.probes.speed import measure_speed

    print_and_plot(measure_speed(tested, tokens, width, repeats, seed, set_up_device(device, threads)), plot, as_json)


def _names(flag: str, text: str, known: Collection[str]) -> list[str]:
    return parse_list(flag, text, str, known.__contains__, f"some of {', '.join(known)}")


def _counts(flag: str, text: str, most: int) -> list[int]:
    return sorted(parse_list(flag, text, int, lambda count: 1 <= count <= most, f"whole numbers from 1 to {most}"))
