"""The short floats of an approximate tally. Shortening keeps order, and commutes with merging."""

from __future__ import annotations

import numpy as np

from steelyard._typing import Array

CELL = 1 << 42
"""How many floats become one: 10 of the 52 mantissa bits are kept."""


def truncate(values: Array) -> Array:
    return (values.astype(np.float64).view(np.int64) & -CELL).view(np.float64)


def quantize(scores: Array) -> Array:
    """A score that is short already stays. Any other moves to the middle of its cell.

    So scores that truly tie, as those saturated at 0 or 1 do, are known to, and widen no bounds.
    Whole thousandths, such as a forest's shares of votes, stay too, and split their cells.
    """
    sizes = np.abs(scores, dtype=np.float64)
    bits, upper = _mirrored(sizes)
    kept = bits & -CELL
    short = (kept | (kept != bits) * (CELL // 2)).view(np.float64)
    short = np.where(upper, 1 - short, short)
    # A cell is narrower than half a thousandth, so only the nearest can lie in it.
    low, high = _thousandth(sizes)
    short = np.select(
        [sizes < low, sizes > high, (sizes == low) | (sizes == high)],
        [np.minimum(short, np.nextafter(low, 0)), np.maximum(short, np.nextafter(high, 2)), sizes],
        (low + high) / 2,
    )
    return np.copysign(short, scores)


def is_quantized(coarse_scores: Array) -> Array:
    """Whether each may stand for several different scores."""
    sizes = np.abs(coarse_scores)
    low, high = _thousandth(sizes)
    return (_mirrored(sizes)[0] & (CELL - 1) != 0) & (sizes != low) & (sizes != high)


def _thousandth(sizes: Array) -> tuple[Array, Array]:
    """The nearest one up to 1, as float32 and as float64 hold it, in order."""
    wide = np.minimum(sizes, 1).round(3)
    narrow = wide.astype(np.float32)
    return np.minimum(wide, narrow), np.maximum(wide, narrow)


def _mirrored(sizes: Array) -> tuple[Array, Array]:
    """Probabilities crowd near 1 as they do near 0, and are negated for the other class."""
    upper = (sizes > 0.5) & (sizes <= 1)
    return np.where(upper, 1 - sizes, sizes).view(np.int64), upper
