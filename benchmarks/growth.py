"""Growth: ten times as many, against ten runs of the same job at a tenth the size"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import steelyard as sy
from benchmarks.harness import Run, Workload, ten_times


def workloads() -> Iterator[Workload]:
    with tempfile.TemporaryDirectory() as folder:
        jobs: dict[str, tuple[Callable[[int], Run], int]] = {
            "score columns in a CSV": (lambda size: _columns(Path(folder), size), 500),
            "classes": (_classes, 5000),
            "slices, as JSON": (_slices, 10_000),
            "small files": (lambda size: _files(Path(folder), size), 300),
            "merges that each bring new slices": (_merges, 200),
            "updates in a window": (_window, 200),
        }
        for name, (job, size) in jobs.items():
            yield Workload(
                f"{10 * size:,} {name}",
                job(10 * size),
                {f"{size:,}, ten times": ten_times(job(size))},
                1 / 1.2,
                tolerance=None,
            )


def _columns(folder: Path, size: int) -> Run:
    random, names = np.random.default_rng(0), [f"p{at}" for at in range(size)]
    frame = pl.DataFrame(random.normal(size=(400, size)).round(4), schema=names)
    frame.with_columns(y=random.integers(0, size, 400)).write_csv(path := folder / f"{size}.csv")
    return lambda: sy.evaluate(path, "y", y_score=names, logits=True, metrics="accuracy")


def _classes(size: int) -> Run:
    truth, predicted = np.random.default_rng(0).integers(0, size, (2, 20 * size))
    return lambda: sy.evaluate(y_true=truth, y_pred=predicted, metrics="f1_macro")


def _slices(size: int) -> Run:
    truth, by = np.random.default_rng(0).normal(size=40 * size), np.arange(40 * size) % size
    return lambda: sy.evaluate(y_true=truth, y_pred=0 * truth, by=by, metrics="mae").to_dict()


def _files(folder: Path, size: int) -> Run:
    (own := folder / f"files {size}").mkdir()
    for at in range(size):
        (own / f"{at}.csv").write_text("y,p\n" + f"1,{at % 2}\n0,0\n" * 50)
    return lambda: sy.evaluate(own, "y", "p", metrics="f1")


def _merges(size: int) -> Run:
    shards = [sy.Evaluator("f1") for _ in range(size)]
    for at, shard in enumerate(shards):
        shard.update(np.arange(20) % 2, np.ones(20, int), by=10 * at + np.arange(20) // 2)

    def run() -> sy.Result:
        total = sy.Evaluator("f1")
        for shard in shards:
            total.merge(shard)
        return total.compute()

    return run


def _window(size: int) -> Run:
    truth = np.arange(64) % 2

    def run() -> None:
        evaluator = sy.Evaluator("f1", window=size // 2)
        for _ in range(size):
            evaluator.update(truth, truth)
            evaluator.compute()

    return run
