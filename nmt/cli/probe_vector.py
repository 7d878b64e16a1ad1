"""`nmt probe vector`"""

from typing import Annotated

from typer import Option

from nmt.cli.options import AsJson, Buckets, Device, Encoding, Plugins, Threads
from nmt.cli.probe_steps import Plot, plot_path, print_and_plot, set_up_device


def vector(
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            metavar="[NAME=]DIR",
            help="A recurrent run, or a folder of them. Repeatable. [default: the newest run]",
        ),
    ] = None,
    src: Annotated[
        str | None, Option(metavar="FILE", help="Sentences to test on. [default: the first run's test set]")
    ] = None,
    train: Annotated[
        str | None, Option(metavar="FILE", help="Sentences to fit the probes on. [default: the first run's corpus]")
    ] = None,
    sentences: Annotated[
        int, Option(min=100, max=50_000, metavar="N", help="The most sentences to fit the probes on.")
    ] = 12_000,
    buckets: Buckets = None,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="The seed for the samples and the untrained encoder.")
    ] = 1,
    encoding: Encoding = None,
    plot: Plot = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Measure what an encoder's final state holds of a sentence: its length, its words, their places and their order.

    The controls are an untrained encoder and the mean of the embeddings.
    """
    from nmt.evaluation.buckets import DEFAULT_EDGES, check_edges, parse_edges
    from nmt.evaluation.groups import expand_folders
    from nmt.evaluation.labels import label_systems
    from nmt.runs.folder import Run
    from nmt.runs.opening import choose_runs

    edges = DEFAULT_EDGES if buckets is None else parse_edges(buckets)
    check_edges(edges)
    plot = plot_path("vector", plot, [src, train])
    specs = [model.spec for model in expand_folders(models or [], by_test_set=src is None)]
    specs = specs or [str(run.path) for run in choose_runs(None)]
    runs = {name: Run.open(path) for name, path in label_systems(specs).items()}
    from nmt.probes.vector.measure import measure_vectors
    from nmt.probes.vector.sentences import SentenceRequest

    request = SentenceRequest(src, train, encoding, sentences)
    print_and_plot(measure_vectors(runs, request, edges, seed, set_up_device(device, threads)), plot, as_json)
