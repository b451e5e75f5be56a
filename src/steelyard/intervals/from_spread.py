"""From a standard error to an interval, with the repairs that small and awkward samples need.

`docs/comparing.md` gives each repair's reason, and `docs/coverage.md` how well it works.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

from steelyard._typing import Array
from steelyard.intervals import formulas
from steelyard.intervals.base import FEWEST, Reasons, Uncertainty
from steelyard.intervals.distributions import normal_critical, student_critical
from steelyard.intervals.formulas import Spread
from steelyard.tallies.counts import ConfusionSpec, Counts, CountsSpec
from steelyard.tallies.sorted.view import SLACK

if TYPE_CHECKING:
    from steelyard.estimation.estimator import Estimator

NO_SPREAD = "the value does not vary from row to row, so its standard error is zero"
_UNSTABLE = "leaving out a few rows makes the value undefined or infinite"
_SKEWED = (
    "A few very large values dominate it, so larger ones may be unseen and the interval too narrow."
)


@dataclass(frozen=True)
class Tail:
    """What the largest terms of a mean say. Arrays are (slice, label)."""

    down: Array
    up: Array
    """How far one more row like the most extreme would move the value, each way."""
    heavy: Array
    """Whether the terms are too skewed for their number."""


def for_value(
    own: Estimator, method: str, spread: Spread, rows: Array, tail: Tail | None = None
) -> Uncertainty:
    """`rows` is how many independent rows of equal weight each slice is worth."""
    plan, call, withheld = own.reader.plan, own.call, own.too_few
    unstable = (~np.isfinite(spread.stderr), _UNSTABLE)
    flat = spread.stderr <= SLACK * abs(spread.value)
    if plan.repairs_intervals and own.is_share:
        name = method if plan.schema.unit else "wilson"
        return Uncertainty(name, partial(_of_share, own, spread, rows, flat), [*withheld, unstable])
    if plan.repairs_intervals and own.rarer_class is not None and call.metric.name in _AUC_SCALES:
        return Uncertainty(method, partial(_of_auc, own, spread, rows), [*withheld, unstable])
    least, most = call.metric.range

    def interval(confidence: float) -> tuple[Array, Array]:
        if method == "half-samples":
            return spread.interval(confidence)
        low, high = spread.interval_within(confidence, least, most)
        if tail:
            low, high = (
                _with_one_more(spread, step).interval_within(confidence, least, most)[side]
                for side, step in enumerate((tail.down, tail.up))
            )
        if bounded is not None:
            unseen = _with_unseen_rows(own, confidence)
            low, high = np.where(bounded, unseen[0], low), np.where(bounded, unseen[1], high)
        return low, high

    bounded = None
    plain = not (own.reader.weighted or plan.schema.unit or plan.schema.resampling)
    if plain and own.binary_counts and flat.any():
        bounded = flat & np.less(*_with_unseen_rows(own, 0.95))
        flat = flat & ~bounded
    warnings = [(tail.heavy, _SKEWED)] if tail else []
    return Uncertainty(method, interval, [*withheld, unstable, (flat, NO_SPREAD)], warnings)


def for_pair(
    own: Estimator, other: Estimator, method: str, spread: Spread, withheld: Reasons | None = None
) -> Uncertainty:
    if withheld is None:
        withheld = [*own.too_few, *other.too_few]
        padding = (_disagreement_padding(own) + _disagreement_padding(other)) / 2
        spread = replace(spread, stderr=np.hypot(spread.stderr, np.sqrt(padding)))
    # Two models that never differ are a finding, not a lack of one.
    alike = (spread.value == 0) & (spread.stderr == 0)
    flaws = [
        (~np.isfinite(spread.stderr), _UNSTABLE),
        ((spread.stderr <= SLACK * abs(spread.value)) & ~alike, NO_SPREAD),
    ]
    return Uncertainty(method, spread.interval, [*withheld, *flaws], p=spread.p())


def _with_one_more(spread: Spread, step: Array) -> Spread:
    return replace(spread, value=spread.value + step, stderr=np.hypot(spread.stderr, step))


def _of_share(
    own: Estimator, spread: Spread, rows: Array, flat: Array, confidence: float
) -> tuple[Array, Array]:
    """Wilson's interval, for as many plain rows as would give this variance (Korn and Graubard)."""
    share, counted = spread.value, own.trials / own.weight
    most = counted * (own.size if own.reader.plan.schema.unit else rows)
    trials = np.where(
        flat, counted * rows, np.minimum(share * (1 - share) / spread.stderr**2, most)
    )
    shrink = normal_critical(confidence) / student_critical(confidence, spread.df)
    return formulas.wilson(share, trials * shrink**2, confidence)


_AUC_SCALES = {"roc_auc": (0.0, 1.0), "gini": (-1.0, 2.0)}


def _of_auc(own: Estimator, spread: Spread, rows: Array, confidence: float) -> tuple[Array, Array]:
    """Wilson's interval again. With few rows of a class, it leans on their number, not on V."""
    assert own.rarer_class is not None
    least, width = _AUC_SCALES[own.call.metric.name]
    area, variance = (spread.value - least) / width, (spread.stderr / width) ** 2
    rare, shrink = own.rarer_class, np.ones(1)
    if own.reader.plan.schema.unit:
        # With few pairs out of order the blocks show little, and the units are the evidence.
        rare = np.where(rare * area * (1 - area) < FEWEST, np.minimum(rare, rows), rare)
        shrink = normal_critical(confidence) / student_critical(confidence, spread.df)
    errors = rare * area * (1 - area)
    # With no pair out of order, this comes to one trial for each row of the rarer class.
    trials = rare * (errors + 1) / (rare**2 * variance + 0.5 + 0.5 * np.exp(-4 * errors))
    low, high = formulas.wilson(area, trials * shrink**2, confidence)
    return least + width * low, least + width * high


def hidden_share(rows: Array, confidence: float) -> Array:
    """How common a kind of row can be when none of so many independent rows is of that kind."""
    return -np.expm1(np.log((1 - confidence) / 2) / rows)


def _with_unseen_rows(own: Estimator, confidence: float) -> tuple[Array, Array]:
    """A count formula's extremes when a hidden share of one cell moves to an empty one."""
    assert own.binary_counts
    cells, values = np.stack(list(vars(own.binary_counts).values())), [own.value]
    for source, target in permutations(range(len(cells)), 2):
        moving = (cells[target] == 0) * cells[source] * hidden_share(cells[source], confidence)
        values.append(_after_moving(own, cells, source, target, moving))
    return np.min(values, axis=0), np.max(values, axis=0)


def _after_moving(own: Estimator, cells: Array, source: int, target: int, amount: Array) -> Array:
    moved = cells.copy()
    moved[source] -= amount
    moved[target] += amount
    return own.reader.on_counts(own.call, Counts(*moved)).values[:, 0]


def _disagreement_padding(own: Estimator) -> Array | float:
    """The variance from half a row in each cell where two models disagree.

    Models that happen to agree on a few rows would otherwise seem surely equal.
    """
    least, most = own.call.metric.range
    if own.rarer_class is not None and own.call.metric.name in _AUC_SCALES:
        return 0.05 * ((most - least) / own.rarer_class) ** 2
    if not own.binary_counts:
        counted = isinstance(own.specs[0], CountsSpec | ConfusionSpec)
        return 1 / own.size**2 if counted and math.isfinite(most - least) else 0.0
    cells, row = np.stack(list(vars(own.binary_counts).values())), own.weight / own.size
    padding = np.zeros(own.value.shape)
    # A row can change between TP and FN, or between FP and TN.
    for one, other in ((0, 2), (1, 3)):
        forwards = cells[one] >= cells[other]
        amount = np.minimum(row, np.maximum(cells[one], cells[other])) * np.where(forwards, 1, -1)
        change = _after_moving(own, cells, one, other, amount) - own.value
        padding += np.where(np.isfinite(change), change, 0.0) ** 2
    return padding
