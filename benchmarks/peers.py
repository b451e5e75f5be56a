"""Each peer's fastest way to a workload's answers, with its input checks off where it has a switch.

A peer gets its own container, built before the clock starts.
"""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
import polars_ds as pds
import rapidstats
import sklearn.metrics as sk
import torch
import torcheval.metrics.functional as te
import torchmetrics.functional.classification as tm

import steelyard as sy
from benchmarks.harness import Run
from steelyard.kernels.threads import default_threads

BINARY = ("accuracy", "precision", "recall", "f1")
REGRESSION = ("mse", "mae", "mape", "r2")
_POOL = ThreadPoolExecutor(default_threads())


def ours(
    metrics: Iterable[str], y_true: Any, options: dict[str, Any] | None = None, **arrays: Any
) -> Run:
    """A new evaluator, one update and the values, with all input checks on."""

    def run() -> list[float]:
        evaluator = sy.Evaluator(metrics, **(options or {}))
        evaluator.update(y_true, **arrays)
        result = evaluator.compute()
        return [result[name] for name in metrics]

    return run


def reading(*arrays: np.ndarray) -> Run:
    """The floor of a counting metric: every byte read once, on all cores."""
    words = [array.reshape(-1).view(np.uint64) for array in arrays]
    pieces = [piece for each in words for piece in np.array_split(each, default_threads())]
    return lambda: list(_POOL.map(np.bitwise_or.reduce, pieces))


def tensor(array: Any) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array))


def _of_counts(tp: float, fp: float, fn: float, tn: float) -> list[float]:
    return [
        (tp + tn) / (tp + fp + fn + tn),
        tp / (tp + fp),
        tp / (tp + fn),
        2 * tp / (2 * tp + fp + fn),
    ]


def binary(truth: Any, predicted: Any, weight: Any = None, positive: Any = None) -> dict[str, Run]:
    frame = pl.DataFrame({"y": truth, "p": predicted})
    y, p = (
        pl.col(name) if positive is None else (pl.col(name) == positive).cast(pl.UInt8)
        for name in "yp"
    )

    def polars_ds() -> list[float]:
        counts = frame.select(pds.query_confusion_matrix(y, p)).item()
        return _of_counts(*(counts[name] for name in ("tp", "fp", "fn", "tn")))

    def rapid() -> list[float]:
        sides = (truth, predicted) if positive is None else frame.select(y, p).get_columns()
        counts = rapidstats.metrics.confusion_matrix(*sides, sample_weight=weight)
        return _of_counts(counts.tp, counts.fp, counts.fn, counts.tn)

    def scikit() -> list[float]:
        labels = None if positive is None else sorted(np.unique(truth[:999]), key=positive.__eq__)
        (tn, fp), (fn, tp) = sk.confusion_matrix(
            truth, predicted, labels=labels, sample_weight=weight
        )
        return _of_counts(tp, fp, fn, tn)

    peers = {"rapidstats": rapid, "scikit-learn": scikit}
    if weight is None:
        peers["polars-ds"] = polars_ds
    if weight is None and positive is None:
        target, given = tensor(truth), tensor(predicted)

        def torchmetrics() -> list[float]:
            tp, fp, tn, fn, _ = tm.binary_stat_scores(given, target, validate_args=False).tolist()
            return _of_counts(tp, fp, fn, tn)

        peers["torchmetrics"] = torchmetrics
    return peers


def macro_f1(truth: np.ndarray, predicted: np.ndarray, classes: int) -> dict[str, Run]:
    target, given = tensor(truth), tensor(predicted)
    return {
        "torchmetrics": lambda: [
            tm.multiclass_f1_score(given, target, classes, validate_args=False)
        ],
        "torcheval": lambda: [
            te.multiclass_f1_score(given, target, num_classes=classes, average="macro")
        ],
        "scikit-learn": lambda: [sk.f1_score(truth, predicted, average="macro")],
    }


def regression(truth: Any, predicted: Any, weight: Any = None) -> dict[str, Run]:
    functions = (
        sk.mean_squared_error,
        sk.mean_absolute_error,
        sk.mean_absolute_percentage_error,
        sk.r2_score,
    )
    peers: dict[str, Run] = {
        "scikit-learn": lambda: [each(truth, predicted, sample_weight=weight) for each in functions]
    }
    if weight is None:
        frame = pl.DataFrame({"y": truth, "p": predicted}).lazy()
        queries = (pds.query_l2, pds.query_l1, pds.query_mape, pds.query_r2)
        columns = {name: query("y", "p") for name, query in zip(REGRESSION, queries, strict=True)}
        peers["polars-ds"] = lambda: frame.select(**columns).collect().row(0)
    return peers


def auc(truth: Any, score: Any, weight: Any = None) -> dict[str, Run]:
    peers: dict[str, Run] = {
        "rapidstats": lambda: [rapidstats.metrics.roc_auc(truth, score, sample_weight=weight)],
        "scikit-learn": lambda: [sk.roc_auc_score(truth, score, sample_weight=weight)],
    }
    if weight is None:
        frame = pl.DataFrame({"y": truth, "s": score})
        peers["polars-ds"] = lambda: frame.select(pds.query_roc_auc("y", "s")).row(0)
    return peers
