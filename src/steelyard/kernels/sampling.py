"""Choosing a sample of rows by their positions, without looking at every position."""

from __future__ import annotations

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.compiler import kernel

GOLDEN = 0x9E3779B97F4A7C15
"""2**64 over the golden ratio. Its multiples spread as evenly as any, and repeat no pattern."""


@kernel(writes=("chosen",), cost=lambda chosen, *_: 2.0 * chosen.size)
def find_low_hashes(chosen: Array, first: np.uint64, limit: np.uint64, size: int) -> int:
    """Fill `chosen` with the rows whose hash is at most `limit`, and return how many there are.

    A row's hash is `first + row * GOLDEN`. The gaps between such rows are Fibonacci numbers, so
    only those are tried.
    """
    golden, row, count = np.uint64(GOLDEN), 0, 0
    while row < size and first + np.uint64(row) * golden > limit:
        row += 1
    shortest, following = 1, 2
    # A gap that moves the hash by more than the limit, either way, can never be one.
    while limit < np.uint64(shortest) * golden < ~limit:
        shortest, following = following, shortest + following
    while row < size and count < chosen.size:
        chosen[count] = row
        count += 1
        gap, longer = shortest, following
        while first + np.uint64(row + gap) * golden > limit:
            gap, longer = longer, gap + longer
        row += gap
    return count
