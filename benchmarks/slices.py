"""Finding weak slices, and monitoring"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl
import sklearn.metrics as sk

import steelyard as sy
from benchmarks import samples
from benchmarks.harness import Workload


def workloads() -> Iterator[Workload]:
    yield _diagnose()
    yield _monitor()


def _diagnose() -> Workload:
    random, (y, s) = np.random.default_rng(7), samples.scored()
    words = pl.Series(["north", "south", "east", "west", "abroad"])
    columns = {f"number {at}": random.random(y.size, np.float32) for at in range(8)}
    columns |= {f"code {at}": random.integers(0, 12, y.size, np.int32) for at in range(8)}
    columns |= {f"word {at}": words.gather(random.integers(0, 5, y.size)) for at in range(4)}
    weak = (columns["code 0"] == 3) & (columns["number 0"] > 0.8)
    frame = pl.DataFrame({"y": y, "p": np.where(weak, 1 - s, s), **columns})
    wrong = ((pl.col("p") >= 0.5) != pl.col("y").cast(bool)).alias("wrong")

    def grouped() -> list[pl.DataFrame]:
        rows = frame.with_columns(wrong)
        keys = ((pl.col(n) * 10).cast(pl.Int8) if "number" in n else pl.col(n) for n in columns)
        return [rows.group_by(key).agg(pl.col("wrong").mean()) for key in keys]

    return Workload(
        "`diagnose`; 10M rows, 20 columns",
        lambda: sy.diagnose(frame, "y", y_score="p").weak_slices[0],
        {"Polars, grouping by each column once": grouped},
        1 / 5,
        tolerance=None,
    )


def _monitor() -> Workload:
    y, s = samples.scored()
    seconds = np.random.default_rng(8).integers(0, 365 * 86_400, y.size)
    times = (np.datetime64("2023-01-01", "s") + seconds).astype("M8[us]")
    frame = pl.DataFrame({"ts": times, "y": y, "p": s}).to_pandas()

    def steelyard() -> list[list[float]]:
        found = sy.monitor(frame, "y", y_score="p", time="ts", metrics=["roc_auc", "f1"])
        return [list(each.values()) for each in found.values()]

    def scikit() -> np.ndarray:
        days = (each for _, each in frame.groupby(frame.ts.dt.floor("D")))
        return np.transpose(
            [(sk.roc_auc_score(d.y, d.p), sk.f1_score(d.y, d.p >= 0.5)) for d in days]
        )

    name = "`monitor` of AUC and F1 for 365 days, with intervals; 10M"
    return Workload(name, steelyard, {"pandas and scikit-learn, with none": scikit}, 10)
