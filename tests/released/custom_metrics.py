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


def overshoot(rows):
    return np.maximum(rows.y_pred - rows.y_true, 0)


def error_per_weight(rows, *, power=1):
    return np.abs(rows.y_true - rows.y_pred) ** power, rows["weight"]


def worst_in_south(rows):
    return np.abs(rows.y_true - rows.y_pred)[rows["region"] == "south"].max()


def of_every_tally():
    """An evaluator of a custom `Sum`, `Ratio` and `AllRows`."""
    declared = {"best": "lowest", "tasks": "regression"}
    sy.metric(tally=sy.Sum, **declared)(overshoot)
    sy.metric(tally=sy.Ratio, columns="weight", **declared)(error_per_weight)
    sy.metric(tally=sy.AllRows, columns="region", **declared)(worst_in_south)
    return sy.Evaluator(["overshoot", "error_per_weight(power=2)", "worst_in_south"])


def every_tally_batch(rows):
    return mase_batch(rows) | {"columns": {"weight": rows.weight, "region": rows.region}}


class Checkpointed(sy.Evaluator):
    """A user's subclass."""
