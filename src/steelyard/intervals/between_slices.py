"""The difference between the values of two separate sets of rows, from their own intervals.

This is Newcombe's method. It keeps each side's skew, so it holds for small groups and rare events.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steelyard._typing import Array

_MOST_COMPARED = 500


class Ranged(NamedTuple):
    """Values with the ends of their intervals."""

    value: Array
    low: Array
    high: Array

    def at(self, index: object) -> Ranged:
        return Ranged(*(each[index] for each in self))  # type: ignore[call-overload]

    def negated(self) -> Ranged:
        return Ranged(-self.value, -self.high, -self.low)

    def logarithm(self) -> Ranged:
        with np.errstate(all="ignore"):
            return Ranged(*(np.log(np.maximum(each, 1e-300)) for each in self))

    def minus(self, other: Ranged) -> Ranged:
        gap = self.value - other.value
        below = np.hypot(self.value - self.low, other.high - other.value)
        above = np.hypot(self.high - self.value, other.value - other.low)
        return Ranged(gap, gap - below, gap + above)


def level_for_pairs(confidence: float, groups: int) -> float:
    """The level at which chance puts any group surely above another as rarely as one test errs."""
    return 1 - 2 * (1 - confidence) / max(groups * (groups - 1), 2)


def surely_above(groups: Ranged) -> Array:
    """The most by which some other group is surely above each group, or 0 if none is."""
    # Among very many groups, those that are surely the highest stand for all the rivals.
    most = max(min(_MOST_COMPARED, _MOST_COMPARED**2 // max(len(groups.value), 1)), 10)
    rivals = groups.at(np.argsort(-groups.low)[:most])
    excess = np.zeros(len(groups.value))
    for rival in range(len(rivals.value)):
        excess = np.fmax(excess, rivals.at(rival).minus(groups).low)
    return excess


def widest_gap(groups: Ranged) -> float:
    """The most by which any group may be above another."""
    if len(groups.value) > _MOST_COMPARED:
        return float(groups.high.max() - groups.low.min())
    high = groups.at(np.s_[:, None]).minus(groups).high
    np.fill_diagonal(high, 0)
    return float(high.max())
