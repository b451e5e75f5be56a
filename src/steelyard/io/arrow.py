"""Tables whose columns have types: Parquet and Arrow files, and Polars and Arrow frames."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from steelyard.errors import InputError, quoted
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.origin import InMemory, Origin
from steelyard.io.column_names import RequestedColumns
from steelyard.io.columns import as_text, handed_over
from steelyard.io.files import File
from steelyard.io.read_ahead import map_ahead
from steelyard.io.table import Chunk, Reading
from steelyard.io.text.cells import POLARS_ERRORS
from steelyard.io.text.numerals import Numerals

LARGEST_ARROW_STREAM = 10**9

_PARQUET, _ARROW, _ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
TYPED_STARTS = (_PARQUET, _ARROW, _ARROW_STREAM)


@dataclass(frozen=True)
class TypedPart:
    source: File | pl.DataFrame | pl.LazyFrame
    names: Mapping[str, str]
    """The table's own name for each column that was asked for."""
    keys: Mapping[str, str | float | None]
    """Columns that hold one value, from the names of the file's folders."""
    schema: Mapping[str, pl.DataType]
    rows: int | None
    """None for a lazy frame, which would have to run to tell."""
    chunk_rows: int
    text_columns: frozenset[str] = field(default_factory=frozenset)
    """Keys to spell as text, since other files hold them so."""

    def chunks(self) -> Iterator[Chunk]:
        position = 0
        for frame in self._frames():
            if frame.height:
                columns = {column: self._column(frame, column) for column in self.schema}
                end = position + frame.height
                yield Chunk(columns, self._origin(position), position, end / (self.rows or 2 * end))
                position = end
        if not position and self.rows is None:
            raise InputError("The table has no rows.")

    def _frames(self) -> Iterator[pl.DataFrame]:
        if isinstance(self.source, pl.DataFrame):
            yield from self.source.iter_slices(self.chunk_rows)
            return
        with _refusing_damage(self.source):
            scan = _scan(self.source)
            # A file whose wanted columns are all in its folders' names still has to count its rows.
            names = set(self.names.values()) or scan.collect_schema().names()[:1]
            picked = scan.select(pl.selectors.by_name(sorted(names), require_all=True))
            if self.rows is None:
                yield from picked.collect_batches(chunk_size=self.chunk_rows)
                return
            # Left to stream a file, Polars reads hundreds of megabytes ahead.
            starts = range(0, self.rows, self.chunk_rows)
            slices = (picked.slice(start, self.chunk_rows) for start in starts)
            for _, frame in map_ahead(pl.LazyFrame.collect, slices):
                yield frame

    def _column(self, frame: pl.DataFrame, column: str) -> object:
        if column in self.names:
            values = frame.get_column(self.names[column])
        else:
            values = pl.repeat(
                self.keys[column], frame.height, dtype=self.schema[column], eager=True
            )
        if column in self.text_columns:
            return as_text(values)
        return handed_over(values)

    def _origin(self, start: int) -> Origin:
        if isinstance(self.source, File):
            return TypedOrigin(self.source.name, start)
        return InMemory(start, table=True)


@dataclass(frozen=True)
class TypedOrigin:
    name: str
    start: int

    def cell(self, column: str, row: int) -> str:
        return f"{self.name}, row {self.start + row + 1:,}: column {quoted(column)}"

    def missing(self, column: str, row: int) -> str:
        return "is missing (NaN or null)"


def open_typed(
    source: File | pl.DataFrame | pl.LazyFrame, request: RequestedColumns, reading: Reading
) -> TypedPart:
    place, folders = (source.name, source.keys) if isinstance(source, File) else ("The table", {})
    with _refusing_damage(source):
        scan = _scan(source)
        dtypes = scan.collect_schema()
        rows = None if isinstance(source, pl.LazyFrame) else scan.select(pl.len()).collect().item()
        own = dtypes.names()
        found = request.match([*own, *(key for key in folders if key not in dtypes)], place)
        names = {column: own[index] for column, index in found.items() if index < len(own)}
        schema = {column: dtypes[name] for column, name in names.items()}
        width = len(found) + sum(_list_length(scan, name, dtypes[name]) for name in names.values())
    keys = {}
    for column, text in request.among(folders).items():
        if column not in names:
            key = _key(text, request.kinds[column])
            keys[column], schema[column] = key[0], key.dtype
    for column, dtype in schema.items():
        if dtype in (pl.Struct, pl.Binary, pl.Object):
            raise InputError(
                f"{place}: column {quoted(column)} is of type {dtype.base_type()}, "
                "but only numbers, text and lists can be evaluated."
            )
    dates = {column for column, dtype in schema.items() if dtype in (pl.Date, pl.Datetime, pl.Time)}
    texts = frozenset(column for column in dates if request.kinds[column] is CellKind.KEY)
    return TypedPart(source, names, keys, schema, rows, reading.chunk_rows(width), texts)


def _scan(source: File | pl.DataFrame | pl.LazyFrame) -> pl.LazyFrame:
    if not isinstance(source, File):
        return source.lazy()
    start = source.start()
    if start.startswith(_PARQUET):
        return pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
    if start.startswith(_ARROW):
        return pl.scan_ipc(source.path, glob=False, hive_partitioning=False)
    if os.path.getsize(source.path) > LARGEST_ARROW_STREAM:
        raise InputError(
            f"{source.name} is an Arrow stream of more than {LARGEST_ARROW_STREAM // 10**9} GB, "
            "which is read whole. Save it as an Arrow file or as Parquet."
        )
    with source.open() as stream:
        return pl.read_ipc_stream(stream).lazy()


def _list_length(scan: pl.LazyFrame, name: str, dtype: pl.DataType) -> int:
    if isinstance(dtype, pl.Array):
        return dtype.size
    if dtype != pl.List:
        return 0
    lengths = pl.selectors.by_name(name).list.len()
    return scan.head(16).select(lengths.max()).collect().item() or 0


def _key(text: str | None, kind: CellKind) -> pl.Series:
    cell = pl.Series([text], dtype=pl.String)
    number, unread = Numerals().read(cell)
    return cell if kind in (CellKind.KEY, CellKind.ITEM) or len(unread) else number


@contextmanager
def _refusing_damage(source: object) -> Iterator[None]:
    try:
        yield
    except POLARS_ERRORS as error:
        cause = str(error).partition("\n")[0]
        if isinstance(source, File):
            raise InputError(
                f"{source.name} is cut short or damaged ({cause}). Copy or write it again."
            ) from error
        raise InputError(f"The table cannot be read: {cause}") from error
