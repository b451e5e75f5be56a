"""Files and frames, as chunks of the columns that were asked for.

The readers need Polars, which is slow to import, so each is loaded when it is first named.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from steelyard.sources.table import Chunk, Kind, Part, Reading, Reread, Table, own_key

if TYPE_CHECKING:
    from steelyard.sources.joining import join_by_id
    from steelyard.sources.opening import open_table
    from steelyard.sources.queries import whole_queries
    from steelyard.sources.runs import open_runs

__all__ = [
    "Chunk",
    "Kind",
    "Part",
    "Reading",
    "Reread",
    "Table",
    "join_by_id",
    "open_runs",
    "open_table",
    "own_key",
    "whole_queries",
]

_MODULES = {
    "join_by_id": "joining",
    "open_runs": "runs",
    "open_table": "opening",
    "whole_queries": "queries",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
