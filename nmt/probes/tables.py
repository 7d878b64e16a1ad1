"""What the probes found, as tables."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from statistics import median
from typing import Any

import numpy as np

from nmt.display.tables import Table
from nmt.probes import associate, capacity, context, recall
from nmt.probes.influence import PARTS
from nmt.probes.sweep import Measurement, Row
from nmt.probes.vector.tables import vector_tables
from nmt.support.console import counted

SHOWN_STEPS = (5, 10, 20, 50, 100, 200, 500, 1000)
METHOD_NAMES = {"linear_loop": "linear, step loop", "linear_scan": "linear, scan", "lstm": "lstm, as in training"}


def grouped(rows: Sequence[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    """In the order of first appearance."""
    return {value: [row for row in rows if key(row) == value] for value in dict.fromkeys(map(key, rows))}


def cell_name(row: Row) -> str:
    if row.get("radius") is not None:
        return f"{row['cell']}, radius {row['radius']:g}"
    if row.get("memory_span"):
        return f"{row['cell']}, chrono {row['memory_span']}"
    return row["cell"] + ", long init" * (row.get("init") == "long")


def gradient_table(rows: Sequence[Row]) -> Table:
    last = len(rows[0]["sizes"]) - 1
    steps = [*(step for step in SHOWN_STEPS if step < last), last]
    cells, notes = [], []
    for row in rows:
        name, end, sizes = cell_name(row), row["end"], row["sizes"]
        radius = f"{max(row['spectral_radius']):.2f}" if row["spectral_radius"] else "-"
        factor = "-" if row["factor"] is None else f"{row['factor']:.3f}"
        shown = [end["cause"] if sizes[step] is None else f"{sizes[step]:.2g}" for step in steps]
        cells.append([name, radius, factor, *shown])
        if end:
            notes.append(f"{name}: {end['cause']} from step {end['step']}")
    header = ["cell", "spectral radius", "factor a step", *(f"k={step}" for step in steps)]
    return Table("The gradient k steps back, relative to that at the last step", header, cells, notes)


def influence_table(rows: Sequence[Row]) -> Table:
    cells = []
    for part in range(PARTS):
        sizes = [f"{row['strongest'][part]:.3g} ({row['strongest_share'][part]:.0%})" for row in rows]
        cells.append([f"{100 * part // PARTS}-{100 * (part + 1) // PARTS}%", *sizes])
    title = (
        "The gradient at the source subword that moves an output most (and as a fraction of the sum over all subwords)"
    )
    words = rows[0]["source_words"]
    span = " to ".join(map(str, sorted({min(words), max(words)})))
    note = f"Of the reference subword's log-odds. Means over {len(words)} sources of {span} words."
    return Table(title, ["place in the output", *(row["name"] for row in rows)], cells, [note])


def _cliff(row: Row) -> str:
    solved, failed = row["solved_up_to"], row["fails_at"]
    return f"{solved}-{failed}" if solved and failed else f"past {solved}" if solved else f"below {failed}"


def cliff_movement(rows: Sequence[Row], factor: str) -> str | None:
    """From the smallest `factor` to the largest, with the other at its largest, where that limits least."""
    other = "width" if factor == "truncation" else "truncation"
    ordered = sorted(rows, key=lambda row: (row[other] or math.inf, row[factor] or math.inf))
    first, *rest = (row for row in ordered if row[other] == ordered[-1][other])
    if not rest:
        return None
    before, after = _cliff(first), _cliff(rest[-1])
    move = f"stays ({before})" if before == after else f"moves from {before} to {after}"
    return f"{move} as the {factor} goes from {first[factor]} to {rest[-1][factor] or 'none'}"


def recall_table(rows: Sequence[Row], settings: Row) -> Table:
    cuts = list(grouped(rows, itemgetter("truncation")))
    cells = [
        [name, str(width), *map(_cliff, group)]
        for (name, width), group in grouped(rows, lambda row: (cell_name(row), row["width"])).items()
    ]
    notes = [
        f"Between the last distance with a median accuracy of {recall.SOLVED:.0%} "
        f"over {counted(len(settings['seeds']), 'seed')}, and the next. "
        f"Each model had up to {counted(settings['updates'], 'update')} at rate {settings['rate']:g}, on "
        + ("all distances up to its own." if settings["mixed"] else "its own distance alone.")
    ]
    for name, group in grouped(rows, cell_name).items():
        if moves := [move for factor in ("truncation", "width") if (move := cliff_movement(group, factor))]:
            notes.append(f"{name}: it {', and '.join(moves)}.")
    header = ["cell", "width", *(f"cut at {cut}" if cut else "no cut" for cut in cuts)]
    return Table("The cliff, in steps", header, cells, notes)


def copy_accuracies(seeds: Sequence[Row]) -> np.ndarray:
    """(lengths, seeds)"""
    return np.transpose([[copy["accuracy"] for copy in row["copies"]] for row in seeds])


def capacity_table(rows: Sequence[Row], settings: Row) -> Table:
    lengths = [copy["length"] for copy in rows[0]["copies"]]

    def carried(row: Row) -> str:
        longest = row["longest_carried"]
        return f"{longest}+" if longest == lengths[-1] else str(longest) if longest else f"below {lengths[0]}"

    cells = []
    for (attention, width), seeds in grouped(rows, itemgetter("attention", "width")).items():
        trained = ", ".join(str(row["trained_up_to"]) for row in seeds)
        medians = [f"{median(by_seed):.2f}" for by_seed in copy_accuracies(seeds)]
        cells.append([attention, str(width), ", ".join(map(carried, seeds)), trained, *medians])
    notes = [
        f"Carried: the longest length at which {capacity.CARRIED:.0%} of the symbols are right, for each seed.",
        f"Training lengths grow as they are mastered, over {settings['max_tokens']:,} tokens. Past `trained up to` a "
        "model has seen nothing, and a larger budget may move both figures.",
    ]
    header = ["attention", "width", "carried", "trained up to", *map(str, lengths)]
    return Table("Symbols copied rightly, by length", header, cells, notes)


def association_accuracies(seeds: Sequence[Row]) -> np.ndarray:
    """(numbers of pairs, seeds)"""
    return np.transpose([[test["accuracy"] for test in row["tests"]] for row in seeds])


def numbers_held(row: Row) -> str:
    test = row["tests"][0]
    by_pair = row["kind"] == associate.ATTENTION
    return f"{test['numbers_held'] // test['pairs']:,} a pair" if by_pair else f"{test['numbers_held']:,}"


def association_table(rows: Sequence[Row], settings: Row) -> Table:
    cells = []
    for kind, seeds in grouped(rows, itemgetter("kind")).items():
        trained = ", ".join(str(row["trained_up_to"]) for row in seeds)
        medians = [f"{median(by_seed):.2f}" for by_seed in association_accuracies(seeds)]
        cells.append([kind, numbers_held(seeds[0]), trained, *medians])
    note = (
        f"Width {settings['width']}; chance is {associate.CHANCE:.2f}. Training pairs grow as they are mastered, "
        f"over {counted(settings['updates'], 'update')}: past `trained up to` a model has seen nothing."
    )
    header = ["kind", "numbers held", "trained up to", *map(str, settings["pairs"])]
    return Table("Values recalled rightly, by the number of pairs", header, cells, [note])


def context_table(rows: Sequence[Row], settings: Row) -> Table:
    (row,) = rows
    cells = [
        [f"{one['length']:,}", f"{one['loss']:.3f}", f"{one['excess']:+.3f}", f"{one['error']:.3f}"]
        for one in row["contexts"]
    ]
    cells.append(["all", f"{row['loss']:.3f}", "", ""])
    reach = f"from {counted(row['reach'], 'token')} on" if row["reach"] else "at none of these lengths"
    note = (
        f"Nats a token, over the same {counted(settings['predictions'], 'prediction')}. "
        f"The loss is within {context.NEGLIGIBLE} of that with all the text {reach}."
    )
    header = ["k", "loss", "above all", "standard error"]
    return Table(f"The loss of {row['name']}, given only the last k tokens", header, cells, [note])


def speed_table(rows: Sequence[Row]) -> Table:
    cells = []
    for row in rows:
        times = [f"{1000 * seconds:,.1f}" for seconds in row["seconds"].values()]
        cells.append([f"{row['length']:,}", f"{row['sequences']:,}", *times])
    difference = max(row["scan_difference"] for row in rows)
    note = f"The scan's outputs differ from the loop's by at most {difference:.1g}."
    header = ["length", "sequences", *(METHOD_NAMES[method] for method in rows[0]["seconds"])]
    return Table("Milliseconds for a forward and backward pass", header, cells, [note])


def tables_of(found: Measurement) -> list[Table]:
    if found.probe == "vector":
        return vector_tables(found.results, found.settings)
    tables: dict[str, Callable[[Sequence[Row]], Table]] = {
        "gradient": gradient_table,
        "influence": influence_table,
        "recall": partial(recall_table, settings=found.settings),
        "capacity": partial(capacity_table, settings=found.settings),
        "associate": partial(association_table, settings=found.settings),
        "context": partial(context_table, settings=found.settings),
        "speed": speed_table,
    }
    return [tables[found.probe](found.results)]
