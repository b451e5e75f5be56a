"""Columns of rarer types (UUIDs, periods, intervals, Spark vectors) as numbers, text or lists."""

from __future__ import annotations

import json

import polars as pl

from steelyard.io.class_scores import dense_vectors, is_spark_vector


def to_plain(column: pl.Series) -> pl.Series:
    """Convert a column of one of the rarer types. Any other is returned as it is."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored, settings = column.ext.storage(), dtype.ext_metadata() or "{}"
        if dtype.ext_name() == "pandas.period":
            return _spell_periods(stored, json.loads(settings)["freq"])
        if dtype.ext_name() == "pandas.interval":
            return _spell_intervals(stored, json.loads(settings)["closed"])
        return to_plain(stored)
    if dtype == pl.Binary:
        return _spell_bytes(column)
    if isinstance(dtype, pl.Struct) and is_spark_vector([field.name for field in dtype.fields]):
        return dense_vectors(column)
    if dtype == pl.Object:
        return pl.Series([None if cell is None else str(cell) for cell in column], dtype=pl.String)
    return column


def _spell_periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    import pandas  # Only pandas writes periods, and only it knows all their frequencies.

    distinct = ordinals.drop_nulls().unique()
    names = [str(pandas.Period(ordinal=each, freq=frequency)) for each in distinct]
    spelled = ordinals.replace_strict(distinct, names, default=None, return_dtype=pl.String)
    return spelled.cast(pl.String)


def _spell_intervals(ends: pl.Series, closed: str) -> pl.Series:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    spelled = pl.format(f"{opening}{{}}, {{}}{closing}", "left", "right")
    return ends.struct.unnest().select(spelled).to_series()


def _spell_bytes(column: pl.Series) -> pl.Series:
    """Sixteen bytes are a UUID. Others are text that was not marked so, or else shown in hex."""
    digits = column.bin.encode("hex")
    uuids = digits.str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")
    others = column.filter(column.bin.size() != 16).unique()
    if others.is_empty():
        return uuids
    texts = {each.hex(): _decode(each) for each in others}
    return uuids.replace(texts)


def _decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.hex()
