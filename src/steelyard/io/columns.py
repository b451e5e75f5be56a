"""Columns in the forms that chunks hold, and back in Polars' for regrouping."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl


def handed_over(column: pl.Series) -> Any:
    """Numbers go as NumPy arrays, with NaN for missing. Text, lists and gappy integers stay."""
    dtype = column.dtype
    if dtype.is_decimal() or dtype == pl.Null or (dtype == pl.Boolean and column.has_nulls()):
        return column.cast(pl.Float64).to_numpy()
    if dtype.is_float() or dtype == pl.Boolean or (dtype.is_integer() and not column.has_nulls()):
        return column.to_numpy()
    return column


def as_series(column: Any) -> pl.Series:
    """Take any column of a chunk back into Polars."""
    if hasattr(column, "iloc"):
        try:
            column = pl.from_pandas(column)
        except ImportError:  # pandas' own types convert through pyarrow, which may be absent.
            column = column.to_numpy(object, na_value=None)
    if isinstance(column, np.ndarray) and column.dtype == object:
        column = [None if value is None or value is np.nan else value for value in column]
    series = column if isinstance(column, pl.Series) else pl.Series(column, strict=False)
    return series.cast(pl.String) if series.dtype in (pl.Categorical, pl.Enum) else series


def as_text(column: pl.Series) -> pl.Series:
    """Spell keys so that 7, 7.0 and "7" meet."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def differing(ours: pl.Series, theirs: pl.Series) -> pl.Series:
    """Mark the rows at which two tables' copies of a column disagree, whatever their types."""
    if (ours.dtype == pl.String) != (theirs.dtype == pl.String):
        ours, theirs = as_text(ours), as_text(theirs)
    if ours.dtype.is_nested() != theirs.dtype.is_nested():
        return pl.repeat(True, len(ours), eager=True)
    both = pl.concat([ours.to_frame(""), theirs.to_frame("")], how="vertical_relaxed").to_series()
    both = both.fill_nan(None) if both.dtype.is_float() else both
    return both[: len(ours)].ne_missing(both[len(ours) :])
