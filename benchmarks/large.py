"""Larger than memory: whole processes, with 10 GB of temporary disk"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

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


def workloads() -> Iterator[Workload]:
    with tempfile.TemporaryDirectory() as name:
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
        many = _auc(f"{name}/*.parquet")
        yield Workload(
            "The same of 500M rows",
            many,
            {"50M rows": few},
            1 / 12,
            tolerance=1e-3,
            remark=lambda: f"({many.megabytes:.0f} MB resident)",
        )
