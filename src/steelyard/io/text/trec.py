"""Runs and qrels as TREC has them: no header, any whitespace between fields, `#` comments."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from steelyard.errors import InputError, counted, option, quoted
from steelyard.io.column_names import RequestedColumns
from steelyard.io.read_ahead import map_ahead
from steelyard.io.text.cells import POLARS_ERRORS, TextRows
from steelyard.io.text.header_rows import is_number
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

    @property
    def names(self) -> tuple[str, ...]:
        return self.fields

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
        return self.lines.place(line)

    def assumptions(self) -> list[str]:
        fields = f"{self.lines.file.name} has no header. Its fields were taken as {self._layout}."
        return self.lines.assumptions() + [fields] * (self.fields not in (RUN, QRELS))

    @property
    def _layout(self) -> str:
        return " ".join(self.fields)

    def _ragged(self, line: int, text: str) -> InputError:
        found = f"{counted(len(text.split()), 'field')}: {quoted(text.strip())}"
        kind = {RUN: "a TREC run", QRELS: "TREC qrels"}.get(self.fields, "this file")
        return InputError(
            f"{self.place(line)} has {found}. "
            f"A line of {kind} has {len(self.fields)}: {self._layout}."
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
        unused = {"Q0", "rank", "iteration"} - {*self.columns.values(), self.fields[-1]}
        return (scan if more else scan.drop(unused, strict=False)).collect()


def open_trec(lines: Lines, head: str, request: RequestedColumns) -> Trec | None:
    """Open the file if its first line is TREC's, not a header."""
    written = map(str.split, head.split("\n", 1000)[:1000])
    rows = [fields for fields in written if fields and not fields[0].startswith("#")]
    if not rows or len(rows[0]) < 3 or not any(map(is_number, rows[0])):
        return None
    query, item, column, *_ = request.kinds
    value = "relevance" if request.trec == QRELS else "rank" if request.by_rank else "score"
    fields = request.trec
    if len(rows[0]) == 3:
        # As in MS MARCO's runs.
        if value == "score" and column in request.aliases:
            value = _score_or_rank([row for row in rows if len(row) == 3], lines)
        fields = ("query", "item", value)
    return Trec(lines, fields, {query: "query", item: "item", column: value})


def _score_or_rank(rows: list[list[str]], lines: Lines) -> str:
    """Say what the third of three fields is. Ranks count up within each query from 0 or 1."""
    if not all(value.isdecimal() for _, _, value in rows):
        return "score"
    by_query = defaultdict(list)
    for query, _, value in rows:
        by_query[query].append(int(value))
    if all(
        ranks[0] <= 1 and ranks == list(range(ranks[0], ranks[0] + len(ranks)))
        for ranks in by_query.values()
    ):
        return "rank"
    raise InputError(
        f"{lines.file.name} has no header, and its third field may be a rank or a score. "
        f"Pass {option('rank', '3')} or {option('y_score', '3')}."
    )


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
