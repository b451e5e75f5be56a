"""Rows of scores that are held as objects: keyed by class, or as Spark ML vectors."""

from __future__ import annotations

import ast
import json
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

_VECTOR = pl.Struct(
    {"type": pl.Int8, "size": pl.Int64, "indices": pl.List(pl.Int64), "values": pl.List(pl.Float64)}
)
_LONGEST_SPARSE_VECTOR = 100_000


def is_spark_vector(keys: Collection[str]) -> bool:
    return {"type", "values"} <= set(keys) <= {"type", "size", "indices", "values"}


def dense_vectors(vectors: pl.Series) -> pl.Series:
    """Turn Spark ML vectors into lists. One of type 0 is sparse, with zeros left out."""
    fields = vectors.struct.unnest()
    values = fields["values"].cast(pl.List(pl.Float64))
    sparse = (fields["type"] == 0).fill_null(False)
    if not sparse.any():
        return values
    rows = values.to_list()
    for row in sparse.arg_true():
        size, indices = fields["size"][row], fields["indices"][row]
        if (
            size is None
            or size > _LONGEST_SPARSE_VECTOR
            or indices is None
            or (len(indices) != len(rows[row] or ()) or not indices.is_between(0, size - 1).all())
        ):
            rows[row] = None
            continue
        dense = np.zeros(size)
        dense[indices.to_numpy()] = rows[row]
        rows[row] = dense.tolist()
    return pl.Series(rows, dtype=pl.List(pl.Float64))


def parse_objects(cells: pl.Series) -> list[object]:
    """Parse objects as JSON or Python writes them. A cell that is neither stays text."""
    return [cell and _parse_object(cell) for cell in cells]


def _parse_object(cell: str) -> object:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell


def list_classes(objects: Iterable[object]) -> tuple[str, ...]:
    """The keys of some objects, in the order in which they first appear."""
    return tuple({str(key): None for each in objects if isinstance(each, dict) for key in each})


def score_objects(objects: Sequence[object], classes: Sequence[str]) -> pl.Series | int:
    """Make a struct with a score for each class, or return the first row that is not one."""
    if is_spark_vector(classes):
        for row, each in enumerate(objects):
            if each is not None and not (isinstance(each, dict) and is_spark_vector(each)):
                return row
        return dense_vectors(pl.Series(objects, dtype=_VECTOR, strict=False))
    places = {name: place for place, name in enumerate(classes)}
    scores = np.full((len(classes), len(objects)), np.nan)
    for row, each in enumerate(objects):
        if each is None:
            continue
        if not isinstance(each, dict) or len(each) != len(places):
            return row
        try:
            for key, score in each.items():
                scores[places[str(key)], row] = score
        except (KeyError, TypeError, ValueError, OverflowError):
            return row
    return pl.DataFrame(dict(zip(classes, scores, strict=True))).to_struct()
