"""Delta, Iceberg and Hudi tables, whose folders still hold the files of deleted rows."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from steelyard.errors import InputError


def is_delta_table(folder: str | Path) -> bool:
    return os.path.isdir(os.path.join(folder, "_delta_log"))


def refuse_versioned_tables(folders: Iterable[str]) -> None:
    """Refuse to read all the files of folders that lie inside a table with a log."""
    paths = set(map(Path, set(folders)))
    for folder in sorted(paths.union(*(path.parents for path in paths))):
        if is_delta_table(folder):
            raise InputError(
                f"{folder} is a Delta table, so some of its files may hold deleted rows. "
                "Give that folder itself, and its log will be followed."
            )
        iceberg = any(folder.glob("metadata/*.metadata.json")) and (folder / "data").is_dir()
        if iceberg or os.path.isdir(folder / ".hoodie"):
            raise InputError(
                f"{folder} is {'an Iceberg' if iceberg else 'a Hudi'} table, so some of its files "
                "may hold deleted rows. Load it with Spark, DuckDB or Polars, and pass the frame "
                "in Python."
            )
