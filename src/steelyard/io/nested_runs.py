"""Runs and judgements held as `{query: {item: number}}`, as pytrec_eval, BEIR and ranx do."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from itertools import chain, islice, repeat
from typing import TypeGuard

from steelyard.io.column_names import RequestedColumns

NestedRun = Mapping[object, Mapping[object, object]]


def is_nested_run(data: object) -> TypeGuard[NestedRun]:
    """Tell it from a dict of columns, and from a dict of models' tables."""
    if not isinstance(data, Mapping) or not all(isinstance(v, Mapping) for v in data.values()):
        return False
    first_values = islice(chain.from_iterable(items.values() for items in data.values()), 100)
    scalars = [isinstance(value, str) or not isinstance(value, Sized) for value in first_values]
    return bool(scalars) and all(scalars)


def flatten_run(run: NestedRun, request: RequestedColumns) -> dict[str, list[object]]:
    """Make a row of each query and item, in the request's first three columns."""
    query, item, value, *_ = request.kinds
    return {
        query: [key for name, items in run.items() for key in repeat(name, len(items))],
        item: list(chain.from_iterable(run.values())),
        value: list(chain.from_iterable(items.values() for items in run.values())),
    }
