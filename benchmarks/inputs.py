"""The inputs that benchmarks tend to leave out, 10 million rows each"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks import peers, samples
from benchmarks.harness import Workload
from benchmarks.peers import BINARY, REGRESSION, ours, tensor


def _strided(array: np.ndarray) -> np.ndarray:
    return np.column_stack([array, array])[:, 0]


def _quick(all_peers: dict[str, Any]) -> dict[str, Any]:
    """scikit-learn takes seconds on each of these, and is never the fastest where others run."""
    return {name: run for name, run in all_peers.items() if name != "scikit-learn"} or all_peers


def workloads() -> Iterator[Workload]:
    weight = np.random.default_rng(4).uniform(0.5, 2, samples.ROWS)
    y, p = samples.labelled()
    yield Workload(
        "Four counts, weights",
        ours(BINARY, y, y_pred=p, sample_weight=weight),
        _quick(peers.binary(y, p, weight)),
    )
    for dtype in (bool, np.int8, np.float32):
        a, b = y.astype(dtype), p.astype(dtype)
        yield Workload(
            f"Four counts, {np.dtype(dtype)}", ours(BINARY, a, y_pred=b), _quick(peers.binary(a, b))
        )
    containers = {
        "strided views": _strided,
        "pandas": pd.Series,
        "Polars": pl.Series,
        "PyTorch": tensor,
    }
    for name, held in containers.items():
        yield Workload(
            f"Four counts, {name}",
            ours(BINARY, held(y), y_pred=held(p)),
            _quick(peers.binary(y, p)),
        )
    a, b = (pl.Series(["ham", "spam"]).gather(side) for side in (y, p))
    texts = {
        "Polars": lambda side: side,
        "pandas": lambda side: side.to_pandas(),
        "NumPy": lambda side: side.to_numpy().astype("U4"),
    }
    for name, held in texts.items():
        left, right = held(a), held(b)

        def converting(left: Any = left, right: Any = right) -> Any:
            return peers.binary(left, right, positive="spam")["polars-ds"]()

        run = ours(BINARY, left, {"pos_label": "spam"}, y_pred=right)
        yield Workload(f"Four counts, text labels in {name}", run, {"polars-ds": converting}, 2)
    y, p = samples.labelled(1000)
    yield Workload(
        "Macro F1, 1,000 classes",
        ours(["f1_macro"], y, y_pred=p),
        _quick(peers.macro_f1(y, p, 1000)),
    )

    y, p = samples.amounts()
    yield Workload(
        "Regression, weights",
        ours(REGRESSION, y, y_pred=p, sample_weight=weight),
        peers.regression(y, p, weight),
    )
    a, b = y.astype(np.float32), p.astype(np.float32)
    yield Workload(
        "Regression, float32",
        ours(REGRESSION, a, y_pred=b),
        _quick(peers.regression(a, b)),
        tolerance=1e-3,
    )
    yield Workload(
        "Regression, strided views",
        ours(REGRESSION, _strided(y), y_pred=_strided(p)),
        _quick(peers.regression(y, p)),
    )

    y, s = samples.scored()
    yield Workload(
        "ROC AUC, weights",
        ours(["roc_auc"], y, y_score=s, sample_weight=weight),
        _quick(peers.auc(y, s, weight)),
        4,
    )
    kinds = {
        "float32": s.astype(np.float32),
        "heavy ties": s.round(2),
        "logits": np.log(s / (1 - s)),
    }
    for name, score in kinds.items():
        yield Workload(
            f"ROC AUC, {name}",
            ours(["roc_auc"], y, y_score=score),
            _quick(peers.auc(y, score)),
            tolerance=1e-4,
        )
