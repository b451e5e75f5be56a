"""Exact AUC of 40M rows on two local workers: the time, and how much the caller's memory grows.

python -m benchmarks.cluster dask|spark
"""

from __future__ import annotations

import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

import steelyard as sy

FILES, ROWS = 20, 2_000_000
REQUEST = {"y_true": "y", "y_score": "p", "metrics": ["roc_auc", "average_precision"]}


def written(folder: Path) -> list[float]:
    """Write the rows, and return their values on one machine."""
    for at in range(FILES):
        random = np.random.default_rng(at)
        score = random.random(ROWS)
        truth = (random.random(ROWS) < score).astype(np.int8)
        pl.DataFrame({"y": truth, "p": score}).write_parquet(folder / f"{at:02}.parquet")
    return list(sy.evaluate(folder, **REQUEST).values())


@contextmanager
def on_dask() -> Iterator[object]:
    from dask import dataframe
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        yield dataframe.read_parquet


@contextmanager
def on_spark() -> Iterator[object]:
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.driver.maxResultSize": "16m",
        "spark.sql.shuffle.partitions": "8",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session.read.parquet


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        with get_context("spawn").Pool(1) as pool:
            right = pool.apply(written, [Path(name)])
        with {"dask": on_dask, "spark": on_spark}[sys.argv[1]]() as read:
            # One file first, so that imports and compiled kernels are not counted.
            sy.evaluate(read(f"{name}/00.parquet"), **REQUEST)
            before, start = peak_megabytes(), time.perf_counter()
            found = list(sy.evaluate(read(name), **REQUEST).values())
            seconds, growth = time.perf_counter() - start, peak_megabytes() - before
    np.testing.assert_allclose(found, right, rtol=1e-10)
    print(f"{sys.argv[1]}: {seconds:.0f} s, and the caller grew by {growth:.0f} MB.")
