"""The short floats of an approximate tally. Shortening keeps order, and commutes with merging."""

from __future__ import annotations

import numpy as np

from steelyard.kernels.compiling import Array

CELL = 1 << 42
"""How many floats become one: 10 of the 52 mantissa bits are kept."""


def truncated(values: Array) -> Array:
    return (values.astype(np.float64).view(np.int64) & -CELL).view(np.float64)


def coarse(scores: Array) -> Array:
    """A score that is short already stays. Any other moves to the middle of its cell.

    So scores that truly tie, as those saturated at 0 or 1 do, are known to, and widen no bounds.
    """
    bits, upper = _mirrored(scores)
    kept = bits & -CELL
    sizes = (kept | (kept != bits) * (CELL // 2)).view(np.float64)
    return np.copysign(np.where(upper, 1 - sizes, sizes), scores)


def moved(coarse_scores: Array) -> Array:
    """Whether each may stand for several different scores."""
    return _mirrored(coarse_scores)[0] & (CELL // 2) != 0


def _mirrored(scores: Array) -> tuple[Array, Array]:
    """Probabilities crowd near 1 as they do near 0, and are negated for the other class."""
    sizes = np.abs(scores, dtype=np.float64)
    upper = (sizes > 0.5) & (sizes <= 1)
    return np.where(upper, 1 - sizes, sizes).view(np.int64), upper
