"""Reads JSONL and parquet as tables. Each record is a row, and its fields may lie under `translation`."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from nmt.corpora.formats.reader import Pair, Reader, Request, shortened
from nmt.corpora.formats.tables.grid import MAX_COLUMNS, SAMPLE_CHARACTERS, SAMPLE_ROWS
from nmt.corpora.formats.tables.layout import Layout, choose_layout, describe
from nmt.corpora.formats.tables.sides import TableSample
from nmt.support.errors import NmtError
from nmt.support.text import file_on_disk, read_lines, read_text, read_whole, uncompressed

NESTED = "translation"
BATCH_ROWS = 10_000
MAX_PACKED_MEGABYTES = 300
_EXPECTED = 'Expected an object on each line, such as {"en": "...", "de": "..."}.'

Record = dict[str, Any]


def open_jsonl(path: Path, request: Request) -> Reader:
    if next(read_text(path, request.encoding)).lstrip().startswith("["):
        raise NmtError(f"{path} holds a JSON array, not JSON Lines. {_EXPECTED}")
    sample = [record for _, record in islice(_records(path, request.encoding, SAMPLE_CHARACTERS), SAMPLE_ROWS)]
    names = list(dict.fromkeys(name for record in sample for name in record))[: MAX_COLUMNS + 1]
    if not names:
        raise NmtError(f"{path} is empty")
    rows = [[_as_cell(record.get(name)) for name in names] for record in sample]
    layout = _layout(path, names, rows, request)
    states = {names[place] for place in layout.states}

    def text(line: int, record: Record, name: str) -> str:
        if name in states:  # A state may be absent, or be true or false.
            return str(record.get(name))
        if name not in record:
            raise NmtError(f"{path}, line {line}: no field {shortened(name)!r}")
        if not isinstance(value := record[name], str | None):
            raise NmtError(f"{path}, line {line}: the field {shortened(name)!r} is not text")
        try:
            (value or "").encode()
        except UnicodeEncodeError:
            problem = f"the field {shortened(name)!r} holds half of a surrogate pair"
            raise NmtError(f"{path}, line {line}: {problem}") from None
        return value or ""

    def pairs() -> Iterator[Pair]:
        used = {*layout.columns, *layout.tags, *layout.states}
        rows = (
            [text(line, record, name) if place in used else "" for place, name in enumerate(names)]
            for line, record in _records(path, request.encoding)
        )
        return layout.pairs(rows)

    return _reader(layout, pairs)


def _layout(path: Path, names: list[str], rows: Sequence[Sequence[str]], request: Request) -> Layout:
    """Chooses the two fields, and notes the choice unless they name their languages."""
    if len(names) > MAX_COLUMNS:
        raise NmtError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns")
    table = TableSample(path, names, rows, request)
    layout = choose_layout(table, [])
    if not all(table.columns[place].language for place in layout.columns) or request.columns:
        layout.notes.append(describe(table, layout))
    return layout


def _reader(layout: Layout, pairs: Callable[[], Iterator[Pair]], rows: int | None = None) -> Reader:
    count = None if rows is None or layout.tags or layout.states else lambda: rows
    return Reader(layout.languages, pairs, [layout.path], count, layout.notes, has_columns=True)


def _as_cell(value: Any) -> str:
    """Returns a field as a cell of the sample. A list or an object stands as a number, since it is not text."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else "" if value is None else "0"


def _records(path: Path, encoding: str | None, characters: float = float("inf")) -> Iterator[tuple[int, Record]]:
    """Yields the records with their line numbers, until so many characters are read."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # The sentence 1.50 stays as written.
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except json.JSONDecodeError as error:
            raise NmtError(f"{path}, line {number}: not valid JSON ({error.msg}). {_EXPECTED}") from error
        except RecursionError:
            raise NmtError(f"{path}, line {number}: nested too deeply. {_EXPECTED}") from None
        if not isinstance(record, dict):
            raise NmtError(f"{path}, line {number}: not a JSON object. {_EXPECTED}")
        yield number, record[NESTED] if isinstance(record.get(NESTED), dict) else record
        if (characters := characters - len(line)) < 0:
            return


def open_parquet(path: Path, request: Request) -> Reader:
    def batches(size: int) -> Iterator[Any]:
        with _parquet(path) as file:
            yield from file.iter_batches(size, use_threads=False)

    with _parquet(path) as file:
        return open_arrow(path, file.schema_arrow, batches, file.metadata.num_rows, request)


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    # Parquet is read from its end, so a compressed copy has to be unpacked whole.
    is_packed = uncompressed(path) != path or file_on_disk(path) != path
    content = pyarrow.BufferReader(read_whole(path, MAX_PACKED_MEGABYTES)) if is_packed else path
    try:
        with pyarrow.parquet.ParquetFile(content) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise NmtError(f"{path} is not a whole parquet file: {' '.join(str(error).split())}") from error


def open_arrow(
    origin: Path, schema: Any, batches: Callable[[int], Iterable[Any]], count: int, request: Request
) -> Reader:
    """Reads an Arrow table of `count` rows. `batches(size)` yields them, `size` at a time."""
    import pyarrow
    from pyarrow import types

    is_nested = NESTED in schema.names and types.is_struct(schema.field(NESTED).type)
    fields = list(schema.field(NESTED).type if is_nested else schema)
    is_text = ["string" in str(field.type) and not types.is_nested(field.type) for field in fields]
    flags = [place for place, field in enumerate(fields) if field.name == "fuzzy" and types.is_boolean(field.type)]
    is_text = [text or place in flags for place, text in enumerate(is_text)]

    def columns(batch: Any, used: Container[int]) -> list[list[str]]:
        """Returns a batch's columns. Those that are not used, or are not text, come blank."""
        table = pyarrow.table(batch)
        arrays = table[NESTED].flatten() if is_nested else table.columns
        arrays = [array.cast("string") if place in flags else array for place, array in enumerate(arrays)]
        blank = [""] * len(table)
        return [
            [text or "" for text in arrays[place].to_pylist()] if is_text[place] and place in used else blank
            for place in range(len(fields))
        ]

    first = next(iter(batches(SAMPLE_ROWS)), None)
    rows = [] if first is None else list(zip(*columns(first, range(len(fields))), strict=True))
    names = [field.name if text else "" for field, text in zip(fields, is_text, strict=True)]
    layout = _layout(origin, names, rows, request)
    if others := [fields[place].name for place in layout.columns if not is_text[place]]:
        raise NmtError(f"{origin}: the column {shortened(others[0])} is not text")

    def pairs() -> Iterator[Pair]:
        used = {*layout.columns, *layout.tags, *layout.states}
        cells = (row for batch in batches(BATCH_ROWS) for row in zip(*columns(batch, used), strict=True))
        return layout.pairs(cells)

    return _reader(layout, pairs, count)
