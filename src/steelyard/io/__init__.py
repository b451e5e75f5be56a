"""Files and frames, as chunks of the columns that were asked for.

The readers need Polars, which is slow to import, so each is loaded when it is first named.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from steelyard.io.table import Chunk, Part, Reading, Reread, Table, own_key

if TYPE_CHECKING:
    from steelyard.io.join.by_id import first_repeat, join_by_id, join_long_table
    from steelyard.io.join.by_position import join_by_position
    from steelyard.io.join.queries import whole_queries
    from steelyard.io.join.runs import open_runs
    from steelyard.io.open import has_column, list_columns, open_table

__all__ = [
    "Chunk",
    "Part",
    "Reading",
    "Reread",
    "Table",
    "first_repeat",
    "has_column",
    "join_by_id",
    "join_by_position",
    "join_long_table",
    "list_columns",
    "open_runs",
    "open_table",
    "own_key",
    "whole_queries",
]

_MODULES = {
    "first_repeat": "join.by_id",
    "has_column": "open",
    "join_by_id": "join.by_id",
    "join_by_position": "join.by_position",
    "join_long_table": "join.by_id",
    "list_columns": "open",
    "open_runs": "join.runs",
    "open_table": "open",
    "whole_queries": "join.queries",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
