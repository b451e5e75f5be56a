"""The distributions behind intervals and tests.

Importing SciPy takes longer than evaluating a small file. So the two that every interval needs,
the normal and Student's t, do without it.
"""

from __future__ import annotations

import math
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from steelyard._typing import Array


def normal_critical(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return NormalDist().inv_cdf(0.5 + confidence / 2)


@lru_cache(maxsize=1024)
def _student_critical(confidence: float, df: int) -> float:
    # With t = √freedom × tan(angle), the density of the angle is a power of its cosine, whose
    # integral follows from the power two below. It is concave, so Newton's method converges.
    scale = 2 * math.exp(math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) / math.sqrt(math.pi)
    angle = 0.0
    for _ in range(200):
        sine, cosine = math.sin(angle), math.cos(angle)
        integral = angle if df % 2 else sine
        for power in range(2 if df % 2 else 3, df, 2):
            integral = (cosine ** (power - 1) * sine + (power - 1) * integral) / power
        step = (confidence / scale - integral) / cosine ** (df - 1)
        angle += step
        if step < 1e-15:
            break
    return math.sqrt(df) * math.tan(angle)


def student_critical(confidence: float, df: Array) -> Array:
    """The same for Student's t, by degrees of freedom. Infinitely many give the normal."""
    distinct, place = np.unique(np.maximum(df, 1), return_inverse=True)
    reach = [
        _student_critical(confidence, int(each))
        if math.isfinite(each)
        else normal_critical(confidence)
        for each in distinct
    ]
    return np.array(reach)[place].reshape(df.shape)


def special() -> Any:
    import scipy.special

    return scipy.special
