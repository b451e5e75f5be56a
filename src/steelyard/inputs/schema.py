"""The shapes, names and types of a batch's columns: all that may settle how they are read."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

from steelyard._lazy import lazy
from steelyard.inputs.column import Column
from steelyard.inputs.raw_batch import RawBatch


@dataclass(frozen=True)
class ColumnType:
    width: int
    names: tuple[str, ...] = ()
    """Of the table's columns that it came from."""
    kind: str = field(default="unknown", compare=False)
    """See `Column.kind`. Later batches may differ in it."""

    def __str__(self) -> str:
        named = f" ({', '.join(self.names)})" if self.names else ""
        return f"{self.width} column{'s' * (self.width != 1)}{named}"


@dataclass(frozen=True)
class Schema:
    truth: ColumnType
    predictions: tuple[tuple[str, ColumnType], ...]
    scores: tuple[tuple[str, ColumnType], ...]
    by: tuple[tuple[str, ...], ...]
    unit: str | None
    query: bool
    item: bool
    judged: bool

    @staticmethod
    def of(columns: RawBatch) -> Schema:
        return Schema(
            _column_type(columns.truth),
            tuple((model, _column_type(column)) for model, column in columns.predictions.items()),
            tuple((model, _column_type(column)) for model, column in columns.scores.items()),
            tuple(tuple(column.name for column in crossed) for crossed in columns.by),
            columns.unit.name if columns.unit else None,
            columns.query is not None,
            columns.item is not None,
            columns.judged,
        )

    @lazy
    def models(self) -> tuple[str, ...]:
        return tuple(dict(self.predictions) | dict(self.scores))

    @property
    def breakdowns(self) -> tuple[tuple[str, ...], ...]:
        """The columns that each crosses. The first is of all rows."""
        return (), *self.by

    def difference(self, other: Schema, *, ragged_truth: bool) -> str | None:
        """The first way in which another differs, in words."""
        titles = {"truth": "y_true", "predictions": "y_pred", "scores": "y_score"}
        for name in (each.name for each in fields(self)):
            mine, theirs = getattr(self, name), getattr(other, name)
            # An array of units has only its argument's name.
            unnamed = name == "unit" and mine and theirs and "unit" in (mine, theirs)
            if not (_alike(mine, theirs) or unnamed or (ragged_truth and name == "truth")):
                return f"{titles.get(name, name)}: {_shown(theirs)} against {_shown(mine)}"
        return None


def _column_type(column: Column) -> ColumnType:
    return ColumnType(column.width, column.names or column.parts, column.kind)


def _alike(mine: object, theirs: object) -> bool:
    """A plain array has no name, so it may stand for any one column."""
    if isinstance(mine, ColumnType) and isinstance(theirs, ColumnType):
        nameless = mine.width == theirs.width == 1 and not (mine.names and theirs.names)
        return nameless or mine == theirs
    if isinstance(mine, tuple) and isinstance(theirs, tuple):
        return len(mine) == len(theirs) and all(map(_alike, mine, theirs))
    return mine == theirs


def _shown(value: object) -> str:
    if isinstance(value, tuple) and value:
        return ", ".join(
            f"{item[0]} with {item[1]}" if isinstance(item[-1], ColumnType) else " × ".join(item)
            for item in value
        )
    return "given" if value is True else str(value) if value else "not given"
