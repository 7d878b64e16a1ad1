"""What `nmt probe vector` found, as tables."""

from collections.abc import Sequence
from dataclasses import replace

from nmt.display.tables import Table
from nmt.evaluation.buckets import THIN_BELOW, range_label
from nmt.probes.sweep import Row
from nmt.probes.vector.questions import LENGTH_GAP, PLACE_GAP, TASKS
from nmt.probes.vector.readout import MOST_DIMENSIONS
from nmt.support.console import counted

VECTOR_NAMES = {"trained": "final state", "untrained": "untrained encoder", "embeddings": "mean of embeddings"}


def lengths_label(part: Row) -> str:
    return range_label(part["min"], part["max"])


def vector_tables(rows: Sequence[Row], settings: Row) -> list[Table]:
    """Returns two tables for each run: every task by length, and the words by their position."""
    tables = []
    for name in dict.fromkeys(row["name"] for row in rows):
        own = [row for row in rows if row["name"] == name]
        tables += [_by_length(own), _by_position(own)]
    return [*tables[:-1], replace(tables[-1], footnotes=_notes(rows, settings))]


def _by_length(rows: Sequence[Row]) -> Table:
    first = rows[0]
    shown = [index for index, bucket in enumerate(first["buckets"]) if bucket["sentences"]]

    def columns(row: Row) -> list[Row]:
        return [row["overall"], *(row["buckets"][index] for index in shown)]

    cells = [["sentences", *(f"{part['sentences']:,}" for part in columns(first))]]
    for task in TASKS:
        for row in rows:
            cells.append([f"{task}: {VECTOR_NAMES[row['vector']]}", *(_cell(part[task]) for part in columns(row))])
    header = [f"source {first['unit']}", "all", *map(lengths_label, columns(first)[1:])]
    return Table(f"What can be read from {first['name']}: right answers in %, where chance is 50", header, cells)


def _by_position(rows: Sequence[Row]) -> Table:
    cells = []
    for half in dict.fromkeys(map(lengths_label, rows[0]["positions"])):
        for row in rows:
            scores = [_cell(part["words"]) for part in row["positions"] if lengths_label(part) == half]
            cells.append([f"{half} {row['unit']}: {VECTOR_NAMES[row['vector']]}", *scores])
    fifths = dict.fromkeys(f"{100 * part['from']:.0f}-{part['to']:.0%}" for part in rows[0]["positions"])
    return Table(f"The task `words` for {rows[0]['name']}, by the word's position", ["position", *fifths], cells)


def _cell(score: Row) -> str:
    if score["accuracy"] is None:
        return "-"
    margin = max(score["high"] - score["accuracy"], score["accuracy"] - score["low"])
    return f"{100 * score['accuracy']:.1f} ±{100 * margin:.1f}"


def _notes(rows: Sequence[Row], settings: Row) -> list[str]:
    notes = [
        f"Each question is a choice between two sentences. length: which is longer, by 1 to {LENGTH_GAP}? "
        f"words: which has this word? place: in which is this word later, by {PLACE_GAP:.0%} of the sentence or more? "
        "order: which has these two words in this order?",
        f"Linear probes for {counted(settings['words'], 'common word')}, fitted on {settings['fitted']:,} other "
        f"sentences. ± is a 95% interval, and - stands for questions on fewer than {THIN_BELOW} sentences.",
    ]
    if any(row["size"] > MOST_DIMENSIONS for row in rows):
        notes.append(f"A vector of over {MOST_DIMENSIONS:,} numbers is read through as many principal components.")
    return notes
