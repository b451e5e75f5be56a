"""Loops that count rows into cells. Their codes come from `coding`, so they are within bounds."""

from __future__ import annotations

import numpy as np

from steelyard.kernels.compiling import Array, kernel


@kernel(cost=0.8)
def count_two_classes(truth: Array, predicted: Array) -> tuple[int, int, int]:
    """Count the ones in each of two arrays of bits, and in both."""
    actual = flagged = both = 0
    # Sums this short fit 16 bits, so that a vector holds four times as many.
    for start in range(0, truth.size, 32768):
        left, right = truth[start : start + 32768], predicted[start : start + 32768]
        ones = twos = threes = np.uint16(0)
        for row in range(left.size):
            ones = np.uint16(ones + left[row])
            twos = np.uint16(twos + right[row])
            threes = np.uint16(threes + (left[row] & right[row]))
        actual += int(ones)
        flagged += int(twos)
        both += int(threes)
    return actual, flagged, both


@kernel(writes=("counts",), cost=1.5)
def count_classes(
    truth: Array, predicted: Array, cell: Array | None, weight: Array | None, counts: Array
) -> None:
    """Add to `counts[cell, class]`, whose columns are fn, tp, fp and one that is thrown away."""
    for row in range(truth.size):
        where = np.uint64(0 if cell is None else cell[row])
        amount = 1 if weight is None else weight[row]
        # A hit is as likely as not, so it picks a column rather than a branch.
        hit = np.uint64(truth[row] == predicted[row])
        counts[where, np.uint64(truth[row]), hit] += amount
        counts[where, np.uint64(predicted[row]), hit + np.uint64(2)] += amount


@kernel(writes=("counts",), cost=1.0)
def count_pairs(
    first: Array, second: Array, cell: Array | None, weight: Array | None, counts: Array
) -> None:
    """Add to `counts[cell, first, second]`."""
    for row in range(first.size):
        where = np.uint64(0 if cell is None else cell[row])
        amount = 1 if weight is None else weight[row]
        counts[where, np.uint64(first[row]), np.uint64(second[row])] += amount


@kernel(writes=("counts",), cost=1.0)
def count_indicators(
    truth: Array, predicted: Array, cell: Array | None, weight: Array | None, counts: Array
) -> None:
    """Add two matrices of bits to `counts[cell, label, truth, predicted]`."""
    for row in range(truth.shape[0]):
        where = 0 if cell is None else cell[row]
        amount = 1 if weight is None else weight[row]
        for label in range(truth.shape[1]):
            counts[where, label, truth[row, label], predicted[row, label]] += amount


@kernel(writes=("ranks",), cost=lambda scores, rows, *_: 0.6 * rows.size * scores.shape[1])
def rank_columns(scores: Array, rows: Array, columns: Array, ranks: Array) -> bool:
    """Rank the given cells within their rows, from 1, and say whether those rows hold a NaN."""
    unordered = False
    for hit in range(rows.size):
        row, column = scores[rows[hit]], columns[hit]
        own = row[column]
        # Ties go to the lower class id. Two loops with no branch each vectorise.
        before, after = row[: column + 1], row[column + 1 :]
        higher = np.int32(0)
        for other in range(before.size):
            higher = np.int32(higher + (before[other] >= own))
            unordered |= before[other] != before[other]
        for other in range(after.size):
            higher = np.int32(higher + (after[other] > own))
            unordered |= after[other] != after[other]
        ranks[hit] = higher
    return unordered
