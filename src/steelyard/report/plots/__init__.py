"""Plots of findings. They read tallies or a bounded sample, so any number of rows will do."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steelyard.errors import InputError, listed, quoted
from steelyard.estimation.summaries import Summary
from steelyard.report.plots import calibration, confusion, curves, cuts, errors, intervals, labels
from steelyard.report.plots.canvas import Canvas
from steelyard.report.plots.subject import NoPlot, Subject

KINDS: dict[str, Callable[..., None]] = {
    "confusion": confusion.confusion,
    "labels": labels.by_label,
    "roc": curves.roc,
    "pr": curves.precision_recall,
    "calibration": calibration.calibration,
    "threshold": curves.against_threshold,
    "scatter": errors.scatter,
    "along": errors.along,
    "residuals": errors.residuals,
    "k": cuts.against_k,
    "models": intervals.by_model,
    "slices": intervals.by_slice,
}
_USUAL = ("scatter", "k", "roc", "confusion", "models")
_USUAL_FOR_MANY_CLASSES = ("confusion", "roc", "models")


def plot(
    summary: Summary, kind: str | None = None, *, ax: Axes | None = None, **choices: Any
) -> Figure:
    subject = Subject.of(summary)
    try:
        if kind is not None:
            return draw(subject, kind, ax, **choices)
        many = summary.task == "multiclass"
        for usual in (_USUAL_FOR_MANY_CLASSES if many else _USUAL)[:-1]:
            try:
                return draw(subject, usual, ax, **choices)
            except NoPlot:
                continue
        return draw(subject, "models", ax, **choices)
    finally:
        subject.reader.forget()


def draw(subject: Subject, kind: str, ax: Axes | None = None, **choices: Any) -> Figure:
    """As `plot`, but what it sorts stays with the reader for the next plot."""
    if kind not in KINDS:
        raise InputError(f"There is no plot {quoted(kind)}. There are: {', '.join(KINDS)}.")
    takes = list(inspect.signature(KINDS[kind]).parameters)[2:]
    if unknown := [name for name in choices if name not in takes]:
        raise NoPlot(
            f"The {kind} plot has no choice {listed(unknown)}. It takes {', '.join(takes)}."
        )
    canvas = Canvas(ax)
    with np.errstate(all="ignore"):
        KINDS[kind](subject, canvas, **choices)
    return canvas.finished()
