"""A file of untyped cells as a part of a table: each column is read as its kind asks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from steelyard.errors import InputError, quoted
from steelyard.inputs.cell_kinds import CellKind
from steelyard.io.columns import handed_over
from steelyard.io.table import Chunk, Reading, Reread
from steelyard.io.text.cells import TextRows, TextTable, may_be_rounded
from steelyard.io.text.numerals import Numerals, list_items


@dataclass(frozen=True)
class TextPart:
    sheet: TextTable
    kinds: Mapping[str, CellKind]
    keys: Mapping[str, str | None]
    """Columns that hold one value, from the names of the file's folders."""
    numerals: Numerals
    reading: Reading
    table: int
    """Which of the tables that were opened together it belongs to."""
    floats: frozenset[str] = frozenset()
    """Columns that are expected to hold plain floats, which are quicker read as such at once."""

    def chunks(self) -> Iterator[Chunk]:
        position, done = 0, 0.0
        for cells in self.cells(self.reading.block_bytes, self.floats - self.reading.text_columns):
            frame = pl.DataFrame({column: self._read(cells, column) for column in self.kinds})
            for rows in frame.iter_slices(self.reading.chunk_rows(frame.width)):
                done += (cells.done - done) * rows.height / frame.height
                columns = {column.name: handed_over(column) for column in rows}
                yield Chunk(columns, TextOrigin(self, position), position, done)
                position += rows.height

    def cells(self, size: int, floats: Collection[str] = ()) -> Iterator[TextRows]:
        keys = [pl.lit(value, pl.String).alias(column) for column, value in self.keys.items()]
        for cells in self.sheet.cells(size, floats):
            if cells.frame.height:
                yield replace(cells, frame=cells.frame.with_columns(keys)) if keys else cells

    def place(self, cells: TextRows, column: str, row: int) -> str:
        return f"{self.sheet.place(cells.line(row))}: column {quoted(column)}"

    def numbers(self, cells: pl.Series, kind: CellKind) -> tuple[pl.Series, pl.Series]:
        """Read a column as numbers or lists of them, and return the rows that are not."""
        if kind is CellKind.ITEM:
            integers = cells.cast(pl.Int64, strict=False)
            return integers, integers.cast(pl.String).ne_missing(cells).arg_true()
        bare = kind is CellKind.CLASS_IDS and cells.str.contains(r"[\s,;|\[]").any()
        lists = list_items(cells, bare=bare)
        if lists is not None:
            numbers, unread = _numbers_in_lists(lists)
            if bare and self.numerals.decimal == ",":
                # Here "3,0" may be the one id 3.
                unread = unread.append(cells.str.contains(r"^\d+,0+$").arg_true()).unique().sort()
            return numbers, unread
        numbers, unread = self.numerals.read(cells)
        if kind is CellKind.LABEL and len(codes := _codes(cells)):
            unread = unread.append(codes).unique().sort()
        return numbers, unread

    def _read(self, cells: TextRows, column: str) -> pl.Series:
        values, kind = cells.column(column), self.kinds[column]
        if values.dtype != pl.String or kind is CellKind.KEY or column in self.reading.text_columns:
            return values
        numbers, unread = self.numbers(values, kind)
        if unread.is_empty():
            return _widened(numbers) if kind is CellKind.NUMBER else numbers
        if kind not in (CellKind.NUMBER, CellKind.CLASS_IDS):
            raise Reread(replace(self.reading, text_columns=self.reading.text_columns | {column}))
        raise self.not_a_number(cells, column, unread[0])

    def not_a_number(self, cells: TextRows, column: str, row: int, advice: str = "") -> InputError:
        cell = cells.column(column)[row]
        if self.kinds[column] is CellKind.CLASS_IDS:
            why = "is not a class id, or a list of them such as [3, 7]."
        elif cell.startswith("["):
            why = "is not a list of numbers such as [0.1, 0.9]."
        elif ways := self.numerals.advice(cell):
            why = f"depends on the decimal mark.{ways}"
        else:
            why = "is not a number." + (advice or " Mend the cell, or empty it if it is missing.")
        return InputError(f"{self.place(cells, column, row)} holds {quoted(cell)}, which {why}")


@dataclass(frozen=True)
class TextOrigin:
    """Finds a row by reading the file again, so that a sound file pays nothing for its errors."""

    part: TextPart
    start: int

    def cell(self, column: str, row: int) -> str:
        cells, row = self._find(row)
        return self.part.place(cells, column, row)

    def missing(self, column: str, row: int) -> str:
        cells, row = self._find(row)
        cell = cells.column(column)[row] if column in cells.frame.columns else None
        return "is empty" if cell is None else f"holds {quoted(cell)}"

    def _find(self, row: int) -> tuple[TextRows, int]:
        row = int(row) + self.start
        for cells in self.part.cells(self.part.reading.block_bytes):
            if row < cells.frame.height:
                return cells, row
            row -= cells.frame.height
        raise InputError(f"{self.part.sheet.place(1)}: the file changed while it was being read.")


def _codes(cells: pl.Series) -> pl.Series:
    """The rows of whole numbers that reading would alter: 007, or one too long for an integer."""
    lengths = cells.str.len_bytes()
    if lengths.max() == 1:
        return pl.Series(dtype=pl.UInt32)
    rows = ((cells.str.starts_with("0") & (lengths > 1)) | (lengths > 18)).arg_true()
    suspects = cells.gather(rows)
    altered = suspects.cast(pl.Int64, strict=False).cast(pl.String).ne_missing(suspects)
    return rows.filter(altered & suspects.str.contains(r"^-?[0-9]+$"))


def _numbers_in_lists(lists: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Read lists of text as lists of numbers."""
    item = pl.element().replace({"true": "1", "false": "0", "True": "1", "False": "0"})
    floats = lists.list.eval(item.cast(pl.Float64, strict=False))
    unread = (floats.list.drop_nulls().list.len() != lists.list.len()).arg_true()
    whole = floats.list.eval((pl.element() % 1 == 0).all()).list.first().all()
    return floats.cast(pl.List(pl.Int64), strict=False) if whole else floats, unread


def _widened(numbers: pl.Series) -> pl.Series:
    """Make floats of whole numbers, unless that would lose digits."""
    if numbers.dtype == pl.List:
        return numbers.cast(pl.List(pl.Float64))
    floats = numbers.cast(pl.Float64)
    return numbers if may_be_rounded(floats) else floats
