"""A user's module of metrics. The pickles name these functions, so they must stay here."""

import numpy as np

import steelyard as sy


def mase(rows, *, season=1):
    return np.abs(rows.y_true - rows.y_pred) / (season * rows["weight"])


def profit(counts):
    return 40 * counts.tp - 5 * counts.fp


def declare():
    sy.metric(tally=sy.Mean, best="lowest", tasks="regression", columns="weight")(mase)
    sy.metric(tally=sy.Counts, best="highest")(profit)


def mase_batch(rows):
    return {"y_true": rows.amount, "y_pred": rows.forecast, "columns": {"weight": rows.weight}}
