"""Counts at several thresholds. A prediction must exceed one, with both rounded to float32."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from steelyard._typing import Array
from steelyard.compat.tf.counts import FN, FP, TN, TP, bits, cross_table
from steelyard.compat.tf.streaming import Definition, Metric, Variables
from steelyard.compat.tf.tensors import numbers, paired, refuse, spread
from steelyard.errors import InputError

EPSILON = 1e-7


def true_positives_at_thresholds(thresholds: Any, *, name: str | None = None) -> Metric:
    """For each threshold, the weight of the positive labels whose prediction is above it."""
    return _at_thresholds(TP, thresholds, (TP,), itemgetter(TP), name)


def false_positives_at_thresholds(thresholds: Any, *, name: str | None = None) -> Metric:
    """For each threshold, the weight of the zero labels whose prediction is above it."""
    return _at_thresholds(FP, thresholds, (FP,), itemgetter(FP), name)


def false_negatives_at_thresholds(thresholds: Any, *, name: str | None = None) -> Metric:
    """For each threshold, the weight of the positive labels whose prediction is not above it."""
    return _at_thresholds(FN, thresholds, (FN,), itemgetter(FN), name)


def true_negatives_at_thresholds(thresholds: Any, *, name: str | None = None) -> Metric:
    """For each threshold, the weight of the zero labels whose prediction is not above it."""
    return _at_thresholds(TN, thresholds, (TN,), itemgetter(TN), name)


def precision_at_thresholds(thresholds: Any, *, name: str | None = None) -> Metric:
    """For each threshold, TP / (TP + FP + 1e-7)."""
    return _at_thresholds("precision", thresholds, (TP, FP), partial(rate, TP, FP), name)


def recall_at_thresholds(thresholds: Any, *, name: str | None = None) -> Metric:
    """For each threshold, TP / (TP + FN + 1e-7)."""
    return _at_thresholds("recall", thresholds, (TP, FN), partial(rate, TP, FN), name)


def rate(part: str, rest: str, sums: Variables, epsilon: float = EPSILON) -> Array:
    return sums[part] / (sums[part] + sums[rest] + epsilon)


def checked_thresholds(thresholds: Any) -> Array:
    given = numbers(thresholds, "thresholds")
    if given.ndim != 1:
        raise InputError(f"thresholds must be a list of numbers, not of the shape {given.shape}.")
    if (absent := np.isnan(given)).any():
        refuse("thresholds", given, absent, "which is not a number.")
    with np.errstate(over="ignore"):
        return given.astype(np.float32)


def written(thresholds: Array) -> str:
    """Write thresholds with the fewest digits that tell each from every other float32."""
    return f"[{', '.join(map(str, thresholds))}]"


def thresholded(
    title: str, thresholds: Array, names: tuple[str, ...], value: Callable[[Variables], Array]
) -> Definition:
    edges, places = np.unique(thresholds.astype(np.float32), return_inverse=True)
    return Definition(title, names, partial(_outcomes, edges, places), value, thresholds.shape)


def _at_thresholds(
    stem: str,
    thresholds: Any,
    names: tuple[str, ...],
    value: Callable[[Variables], Array],
    name: str | None,
) -> Metric:
    checked = checked_thresholds(thresholds)
    title = f"{stem}_at_thresholds(thresholds={written(checked)})"
    return Metric(thresholded(title, checked, names, value), name)


def _outcomes(
    edges: Array, places: Array, labels: Any, predictions: Any, weights: Any = None
) -> Variables:
    """Count each element once, between two edges, so that more thresholds cost little more."""
    truth, score = paired(labels, predictions)
    if score.size and not 0 <= score.min() <= score.max() <= 1:
        outside = ~((score >= 0) & (score <= 1))
        refuse("predictions", score, outside, "but a prediction must lie in [0, 1].")
    weight = spread(weights, truth.shape)
    exceeded = np.searchsorted(edges, score.reshape(-1).astype(np.float32, copy=False))
    table = cross_table(bits(truth), exceeded, weight, 2, edges.size + 1)
    # Summed from both ends, as a subtraction would leave rounding where a count should be 0.
    tn, fn = np.cumsum(table, axis=1)[:, places]
    fp, tp = np.cumsum(table[:, ::-1], axis=1)[:, ::-1][:, places + 1]
    return {TP: tp, FP: fp, FN: fn, TN: tn}
