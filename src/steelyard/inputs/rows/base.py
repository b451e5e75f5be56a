"""One model's rows of one batch, as tallies and row functions see them.

Everything is worked out on first use and checked then, so that a kernel which checks as it counts
can take the raw values and read memory once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from steelyard._lazy import lazy
from steelyard._typing import Array
from steelyard.errors import InputError, listed, option, quoted
from steelyard.inputs.column import Column
from steelyard.inputs.convert import objects_of
from steelyard.inputs.task_config import TaskConfig

if TYPE_CHECKING:
    from steelyard.inputs.rows.ranked import Ranked


@dataclass
class Rows:
    """What a row function gets: `y_true`, `y_pred`, `y_score`, and other columns by name."""

    config: TaskConfig
    size: int
    truth_column: Column
    prediction_column: Column | None = None
    score_column: Column | None = None
    weight: Array | None = None
    others: Mapping[str, Column] = field(default_factory=dict)
    positions: Callable[[], tuple[Array, int | Array]] | None = None
    """The hash of each row's position, and the first row's position or each one's."""
    facts: Counter[str] = field(default_factory=Counter)
    """Counts of what the notes will mention."""
    memo: dict[str, Any] = field(default_factory=dict)
    """What a tally worked out for one breakdown, and needs again for the next."""

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, name: str) -> Array:
        if name not in self.others:
            raise InputError(
                f"The column {quoted(name)} was not read. List it in the metric's declaration: "
                f"columns=[{quoted(name)}]. Those read are: {listed(self.others) or 'none'}."
            )
        column = self.others[name]
        if (absent := column.missing()).any():
            column.refuse_missing(absent)
        if column.kind != "text":
            values = column.numbers()
            return widened(values) if values.dtype.kind in "iu" else values.astype(np.float64)
        return column.data.copy() if type(column.data) is np.ndarray else objects_of(column.data)

    @lazy
    def ranked(self) -> Ranked:
        raise NotImplementedError

    def need(self, role: str) -> Column:
        column = self.score_column if role == "y_score" else self.prediction_column
        if column is None:
            raise InputError(f"No {option(role)} was given.")
        return column

    @lazy
    def raw_score(self) -> Array:
        """The scores, not yet checked for NaN."""
        return self.need("y_score").floats()

    @lazy
    def score_extremes(self) -> tuple[float, float]:
        return self.need("y_score").extremes(self.raw_score, finite=False)

    def check_scores(self) -> None:
        self.score_extremes  # noqa: B018

    @lazy
    def y_score(self) -> Array:
        self.check_scores()
        return read_only(self.raw_score.astype(np.float64, copy=False))


def read_only(array: Array) -> Array:
    """A row function must change neither the caller's data nor the next metric's."""
    view = array.view()
    view.flags.writeable = False
    return view


def widened(integers: Array) -> Array:
    """Narrow and unsigned integers would wrap in a row function's arithmetic."""
    large = integers.dtype == np.uint64 and integers.max(initial=0) >= 2**63
    return integers.astype(np.float64 if large else np.int64)
