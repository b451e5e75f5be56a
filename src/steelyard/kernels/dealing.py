"""Loops that deal rows into ranges of (group, key), which can then be sorted one by one."""

from __future__ import annotations

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.compiler import kernel

MOST_RANGES = 256
CELL_BITS = 16


def grid_over(keys: Array, groups: Array) -> Array:
    """Even cells, in order, over the span of these rows. Groups take their bits first."""
    (low, high), (first, last) = ((int(each.min()), int(each.max())) for each in (keys, groups))
    group_bits = (last - first).bit_length()
    key_bits = max(CELL_BITS - group_bits, 0)
    drops = (high - low).bit_length() - key_bits, group_bits - CELL_BITS
    # With no bits to spare, all keys count as the least.
    high = high if key_bits else low
    return np.array([low, high, first, last, key_bits, *np.clip(drops, 0, 63)])


@kernel(writes=("ranges", "counts"), cost=3.0)
def find_ranges(
    keys: Array, groups: Array | None, grid: Array, table: Array, ranges: Array, counts: Array
) -> None:
    """Write and count each row's range, which `table` gives for its cell of the grid."""
    low, high, first, last = grid[0], grid[1], grid[2], grid[3]
    key_bits, key_drop, group_drop = np.uint64(grid[4]), np.uint64(grid[5]), np.uint64(grid[6])
    for row in range(keys.size):
        cell = np.uint64(min(max(keys[row], low), high) - low) >> key_drop
        if groups is not None:
            group = np.int64(groups[row])
            cell |= (np.uint64(group - first) >> group_drop) << key_bits
            # A group beyond the grid goes whole to the cell at that end.
            if group < first or group > last:
                cell = np.uint64(0 if group < first else table.size - 1)
        ranges[row] = found = table[cell]
        counts[found] += 1


@kernel(writes=("next_free", "to_values", "to_tags"))
def deal(
    values: Array, tags: Array | None, ranges: Array, next_free: Array,
    to_values: Array, to_tags: Array,
) -> None:  # fmt: skip
    """Move each value, and its tag if there are any, to the next free place of its range."""
    for row in range(values.size):
        place = next_free[ranges[row]]
        next_free[ranges[row]] = place + 1
        to_values[np.uint64(place)] = values[row]
        if tags is not None:
            to_tags[np.uint64(place)] = tags[row]
