"""Plots of a result. They read tallies or a bounded sample, so any number of rows will do.

To add a plot, add a file to this folder. Every file here is imported, and nothing else lists it:

    @plot_kind("lengths", tasks=("text",), caption="Errors against each sentence's length.")
    def lengths(subject: Subject, canvas: Canvas, *, model: Models = None) -> None:
        for name in subject.models(model):
            canvas.key(canvas.ax.plot(x, y, **line(subject.look(name)))[0], name)
        canvas.name("Errors by length", x="Words", y="Error rate")

It is then `result.plot("lengths")`, and it appears in the report of those tasks. Its keyword
arguments are the user's choices. It raises `NoPlot` if the result lacks what it needs, and a
report then leaves it out. `registry.plot_kind` describes the other fields of the declaration.
"""

from __future__ import annotations

import inspect
import pkgutil
from importlib import import_module

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steelyard.errors import InputError, listed, quoted
from steelyard.estimation.summaries import Summary
from steelyard.report.plots.canvas import Canvas
from steelyard.report.plots.registry import KINDS, Choices, ranked_kinds
from steelyard.report.plots.subject import NoPlot, Subject
from steelyard.report.sections import PlotRequest, section_views

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def plot(summary: Summary, kind: str | None, ax: Axes | None, choices: Choices) -> Figure:
    """Draw that kind of plot or, with no kind, the first usual one that the result allows."""
    subject = Subject.of(summary)
    *earlier, last = [PlotRequest(kind)] if kind is not None else _usual_plots(summary)
    try:
        for request in earlier:
            try:
                return draw(subject, request.kind, ax, {**request.choices, **choices})
            except NoPlot:
                continue
        return draw(subject, last.kind, ax, choices)
    finally:
        if summary.reader:
            summary.reader.forget()


def _usual_plots(summary: Summary) -> list[PlotRequest]:
    leading = [request for view in section_views(summary) if view.leads for request in view.plots]
    preferred = ranked_kinds(summary, lambda kind: kind.preference)
    return [*leading, *(PlotRequest(kind.name) for kind in preferred)]


def draw(subject: Subject, name: str, ax: Axes | None, choices: Choices) -> Figure:
    """Draw one plot. Scores that it sorts stay with the reader, for the next plot to reuse."""
    if name not in KINDS:
        raise InputError(f"There is no plot {quoted(name)}. There are: {', '.join(KINDS)}.")
    kind = KINDS[name]
    takes = list(inspect.signature(kind.draw).parameters)[2:]
    if unknown := [choice for choice in choices if choice not in takes]:
        raise NoPlot(
            f"The {name} plot has no choice {listed(unknown)}. "
            f"It takes {', '.join(takes) or 'none'}."
        )
    if not kind.suits(subject.summary):
        tasks = " or ".join(kind.tasks or ())
        raise NoPlot(f"The {name} plot is for the task {tasks}, not {subject.summary.task}.")
    canvas = Canvas(ax)
    with np.errstate(all="ignore"):
        kind.draw(subject, canvas, **choices)
    return canvas.finished()
