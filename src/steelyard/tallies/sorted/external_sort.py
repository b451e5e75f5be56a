"""Scored rows, in memory or on disk, and their merge into sorted chunks of bounded size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.counting import count_few_keys
from steelyard.kernels.ordering import ordering, select_range, sorted_with_bit
from steelyard.kernels.threads import parallel_map
from steelyard.kernels.walks import pool_ties
from steelyard.tallies.base import Resources
from steelyard.tallies.sorted.spill import SpillFile, Stored

_STRIDE = 1024
"""Rows between the samples from which chunks of equal size are cut."""
_PLACE = np.dtype([("group", np.int64), ("key", np.int64)])
_LEAST, _MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_WORTH_THREADS = 100_000
_SLOTS = 1 << 14
TYPES = {
    "keys": np.int64,
    "tags": np.uint8,
    "weights": np.float64,
    "groups": np.int32,
    "counts": np.float64,
}
_ABSENT = {"weights": np.float64(1), "groups": np.int32(0), "counts": np.float64(1)}


@dataclass(frozen=True)
class Segment:
    """Rows in memory. A group is a slice and a stream; a tag is a block and a class."""

    keys: Array
    tags: Array
    weights: Array | None = None
    groups: Array | None = None
    group_map: Array | None = None
    """What the groups have become since, as slices were added. It keeps their order."""
    span: tuple[int, int] | None = None
    """The least and the greatest key, if they are known."""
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
        """Those that it has, with the groups as they are now."""
        columns = {"keys": self.keys, "tags": self.tags, "weights": self.weights}
        columns["groups"] = _now(self.groups, self.group_map, self.size)
        columns["counts"] = self.counts
        return {name: array for name, array in columns.items() if array is not None}

    @property
    def bytes(self) -> int:
        floats = (self.weights is not None) + (self.counts is not None)
        return self.size * (9 + 8 * floats + 4 * (self.groups is not None))

    def samples(self) -> Array:
        every = slice(None, None, _STRIDE)
        places = np.zeros(self.keys[every].size, _PLACE)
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
class Run:
    """Sorted rows on disk."""

    size: int
    stored: dict[str, Stored]
    fences: Array
    """The place of every `_STRIDE`th row."""
    group_map: Array | None = None
    tag_mask: int = 0
    """What its tags have been XORed with since, as its blocks were moved."""

    def samples(self) -> Array:
        if self.group_map is None:
            return self.fences
        places = self.fences.copy()
        places["group"] = self.group_map[places["group"]]
        return places


def read_runs(spans: Sequence[tuple[Run, int, int]]) -> Segment:
    """Some rows of each run, as one piece. There may be hundreds, of a few thousand rows each."""
    names = {name for run, _, _ in spans for name in run.stored} | {"keys", "tags"}
    if any(run.group_map is not None for run, _, _ in spans):
        names.add("groups")
    size, at = sum(stop - start for _, start, stop in spans), 0
    whole = {name: np.empty(size, TYPES[name]) for name in names}
    for run, start, stop in spans:
        for name, array in whole.items():
            into = array[at : at + stop - start]
            if name in run.stored:
                run.stored[name].read_into(start, into)
            else:
                into[:] = _ABSENT[name]
            if name == "groups" and run.group_map is not None:
                into[:] = run.group_map[into]
            if name == "tags" and run.tag_mask:
                into ^= run.tag_mask
        at += stop - start
    return Segment(**whole, span=None)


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
        """For each entry, the sum of its rows' squared weights. None if all are 1."""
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
    if segment.size < _WORTH_THREADS or not segment.plain:
        return segment
    # No float has the least integer as its key.
    slots, counts = np.full(_SLOTS, _LEAST), np.zeros((_SLOTS, 2))
    if not count_few_keys(segment.keys, segment.tags, _LEAST, slots, counts):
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
                columns[name] if name in columns else np.full(segment.size, _ABSENT[name])
                for segment, columns in zip(segments, each, strict=True)
            ]
        )
        for name in set().union(*each)
    }
    return Segment(**whole, span=None)


def spill_to_runs(
    segments: Sequence[Segment], file: SpillFile, resources: Resources
) -> Iterator[Run]:
    for chunk in sorted_chunks(segments, (), resources):
        # A chunk must hold a whole run of ties, from all runs at once. So long ones are pooled.
        sampled = chunk.keys[:: _STRIDE // 2]
        segment = chunk.pooled() if (sampled[1:] == sampled[:-1]).any() else chunk.segment()
        stored = {name: file.store(array) for name, array in segment.columns.items()}
        yield Run(segment.size, stored, segment.samples())


def sorted_chunks(
    segments: Sequence[Segment], runs: Sequence[Run], resources: Resources
) -> Iterator[SortedChunk]:
    """All the rows in order, as ranges of (group, key) that are sorted side by side.

    The runs are sorted only so that a range can be found in them. Sorting it afresh is faster
    than merging it from many runs would be.
    """
    if runs and segments:
        runs, segments = [*runs, *spill_to_runs(segments, SpillFile(), resources)], ()
    size = sum(segment.size for segment in segments) + sum(run.size for run in runs)
    ranges = resources.threads if size > _WORTH_THREADS else 1
    if runs:
        # Sorting takes up to 64 bytes a row, on each thread, beside the chunk being read.
        rows = min(max(resources.memory // (128 * (resources.threads + 1)), 16 * _STRIDE), 1 << 20)
        ranges = -(-size // rows)
    samples = [source.samples() for source in (runs or segments)]
    edges = _edges(np.concatenate(samples), ranges, by_sign=size > _WORTH_THREADS)
    # For each edge, the first fence of each run that lies at or past it.
    found = np.array([np.searchsorted(fences, edges) for fences in samples]).T if runs else None
    sizes = np.array([run.size for run in runs])

    def work(index: int) -> SortedChunk | None:
        bounds = edges[index : index + 2].view(np.int64).reshape(2, 2)
        if found is None:
            return _sorted(segments, bounds)
        starts = np.maximum(found[index] - 1, 0) * _STRIDE
        stops = np.minimum(found[index + 1] * _STRIDE, sizes)
        spans = zip(runs, starts.tolist(), stops.tolist(), strict=True)
        segment = read_runs([span for span in spans if span[1] < span[2]])
        return _sorted([segment], bounds) if segment.size else None

    return filter(None, parallel_map(work, list(range(edges.size - 1)), resources.threads))


def _edges(samples: Array, ranges: int, *, by_sign: bool) -> Array:
    ordered = samples[np.lexsort((samples["key"], samples["group"]))]
    cuts = ordered[np.arange(1, ranges) * ordered.size // ranges].tolist()
    # Keys of one sign always leave room for the bit that the fastest sort packs in.
    first, last = ordered[0], ordered[-1]
    if by_sign and first["group"] == last["group"] and first["key"] < 0 < last["key"]:
        cuts.append((int(first["group"]), 0))
    return np.array(sorted({(0, _LEAST), *cuts, (_MOST, _MOST)}), _PLACE)


def _selected(parts: Sequence[Segment], bounds: Array) -> Segment:
    capacity = sum(part.size for part in parts) + 1
    weighted = any(part.weights is not None for part in parts)
    grouped = any(part.groups is not None or part.group_map is not None for part in parts)
    # Only the pages that get written take up memory.
    into = (
        np.empty(capacity, np.int64),
        np.empty(capacity, np.uint8),
        np.empty(capacity) if weighted else None,
        np.empty(capacity, np.int32) if grouped else None,
    )
    at = 0
    for part in parts:
        groups = _now(part.groups, part.group_map, part.size)
        at = select_range(part.keys, part.tags, part.weights, groups, bounds, at, *into)
    keys, tags, weights, groups = (None if array is None else array[:at] for array in into)
    counts = None
    if any(part.counts is not None for part in parts):
        # The counts travel as the weights did.
        as_weights = [replace(part, weights=part.counts, counts=None) for part in parts]
        counts = _selected(as_weights, bounds).weights
    return Segment(keys, tags, weights, groups, counts=counts)  # type: ignore[arg-type]


def _sorted(parts: Sequence[Segment], bounds: Array) -> SortedChunk | None:
    if parts and all(part.plain for part in parts) and (found := _sorted_plain(parts, bounds)):
        size = found[0].size
        return (
            SortedChunk(*found, None, np.array([0, size]), np.zeros(1, np.int64)) if size else None
        )
    segment = _selected(parts, bounds)
    if not segment.size:
        return None
    counts = np.array([segment.size]) if segment.groups is None else np.bincount(segment.groups)
    present = np.flatnonzero(counts)
    order, keys = ordering(segment.keys, segment.groups if present.size > 1 else None)
    weights = None if segment.weights is None else segment.weights.take(order)
    starts = np.append(0, np.cumsum(counts[present]))
    pooled = None if segment.counts is None else segment.counts.take(order)
    return SortedChunk(keys, segment.tags.take(order), weights, starts, present, pooled)


def _sorted_plain(parts: Sequence[Segment], bounds: Array) -> tuple[Array, Array] | None:
    (low_group, low), (high_group, high) = bounds.tolist()
    if low_group:
        return None
    spans = [part.span or (int(part.keys.min()), int(part.keys.max())) for part in parts]
    low = max(low, min(span[0] for span in spans))
    high = min(_MOST if high_group else high - 1, max(span[1] for span in spans))
    return sorted_with_bit([(part.keys, part.tags) for part in parts], low, high)


def remap_groups(source: Segment | Run, group_map: Array) -> Segment | Run:
    earlier = source.group_map
    return replace(source, group_map=group_map if earlier is None else group_map[earlier])
