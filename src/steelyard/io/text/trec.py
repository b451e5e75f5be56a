"""TREC's run and qrels files: no header, any whitespace between fields, and `#` comment lines."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from steelyard.errors import InputError, counted, quoted
from steelyard.io.column_names import RequestedColumns
from steelyard.io.read_ahead import map_ahead
from steelyard.io.text.cells import POLARS_ERRORS, TextRows
from steelyard.io.text.lines import Lines, count_byte, stretches

RUN = ("query", "Q0", "item", "rank", "score", "tag")
QRELS = ("query", "iteration", "item", "relevance")

_BLANKS_TO_SPACES = bytes.maketrans(b"\t\r\v\f", b"    ")
_SPACE, _NEWLINE = b" \n"


@dataclass(frozen=True)
class Trec:
    lines: Lines
    fields: tuple[str, ...]
    columns: Mapping[str, str]
    """The field that holds each column."""

    def cells(self, size: int, floats: Collection[str] = ()) -> Iterator[TextRows]:
        first = 1
        blocks = self.lines.blocks(size)
        for block, frame in map_ahead(lambda block: self._fields(block.data, floats), blocks):
            if frame is None:
                self.lines.text(block.data, first)  # Says where, if the encoding is at fault.
                raise InputError(f"{self.place(first)} and after cannot be read as TREC's lines.")
            count = frame.height
            lines: int | np.ndarray = first
            if frame["query"].has_nulls() or b"#" in block.data:
                kept = (~frame["query"].str.starts_with("#")).fill_null(False)
                frame, lines = frame.filter(kept), first + np.flatnonzero(kept.to_numpy())
            cells = TextRows(
                pl.DataFrame({key: frame[field] for key, field in self.columns.items()}),
                lines,
                block.done,
            )
            # A run's lines may go on, as trec_eval allows. Qrels that do are likely a run.
            ragged = frame[self.fields[-1]].is_null()
            if "more" in frame.columns:
                more = frame["more"].is_not_null() & ~frame["more"].str.starts_with("#")
                if self.fields == RUN:
                    # An item with a space in it puts the rank where the score should be.
                    rank, tag = (
                        frame[name].cast(pl.Float64, strict=False) for name in ("rank", "tag")
                    )
                    more &= rank.is_null() | tag.is_not_null()
                ragged |= more
            if ragged.any():
                line = cells.line(ragged.arg_true()[0])
                raise self._ragged(
                    line, block.data.split(b"\n")[line - first].decode(errors="replace")
                )
            yield cells
            first += count

    def place(self, line: int) -> str:
        return f"{self.lines.file.name}, line {line:,}"

    def assumptions(self) -> list[str]:
        return self.lines.assumptions()

    def _ragged(self, line: int, text: str) -> InputError:
        found = f"{counted(len(text.split()), 'field')}: {quoted(text.strip())}"
        kind = "a TREC run" if self.fields == RUN else "TREC qrels"
        return InputError(
            f"{self.place(line)} has {found}. "
            f"A line of {kind} has {len(self.fields)}: {' '.join(self.fields)}."
        )

    def _fields(self, data: bytes, floats: Collection[str]) -> pl.DataFrame | None:
        """One row for every line, blank or not."""
        data = _single_spaced(data)
        # A comment spoils the first attempt, as does a bad number, which is refused later.
        for numbers in (floats, ()):
            with suppress(*POLARS_ERRORS):
                frame = self._parse(data, numbers, more=False)
                spaces = frame.height * (len(self.fields) - 1)
                if count_byte(data, b" ") == spaces and not frame[self.fields[-1]].has_nulls():
                    return frame
                return self._parse(data, numbers, more=True)
        return None

    def _parse(self, data: bytes, floats: Collection[str], *, more: bool) -> pl.DataFrame:
        fields = (*self.fields, "more") if more else self.fields
        numeric = {self.columns[column] for column in floats if column in self.columns}
        scan = pl.scan_csv(
            data,
            has_header=False,
            separator=" ",
            quote_char=None,
            schema={name: pl.Float64 if name in numeric else pl.String for name in fields},
            truncate_ragged_lines=True,
            extra_columns="ignore",
            missing_columns="insert",
        )
        return (scan if more else scan.drop("Q0", "rank", "iteration", strict=False)).collect()


def open_trec(lines: Lines, head: str, request: RequestedColumns) -> Trec | None:
    """Open the file if its first line is TREC's, not a header."""
    written = (line.split() for line in head.split("\n"))
    first = next((fields for fields in written if fields and not fields[0].startswith("#")), [])
    if len(first) < 3 or not any(re.fullmatch(r"[-+.\d]+([eE][-+]?\d+)?", cell) for cell in first):
        return None
    fields = ("query", "item", "score" if request.trec == RUN else "relevance")
    columns = dict(zip(request.kinds, fields, strict=False))
    return Trec(lines, request.trec, columns)


def _single_spaced(data: bytes) -> bytes:
    if BOM_UTF8[:1] in data:
        data = data.replace(BOM_UTF8, b"")  # Files that were pasted together each bring one.
    if any(((codes < _SPACE) & (codes != _NEWLINE)).any() for codes in stretches(data)):
        data = data.translate(_BLANKS_TO_SPACES)
    # Nearly always no two blanks touch, which is quicker to see than where they do.
    pairs = (np.maximum(codes[1:], codes[:-1]) for codes in stretches(data, overlap=1))
    if data[0] == _SPACE or any(pair.min(initial=255) <= _SPACE for pair in pairs):
        codes = np.frombuffer(data, np.uint8)
        spare = codes == _SPACE
        spare[1:] &= spare[:-1] | (codes[:-1] == _NEWLINE)
        data = codes[~spare].tobytes()
    return data
