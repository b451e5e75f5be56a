"""A batch as the caller gave it: columns by role, of one length, not yet checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._typing import Array
from steelyard.errors import InputError, counted, option
from steelyard.inputs.column import Column, taken_rows
from steelyard.inputs.convert import as_array, column_names, library_of
from steelyard.inputs.origin import InMemory

ONLY_MODEL = "model"
"""The name of a model that was given none."""
_ARRAYS = InMemory()


@dataclass(frozen=True, slots=True)
class RawBatch:
    truth: Column
    predictions: Mapping[str, Column]
    scores: Mapping[str, Column]
    weight: Column | None = None
    unit: Column | None = None
    query: Column | None = None
    item: Column | None = None
    by: tuple[tuple[Column, ...], ...] = ()
    """Each breakdown, with the columns that it crosses."""
    others: Mapping[str, Column] = field(default_factory=dict)
    position: int | Array = 0
    """The first row's position in its file or stream, or each row's."""
    salt: int = 0
    """The index of that file or partition."""
    judged: bool = False
    """Relevance comes from separate judgements: NaN is unjudged, and a NaN score unretrieved."""

    def __len__(self) -> int:
        return len(self.truth.data)

    def required(self) -> Iterator[Column]:
        """The columns in which a value may not be missing."""
        if not self.judged:
            yield from (self.truth, *self.predictions.values(), *self.scores.values())
        yield from filter(None, (self.weight, self.unit, self.query, self.item))
        yield from self.others.values()

    def take(self, index: slice | Array) -> RawBatch:
        def taken(column: Column | None) -> Column | None:
            return column and column.take(index)

        def each(columns: Mapping[str, Column]) -> dict[str, Column]:
            return {name: column.take(index) for name, column in columns.items()}

        return RawBatch(
            self.truth.take(index),
            each(self.predictions),
            each(self.scores),
            taken(self.weight),
            taken(self.unit),
            taken(self.query),
            taken(self.item),
            tuple(tuple(column.take(index) for column in crossed) for crossed in self.by),
            each(self.others),
            taken_rows(self.position, index),
            self.salt,
            self.judged,
        )

    def at(self, position: int, salt: int = 0) -> RawBatch:
        return replace(self, position=position, salt=salt)


def from_arrays(
    y_true: Any,
    y_pred: Any = None,
    y_score: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    unit: Any = None,
    query: Any = None,
    item: Any = None,
    columns: Mapping[str, Any] | None = None,
) -> RawBatch:
    """Gather the arguments of `update`, and refuse those that cannot be paired row by row."""
    if y_true is None or (y_pred is None and y_score is None):
        raise InputError(
            f"Give the truth as {option('y_true')}, and the model's output as "
            f"{option('y_pred')} or {option('y_score')}."
        )
    pairing = _Pairing()
    column = pairing.column
    others = {} if columns is None else columns
    return RawBatch(
        column("y_true", y_true),
        _models("y_pred", y_pred, column),
        _models("y_score", y_score, column),
        None if sample_weight is None else column("sample_weight", sample_weight),
        None if unit is None else column("unit", unit),
        None if query is None else column("query", query),
        None if item is None else column("item", item),
        _breakdowns(by, column),
        {name: column(name, others[name]) for name in column_names(others) or others},
    )


class _Pairing:
    """Checks each column against the first."""

    def __init__(self) -> None:
        self.first: Column | None = None
        self.index: tuple[str, Any] | None = None

    def column(self, name: str, data: Any) -> Column:
        array = as_array(data, name)
        parts = tuple(map(str, column_names(data)))
        column = Column(name, array, _ARRAYS, parts if len(parts) > 1 else ())
        self.first = first = self.first or column
        if len(array) != len(first.data):
            raise InputError(
                f"{first.name} and {name} differ in length: "
                f"{counted(len(first.data), 'row')} against {len(array):,}."
            )
        if type(data) is not np.ndarray and library_of(data) == "pandas" and hasattr(data, "iloc"):
            self.index = other, index = self.index or (name, data.index)
            if not index.equals(data.index):
                raise InputError(
                    f"{other} and {name} have different pandas indexes, so their rows may not "
                    "correspond. Align them, or pass .to_numpy() to pair them by position."
                )
        return column


def _models(role: str, data: Any, column: Callable[[str, Any], Column]) -> dict[str, Column]:
    if not isinstance(data, Mapping):
        return {} if data is None else {ONLY_MODEL: column(role, data)}
    if not data:
        raise InputError(f"{role} names no models.")
    return {str(name): column(f"{role}[{name!r}]", array) for name, array in data.items()}


def _breakdowns(by: Any, column: Callable[[str, Any], Column]) -> tuple[tuple[Column, ...], ...]:
    if by is None:
        return ()
    if names := column_names(by):
        by = {name: by[name] for name in names}
    if not isinstance(by, Mapping):
        name = getattr(by, "name", None)
        by = {name if isinstance(name, str) and name else "by": by}
    breakdowns = []
    for key, arrays in by.items():
        if isinstance(key, tuple) and len(key) != len(arrays):
            raise InputError(f"by[{key!r}] must hold {len(key)} arrays, one for each name.")
        pairs = zip(key, arrays, strict=True) if isinstance(key, tuple) else [(key, arrays)]
        breakdowns.append(tuple(column(str(name), array) for name, array in pairs))
    return tuple(breakdowns)
