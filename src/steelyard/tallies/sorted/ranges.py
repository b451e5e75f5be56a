"""Sorted rows that lie on a cluster as ranges of keys, and the walks that go along any rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from steelyard._typing import Array
from steelyard.tallies.sorted.segments import SortedChunk

Found = TypeVar("Found")
Range = list[SortedChunk]
Walk = tuple[Callable[[SortedChunk], object], tuple[Array, ...]]
"""What takes in each chunk, and the arrays in which the answer then stands."""
Start = Callable[[Array], Walk]
"""A function that begins a walk, given the earlier rows' weight by (group, block, class)."""


class Shuffled(Protocol):
    """Ranges by number, each whole on some worker."""

    def apply(self, work: Callable[[int, Range], Found], numbers: Sequence[int]) -> list[Found]:
        """Run the work where each of these ranges lies, and return the answers in that order."""


def walk(
    starts: Sequence[Start], chunks: Iterable[SortedChunk], before: Array
) -> list[tuple[Array, ...]]:
    """Several walks in one reading of the chunks."""
    with np.errstate(all="ignore"):
        walks = [start(before) for start in starts]
        for chunk in chunks:
            for add, _ in walks:
                add(chunk)
    return [answer for _, answer in walks]


@dataclass(frozen=True, eq=False)
class KeyRanges:
    """One tally's ranges, from the lowest keys up. A run of ties is never split between two."""

    shuffled: Shuffled
    before: dict[int, Array]
    """The weight in each (group, block, class) of the ranges before each range."""

    @staticmethod
    def of(shuffled: Shuffled, numbers: Sequence[int], groups: int, blocks: int) -> KeyRanges:
        totals = np.array(shuffled.apply(partial(_totals, groups, blocks), numbers))
        before = np.cumsum([0 * totals[0], *totals[:-1]], axis=0)
        return KeyRanges(shuffled, dict(zip(numbers, before, strict=True)))

    def walked(self, starts: Sequence[Start]) -> list[list[tuple[Array, ...]]]:
        return self.shuffled.apply(partial(_walk_range, starts, self.before), list(self.before))

    def chunks(self) -> Iterator[SortedChunk]:
        """Bring the rows here after all, one range at a time."""
        for number in self.before:
            yield from self.shuffled.apply(_rows, [number])[0]


def _totals(groups: int, blocks: int, _: int, chunks: Range) -> Array:
    totals = np.zeros(groups * blocks * 2)
    for chunk in chunks:
        cells = np.repeat(chunk.groups * (2 * blocks), np.diff(chunk.starts)) + chunk.tags
        totals += np.bincount(cells, chunk.weights, totals.size)
    return totals.reshape(groups, blocks, 2)


def _walk_range(
    starts: Sequence[Start], before: dict[int, Array], number: int, chunks: Range
) -> list[tuple[Array, ...]]:
    return walk(starts, chunks, before[number])


def _rows(_: int, chunks: Range) -> Range:
    return chunks
