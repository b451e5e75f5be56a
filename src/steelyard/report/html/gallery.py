"""Which plots a page shows, and how to read each."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import matplotlib.style
from markupsafe import Markup

from steelyard.estimation.summaries import Summary
from steelyard.report.html.overview import featured
from steelyard.report.html.svg import inline
from steelyard.report.plots import draw
from steelyard.report.plots.curves import follows_threshold, is_cost
from steelyard.report.plots.subject import NoPlot, Subject

_DOTS = 3000
"""Of one kind of plot, over all models. More would only make the page heavy."""
_BARS = 24
"""In a plot of slices, so that it fits on a page."""
_CAPTIONS = {
    "models": "A short bar is a value that these rows pin down well.",
    "models difference": "A bar that crosses the dashed line may be chance. The verdict is "
    "stricter than the bar, as it allows for the number of comparisons.",
    "confusion": "A row is a true label. Darker cells hold more of their row.",
    "labels": "Recall is how much of a label is found. Precision is how often the label is right "
    "when it is predicted.",
    "roc": "The nearer a curve runs to the top left, the better the scores put positives above "
    "negatives.",
    "pr": "Finding more of the positives (rightwards) brings more false alarms (downwards).",
    "calibration": "On the diagonal, a probability can be taken at its word. Larger marks hold "
    "more rows.",
    "threshold": "What each threshold would give. A higher one flags fewer rows.",
    "scatter": "Each mark is a row. Those above the dashed line were predicted too high.",
    "residuals": "An even band is healthy. A slope, a bend or a funnel is a pattern in the errors.",
    "along": "Where actual and predicted part, the model is off.",
    "k": "How the value changes as more of each ranked list counts.",
    "slices": "The worst slices are at the top. A long bar means that the slice has too few rows "
    "to say much.",
    "slices difference": "A bar that crosses the dashed line leaves that slice's winner open.",
}
Wish = tuple[str, dict[str, Any]]
"""A kind of plot, and its choices."""


@dataclass(frozen=True)
class Picture:
    svg: Markup
    caption: str


class Gallery:
    def __init__(self, summary: Summary) -> None:
        self._summary, self._models = summary, featured(summary)
        self._numbers = count(1)

    def overall(self) -> list[Picture]:
        return self._drawn(self._wishes())

    def of_slices(self, by: tuple[str, ...]) -> list[Picture]:
        choices = {"by": by, "model": self._models, "most": _BARS // len(self._models)}
        return self._drawn([("slices", choices), ("slices", {**choices, "difference": True})])

    def _wishes(self) -> Iterator[Wish]:
        """Those that do not suit the task refuse."""
        summary, models = self._summary, self._models
        together, each = {"model": models}, [{"model": model} for model in models]
        if len(models) > 1:
            yield from (("models", {"difference": asked}) for asked in (False, True))
        if summary.threshold is not None:
            goal = summary.calls[0]
            if is_cost(goal) or follows_threshold(goal):
                yield "threshold", {"metrics": goal.spelling}
        if summary.task != "binary":
            yield from ((kind, one) for kind in ("confusion", "labels") for one in each)
        yield from ((kind, together) for kind in ("roc", "pr", "calibration"))
        if summary.task == "binary":
            yield "threshold", together
            yield from (("confusion", one) for one in each)
        most = {"most": _DOTS // max(len(models), 2)}
        yield from ((kind, {**one, **most}) for kind in ("scatter", "residuals") for one in each)
        if summary.reader and summary.reader.plan.options.order:
            yield "along", {**together, **most}
        if len(models) == 1:
            yield "k", together
        else:
            yield from (("k", {**together, "metrics": name}) for name in ("ndcg", "precision"))

    def _drawn(self, wishes: Iterable[Wish]) -> list[Picture]:
        pictures = []
        # A page looks the same whatever style its author's own plots have.
        with matplotlib.style.context("default"), warnings.catch_warnings():
            # The reader's browser draws the letters, not this machine's fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            for kind, choices in wishes:
                try:
                    figure = draw(Subject.of(self._summary), kind, **choices)
                except NoPlot:
                    continue
                caption = _CAPTIONS[kind + " difference" * choices.get("difference", False)]
                pictures.append(Picture(inline(figure, f"p{next(self._numbers)}"), caption))
        return pictures
