"""The sorted tally's views. Each value is a fold over sorted chunks, wherever those come from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steelyard._lazy import lazy
from steelyard._typing import Array
from steelyard.inputs.groups import BLOCKS
from steelyard.kernels import walks
from steelyard.kernels.ordering import values_of
from steelyard.kernels.threads import parallel_map
from steelyard.tallies.counts import Counts
from steelyard.tallies.scope import LEAVE_ONE_OUT, Scope
from steelyard.tallies.sorted.influence import Area, InfluenceWalk, start_influence
from steelyard.tallies.sorted.quantize import CELL, is_quantized
from steelyard.tallies.sorted.ranges import Start, Walk, walk
from steelyard.tallies.sorted.segments import SortedChunk
from steelyard.tallies.sorted.store import SortedStore

SLACK = 1e-12
"""Two sums of the same weights, in different orders, may differ by this share."""
_STEP_NUMBERS = 1 << 16
_NO_KEY = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Steps:
    """Consecutive thresholds, from the highest. Arrays are (threshold, replicate)."""

    group: Array
    key: Array
    fp_before: Array
    tp_before: Array
    fp: Array
    tp: Array
    negatives: Array
    positives: Array

    @property
    def threshold(self) -> Array:
        return 0.0 - values_of(self.key)

    @property
    def tpr(self) -> Array:
        return self.tp / self.positives

    @property
    def fpr(self) -> Array:
        return self.fp / self.negatives

    @property
    def precision(self) -> Array:
        return self.tp / (self.tp + self.fp)

    @property
    def counts(self) -> Counts:
        fn, tn = self.positives - self.tp, self.negatives - self.fp
        fn, tn = fn * (fn > SLACK * self.positives), tn * (tn > SLACK * self.negatives)
        return Counts(self.tp, self.fp, fn, tn)


@dataclass(frozen=True)
class SortedView:
    store: SortedStore
    scope: Scope

    @lazy
    def negatives(self) -> Array:
        return self.scope.held(self.store.totals[..., 0])

    @lazy
    def positives(self) -> Array:
        return self.scope.held(self.store.totals[..., 1])

    @property
    def _groups(self) -> int:
        return self.store.totals.shape[0] * self.store.totals.shape[2]

    def _by_group(self, array: Array) -> Array:
        return array.swapaxes(1, 2).reshape(self._groups, -1)

    def _by_slice(self, array: Array) -> Array:
        return array.reshape(self.store.totals.shape[0], self.store.totals.shape[2], -1).swapaxes(
            1, 2
        )

    def _shared(self, name: Any, compute: Callable[[], Any]) -> Any:
        key = (id(self.store), name)
        if key not in self.scope.memo:
            self.scope.memo[key] = compute()
        return self.scope.memo[key]

    def _chunks(self) -> Iterable[SortedChunk]:
        if not self.store.in_memory:
            return self.store.chunks(self.scope.resources)
        return self._shared("chunks", lambda: list(self.store.chunks(self.scope.resources)))

    @property
    def _no_rows(self) -> Array:
        return np.zeros((self._groups, self.store.totals.shape[1], 2))

    def _walked(self, *starts: Start) -> list[list[tuple[Array, ...]]]:
        """Each walk's answer for each range of keys. On one machine there is one range.

        On a cluster the walks are sent to the workers, so they must not refer to this view.
        """
        ranges = self.store.ranges
        found = ranges.walked(starts) if ranges else [walk(starts, self._chunks(), self._no_rows)]
        return [list(each) for each in zip(*found, strict=True)]

    @property
    def _tracer(self) -> Callable[[Array], _Tracer]:
        totals = self._by_group(self.negatives), self._by_group(self.positives)
        return partial(_Tracer, self.scope.design, totals)

    def steps(self) -> Iterator[Steps]:
        tracer = self._tracer(self._no_rows)
        return (steps for chunk in self._chunks() for steps in tracer.steps(chunk))

    def total(self, term: Callable[[Steps], Array]) -> Array:
        """The sum of a term over the thresholds."""
        return self.totals(lambda steps: [term(steps)], 1)[0]

    def totals(self, terms: Callable[[Steps], list[Array]], count: int) -> list[Array]:
        """The sums of several terms, in one walk."""
        return self._reduced(np.add, [0.0] * count, terms)

    def maximum(self, term: Callable[[Steps], Array]) -> Array:
        """The greatest of a term over the thresholds, NaN aside."""
        return self._reduced(np.fmax, [np.nan], lambda steps: [term(steps)])[0]

    def _reduced(
        self, combine: np.ufunc, starts: list[float], terms: Callable[[Steps], list[Array]]
    ) -> list[Array]:
        shape, trace = (self._groups, self.scope.design.shape[1]), self._tracer

        def start(before: Array) -> Walk:
            tracer, results = trace(before), tuple(np.full(shape, each) for each in starts)

            def add(chunk: SortedChunk) -> None:
                for steps in tracer.steps(chunk):
                    firsts = np.flatnonzero(np.diff(steps.group, prepend=-1))
                    at = steps.group[firsts]
                    for result, term in zip(results, terms(steps), strict=True):
                        result[at] = combine(result[at], combine.reduceat(term, firsts, axis=0))

            return add, results

        return list(map(self._by_slice, combine.reduce(self._walked(start)[0])))


def _held(before: Array, design: Array) -> Array:
    """Add up (group, block, class) into (group, class, replicate)."""
    return np.ascontiguousarray(before.swapaxes(1, 2) @ design[: before.shape[1]])


class _Tracer:
    def __init__(self, design: Array, totals: tuple[Array, Array], before: Array) -> None:
        self.design, self.totals, self.passed = design, totals, _held(before, design)

    def steps(self, chunk: SortedChunk) -> Iterator[Steps]:
        design, lanes, row = self.design, self.design.shape[1], 0
        while row < chunk.keys.size:
            ends = np.empty(min(_STEP_NUMBERS // lanes, chunk.keys.size), np.int64)
            before, after = np.empty((2, 2, ends.size, lanes))
            count = walks.trace_steps(*chunk.fields, design, row, self.passed, ends, before, after)
            ends, group = ends[:count], chunk.group_of(ends[:count])
            row = int(ends[-1]) + 1
            sides = (*before[:, :count], *after[:, :count], *(each[group] for each in self.totals))
            yield Steps(group, chunk.keys[ends], *sides)


def _sum_areas(before: Array) -> Walk:
    sums = np.zeros((len(before), 5))
    sums[:, :2] = before.sum(axis=1)[:, ::-1]
    return lambda chunk: walks.sum_areas(*chunk.fields, sums), (sums,)


def _all_blocks(before: Array) -> Array:
    return np.pad(before, ((0, 0), (0, BLOCKS - before.shape[1]), (0, 0)))


def _sum_pairs_by_block(negatives: Array, before: Array) -> Walk:
    seen, pairs = _all_blocks(before).reshape(len(before), -1), np.zeros((len(before), BLOCKS))
    return lambda chunk: walks.sum_pairs_by_block(*chunk.fields, negatives, seen, pairs), (pairs,)


def _sum_precision_by_block(before: Array) -> Walk:
    before = _all_blocks(before)
    seen, sums = np.stack([before.sum(axis=2), before[..., 1]], 1), np.zeros(before.shape[:2])
    return lambda chunk: walks.sum_precision_by_block(*chunk.fields, seen, sums), (sums,)


class Curve(SortedView):
    """Scores by class, from the highest down."""

    def _chunks(self) -> Iterable[SortedChunk]:
        chunks, bound_side = super()._chunks(), self.scope.bound_side
        return [_with_ties_broken(chunk, bound_side) for chunk in chunks] if bound_side else chunks

    @property
    def pairs(self) -> Array:
        """The weight of the pairs of one positive and one negative row."""
        return self.positives * self.negatives

    def _walk(self, *also: Start) -> list[list[tuple[Array, ...]]]:
        """Rows that are not in memory are read once, for these walks and for the usual sums."""
        memo, side = self.scope.memo, self.scope.bound_side
        if (id(self.store), "sums", side) in memo or self.store.in_memory:
            return self._walked(*also) if also else []
        areas = () if side else self.scope.areas
        starts = [partial(start_influence, area, self.class_totals) for area in areas]
        sums, *found = self._walked(_sum_areas, *starts, *also)
        memo[id(self.store), "sums", side] = np.sum(sums, axis=(0, 1))
        for area, own in zip(areas, found, strict=False):
            memo[id(self.store), area] = InfluenceWalk.joined(area, self.class_totals, own)
        return found[len(areas) :]

    def _sums(self) -> Array:
        """Each group's sums, in the columns that `walks.sum_areas` gives them."""
        key = (id(self.store), "sums", self.scope.bound_side)
        self._walk()
        if key not in self.scope.memo:
            self.scope.memo[key] = self._side_by_side(list(self._chunks()))
        return self.scope.memo[key]

    @property
    def class_totals(self) -> Array:
        """The weight of each (group, class)."""
        return self.store.totals.sum(axis=1).reshape(-1, 2)

    def influence(self, area: Area) -> InfluenceWalk:
        """The finished walk from which the variance of that area follows."""

        def walked() -> InfluenceWalk:
            (found,) = self._walked(partial(start_influence, area, self.class_totals))
            return InfluenceWalk.joined(area, self.class_totals, found)

        self._walk()
        return self._shared(area, walked)

    def _side_by_side(self, chunks: list[SortedChunk]) -> Array:
        """Unweighted rows count exactly, so each chunk can be told where it starts."""
        sums = np.zeros((len(chunks), self._groups, 5))
        if len(chunks) == 1 or self._groups > 1 or any(each.weights is not None for each in chunks):
            for chunk in chunks:
                walks.sum_areas(*chunk.fields, sums[0])
            return sums[0]
        for index, chunk in enumerate(chunks[:-1]):
            positives = np.count_nonzero(chunk.tags & 1)
            sums[index + 1 :, 0, :2] += positives, chunk.tags.size - positives
        jobs = list(zip(chunks, sums, strict=True))
        list(
            parallel_map(
                lambda job: walks.sum_areas(*job[0].fields, job[1]),
                jobs,
                self.scope.resources.threads,
            )
        )
        return sums.sum(axis=0)

    def tied_pairs(self) -> Array:
        return self._by_slice(self._won_and_tied()[:, 1:])

    def _won_and_tied(self) -> Array:
        known = self.store.pairs
        return self._sums()[:, 2:4] if known is None else np.array([known], np.float64)

    def ordered_pairs(self) -> Array:
        """The pairs in which the positive row scores higher. A tie counts half."""
        touching = 0.0 if self.scope.whole else self._shared("touching", self._touching_pairs)
        pairs = self._won_and_tied()
        return self._by_slice(pairs[:, :1] + pairs[:, 1:] / 2 - touching)

    def _touching_pairs(self) -> Array:
        assert self.scope.design is LEAVE_ONE_OUT
        negatives = self.store.totals[..., 0].sum(axis=1).ravel()
        return np.sum(self._walk(partial(_sum_pairs_by_block, negatives))[0], axis=(0, 1))

    def summed_precision(self) -> Array:
        """The precision at each positive row's score, summed over those rows."""
        if self.scope.bound_side < 0:
            return self.total(_least_precision)
        if self.scope.whole:
            return self._by_slice(self._sums()[:, 4:5])
        assert self.scope.design is LEAVE_ONE_OUT
        return self._by_slice(np.sum(self._walk(_sum_precision_by_block)[0], axis=(0, 1)))


def _with_ties_broken(chunk: SortedChunk, bound_side: int) -> SortedChunk:
    """Break each tie that may be false, positive rows first or last. Those get odd keys."""
    fresh = np.append(True, chunk.keys[1:] != chunk.keys[:-1])
    fresh[chunk.starts[:-1]] = True
    later = (chunk.tags & 1) != (bound_side > 0)
    keys = 4 * np.cumsum(fresh) + is_quantized(values_of(chunk.keys)) * (1 + 2 * later)
    order = np.argsort(keys, kind="stable")
    weights = None if chunk.weights is None else chunk.weights[order]
    return SortedChunk(keys[order], chunk.tags[order], weights, chunk.starts, chunk.groups)


def _least_precision(steps: Steps) -> Array:
    """Positive rows score least when they are many, tiny and untied: an integral."""
    gained = steps.tp - steps.tp_before
    lost = steps.fp * np.log1p(gained / (steps.tp_before + steps.fp))
    least = gained - np.where(steps.fp > 0, lost, 0.0)
    return np.where(steps.key[:, None] & 1, least, gained * steps.precision)


def _find_crossings(design: Array, targets: Array, before: Array) -> Walk:
    passed, found = _held(before, design).sum(axis=1), np.full(targets.shape, _NO_KEY)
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
