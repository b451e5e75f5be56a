"""Scored rows in memory: segments as they came, and chunks once they are sorted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.counting import count_few_keys
from steelyard.kernels.walks import pool_ties

STRIDE = 1024
"""Rows between the samples from which ranges of equal size are cut."""
PLACE = np.dtype([("group", np.int64), ("key", np.int64)])
LEAST, MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_WORTH_COUNTING = 100_000
_SLOTS = 1 << 14
TYPES = {
    "keys": np.int64,
    "tags": np.uint8,
    "weights": np.float64,
    "groups": np.int32,
    "counts": np.float64,
}
ABSENT = {"weights": np.float64(1), "groups": np.int32(0), "counts": np.float64(1)}


@dataclass(frozen=True)
class Segment:
    """Rows in memory. A group is a slice and a stream; a tag is a block and a class."""

    keys: Array
    tags: Array
    weights: Array | None = None
    groups: Array | None = None
    group_map: Array | None = None
    """What the groups have become since, as slices were added. It keeps their order."""
    counts: Array | None = None
    """Where ties were pooled, how many rows of equal weight each entry is worth: (Σw)² / Σw²."""

    @property
    def plain(self) -> bool:
        """Whether a row is no more than its key and its class."""
        bare = self.weights is None and self.groups is None and self.group_map is None
        return bare and self.tags.max() < 2

    @property
    def size(self) -> int:
        return self.keys.size

    @property
    def columns(self) -> dict[str, Array]:
        """The columns that the segment has, with the groups as they are now."""
        columns = {"keys": self.keys, "tags": self.tags, "weights": self.weights}
        columns["groups"] = _now(self.groups, self.group_map, self.size)
        columns["counts"] = self.counts
        return {name: array for name, array in columns.items() if array is not None}

    @property
    def bytes(self) -> int:
        floats = (self.weights is not None) + (self.counts is not None)
        return self.size * (9 + 8 * floats + 4 * (self.groups is not None))

    def samples(self) -> Array:
        every = slice(None, None, STRIDE)
        places = np.zeros(self.keys[every].size, PLACE)
        places["key"] = self.keys[every]
        groups = None if self.groups is None else self.groups[every]
        if (groups := _now(groups, self.group_map, places.size)) is not None:
            places["group"] = groups
        return places


def _now(groups: Array | None, group_map: Array | None, size: int) -> Array | None:
    if group_map is None:
        return groups
    return np.full(size, group_map[0]) if groups is None else group_map[groups]


@dataclass(frozen=True)
class SortedChunk:
    """Sorted rows, with each run of ties whole. See `kernels.walks` for the fields."""

    keys: Array
    tags: Array
    weights: Array | None
    starts: Array
    groups: Array
    counts: Array | None = None

    @property
    def squares(self) -> Array | None:
        """The sum of each entry's squared weights, or None if all are 1."""
        if self.weights is None:
            return None
        with np.errstate(all="ignore"):
            return self.weights * (
                self.weights if self.counts is None else self.weights / self.counts
            )

    @property
    def fields(self) -> tuple[Array, Array, Array | None, Array, Array]:
        return self.keys, self.tags, self.weights, self.starts, self.groups

    def group_of(self, rows: Array) -> Array:
        return self.groups[np.searchsorted(self.starts, rows, "right") - 1]

    def segment(self) -> Segment:
        groups = (
            np.repeat(self.groups.astype(np.int32), np.diff(self.starts))
            if self.groups.any()
            else None
        )
        return Segment(self.keys, self.tags, self.weights, groups, counts=self.counts)

    def pooled(self) -> Segment:
        """One weighted row for each key and tag."""
        size = self.keys.size
        rows, tags, weights = np.empty(size, np.int64), np.empty(size, np.uint8), np.empty(size)
        count = pool_ties(self.keys, self.tags, self.weights, self.starts, rows, tags, weights)
        counts = pooled = weights[:count].copy()
        if (squares := self.squares) is not None:
            squares = np.maximum(squares, 5e-324)
            pool_ties(self.keys, self.tags, squares, self.starts, rows, tags, weights)
            with np.errstate(all="ignore"):
                counts = np.maximum(np.nan_to_num(pooled / weights[:count] * pooled, nan=1), 1)
        rows = rows[:count]
        groups = self.group_of(rows).astype(np.int32) if self.groups.any() else None
        return Segment(self.keys[rows], tags[:count].copy(), pooled, groups, counts=counts)


def counted_ties(segment: Segment) -> Segment:
    """A large plain piece of few distinct keys, as one weighted row for each key and class."""
    if segment.size < _WORTH_COUNTING or not segment.plain:
        return segment
    # No float has the least integer as its key.
    slots, counts = np.full(_SLOTS, LEAST), np.zeros((_SLOTS, 2))
    if not count_few_keys(segment.keys, segment.tags, LEAST, slots, counts):
        return segment
    slot, tags = np.nonzero(counts)
    return Segment(
        slots[slot], tags.astype(np.uint8), counts[slot, tags], counts=counts[slot, tags]
    )


def concatenate(segments: Sequence[Segment]) -> Segment:
    each = [segment.columns for segment in segments]
    whole = {
        name: np.concatenate(
            [
                columns[name] if name in columns else np.full(segment.size, ABSENT[name])
                for segment, columns in zip(segments, each, strict=True)
            ]
        )
        for name in set().union(*each)
    }
    return Segment(**whole)
