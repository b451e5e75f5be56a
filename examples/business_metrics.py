"""Metrics of your own, of all three kinds. Run this file, or load it on the command line:

    steelyard compare examples/data/payments.csv --plugin examples/business_metrics.py \\
        --true fraud --score old --score new -m f1 -m profit -m money_lost
"""

from pathlib import Path

import numpy as np

import steelyard as sy

# 1. A formula on the counts tp, fp, fn and tn.


@sy.metric(tally=sy.Counts, best="highest")
def profit(counts, *, reward=80, review=5, chargeback=20):
    """The reward for each fraud caught, less the cost of reviews and of chargebacks."""
    return reward * counts.tp - review * (counts.tp + counts.fp) - chargeback * counts.fn


# 2. A mean, a sum or a ratio of sums of a function of each row. These run in constant memory.


@sy.metric(tally=sy.Sum, best="lowest", range=(0, np.inf), tasks="binary", columns="amount")
def money_lost(rows):
    """The money paid out on the frauds that were let through."""
    return rows["amount"] * ((rows.y_true == 1) & (rows.y_pred != 1))


@sy.metric(tally=sy.Ratio, best="highest", range=(0, 1), tasks="binary", columns="amount")
def money_saved(rows):
    """Of the money in all frauds, the share that was stopped."""
    at_stake = rows["amount"] * (rows.y_true == 1)
    return at_stake * (rows.y_pred == 1), at_stake


@sy.metric(tally=sy.Mean, best="lowest", tasks="regression")
def optimality_gap(rows):
    """How much more a solution costs than the best known one, as a fraction of it."""
    return (rows.y_pred - rows.y_true) / rows.y_true


@sy.metric(tally=sy.Mean, best="lowest", range=(0, np.inf), tasks="regression", columns="scale")
def mase(rows):
    """The error, over the naive forecast's mean error on the same series' history."""
    return abs(rows.y_true - rows.y_pred) / rows["scale"]


# 3. Any function of all the rows at once. It keeps them in memory.


@sy.metric(tally=sy.AllRows, best="highest", range=(0, 1), tasks="binary", columns="amount")
def money_reviewed(rows, *, share=0.05):
    """Of the money in all frauds, the share in the payments with the most expected loss."""
    expected, weight = rows.y_score * rows["amount"], rows.sample_weight
    cut = np.quantile(expected, 1 - share, weights=weight, method="inverted_cdf")
    at_stake = weight * rows["amount"] * (rows.y_true == 1)
    return at_stake[expected > cut].sum() / at_stake.sum()


def main():
    data = Path(__file__).parent / "data"

    print("Fraud: f1 and profit count payments, and the others weigh them by their amounts.\n")
    metrics = ["f1", "profit", "money_lost", "money_saved", "money_reviewed"]
    models = {"old": "old", "new": "new"}
    print(sy.compare(data / "payments.csv", "fraud", y_score=models, metrics=metrics))

    print("\nDemand: MASE weighs small and large products alike.\n")
    models = {"last_week": "last_week", "weekday_mean": "weekday_mean"}
    print(sy.compare(data / "demand.csv", "sold", models, metrics=["mae", "mase"], unit="product"))

    print("\nRoutes: how far two heuristics are from the shortest tour.\n")
    models = {"nearest": "nearest", "sampled": "sampled"}
    print(sy.compare(data / "routes.csv", "shortest", models, metrics=["optimality_gap"]))


if __name__ == "__main__":
    main()
