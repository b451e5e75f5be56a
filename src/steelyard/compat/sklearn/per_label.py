"""Functions of one label against the rest, and scikit-learn's ways to average them."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from steelyard._typing import Array
from steelyard.compat.sklearn.native import formula
from steelyard.compat.sklearn.predictions import Predictions, are_whole, by_label, places_of, read
from steelyard.compat.sklearn.validation import (
    check_choice,
    check_flag,
    check_number,
    check_pos_label,
    is_nan,
    refusal,
    warn,
    warn_undefined,
)
from steelyard.errors import InputError, listed, quoted
from steelyard.tallies.counts import Counts

_NEITHER = "nothing is positive, in truth or in prediction"
_UNDEFINED = {
    "precision": "nothing was predicted positive",
    "recall": "nothing is positive",
    "f1": _NEITHER,
    "fbeta": _NEITHER,
    "jaccard": _NEITHER,
}


@dataclass(frozen=True)
class Averaging:
    """The counts that a formula reads, and how its values become one."""

    counts: Counts
    weight: Array | None
    average: str | None
    zero_division: Any

    def of(self, name: str, *, warns: bool = True, **options: float) -> Any:
        values = formula(name, self.counts, **options)
        undefined = np.isnan(values)
        if warns and self.zero_division == "warn" and undefined.any():
            where = "samples" if self.average == "samples" else "labels"
            warn_undefined(
                f"{name} is undefined, and counts as 0, for {where} where {_UNDEFINED[name]}. "
                "Choose that value with zero_division."
            )
        values[undefined] = 0.0 if self.zero_division == "warn" else self.zero_division
        if self.average is None:
            return values
        kept = ~np.isnan(values)
        if not kept.any():
            return math.nan
        # Where no label has any support, they all count alike.
        if self.weight is None or not (total := self.weight[kept].sum()):
            return float(values[kept].mean())
        return float((values * self.weight)[kept].sum() / total)

    def of_fbeta(self, beta: float, *, warns: bool = True) -> Any:
        # At either end it is precision or recall, which give their own warnings or none.
        return self.of("fbeta", warns=warns and 0 < beta < math.inf, beta=float(beta))


def averaging(
    predictions: Predictions, labels: Any, pos_label: Any, average: str | None, zero_division: Any
) -> Averaging:
    check_choice("average", average, "binary", "micro", "macro", "weighted", "samples", None)
    check_pos_label(pos_label)
    zero_or_one = isinstance(zero_division, Real) and zero_division in (0, 1)
    if not (zero_or_one or is_nan(zero_division) or str(zero_division) == "warn"):
        raise refusal("zero_division", zero_division, '"warn", 0, 1 or NaN')
    if average == "binary":
        counts = by_label(predictions, _positive_place(predictions, pos_label))
        return Averaging(counts, None, average, zero_division)
    if pos_label not in (None, 1):
        warn(
            f'pos_label counts only with average="binary". For {quoted(pos_label)} alone, '
            f"pass labels=[{quoted(pos_label)}]."
        )
    places = places_of(predictions, labels)
    if average == "samples":
        counts = predictions.by_row(places)
        return Averaging(counts, predictions.weight, average, zero_division)
    counts = by_label(predictions, places)
    if average == "micro":
        counts = Counts(*(side.sum(keepdims=True) for side in vars(counts).values()))
    weight = counts.actual if average == "weighted" else None
    return Averaging(counts, weight, average, zero_division)


def _positive_place(predictions: Predictions, pos_label: Any) -> Array:
    classes = predictions.classes
    if predictions.multilabel or len(classes) > 2:
        found = "a multilabel matrix" if predictions.multilabel else listed(classes)
        raise InputError(
            f'average="binary" is for two labels, not {found}. Choose "macro", "micro", '
            '"weighted" or None.'
        )
    if pos_label not in classes and len(classes) == 2:
        raise InputError(f"pos_label is {quoted(pos_label)}, but the labels are {listed(classes)}.")
    return np.array([classes.index(pos_label) if pos_label in classes else len(classes)])


def typed_counts(predictions: Predictions, counts: Array) -> Array:
    """scikit-learn's are integers, unless rows are weighted or no single label is right."""
    hit = predictions.multilabel or predictions.counts.correct.any()
    return counts.astype(np.int64) if predictions.weight is None and hit else counts


def multilabel_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    samplewise: bool = False,
) -> Array:
    """`[[tn, fp], [fn, tp]]` for each label or, with `samplewise`, for each row."""
    check_flag("samplewise", samplewise)
    predictions = read(y_true, y_pred, sample_weight)
    places, weight = places_of(predictions, labels), predictions.weight
    counts = predictions.by_row(places) if samplewise else by_label(predictions, places)
    tables = np.stack([counts.tn, counts.fp, counts.fn, counts.tp], axis=-1).reshape(-1, 2, 2)
    if not samplewise:
        return typed_counts(predictions, tables)
    tables = tables if weight is None else tables * weight[:, None, None]
    return tables.astype(np.int64) if are_whole(sample_weight) else tables


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, Array | None]:
    """Precision, recall, F-beta and, if they are not averaged, each label's true rows."""
    check_number("beta", beta, 0)
    if not isinstance(warn_for, list | tuple | set):
        raise refusal("warn_for", warn_for, "a list, a tuple or a set")
    predictions = read(y_true, y_pred, sample_weight)
    mean = averaging(predictions, labels, pos_label, average, zero_division)
    return (
        mean.of("precision", warns="precision" in warn_for),
        mean.of("recall", warns="recall" in warn_for),
        mean.of_fbeta(beta, warns="f-score" in warn_for),
        typed_counts(predictions, mean.counts.actual) if average is None else None,
    )


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Of the rows predicted positive, the share that are positive."""
    predictions = read(y_true, y_pred, sample_weight)
    return averaging(predictions, labels, pos_label, average, zero_division).of("precision")


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Of the positive rows, the share that were found."""
    predictions = read(y_true, y_pred, sample_weight)
    return averaging(predictions, labels, pos_label, average, zero_division).of("recall")


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall."""
    predictions = read(y_true, y_pred, sample_weight)
    return averaging(predictions, labels, pos_label, average, zero_division).of("f1")


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """F1 with recall counting `beta` times as much as precision."""
    check_number("beta", beta, 0)
    predictions = read(y_true, y_pred, sample_weight)
    return averaging(predictions, labels, pos_label, average, zero_division).of_fbeta(beta)


def jaccard_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Of the rows that are positive or predicted so, the share that are both."""
    if is_nan(zero_division):
        raise refusal("zero_division", zero_division, '"warn", 0 or 1')
    predictions = read(y_true, y_pred, sample_weight)
    return averaging(predictions, labels, pos_label, average, zero_division).of("jaccard")
