"""Sorting segments in memory: the rows are dealt into ranges of keys, each sorted in cache."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.dealing import CELL_BITS, MOST_RANGES, deal, find_ranges, grid_over
from steelyard.kernels.ordering import ordering, sorted_with_bit
from steelyard.kernels.threads import parallel_map
from steelyard.tallies.sorted.segments import (
    ABSENT,
    STRIDE,
    TYPES,
    Segment,
    SortedChunk,
    concatenate,
)

_RANGE_ROWS = 1 << 16
"""Putting a row's weight and tag in order reads them at random, which is quick only in cache."""
_CROWDED = 8
_PIECE_ROWS = 1 << 20
Columns = dict[str, Array]


def sort_segments(segments: Sequence[Segment], threads: int) -> list[SortedChunk]:
    """All the rows in order, as one chunk for each thread or fewer."""
    size = sum(segment.size for segment in segments)
    if size < 2 * _RANGE_ROWS:
        return [_as_chunk(_sorted(concatenate(segments)))] if size else []
    columns, ends = _sorted_by_range(segments, threads)
    cuts = np.unique(ends[np.searchsorted(ends, np.arange(threads + 1) * size // threads)])
    return [_as_chunk(_rows(columns, slice(*span))) for span in pairwise(cuts.tolist())]


def _rows(columns: Columns, span: slice) -> Segment:
    return Segment(**{name: array[span] for name, array in columns.items()})


def _sorted_by_range(segments: Sequence[Segment], threads: int) -> tuple[Columns, Array]:
    """The sorted rows, and the places between which no run of ties is cut."""
    columns, ends = _dealt(segments, threads)
    spans = [slice(*span) for span in pairwise(ends.tolist())]

    def is_crowded(span: slice) -> bool:
        """Whether the grid was too coarse here, so that a grid of its own would help."""
        large = _CROWDED * _RANGE_ROWS < span.stop - span.start < ends[-1]
        return large and np.unique(_rows(columns, span).samples()).size > 1

    def sort(span: slice) -> None:
        rows = _rows(columns, span)
        done = _sorted_by_range([rows], threads)[0] if span in crowded else _sorted(rows).columns
        for name, array in done.items():
            columns[name][span] = array

    crowded = list(filter(is_crowded, spans))
    list(parallel_map(sort, [span for span in spans if span not in crowded], threads))
    for span in crowded:
        sort(span)
    return columns, ends


def _range_table(samples: Array) -> tuple[Array, Array]:
    """A grid, and the range of each of its cells, so that ranges hold about as many rows."""
    keys, groups = samples["key"], samples["group"]
    grid, cells = grid_over(keys, groups), np.arange(1 << CELL_BITS)
    counts = np.zeros(cells.size, np.int64)
    find_ranges(keys, groups, grid, cells, np.empty_like(keys), counts)
    ranges = min(samples.size * STRIDE // _RANGE_ROWS, MOST_RANGES - 1)
    # A cell is placed by its middle, so that a crowded one has a range to itself.
    return grid, ((2 * np.cumsum(counts) - counts) * ranges // (2 * samples.size)).astype(np.uint8)


def _dealt(segments: Sequence[Segment], threads: int) -> tuple[Columns, Array]:
    """The rows, range after range, and the places where ranges meet, from 0 to the end."""
    grid, table = _range_table(np.concatenate([segment.samples() for segment in segments]))
    pieces = [
        {name: array[start : start + _PIECE_ROWS] for name, array in columns.items()}
        for columns in (segment.columns for segment in segments)
        for start in range(0, columns["keys"].size, _PIECE_ROWS)
    ]
    names, counts = set[str]().union(*pieces), np.zeros((len(pieces), MOST_RANGES), np.int64)

    def column(at: int, name: str) -> Array:
        piece = pieces[at]
        return piece[name] if name in piece else np.full(piece["keys"].size, ABSENT[name])

    def find(at: int) -> Array:
        keys, groups = column(at, "keys"), column(at, "groups") if "groups" in names else None
        find_ranges(keys, groups, grid, table, ranges := np.empty(keys.size, np.uint8), counts[at])
        return ranges

    found = list(parallel_map(find, list(range(len(pieces))), threads))
    ends = np.append(0, np.cumsum(counts.sum(axis=0)))
    starts = ends[:-1] + np.cumsum(counts, axis=0) - counts
    whole = {name: np.empty(ends[-1], TYPES[name]) for name in names}

    def move(at: int) -> None:
        for name in names - {"tags"}:
            tags = column(at, "tags") if name == "keys" else None
            deal(column(at, name), tags, found[at], starts[at].copy(), whole[name], whole["tags"])

    list(parallel_map(move, list(range(len(pieces))), threads))
    return whole, np.unique(ends)


def _sorted(segment: Segment) -> Segment:
    if segment.plain and (found := sorted_with_bit(segment.keys, segment.tags)):
        return Segment(*found)
    columns, groups = segment.columns, segment.groups
    several = groups is not None and (first := groups.min()) < groups.max()
    order, keys = ordering(columns.pop("keys"), groups - first if several else None)
    return Segment(keys, **{name: array.take(order) for name, array in columns.items()})


def _as_chunk(rows: Segment) -> SortedChunk:
    starts, groups = np.array([0, rows.size]), np.zeros(1, np.int64)
    if rows.groups is not None:
        starts = np.concatenate([[0], np.flatnonzero(np.diff(rows.groups)) + 1, [rows.size]])
        groups = rows.groups[starts[:-1]].astype(np.int64)
    return SortedChunk(rows.keys, rows.tags, rows.weights, starts, groups, rows.counts)
