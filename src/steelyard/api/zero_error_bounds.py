"""What a gate can say of a value with no spread, such as the F1 of a flawless or a dead model.

No row of some kind was seen, so the doubt is how many such rows chance could have hidden. Among n
independent rows that is a share of 1 - tail^(1/n), the end of Clopper and Pearson's interval.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations

import numpy as np

from steelyard._typing import Array
from steelyard.api.threshold_sweep import on_counts
from steelyard.estimation.estimator import NO_SPREAD
from steelyard.estimation.state_reader import StateReader
from steelyard.estimation.summaries import Estimates
from steelyard.tallies.counts import Counts, CountsSpec

_NOTE = "The rows show no spread, so the interval allows for a kind of row that none of them is."


def with_zero_error_bounds(grid: Estimates, reader: StateReader) -> Estimates:
    """With intervals in place of those withheld, for binary counts and AUC on plain rows."""
    plan, call, confidence = reader.plan, grid.call, reader.plan.options.confidence
    plain = not (reader.weighted or plan.schema.unit or grid.bounds)
    if not (confidence and plain and reader.positive is not None and call.average is None):
        return grid
    flat = np.char.find(grid.note.astype(str), NO_SPREAD) >= 0
    if not flat.any():
        return grid
    spec, tail = plan.specs(call, grid.model)[0], (1 - confidence) / 2
    view = reader.view(spec, grid.model, plan.schema.breakdowns.index(grid.by))
    with np.errstate(all="ignore"):
        if isinstance(spec, CountsSpec):
            cells = np.stack([each[..., reader.positive] for each in vars(view.each).values()])
            low, high = _of_counts(cells, tail, grid, reader)
        elif call.metric.name == "roc_auc":
            # As many pairs as the rarer class has rows are independent of one another.
            hidden = _hidden(np.minimum(view.positives, view.negatives)[:, 0], tail)
            low, high = grid.value * (1 - hidden), grid.value + (1 - grid.value) * hidden
        else:
            return grid
    flat &= low < high
    return replace(
        grid,
        low=np.where(flat, low, grid.low),
        high=np.where(flat, high, grid.high),
        note=np.where(flat, _NOTE, grid.note),
    )


def _hidden(rows: Array, tail: float) -> Array:
    return -np.expm1(np.log(tail) / rows)


def _of_counts(
    cells: Array, tail: float, grid: Estimates, reader: StateReader
) -> tuple[Array, Array]:
    """The formula's extremes when a hidden share of one cell moves to an empty one."""
    values = [grid.value]
    for source, target in permutations(range(len(cells)), 2):
        moving = (cells[target] == 0) * cells[source] * _hidden(cells[source], tail)
        moved = cells.copy()
        moved[source] -= moving
        moved[target] += moving
        values.append(on_counts(reader, grid.call, Counts(*moved)).values[:, 0])
    return np.min(values, axis=0), np.max(values, axis=0)
