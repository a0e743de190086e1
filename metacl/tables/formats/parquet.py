"""Parquet, read and written a batch at a time."""

import io
import json
import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count, islice
from typing import IO, Any

from metacl.errors import InputError
from metacl.tables import limits
from metacl.tables.cells import read_cell, value_of
from metacl.tables.formats.isolation import run_isolated
from metacl.tables.source import ByteSource
from metacl.tables.table import Row, Table

_ROWS_READ_AT_A_TIME = 64
_ROWS_IN_A_GROUP = 10_000


def open_parquet(source: ByteSource, streamed: bool) -> Table:
    """Open a Parquet file. A Hugging Face `ClassLabel` column is read as class names."""
    if source.compressed:
        source.refuse_past(limits.BYTES)
    with _parquet_file(source) as file:
        columns, names = file.schema_arrow.names, _class_names(file.schema_arrow)
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    _check_limits(source, groups, len(columns), streamed)

    def read_cells() -> Iterator[Sequence[str]]:
        with _parquet_file(source) as file:
            for batch in file.iter_batches(_ROWS_READ_AT_A_TIME):
                cells = map(_cells, batch.columns, map(names.get, columns))
                yield from zip(*cells, strict=True)

    return Table(source.path, columns, lambda: map(Row, count(1), map(list, read_cells())), "row")


def _check_limits(source: ByteSource, groups: list[Any], columns: int, streamed: bool) -> None:
    """First by what the file says of its row groups, and then by unpacking them."""
    for group in groups:
        # A list of booleans is small in Arrow, but each value is at least two characters of a cell.
        values = sum(group.column(at).num_values for at in range(group.num_columns))
        limits.ROW.check(2 * values / max(1, group.num_rows), source.path)
    if not streamed:
        rows = sum(group.num_rows for group in groups)
        limits.LINES._replace(unit="rows").check(rows, source.path)
        limits.CELLS.check(rows * columns, source.path)
    most = math.inf if streamed else limits.BYTES.bound
    bounds = _ROWS_READ_AT_A_TIME, limits.PARQUET_BATCH.bound, most
    largest, total = run_isolated("parquet_size", source, "leave out its largest columns", *bounds)
    limits.PARQUET_BATCH.check(largest, source.path)
    if not streamed:
        limits.BYTES.check(total, source.path)


@contextmanager
def _parquet_file(source: ByteSource) -> Iterator[Any]:
    import pyarrow.parquet

    with source.open() as stream:
        try:
            # Parquet is read from its end, and a compressed stream cannot seek.
            seekable = io.BytesIO(stream.read()) if source.compressed else stream
            yield pyarrow.parquet.ParquetFile(seekable, pre_buffer=False)
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            raise InputError(f"{source.path}: not readable Parquet: {str(error)!r:.200}") from None


def _class_names(schema: Any) -> dict[str, list[str]]:
    """For each `ClassLabel` column, the names that Hugging Face keeps in the file's metadata."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {column: _names_of(feature) for column, feature in features.items()}
    return {}


def _names_of(feature: Any) -> list[str]:
    """A list's feature is inside a `List` or a `Sequence`, or is a list of one feature."""
    if isinstance(feature, list):
        return _names_of(feature[0]) if feature else []
    if not isinstance(feature, dict):
        return []
    if feature.get("_type") == "ClassLabel":
        return list(map(str, feature["names"]))
    return _names_of(feature.get("feature"))


def _cells(column: Any, class_names: list[str] | None) -> list[str]:
    import pyarrow

    if pyarrow.types.is_timestamp(column.type) and column.type.unit == "ns":
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)  # as in Python
    try:
        values = column.to_pylist()
    except (OverflowError, ValueError):
        values = [_value_at(column, at) for at in range(len(column))]
    if class_names:
        values = [_named(value, class_names) for value in values]
    if pyarrow.types.is_floating(column.type):  # so that a float32 of 0.1 is spelled 0.1
        return list(map(read_cell, values, column.cast(pyarrow.string()).to_pylist()))
    return list(map(read_cell, values))


def _value_at(column: Any, at: int) -> Any:
    """Python has no date past the year 9999, so that is text, as Arrow prints it."""
    try:
        return column[at].as_py()
    except (OverflowError, ValueError):
        return column.slice(at, 1).to_string(skip_new_lines=True)[1:-1]


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    if value == -1:  # Hugging Face's mark for a row with no label
        return None
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else value


def write_parquet(stream: IO[bytes], columns: list[str], rows: Iterable[Sequence[str]]) -> None:
    """A column keeps its values' type if they share one, and is text otherwise.

    The types must be written first and are known only at the end, so the rows are buffered in a
    temporary file.
    """
    import pyarrow.parquet

    rows, types, batches = iter(rows), [pyarrow.null()] * len(columns), 0
    with tempfile.TemporaryFile() as waiting:
        while batch := list(zip(*islice(rows, _ROWS_IN_A_GROUP), strict=True)):
            types = list(map(_widened, types, batch))
            pickle.dump(batch, waiting)
            batches += 1
        types = [pyarrow.string() if kind == pyarrow.null() else kind for kind in types]
        schema = pyarrow.schema(zip(columns, types, strict=True))
        waiting.seek(0)
        with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
            for _ in range(batches):
                arrays = list(map(_array, types, pickle.load(waiting)))
                writer.write_table(pyarrow.table(arrays, schema=schema))


def _widened(known: Any, cells: Sequence[str]) -> Any:
    """The narrowest type that holds both the earlier cells of a column and these."""
    import pyarrow

    with suppress(pyarrow.ArrowException, OverflowError, TypeError, ValueError):
        values = _values(cells)
        # Arrow would turn True into 1.0 among floats, and a text into bytes among bytes.
        if len({float if type(v) is int else type(v) for v in values if v is not None}) <= 1:
            schemas = [pyarrow.schema({"": kind}) for kind in (known, pyarrow.array(values).type)]
            kind = pyarrow.unify_schemas(schemas, promote_options="permissive").types[0]
            if "struct<>" not in str(kind):  # Parquet cannot hold an object with no keys
                return kind
    return pyarrow.string()


def _array(kind: Any, cells: Sequence[str]) -> Any:
    import pyarrow

    if kind == pyarrow.string():
        return pyarrow.array([None if value_of(c) is None else str(c) for c in cells], kind)
    return pyarrow.array(_values(cells), kind)


def _values(cells: Sequence[str]) -> list[Any]:
    return [None if value == "" else value for value in map(value_of, cells)]
