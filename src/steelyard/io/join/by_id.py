"""One file per model, joined on a column of row ids."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from steelyard.errors import InputError, counted, listed, quoted
from steelyard.inputs.cell_kinds import CellKind
from steelyard.io.column_names import RequestedColumns
from steelyard.io.columns import differing, for_chunk
from steelyard.io.join.buckets import KEY, may_repeat, regroup
from steelyard.io.join.row_numbers import ROW, Numbering, Regrouped, RowTrace
from steelyard.io.open import combine, open_table, open_tables, refuse_absent
from steelyard.io.table import Chunk, Reading, Table, own_key

_EXAMPLES = 3


@dataclass
class _Fault:
    """The ids that are wrong in one way."""

    count: int = 0
    examples: list[str] = field(default_factory=list)
    detail: str = ""


@dataclass(frozen=True)
class _Joined:
    tables: Mapping[str, Table]
    id_column: str
    shared: Sequence[str]
    own: Sequence[str]
    memory_limit: int

    def chunks(self) -> Iterator[Chunk]:
        numberings = [Numbering(table) for table in self.tables.values()]
        streams = [self._frames(numbering) for numbering in numberings]
        faults: dict[str, _Fault] = {}
        for frames, done in regroup(streams, self.memory_limit):
            aligned = self._aligned(frames, faults)
            if aligned is not None:
                self._compare(aligned, numberings, faults)
            # After a fault the reading goes on, only to count them all.
            if aligned is not None and not faults:
                yield self._chunk(aligned, numberings, done)
        if faults:
            raise _refusal(self.id_column, faults)

    def _frames(self, numbering: Numbering) -> Iterator[pl.DataFrame]:
        spare = [] if self.id_column in (*self.shared, *self.own) else [self.id_column]
        for frame in numbering.frames(self.id_column, filled=[self.id_column]):
            yield frame.drop(map(numbering.name, spare))

    def _aligned(
        self, frames: list[pl.DataFrame], faults: dict[str, _Fault]
    ) -> list[pl.DataFrame] | None:
        """Put every file's rows in the first file's order. None if the ids do not allow it."""
        names = self._names()
        repeating = False
        for name, frame in zip(names, frames, strict=True):
            if may_repeat(frame[KEY].hash()):
                ids = frame[KEY].filter(frame[KEY].is_duplicated()).unique()
                repeating |= _note(faults, f"repeated in {name}", ids) is not None
        first = frames[0]
        aligned = [first]
        for name, frame in zip(names[1:], frames[1:], strict=True):
            matched = frame
            if not repeating and not first[KEY].equals(frame[KEY]):
                matched = first.select(KEY).join(frame, on=KEY, maintain_order="left")
            if repeating or not len(first) == len(matched) == len(frame):
                _note(faults, f"in {names[0]} but not in {name}", _absent(first, frame))
                _note(faults, f"in {name} but not in {names[0]}", _absent(frame, first))
            aligned.append(matched)
        return None if repeating or any(len(frame) != len(first) for frame in aligned) else aligned

    def _compare(
        self, frames: list[pl.DataFrame], numberings: list[Numbering], faults: dict[str, _Fault]
    ) -> None:
        files = list(zip(self._names(), frames, numberings, strict=True))
        for column in self.shared:
            (name, frame, numbering), *others = (f for f in files if column in f[2].table.columns)
            ours = frame[numbering.name(column)]
            for other_name, other, other_numbering in others:
                theirs = other[other_numbering.name(column)]
                rows = differing(ours, theirs).arg_true()
                what = f"given different values of {quoted(column)} by {name} and {other_name}"
                fault = _note(faults, what, frame[KEY].gather(rows))
                if fault and not fault.detail:
                    here = numbering.place(frame[ROW][rows[0]])
                    there = other_numbering.place(other[ROW][rows[0]])
                    fault.detail = (
                        f" {here} has {_shown(ours[rows[0]])}, "
                        f"and {there} has {_shown(theirs[rows[0]])}."
                    )

    def _chunk(self, frames: list[pl.DataFrame], numberings: list[Numbering], done: float) -> Chunk:
        columns: dict[str, Any] = {}
        traces = []
        for model, frame, numbering in zip(self.tables, frames, numberings, strict=True):
            names = {own_key(model, column): column for column in self.own}
            names |= {column: column for column in self.shared if column not in columns}
            names = {key: name for key, name in names.items() if name in numbering.table.columns}
            columns |= {key: for_chunk(frame[numbering.name(name)]) for key, name in names.items()}
            traces.append(RowTrace(numbering, frame[ROW], names))
        return Chunk(columns, Regrouped(traces), frames[0][ROW].to_numpy(), done)

    def _names(self) -> list[str]:
        return [
            table.inputs[0] if len(table.inputs) == 1 else f"the table of {quoted(model)}"
            for model, table in self.tables.items()
        ]


def join_by_id(
    files: Mapping[str, Any],
    id_column: str,
    shared: Mapping[str, CellKind],
    own: Mapping[str, CellKind],
    reading: Reading,
) -> Table:
    """Join each model's table. Its `own` columns appear under `own_key(model, column)`."""
    kinds = {id_column: CellKind.KEY, **shared, **own}
    tables = open_tables(
        [
            (data, RequestedColumns(kinds, frozenset(kinds) - {id_column}))
            for data in files.values()
        ],
        reading,
    )
    refuse_absent(shared, tables)
    holders = Counter(column for table in tables for column in table.columns)
    for data, table in zip(files.values(), tables, strict=True):
        # A file with none of a model's columns must be there for a column that no other has.
        needed = any(holders[column] == 1 for column in table.columns if column in shared)
        lacking = own.keys() - set(table.columns)
        if lacking and not (needed and len(lacking) == len(own) and any(holders[c] for c in own)):
            open_table(data, own, reading)  # Its refusal lists the columns there are.
            raise InputError(f"A table has no column {listed(lacking)} beside the id.")
    by_model = dict(zip(files, tables, strict=True))
    part = _Joined(by_model, id_column, list(shared), list(own), reading.memory_limit)
    owned = [own_key(m, name) for m in files for name in own if name in by_model[m].columns]
    return combine(tables, part, [*shared, *owned])


def _shown(value: object) -> str:
    if isinstance(value, pl.Series):
        value = value.to_list()
    return "no value" if value is None or value != value else quoted(value)


def _absent(frame: pl.DataFrame, other: pl.DataFrame) -> pl.Series:
    return frame.join(other, on=KEY, how="anti")[KEY].unique()


def _note(faults: dict[str, _Fault], what: str, ids: pl.Series) -> _Fault | None:
    if ids.is_empty():
        return None
    fault = faults.setdefault(what, _Fault())
    fault.count += len(ids)
    fault.examples = sorted([*fault.examples, *ids.bottom_k(_EXAMPLES + 1)])[: _EXAMPLES + 1]
    return fault


def _refusal(id_column: str, faults: Mapping[str, _Fault]) -> InputError:
    found = [
        f"{counted(fault.count, 'id is', 'ids are')} {what}: "
        f"{listed(fault.examples, _EXAMPLES)}.{fault.detail}"
        for what, fault in sorted(faults.items())
    ]
    return InputError(
        f"The files cannot be joined on column {quoted(id_column)}. {' '.join(found)} "
        "Models are compared on the same rows, so each file must hold each row once."
    )
