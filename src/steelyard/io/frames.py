"""Tables in memory: pandas, Polars and Arrow frames, and dicts of arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

from steelyard.errors import InputError, counted, quoted
from steelyard.inputs.origin import InMemory
from steelyard.io.column_names import RequestedColumns
from steelyard.io.table import Chunk, Reading


@dataclass(frozen=True)
class ArraysPart:
    """Columns that are sliced where they lie, and passed on in their own types."""

    columns: Mapping[str, Any]
    rows: int
    chunk_rows: int

    def chunks(self) -> Iterator[Chunk]:
        for start in range(0, self.rows, self.chunk_rows):
            end = min(start + self.chunk_rows, self.rows)
            columns = {
                column: getattr(values, "iloc", values)[start:end]
                for column, values in self.columns.items()
            }
            yield Chunk(columns, InMemory(start, table=True), start, end / self.rows)


def open_arrays(table: Any, request: RequestedColumns, reading: Reading) -> ArraysPart:
    """Open a dict of arrays or a pandas frame, whose names may be repeated or not be text."""
    names = list(table.keys())
    found = request.match([str(name) for name in names], "The table")
    columns = {column: table[names[index]] for column, index in found.items()}
    (first, reference), *_ = columns.items()
    indexes = [values.index for values in columns.values() if hasattr(values, "iloc")]
    for column, values in columns.items():
        if _length(column, values) != _length(first, reference):
            raise InputError(
                f"Column {quoted(first)} has {counted(len(reference), 'row')}, "
                f"but column {quoted(column)} has {len(values):,}."
            )
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            "The columns are pandas series whose indexes differ, so their rows may not match. "
            "Align them, or put them in one frame."
        )
    width = sum(map(_width, columns.values()))
    return ArraysPart(columns, len(reference), reading.chunk_rows(width))


def _length(column: str, values: Any) -> int:
    try:
        if not isinstance(values, str | bytes | Mapping | set):
            return len(values)
    except TypeError:
        pass
    raise InputError(f"Column {quoted(column)} is a {type(values).__name__}, not an array.")


def _width(values: Any) -> int:
    return prod(getattr(values, "shape", ())[1:])
