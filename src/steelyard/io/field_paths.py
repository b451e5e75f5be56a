"""Paths such as `output.scores.0`, which name fields inside nested records."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from steelyard.io.column_names import folded

FieldPath = tuple[str | int, ...]
"""A column's name, then a key or an index for each level below it."""

_INDEX = re.compile(r"-?[0-9]{1,9}")
_FEW_KEYS = 30
"""An object this small has its fields listed when a column is not found."""


def list_fields(records: Sequence[object], wanted: Iterable[str]) -> dict[str, FieldPath]:
    """Name the columns of some sample records, then the nested fields that may be wanted.

    A key may itself hold a dot. Where two paths are spelled alike, the shorter one wins.
    """
    next_steps = defaultdict(set)
    for name in map(folded, wanted):
        for dot in re.finditer(r"\.", name):
            next_steps[name[: dot.end()]].add(name[dot.end() :].partition(".")[0])
    fields: dict[str, FieldPath] = {}
    waiting: list[tuple[str, FieldPath, Sequence[object]]] = [("", (), records)]
    for prefix, path, values in waiting:
        steps = next_steps.get(folded(prefix), ())
        children = _children(values, sorted(int(step) for step in steps if _INDEX.fullmatch(step)))
        if path and not steps and len(children) > _FEW_KEYS:
            continue
        for step, inner in children.items():
            name = f"{prefix}{step}"
            fields.setdefault(name, (*path, step))
            if not path or folded(f"{name}.") in next_steps:
                waiting.append((f"{name}.", (*path, step), inner))
    return fields


def _children(values: Sequence[object], indexes: Sequence[int]) -> dict[str | int, list[object]]:
    children: dict[str | int, list[object]] = defaultdict(list)
    for value in values:
        if isinstance(value, Mapping):
            for key, inner in value.items():
                children[key].append(inner)
        elif isinstance(value, list) and value:
            for index in indexes:  # A later row's list may be longer than any in the sample.
                children[index].append(value[index % len(value)])
    return children


def example_of(dtype: object) -> object:
    """Make a value that is nested as those of a Polars type are, for `list_fields`."""
    if isinstance(dtype, pl.Struct):
        return {field.name: example_of(field.dtype) for field in dtype.fields}
    if isinstance(dtype, pl.List | pl.Array):
        return [example_of(dtype.inner)]
    return None


def pick_value(value: object, path: FieldPath) -> object:
    """Follow a path into a record. None if the record has no such field."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def pick_column(frame: pl.DataFrame, path: FieldPath) -> pl.Series:
    """Follow a path into a frame of struct and list columns."""
    column = frame.get_column(str(path[0])).alias("")
    for step in path[1:]:
        if isinstance(step, str):
            column = column.struct.unnest().get_column(step).alias("")
        else:
            items = column.arr if column.dtype == pl.Array else column.list
            column = items.get(step, null_on_oob=True)
    return column
