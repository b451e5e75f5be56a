"""Ranges of a few rows, so that dealing and crowding happen on small data."""

from itertools import pairwise

import numpy as np
import pytest

from steelyard.tallies.sorted import range_sort, segments
from steelyard.tallies.sorted.segments import LEAST, MOST, Segment

KEYS = {
    "spread": lambda rng, size: rng.integers(LEAST + 1, MOST, size),
    "negative": lambda rng, size: rng.integers(-5000, 0, size),
    "all tied": lambda rng, size: np.full(size, 7),
    "mostly tied": lambda rng, size: rng.integers(0, 2**60, size) * (rng.random(size) < 0.1),
    "two outliers": lambda rng, size: np.append(rng.integers(0, 999, size - 2), [LEAST + 1, MOST]),
    "many scales": lambda rng, size: rng.integers(0, 2**62, size) >> rng.integers(0, 62, size),
}


def rows_of(segment):
    columns, ones = segment.columns, np.ones(segment.size)
    fields = (
        columns.get("groups", 0 * ones),
        segment.keys,
        segment.tags,
        columns.get("weights", ones),
    )
    return list(zip(*(field.tolist() for field in fields), strict=True))


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("groups", [0, 3, 100_000])
@pytest.mark.parametrize("weighted", [(False, False), (True, False), (True, True)])
def test_rows_come_out_whole_and_in_order_with_ties_together(monkeypatch, keys, groups, weighted):
    for name, value in {"_RANGE_ROWS": 64, "_PIECE_ROWS": 1000, "STRIDE": 8}.items():
        monkeypatch.setattr(range_sort, name, value)
    monkeypatch.setattr(segments, "STRIDE", 8)
    rng = np.random.default_rng(0)
    given = [
        Segment(
            KEYS[keys](rng, size),
            rng.integers(0, 2, size, np.uint8),
            rng.random(size) if has_weights else None,
            rng.integers(0, groups, size, np.int32) if groups else None,
        )
        for size, has_weights in zip((3001, 1200), weighted, strict=True)
    ]
    right = sorted(row for segment in given for row in rows_of(segment))
    chunks = [rows_of(chunk.segment()) for chunk in range_sort.sort_segments(given, 3)]
    found = [row for chunk in chunks for row in chunk]
    assert sorted(found) == right
    assert [row[:2] for row in found] == [row[:2] for row in right]
    assert all(before[-1][:2] < after[0][:2] for before, after in pairwise(chunks))
