"""The view of sorted values, from which quantiles are read."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steelyard._typing import Array
from steelyard.kernels import walks
from steelyard.kernels.ordering import values_of
from steelyard.tallies.sorted.quantize import CELL
from steelyard.tallies.sorted.ranges import Walk
from steelyard.tallies.sorted.segments import SortedChunk
from steelyard.tallies.sorted.view import SLACK, SortedView, Steps, by_replicate

_NO_KEY = np.iinfo(np.int64).min


def _find_crossings(design: Array, targets: Array, before: Array) -> Walk:
    passed, found = by_replicate(before, design).sum(axis=1), np.full(targets.shape, _NO_KEY)
    return lambda c: walks.find_crossings(*c.fields, design, targets, passed, found), (found,)


def _sum_squares_around(limits: Array, before: Array) -> Walk:
    sums = np.zeros(2 * len(before))

    def add(chunk: SortedChunk) -> None:
        group = np.repeat(chunk.groups, np.diff(chunk.starts))
        above = values_of(chunk.keys) > limits[group]
        sums[:] += np.bincount(2 * group + above, chunk.squares, sums.size)

    return add, (sums,)


class Quantiles(SortedView):
    """Values from the lowest up. All count as negative rows."""

    @property
    def weight(self) -> Array:
        return self.negatives

    def at(self, share: float | Array) -> Array:
        """The least value that `share` of the weight does not exceed. Each slice may have its own.

        Where that share falls exactly between two values it is their mean, as for a median.
        """
        weight, wanted = self._by_group(self.weight), self._by_group(share * self.weight)
        targets = np.maximum(wanted[:, None] * [[1 - SLACK], [1 + SLACK]], 5e-324)
        found = np.zeros(targets.shape, np.int64)
        for (own,) in self._walked(partial(_find_crossings, self.scope.design, targets))[0]:
            found = np.where(own == _NO_KEY, found, own)
        values = values_of(found)
        if self.scope.bound_side:
            # Truncation moved each value towards zero, by less than this.
            outer = (values.view(np.int64) + CELL).view(np.float64)
            values = (np.fmax if self.scope.bound_side > 0 else np.fmin)(values, outer)
        middle = values[:, 0] / 2 + values[:, 1] / 2
        return self._by_slice(np.where(weight > 0, middle, np.nan))

    def at_each(self, shares: Array) -> Array:
        """Find one group's least value above each share of the weight, in one walk."""
        targets, found = shares * self.weight.item(), np.full(shares.size, np.nan)
        for steps in self.steps():
            at = np.searchsorted(steps.fp[:, 0], targets * (1 + SLACK), "right")
            values = values_of(steps.key)
            found = np.where(
                targets >= steps.fp_before[0, 0], values[np.minimum(at, values.size - 1)], found
            )
        return found

    def squares_around(self, value: Array) -> tuple[Array, Array]:
        """The sums of the squared weights at or below each slice's value, and above it."""
        start = partial(_sum_squares_around, self._by_group(value)[:, 0])
        sums = np.sum(self._walked(start)[0], axis=(0, 1))
        return self._by_slice(sums[0::2, None]), self._by_slice(sums[1::2, None])

    def mean_about(self, centre: Array, loss: Callable[[Array], Array]) -> Array:
        """The mean loss of each value less `centre`."""
        centres = self._by_group(centre)

        def term(steps: Steps) -> Array:
            gaps = values_of(steps.key)[:, None] - centres[steps.group]
            return (steps.fp - steps.fp_before) * loss(gaps)

        return self.total(term) / self.weight
