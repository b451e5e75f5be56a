"""JSON Lines, and a JSON list of records. Values are read as cells, since JSON's types drift."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from steelyard.errors import InputError
from steelyard.io.column_names import RequestedColumns
from steelyard.io.read_ahead import map_ahead
from steelyard.io.text.cells import POLARS_ERRORS, TextRows, text_frame, tidied
from steelyard.io.text.lines import HEAD_BYTES, Block, Lines, count_byte

LARGEST_LIST = 200 * 10**6


@dataclass(frozen=True)
class JsonLines:
    lines: Lines
    columns: Mapping[str, str]

    def cells(self, size: int, floats: Collection[str] = ()) -> Iterator[TextRows]:
        first = 1
        for block, frame in map_ahead(self._parse, self.lines.blocks(size)):
            count = count_byte(block.data, b"\n")
            if frame is not None and frame.height == count:
                yield TextRows(frame, first, block.done)
            else:
                # Blank lines, a fault to place, or the NaN that Python writes and Polars refuses.
                records = dict(_records(self.lines.text(block.data, first), first, self.lines))
                frame = _frame(records.values(), self.columns)
                yield TextRows(frame, np.array(list(records), np.int64), block.done)
            first += count

    def place(self, line: int) -> str:
        return f"{self.lines.file.name}, line {line:,}"

    def assumptions(self) -> list[str]:
        return self.lines.assumptions()

    def _parse(self, block: Block) -> pl.DataFrame | None:
        schema = dict.fromkeys(self.columns.values(), pl.String)
        try:
            frame = pl.read_ndjson(block.data, schema=schema)
        except POLARS_ERRORS:
            return None
        return tidied(pl.DataFrame({column: frame[key] for column, key in self.columns.items()}))


@dataclass(frozen=True)
class JsonList:
    lines: Lines
    frame: pl.DataFrame

    @cached_property
    def columns(self) -> list[str]:
        return self.frame.columns

    def cells(self, size: int, floats: Collection[str] = ()) -> Iterator[TextRows]:
        yield TextRows(self.frame, 1, 1.0)

    def place(self, line: int) -> str:
        return f"{self.lines.file.name}, record {line:,}"

    def assumptions(self) -> list[str]:
        return self.lines.assumptions()


def open_json_lines(lines: Lines, head: str, request: RequestedColumns) -> JsonLines:
    records = [record for _, record in _records(head, 1, lines)]
    keys = _keys(records, request, lines)
    nested = all(isinstance(records[0].get(key), dict | list) for key in keys.values())
    if nested and len(records) == 1 and len(list(islice(lines.blocks(HEAD_BYTES), 2))) == 1:
        raise InputError(
            f"{lines.file.name} is one JSON object, whose values seem to be whole columns. "
            'Save a list of records, as pandas does with to_json(orient="records").'
        )
    return JsonLines(lines, keys)


def open_json_list(lines: Lines, request: RequestedColumns) -> JsonList:
    data = bytearray()
    for block in lines.blocks(LARGEST_LIST):
        data += block.data
        if len(data) > LARGEST_LIST:
            raise InputError(
                f"{lines.file.name} is a JSON list of more than {LARGEST_LIST // 10**6} MB, "
                "which cannot be streamed. Save it as JSON Lines or Parquet."
            )
    records = _loaded(lines.text(bytes(data), 1), 1, lines)
    if not records:
        raise InputError(f"{lines.file.name} has no rows.")
    for count, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise _not_a_record(f"{lines.file.name}, record {count:,}")
    return JsonList(lines, _frame(records, _keys(records, request, lines)))


def _records(text: str, first: int, lines: Lines) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, written in enumerate(text.split("\n"), first):
        if written.strip():
            record = _loaded(written, line, lines)
            if not isinstance(record, dict):
                raise _not_a_record(f"{lines.file.name}, line {line:,}")
            yield line, record


def _loaded(text: str, first: int, lines: Lines) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first + getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{lines.file.name}, line {line:,} is not valid JSON: {getattr(error, 'msg', error)}. "
            "The file should hold one record on each line, or one list of records."
        ) from None


def _keys(records: list[dict[str, Any]], request: RequestedColumns, lines: Lines) -> dict[str, str]:
    keys = list({key: None for record in records for key in record})
    return {column: keys[at] for column, at in request.match(keys, lines.file.name).items()}


def _frame(records: Iterable[dict[str, Any]], columns: Mapping[str, str]) -> pl.DataFrame:
    return text_frame(
        {column: [_cell(record.get(key)) for record in records] for column, key in columns.items()}
    )


def _cell(value: object) -> str | None:
    if value is None or value != value:
        return None
    if isinstance(value, float):
        return repr(value).removesuffix(".0")  # As Polars spells it.
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # JSON can spell half a character.


def _not_a_record(place: str) -> InputError:
    return InputError(f'{place} is not a record, such as {{"label": 1, "score": 0.9}}.')
