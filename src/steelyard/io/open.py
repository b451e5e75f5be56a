"""Opening anything that is a table, so that all its files agree on what each column holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from steelyard.errors import InputError, counted, listed, quoted
from steelyard.inputs.cell_kinds import CellKind
from steelyard.io.arrow import TYPED_STARTS, TypedPart, open_typed
from steelyard.io.column_names import RequestedColumns
from steelyard.io.files import File, Paths, find_files, names_files
from steelyard.io.formats import open_text_table
from steelyard.io.frames import ArraysPart, open_arrays
from steelyard.io.table import Part, Reading, Table
from steelyard.io.text.cells import TextRows
from steelyard.io.text.column_types import settle_text
from steelyard.io.text.csv import Delimited
from steelyard.io.text.lines import HEAD_BYTES
from steelyard.io.text.numerals import Numerals, find_numerals
from steelyard.io.text.part import TextPart
from steelyard.io.text.trec import Trec

_Part = TextPart | TypedPart | ArraysPart


@dataclass
class _Draft:
    """A table whose columns' types are not settled yet."""

    parts: list[_Part] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sample: tuple[TextPart, TextRows] | None = None


def open_table(data: Any, wanted: Mapping[str, CellKind], reading: Reading) -> Table:
    """Open some columns of paths, globs, folders or `-`, or of a frame or a dict of arrays."""
    return open_tables([(data, RequestedColumns(wanted))], reading)[0]


def open_tables(requests: Sequence[tuple[Any, RequestedColumns]], reading: Reading) -> list[Table]:
    """Open tables that are to be joined: a column of one name is read one way in them all."""
    drafts = [
        _open_files(data, request, reading, number)
        if names_files(data)
        else _Draft([_open_frame(data, request, reading)])
        for number, (data, request) in enumerate(requests)
    ]
    parts = [part for draft in drafts for part in draft.parts]
    kinds = {column: kind for _, request in requests for column, kind in request.kinds.items()}
    texts, notes = settle_text(
        [draft.sample for draft in drafts if draft.sample],
        [part for part in parts if isinstance(part, TextPart)],
        reading,
    )
    reading = replace(reading, text_columns=texts | _text_keys(parts, kinds))
    keys_as_text = {
        key for key in reading.text_columns if kinds.get(key) in (CellKind.KEY, CellKind.ITEM)
    }
    drafts[0].notes += notes
    return [
        Table(
            [_settled(part, reading, keys_as_text) for part in draft.parts],
            typed=draft.sample is None,
            inputs=draft.inputs,
            assumptions=draft.notes,
            columns=tuple(_columns(draft.parts[0])),
        )
        for draft in drafts
    ]


def refuse_absent(
    wanted: Mapping[str, CellKind], tables: Sequence[Table], first: Any, reading: Reading
) -> None:
    """Refuse a column that any of the tables could have supplied, but none did."""
    for column, kind in wanted.items():
        if not any(column in table.columns for table in tables):
            open_table(first, {column: kind}, reading)  # Its refusal lists the columns there are.
            raise InputError(f"No table has a column {quoted(column)} beside the others.")


def combined(tables: Sequence[Table], part: Part, columns: Sequence[str]) -> Table:
    """The table whose one part is a join of `tables`."""
    return Table(
        [part],
        typed=all(table.typed for table in tables),
        inputs=[name for table in tables for name in table.inputs],
        assumptions=[note for table in tables for note in table.assumptions],
        columns=columns,
    )


def _open_frame(data: Any, request: RequestedColumns, reading: Reading) -> _Part:
    part: TypedPart | ArraysPart
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        part = open_typed(data, request, reading)
    elif isinstance(data, Mapping) or (hasattr(data, "iloc") and hasattr(data, "columns")):
        part = open_arrays(data, request, reading)
    elif hasattr(data, "column_names") and hasattr(data, "__arrow_c_stream__"):
        found = request.match(data.column_names, "The table")
        part = open_typed(pl.DataFrame(data.select(sorted({*found.values()}))), request, reading)
    else:
        raise InputError(
            f"A {type(data).__name__} is not a table. "
            "Pass a path, a pandas, Polars or Arrow frame, or a dict of arrays."
        )
    if part.rows == 0:
        raise InputError("The table has no rows.")
    return part


def _open_files(paths: Paths, request: RequestedColumns, reading: Reading, number: int) -> _Draft:
    files, notes = find_files(paths)
    draft = _Draft(inputs=[file.name for file in files])
    empty = {}
    for file in files:
        if file.start().startswith(TYPED_STARTS):
            typed = open_typed(file, request, reading)
            if typed.rows:
                draft.parts.append(typed)
            else:
                empty[file.name] = "has no rows"
        elif why := _add_text(draft, file, request, reading, number):
            empty[file.name] = why
    if not draft.parts:
        name, why = next(iter(empty.items()))
        raise InputError(f"{name} {why}" + (", and no other file has any." if files[1:] else "."))
    if empty:
        notes.append(f"No rows were found in {counted(len(empty), 'file')}: {listed(empty, 3)}.")
    for part in draft.parts:
        if differing := set(_columns(part)) ^ set(_columns(draft.parts[0])):
            raise InputError(
                f"Only some of {listed(draft.inputs, 3)} have column {quoted(min(differing))}."
            )
    # Thousands of parts may each have the same to say.
    draft.notes = notes + draft.notes[:4]
    return draft


def _add_text(
    draft: _Draft, file: File, request: RequestedColumns, reading: Reading, number: int
) -> str:
    """Add a file of untyped cells, or say why it has nothing to add."""
    sheet = open_text_table(file, request, reading)
    if sheet is None:
        return "is empty"
    keys = {
        key: value for key, value in request.among(file.keys).items() if key not in sheet.columns
    }
    kinds = {
        key: kind for key, kind in request.kinds.items() if key in sheet.columns or key in keys
    }
    if not sheet.columns:
        raise InputError(f"{file.name} has none of the columns {listed(request.kinds)} itself.")
    part = TextPart(sheet, kinds, keys, Numerals(), reading, number)
    cells = next(part.cells(HEAD_BYTES), None)
    if cells is None:
        return "has a header but no rows"
    numeric = [
        column
        for column, kind in kinds.items()
        if kind in (CellKind.NUMBER, CellKind.LABEL, CellKind.OTHER)
    ]
    separator = sheet.separator if isinstance(sheet, Delimited) else ","
    numerals = find_numerals([cells.column(name) for name in numeric], reading.decimal, separator)
    floats = {
        column
        for column in numeric
        if kinds[column] is CellKind.NUMBER
        or cells.column(column).str.contains(r"^-?\d+\.\d").any()
    }
    part = replace(part, numerals=numerals, floats=frozenset(floats if numerals.plain else ()))
    draft.parts.append(part)
    draft.sample = draft.sample or (part, cells)
    draft.notes += sheet.assumptions()
    if numerals == Numerals(","):
        draft.notes.append(f"{file.name} was read with a comma as its decimal mark.")
    return ""


def _columns(part: _Part) -> Mapping[str, object]:
    if isinstance(part, ArraysPart):
        return part.columns
    return part.kinds if isinstance(part, TextPart) else part.schema


def _text_keys(parts: Sequence[_Part], kinds: Mapping[str, CellKind]) -> set[str]:
    """The keys and items that some file holds as text, so that the others have to as well."""
    texts = set()
    for part in parts:
        if isinstance(part, TypedPart):
            worded = (pl.String, pl.Categorical, pl.Enum)
            texts |= {column for column, dtype in part.schema.items() if dtype in worded}
        elif isinstance(part, TextPart):
            trec = isinstance(part.sheet, Trec)
            texts |= {column for column in part.kinds if trec or kinds[column] is CellKind.KEY}
    return {column for column in texts if kinds[column] in (CellKind.KEY, CellKind.ITEM)}


def _settled(part: _Part, reading: Reading, keys_as_text: set[str]) -> _Part:
    if isinstance(part, TextPart):
        return replace(part, reading=reading)
    if isinstance(part, TypedPart):
        numeric = {column for column, dtype in part.schema.items() if dtype.is_numeric()}
        return replace(part, text_columns=part.text_columns | (keys_as_text & numeric))
    return part
