"""Larger than memory: whole processes, with 10 GB of temporary disk"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import samples
from benchmarks.harness import Workload
from benchmarks.processes import Process

_DUCKDB = """
import sys, duckdb
duckdb.sql("set memory_limit = '400MB'; set enable_progress_bar = false")
duckdb.sql(f"set temp_directory = '{sys.argv[2]}'")
print(duckdb.sql(f'''
    with tied as (select s, sum(y) p, count(*) - sum(y) n from '{sys.argv[1]}' group by s),
         steps as (select p, n, sum(n) over (order by s) below from tied)
    select sum(p * (below - n / 2)) / (sum(p) * sum(n)) from steps
''').fetchall()[0][0])
"""


def _auc(files: str) -> Process:
    flags = "--true y --score s -m roc_auc --memory-limit 128MB --confidence none --format json"
    return Process(["-m", "steelyard", "evaluate", files, *flags.split()])


def _write(folder: Path, parts: range) -> None:
    for part in parts:
        y, s = samples.scored(seed=part)
        pl.DataFrame({"y": y, "s": s}).write_parquet(folder / f"{part // 5}-{part}.parquet")


def _regrouping(name: str, command: str) -> Workload:
    """Spilling against holding everything. The point is the memory, so the cap on time is loose."""
    spilling, holding = (
        Process(["-m", "steelyard", *command.split(), "--format", "json", "--memory-limit", limit])
        for limit in ("128MB", "16GB")
    )
    return Workload(
        f"{name} in 128MB",
        spilling,
        {"the same in memory": holding},
        1 / 3,
        remark=lambda: f"({spilling.megabytes:.0f} MB resident; {holding.megabytes:.0f} MB)",
    )


def _regroupings(folder: str) -> Iterator[Workload]:
    y, s = samples.scored(20_000_000)
    ids = np.random.default_rng(7).permutation(y.size)
    pl.DataFrame({"id": ids, "y": y, "s": s, "q": ids // 100}).write_parquet(f"{folder}/a.parquet")
    pl.DataFrame({"id": ids[::-1], "t": s[::-1]}).write_parquet(f"{folder}/b.parquet")
    start = f"evaluate {folder}/a.parquet --true y"
    yield _regrouping("nDCG of 20M shuffled rows", f"{start} --score s --query q -m ndcg@10")
    yield _regrouping(
        "F1 of 20M rows joined by id", f"{start} {folder}/b.parquet --id id --score t -m f1"
    )


def workloads() -> Iterator[Workload]:
    with tempfile.TemporaryDirectory() as name:
        yield from _regroupings(name)
        first = f"{name}/0-*.parquet"
        _write(Path(name), range(5))
        few, duckdb = _auc(first), Process(["-c", _DUCKDB, first, f"{name}/duckdb"])
        yield Workload(
            "Exact ROC AUC of 50M Parquet rows in 128MB",
            few,
            {"DuckDB": duckdb},
            6,
            remark=lambda: f"({few.megabytes:.0f} MB resident; DuckDB {duckdb.megabytes:.0f} MB)",
        )
        _write(Path(name), range(5, 50))
        many = _auc(f"{name}/*-*.parquet")
        yield Workload(
            "The same of 500M rows",
            many,
            {"50M rows": few},
            1 / 12,
            tolerance=1e-3,
            remark=lambda: f"({many.megabytes:.0f} MB resident)",
        )
