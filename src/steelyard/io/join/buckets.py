"""Bringing rows with equal keys together within a memory limit, by hashing them into buckets."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from steelyard.tallies.sorted.spill import SpillFile, Stored

KEY = "key"

_BUCKETS = 64
_GROUP_BYTES = 2**26
_DEEPEST = 3
"""A bucket that is too large is split again, this many times: 64³ buckets hold terabytes."""


@dataclass
class _Bucket:
    """One table's rows in one bucket: some in memory, the rest in the spill file."""

    held: list[pl.DataFrame] = field(default_factory=list)
    spilled: list[tuple[Stored, int]] = field(default_factory=list)
    size: int = 0


class _Store:
    """The buckets of several tables, which go to disk whenever they outgrow the budget."""

    def __init__(self, budget: int) -> None:
        self.tables: list[list[_Bucket]] = []
        self._budget = budget
        self._blanks: list[pl.DataFrame] = []
        self._held = 0
        self._file: SpillFile | None = None

    def add(self, frames: Iterable[pl.DataFrame], count: int, seed: int) -> None:
        buckets = [_Bucket() for _ in range(count)]
        self.tables.append(buckets)
        for frame in frames:
            if len(self._blanks) < len(self.tables):
                self._blanks.append(frame.clear())
            row_size = _size(frame) / max(1, frame.height)
            for number, piece in _split(frame, count, seed):
                buckets[number].held.append(piece)
                buckets[number].size += int(row_size * piece.height)
            self._held += int(row_size * frame.height)
            if self._held > self._budget:
                self._spill()

    def finish(self) -> None:
        """Rows left in memory beside spilled ones would take the room needed to read those back."""
        if self._file is not None:
            self._spill()

    def take(self, table: int, numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        yield self._blanks[table]
        for number in numbers:
            bucket = self.tables[table][number]
            for stored, length in bucket.spilled:
                yield pl.read_ipc_stream(stored.read(0, length).tobytes())
            yield from bucket.held
            bucket.held.clear()

    def _spill(self) -> None:
        self._file = self._file or SpillFile()
        for bucket in (bucket for table in self.tables for bucket in table if bucket.held):
            # The oldest layout copies each text, where the newest shares whole blocks of them.
            data = io.BytesIO()
            _stacked(bucket.held).write_ipc_stream(data, compat_level=pl.CompatLevel.oldest())
            stored = self._file.store(np.frombuffer(data.getbuffer(), np.uint8))
            bucket.spilled.append((stored, data.tell()))
            bucket.held.clear()
        self._held = 0


def regroup(
    tables: Sequence[Iterable[pl.DataFrame]],
    memory_limit: int,
    count: int = _BUCKETS,
    depth: int = 1,
) -> Iterator[tuple[list[pl.DataFrame], float]]:
    """Yield a frame per table, and the share done. All rows with one `KEY` come in one yield."""
    # Joining or sorting a group takes several times its size.
    room = max(2**12, min(_GROUP_BYTES, memory_limit // 8))
    store = _Store(max(2**14, memory_limit // 2))
    for frames in tables:
        store.add(frames, count, seed=depth)
    store.finish()
    sizes = [sum(bucket.size for bucket in same) for same in zip(*store.tables, strict=True)]
    total, before = sum(sizes), 0
    for numbers in _groups(sizes, room):
        size = sum(sizes[number] for number in numbers)
        pieces = [store.take(table, numbers) for table in range(len(tables))]
        # A bucket that took every row holds one huge key, which no hash will split.
        if size > 2 * room and size < total and depth < _DEEPEST:
            parts = min(_BUCKETS, 2 ** (size // room).bit_length())
            for frames, done in regroup(pieces, memory_limit, parts, depth + 1):
                yield frames, (before + done * size) / total
        else:
            yield [_stacked(frames) for frames in pieces], (before + size) / total
        before += size


def may_repeat(hashes: pl.Series) -> bool:
    """Whether two rows may be equal. Sorting their hashes is far quicker than comparing texts."""
    ordered = np.sort(hashes.to_numpy())
    return bool((ordered[1:] == ordered[:-1]).any())


def _split(frame: pl.DataFrame, count: int, seed: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield slices that each belong in one bucket. A bucket's rows keep their order."""
    numbers = frame[KEY].hash(seed).to_numpy().astype(np.uint8) % count
    # Rows that come a query at a time are in long slices as they are.
    if np.count_nonzero(numbers[1:] != numbers[:-1]) > frame.height // 256:
        order = np.argsort(numbers, kind="stable").astype(np.uint32)
        frame, numbers = frame[order], numbers[order]
    changes = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
    for start, end in pairwise([0, *changes.tolist(), frame.height] if frame.height else []):
        yield numbers[start], frame.slice(start, end - start)


def _groups(sizes: Sequence[int], room: int) -> Iterator[list[int]]:
    group: list[int] = []
    used = 0
    for number, size in enumerate(sizes):
        if group and size and used + size > room:
            yield group
            group, used = [], 0
        if size:
            group.append(number)
            used += size
    if group:
        yield group


def _stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """A column may be integers in one block and floats in the next."""
    return pl.concat(frames, how="vertical_relaxed", rechunk=True)


def _size(frame: pl.DataFrame) -> float:
    """Polars' estimate counts a text's bytes, but not the 16 that point to them."""
    return frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())
