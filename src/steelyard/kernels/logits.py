"""Reducing scores along their class axis where they lie. They are (sample, class, position)."""

from __future__ import annotations

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.compiler import kernel

TILE = 2048
"""Positions at a time, so that their running results stay in the core's own cache."""
_PART = TILE // 4


@kernel(
    writes=("highest", "places"),
    cost=lambda scores, start, stop, *_: (stop - start) * scores.shape[1],
)
def find_highest(scores: Array, start: int, stop: int, highest: Array, places: Array) -> None:
    """Find each flat position's highest score, or NaN if any is, and its class."""
    classes, width = scores.shape[1], scores.shape[2]
    while start < stop:
        sample, first = start // width, start % width
        count = min(TILE, width - first, stop - start)
        best, where = highest[start : start + count], places[start : start + count]
        best[:], where[:] = -np.inf, 0
        for label in range(classes):
            values, own = scores[sample, label, first : first + count], np.int32(label)
            for at in range(count):
                # No branch, so the loop vectorises. Ties go to the lower class.
                value, earlier = values[at], best[at]
                where[at] = own if value > earlier else where[at]
                best[at] = value if (value > earlier) | (value != value) else earlier
        start += count


@kernel(
    writes=("sums",),
    cost=lambda scores, start, stop, *_: 9.0 * (stop - start) * scores.shape[1],
    reorder=True,
)
def sum_exponentials(scores: Array, start: int, stop: int, highest: Array, sums: Array) -> None:
    """Sum exp(score - highest) over the float32 scores of each flat position."""
    classes, width = scores.shape[1], scores.shape[2]
    flat, terms, offsets = (
        scores.reshape(-1),
        np.empty(TILE, np.float32),
        np.empty(TILE, np.float32),
    )
    while start < stop:
        sample, first = start // width, start % width
        count = min(TILE, width - first, stop - start)
        into, top = sums[start : start + count], highest[start : start + count]
        into[:] = 0.0
        # A step is some of one position's classes if those are adjacent, or else one class.
        for label in range(0, classes, TILE if width == 1 else 1):
            size = min(TILE, classes - label) if width == 1 else count
            offset = (sample * classes + label) * width + first
            values = flat[offset : offset + size]
            if width == 1 and not label:
                offsets[:] = top[0]
            tops = offsets if width == 1 else top
            for at in range(size):
                # exp(x) = 2ⁿ exp(r) with |r| ≤ ln 2 / 2. Unlike a library call, this vectorises.
                x = values[at] - tops[at]
                x = x if x > np.float32(-87.0) else np.float32(-87.0)
                n = np.int32(x * np.float32(1.442695041) - np.float32(0.5))
                r = x - np.float32(n) * np.float32(0.693147181)
                # A least-squares fit to exp(r), whose relative error is under 2e-7.
                series = np.float32(0.0418993936) + r * np.float32(0.00826140939)
                series = np.float32(0.499991361) + r * (np.float32(0.166681215) + r * series)
                power = np.int32((n + np.int32(127)) << np.int32(23)).view(np.float32)
                terms[at] = (np.float32(1.0) + r * (np.float32(0.999999528) + r * series)) * power
            if width == 1:
                # Widening to float64 is slow, so four terms are added first.
                total, terms[size:] = 0.0, 0.0
                for at in range(_PART):
                    pair = terms[at] + terms[at + _PART]
                    total += np.float64(pair + (terms[at + 2 * _PART] + terms[at + 3 * _PART]))
                into[0] += total
            else:
                for at in range(size):
                    into[at] += terms[at]
        start += count
