"""`classification_report`. Programs parse its text, so the layout is exactly scikit-learn's."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard.compat.sklearn.per_label import averaging, typed_counts
from steelyard.compat.sklearn.predictions import Indicators, Predictions, by_label, places_of, read
from steelyard.compat.sklearn.reading import check_array, encoded
from steelyard.compat.sklearn.validation import check_count, check_flag, warn
from steelyard.errors import InputError, counted

_HEADINGS = ("precision", "recall", "f1-score", "support")
Line = tuple[str, tuple[Any, ...]]


def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """Each label's precision, recall, F1 and support, and their averages, as text or a dict."""
    check_count("digits", digits, 0)
    check_flag("output_dict", output_dict)
    predictions = read(y_true, y_pred, sample_weight)

    def values(average: str | None) -> tuple[Any, ...]:
        mean = averaging(predictions, labels, 1, average, zero_division)
        return mean.of("precision"), mean.of("recall"), mean.of("f1")

    places = places_of(predictions, labels)
    support = typed_counts(predictions, by_label(predictions, places).actual)
    shown = _as_typed(predictions, y_true, y_pred) if labels is None else np.asarray(labels)
    names = _names(shown, target_names, declared=labels is not None)
    lines = list(zip(names, zip(*values(None), support, strict=True), strict=False))
    every_label = set(places.tolist()) >= set(range(len(predictions.classes)))
    averages: list[Line] = []
    for average in ("micro", "macro", "weighted", *["samples"] * predictions.multilabel):
        is_accuracy = average == "micro" and every_label and not predictions.multilabel
        name = "accuracy" if is_accuracy else f"{average} avg"
        averages.append((name, (*values(average), support.sum())))
    if not output_dict:
        return _text(lines, averages, digits)
    report: dict[str, Any] = {
        name: dict(zip(_HEADINGS, map(float, cells), strict=True))
        for name, cells in lines + averages
    }
    if averages[0][0] == "accuracy":
        report["accuracy"] = report["accuracy"]["precision"]
    return report


def _names(shown: Any, target_names: Any, *, declared: bool) -> list[str]:
    if target_names is None:
        return [str(label) for label in shown]
    check_array("target_names", target_names)
    if len(target_names) != len(shown):
        names = counted(len(target_names), "name")
        mismatch = f"target_names has {names} for {counted(len(shown), 'label')}."
        if not declared:
            raise InputError(f"{mismatch} List the labels that they stand for in labels.")
        warn(mismatch)
    return [str(name) for name in target_names]


def _as_typed(predictions: Predictions, y_true: Any, y_pred: Any) -> Any:
    """The labels as they were given: 1, 1.0 and True are one label, but are written differently."""
    if isinstance(predictions, Indicators) or isinstance(predictions.classes[0], str):
        return predictions.classes
    rows = predictions.rows
    typed: dict[Any, Any] = {}
    for given, column in ((y_true, rows.truth_column), (y_pred, rows.need("y_pred"))):
        if len(typed) < len(predictions.classes):
            met = encoded(column).values
            dtype = np.float64 if _shown_as_floats(given) else column.data.dtype
            typed = dict(zip(met, np.array(met, dtype), strict=True)) | typed
    return np.array([typed[label] for label in predictions.classes])


def _shown_as_floats(given: Any) -> bool:
    """scikit-learn writes pandas' nullable numbers and categorical booleans so, in keys too."""
    dtype = getattr(given, "dtype", None)
    return hasattr(dtype, "numpy_dtype") or (
        hasattr(dtype, "ordered") and given.dtype.categories.dtype == bool
    )


def _text(lines: list[Line], averages: list[Line], digits: int) -> str:
    width = max(digits, *(len(name) for name, _ in lines + averages))

    def line(name: str, cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def numbers(name: str, cells: tuple[Any, ...], blanks: int = 0) -> str:
        rates = [f"{rate:.{digits}f}" for rate in cells[blanks:3]]
        return line(name, [*[""] * blanks, *rates, cells[3]])

    parts = (
        line("", _HEADINGS),
        "".join(numbers(name, cells) for name, cells in lines),
        "".join(numbers(name, cells, 2 * (name == "accuracy")) for name, cells in averages),
    )
    return "\n".join(parts)
