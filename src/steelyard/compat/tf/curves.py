"""Areas under, and points on, a curve that is known only on a grid of thresholds."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from steelyard._typing import Array
from steelyard.compat.tf.arguments import choice, share, whole
from steelyard.compat.tf.counts import FN, FP, TN, TP, as_counts
from steelyard.compat.tf.means import over_positive
from steelyard.compat.tf.streaming import Metric, Variables
from steelyard.compat.tf.thresholds import EPSILON, checked_thresholds, rate, thresholded, written

MOST_THRESHOLDS = 10_000_000
"""The most thresholds. On a finer grid, neighbours near 1 would be the same float32."""
_ALL = (TP, FN, TN, FP)
_AREA_EPSILON = 1e-6
_SUMMATIONS = ("trapezoidal", "careful_interpolation", "minoring", "majoring")


def auc(
    num_thresholds: int = 200,
    *,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Any = None,
) -> Metric:
    """The area under the ROC or PR curve on a grid. Steelyard's own `roc_auc` is exact."""
    curve = choice(curve, "curve", ("ROC", "PR"))
    summation_method = choice(summation_method, "summation_method", _SUMMATIONS)
    if thresholds is None:
        inner, spacing = _evenly_spaced(num_thresholds), f"num_thresholds={num_thresholds}"
    else:
        inner = np.sort(checked_thresholds(thresholds))
        spacing = f"thresholds={written(inner)}"
    title = f"auc({spacing}, {curve=}, {summation_method=})"
    area = partial(_area, curve, summation_method)
    return Metric(thresholded(title, _grid(inner, 1 + EPSILON), _ALL, area), name)


def sensitivity_at_specificity(
    specificity: float, num_thresholds: int = 200, *, name: str | None = None
) -> Metric:
    """The sensitivity where the specificity is nearest the target, even if it falls short."""
    specificity = share(specificity, "specificity")
    grid = _grid(_evenly_spaced(num_thresholds), 1 + EPSILON)
    title = f"sensitivity_at_specificity({specificity=}, num_thresholds={num_thresholds})"
    return Metric(thresholded(title, grid, _ALL, partial(_sensitivity_at, specificity)), name)


def specificity_at_sensitivity(
    sensitivity: float, num_thresholds: int = 200, *, name: str | None = None
) -> Metric:
    """The specificity where the sensitivity is nearest the target, even if it falls short."""
    sensitivity = share(sensitivity, "sensitivity")
    # TensorFlow ends this one grid below 1.
    grid = _grid(_evenly_spaced(num_thresholds), 1 - EPSILON)
    title = f"specificity_at_sensitivity({sensitivity=}, num_thresholds={num_thresholds})"
    return Metric(thresholded(title, grid, _ALL, partial(_specificity_at, sensitivity)), name)


def _evenly_spaced(num_thresholds: int) -> Array:
    steps = whole(num_thresholds, "num_thresholds", least=2, most=MOST_THRESHOLDS) - 1
    return np.arange(1, steps) / steps


def _grid(inner: Array, top: float) -> Array:
    return np.concatenate([[-EPSILON], inner, [top]])


def _area(curve: str, summation_method: str, sums: Variables) -> Array:
    if (curve, summation_method) == ("PR", "careful_interpolation"):
        return _interpolated_area(sums)
    cushioned = {**sums, TP: sums[TP] + _AREA_EPSILON}
    recall = rate(TP, FN, cushioned, 0)
    if curve == "ROC":
        x, y = rate(FP, TN, sums, _AREA_EPSILON), recall
    else:
        x, y = recall, rate(TP, FP, cushioned, 0)
    ends = np.stack([y[:-1], y[1:]])
    height = {"minoring": np.min, "majoring": np.max}.get(summation_method, np.mean)
    return (-np.diff(x) * height(ends, axis=0)).sum()


def _interpolated_area(sums: Variables) -> Array:
    """Between two thresholds TP is linear in TP + FP, and the precision is therefore not."""
    counts = as_counts(sums)
    more, fewer = counts.predicted[:-1], counts.predicted[1:]
    gained = -np.diff(counts.tp)
    slope = over_positive(gained, more - fewer)
    intercept = counts.tp[1:] - slope * fewer
    growth = np.where((more > 0) & (fewer > 0), more / fewer, 1.0)
    return over_positive(slope * (gained + intercept * np.log(growth)), counts.actual[1:]).sum()


def _distances(part: str, rest: str, sums: Variables, target: float) -> Array:
    """Each rate's distance from the target, in float32, as that decides TensorFlow's near ties."""
    narrow = {kind: sums[kind].astype(np.float32) for kind in (part, rest)}
    return abs(rate(part, rest, narrow) - target)


def _sensitivity_at(specificity: float, sums: Variables) -> Array:
    lowest = _distances(TN, FP, sums, specificity).argmin()
    return rate(TP, FN, sums)[lowest]


def _specificity_at(sensitivity: float, sums: Variables) -> Array:
    highest = -1 - _distances(TP, FN, sums, sensitivity)[::-1].argmin()
    return rate(TN, FP, sums)[highest]
