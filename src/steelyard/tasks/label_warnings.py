"""Signs that a classifier's labels or scores do not mean what they were taken to mean."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from steelyard.errors import listed, option, quoted
from steelyard.inputs.column_labels import stems
from steelyard.inputs.facts import Fact
from steelyard.inputs.labels import USUAL_PADDING, lookalikes
from steelyard.inputs.rows.base import Rows
from steelyard.tallies.counts import CountsSpec

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader

_MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?", ".")
_ENOUGH_ROWS = 20
"""The rows that it takes for scores that are all 0.5 or more to be no accident."""


def count_confident_scores(rows: Rows) -> None:
    """Count the rows of a batch whose every score lies from 0.5 to 1."""
    if rows.score_column is None:
        return
    if all(((part >= 0.5) & (part <= 1)).all() for part in (rows.raw_score[:64], rows.raw_score)):
        rows.facts[Fact.AT_LEAST_HALF] += rows.size


def label_warnings(reader: StateReader) -> Iterator[str]:
    labels, schema = reader.state.labels, reader.plan.schema
    if groups := lookalikes(labels):
        yield (
            "Some labels differ only in case or spaces, and count as different: "
            f"{listed(groups[0])}."
        )
    for word in set(_MISSING_WORDS).intersection(labels).difference(reader.plan.config.labels):
        yield (
            f"{quoted(word)} was taken as a label. If it means a missing value, pass "
            f"{option('na', word)} and {option('missing', 'drop')}."
        )
    yield from _padding(reader)
    for model in schema.models:
        whose = f"{model}: " * (len(schema.models) > 1)
        found = (
            *_two_codings(reader, model),
            *_confidences(reader, model),
            *_from_one(reader, model),
        )
        yield from (whose + text for text in found)


def _padding(reader: StateReader) -> Iterator[str]:
    views = [reader.view(CountsSpec(), model) for model in reader.plan.schema.models]
    for label in set(USUAL_PADDING).intersection(reader.state.labels).intersection(reader.names):
        # Among 256 classes or more, 255 is just another.
        alone = label - 1 not in reader.names and label not in reader.plan.config.labels
        at = reader.names.index(label)
        if alone and not any(view and view.each.predicted[0, 0, at] for view in views):
            yield (
                f"The truth holds {label}, which is never predicted and was scored as a class. If "
                f"it marks padding, pass {option('ignore', label)}."
            )


def _two_codings(reader: StateReader, model: str) -> Iterator[str]:
    counts = reader.view(CountsSpec(), model)
    if counts is None or model not in dict(reader.plan.schema.predictions):
        return
    actual, predicted = counts.each.actual[0, 0], counts.each.predicted[0, 0]
    # A rare label may be on one side by chance, but hardly one of half the usual size.
    least = actual.sum() * max(
        0.5 / np.count_nonzero(actual), 3 / reader.state.breakdowns[0].rows.sum()
    )
    least = min(least, predicted.sum() / 4) if ((actual > 0) & (predicted > 0)).any() else 0
    names = np.array(reader.names, object)
    true_only = names[(actual > 0) & (actual >= least) & (predicted == 0)]
    predicted_only = names[(predicted > 0) & (predicted >= least) & (actual == 0)]
    if true_only.size and predicted_only.size:
        yield (
            f"Some labels occur only in the truth ({listed(true_only, 4)}), and others only in the "
            f"predictions ({listed(predicted_only, 4)}). If the two are coded differently, map one "
            "to the other first."
        )


def _confidences(reader: StateReader, model: str) -> Iterator[str]:
    rows = reader.state.breakdowns[0].rows.sum()
    telling = rows >= _ENOUGH_ROWS or model in dict(reader.plan.schema.predictions)
    both = len(reader.state.labels) > 1 and reader.plan.config.threshold is None
    if telling and both and reader.state.facts[model, Fact.AT_LEAST_HALF] == rows:
        yield (
            "Every score is 0.5 or more, so it may be the confidence in the predicted label rather "
            "than the positive label's probability. If so, use 1 - score where the prediction is "
            "negative."
        )


def _from_one(reader: StateReader, model: str) -> Iterator[str]:
    score, classes = dict(reader.plan.schema.scores).get(model), reader.plan.config.columns
    if (
        not (score and score.names and classes == tuple(range(score.width)))
        or 0 in reader.state.labels
    ):
        return
    if stems(score.names) == tuple(str(label + 1) for label in range(score.width)):
        yield (
            f"{listed(score.names, 3)} were taken as the scores of the labels 0, 1, …. If the "
            f"labels count from 1, list them all in {option('labels')}."
        )
