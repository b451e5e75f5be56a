"""How often predictions come true, against the probability that they were given."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard.errors import option
from steelyard.metrics.names import parse
from steelyard.metrics.tables import Where
from steelyard.report.plots.canvas import GUIDE, Canvas, colour, dots, line
from steelyard.report.plots.subject import NoPlot, Subject
from steelyard.tallies.sums import BinsSpec


def calibration(subject: Subject, canvas: Canvas, *, model: Any = None) -> None:
    subject.need_task("calibration", "binary", "multiclass")
    reader, call = subject.reader, parse("calibration_curve")
    curves = {
        each: reader.ordered(call, subject.kept("calibration", BinsSpec(10), each), Where(0))
        for each in subject.need_scores("calibration", subject.models(model))
        if not reader.state.facts[each, "improbable"]
    }
    if not curves:
        raise NoPlot(
            "The calibration plot needs probabilities. If the scores are logits, pass "
            f"{option('logits', True)}."
        )
    ax = canvas.ax
    for each, (observed, predicted, weight) in curves.items():
        look = subject.look(each)
        (drawn,) = ax.plot(predicted, observed, **{**line(look), "linewidth": 1.2})
        ax.scatter(
            predicted, observed, 12 + 110 * np.sqrt(weight / weight.sum()), color=colour(look),
            marker=dots(look)["marker"], edgecolors="white", linewidths=0.7, zorder=3, clip_on=False,
        )  # fmt: skip
        canvas.key(drawn, each)
    canvas.key(ax.plot([0, 1], [0, 1], **GUIDE, zorder=1)[0], "perfect")
    canvas.unit_square()
    binary = reader.positive is not None
    canvas.name(
        "Calibration",
        x="Predicted probability" if binary else "Probability of the predicted label",
        y="Share that were positive" if binary else "Share that were right",
    )
