"""The drop-in for scikit-learn"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn.metrics as sk

from benchmarks import samples
from benchmarks.harness import Workload
from steelyard.compat import sklearn as drop_in

FEW = 100
_OF_SCORES = (
    "average_precision_score",
    "brier_score_loss",
    "confusion_matrix_at_thresholds",
    "d2_brier_score",
    "d2_log_loss_score",
    "det_curve",
    "hinge_loss",
    "log_loss",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
)


def workloads() -> Iterator[Workload]:
    for classes, options in ((2, {}), (100, {"average": "macro"})):
        sides, size = samples.labelled(classes), f"{classes} classes; 10M"
        yield _against("f1_score", size, sides, options, target=20)
        yield _against("confusion_matrix", size, sides, {}, target=20)
    yield _against("roc_auc_score", "10M", samples.scored(), {}, target=20)
    for name in drop_in.__all__:
        yield _against(name, f"{FEW} rows", *_few_rows(name), repeat=50)


def _against(name: str, size: str, arrays: Any, options: dict[str, Any], **more: Any) -> Workload:
    def answer(module: Any) -> Any:
        return _numbers(getattr(module, name)(*arrays, **options))

    peers = {"scikit-learn": partial(answer, sk)}
    return Workload(f"{name}, {size}", partial(answer, drop_in), peers, tolerance=1e-9, **more)


def _numbers(answer: Any) -> Any:
    if isinstance(answer, str):
        return np.frombuffer(answer.encode(), np.uint8)
    return np.hstack(answer) if isinstance(answer, tuple) else answer


def _few_rows(name: str) -> tuple[Any, dict[str, Any]]:
    random = np.random.default_rng(4)
    if name == "auc":
        return np.sort(random.random((2, FEW))), {}
    if name in ("dcg_score", "ndcg_score"):
        return (random.integers(4, size=(FEW, 10)), random.random((FEW, 10))), {}
    if name == "coverage_error" or name.startswith("label_ranking"):
        return (random.integers(2, size=(FEW, 10)), random.random((FEW, 10))), {}
    if name == "metric_at_thresholds":
        return samples.scored(FEW), {"metric_func": lambda y, predicted: np.mean(y == predicted)}
    if name == "top_k_accuracy_score":
        return (np.arange(FEW) % 10, random.random((FEW, 10))), {}
    if name in _OF_SCORES:
        return samples.scored(FEW), {}
    if getattr(sk, name).__module__.endswith("regression"):
        return samples.amounts(FEW), {}
    return samples.labelled(rows=FEW), {"beta": 2} if name == "fbeta_score" else {}
