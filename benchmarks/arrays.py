"""Arrays in memory"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import sklearn.metrics as sk
from torcheval.metrics import BinaryF1Score

import steelyard as sy
from benchmarks import peers, samples
from benchmarks.harness import Workload
from benchmarks.peers import BINARY, REGRESSION, ours, reading, tensor


def workloads() -> Iterator[Workload]:
    y, p = samples.labelled()
    yield Workload(
        "Accuracy, precision, recall, F1; 10M int64",
        ours(BINARY, y, y_pred=p),
        peers.binary(y, p),
        8,
        reading(y, p),
    )
    y, p = samples.labelled(100)
    yield Workload(
        "Macro F1, 100 classes; 10M",
        ours(["f1_macro"], y, y_pred=p),
        peers.macro_f1(y, p, 100),
        10,
        reading(y, p),
    )
    y, p = samples.amounts()
    yield Workload(
        "MSE, MAE, MAPE, R²; 10M float64",
        ours(REGRESSION, y, y_pred=p),
        peers.regression(y, p),
        5,
        reading(y, p),
    )
    y, s = samples.scored()
    yield Workload(
        "Exact ROC AUC; 10M distinct float64",
        ours(["roc_auc"], y, y_score=s),
        peers.auc(y, s),
        7,
        lambda: np.sort(s),
    )
    yield _top_five()
    yield _small_updates()


def _top_five() -> Workload:
    random = np.random.default_rng(3)
    truth = random.integers(1000, size=50_000)
    scores = random.standard_normal((truth.size, 1000), np.float32)
    scores[np.arange(truth.size), truth] += 3
    target, given = tensor(truth)[:, None], tensor(scores)
    return Workload(
        "Top-5 accuracy; 50,000 x 1,000 float32",
        ours(["top_k_accuracy@5"], truth, y_score=scores),
        {
            "torch.topk": lambda: [
                (given.topk(5, sorted=False).indices == target).any(1).double().mean()
            ],
            "scikit-learn": lambda: [sk.top_k_accuracy_score(truth, scores, k=5)],
        },
        7,
        reading(scores),
    )


def _small_updates() -> Workload:
    truth, predicted = (side.reshape(20_000, 256) for side in samples.labelled(rows=20_000 * 256))
    batches = list(zip(truth, predicted, strict=True))
    tensors = [(tensor(y), tensor(p)) for y, p in batches]

    def steelyard() -> float:
        evaluator = sy.Evaluator(BINARY)
        for y, p in batches:
            evaluator.update(y, p)
        return evaluator.compute()["f1"]

    def torcheval() -> float:
        metric = BinaryF1Score()
        for y, p in tensors:
            metric.update(p, y)
        return metric.compute().item()

    return Workload(
        "20,000 updates of 256 rows, four metrics", steelyard, {"torcheval, F1 alone": torcheval}, 6
    )
