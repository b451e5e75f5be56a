"""Intervals and slices"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import rapidstats
import sklearn.metrics as sk

import steelyard as sy
from benchmarks import samples
from benchmarks.harness import Workload


def workloads() -> Iterator[Workload]:
    yield _one_interval()
    y, s = samples.scored()
    by = np.random.default_rng(5).integers(100, size=y.size)

    def scikit() -> list[float]:
        of_labels = (
            sk.accuracy_score,
            sk.precision_score,
            sk.recall_score,
            sk.f1_score,
            sk.matthews_corrcoef,
        )
        of_scores = (sk.roc_auc_score, sk.average_precision_score, sk.log_loss, sk.brier_score_loss)
        predicted = (s >= 0.5).astype(int)
        return [each(y, predicted) for each in of_labels] + [each(y, s) for each in of_scores]

    yield Workload(
        "The nine default metrics with intervals and 100 slices, against none; 10M",
        lambda: list(dict(sy.evaluate(y_true=y, y_score=s, by=by)).values()),
        {"scikit-learn": scikit},
    )


def _one_interval() -> Workload:
    y, s = samples.scored(100_000)

    def steelyard() -> tuple[float | None, ...]:
        estimate = sy.evaluate(y_true=y, y_score=s, metrics="roc_auc").estimate("roc_auc")
        return estimate.low, estimate.value, estimate.high

    def bootstrap() -> tuple[float, ...]:
        return rapidstats.Bootstrap(iterations=1000, seed=0).roc_auc(y, s)

    return Workload(
        "ROC AUC with its interval; 100,000",
        steelyard,
        {"rapidstats, 1,000 resamples": bootstrap},
        100,
        tolerance=2e-3,
    )
