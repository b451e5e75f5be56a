"""The sorted tally's data: every score so far, sorted only when it is read or spilled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._typing import Array
from steelyard.tallies.base import Move, Room, zeros
from steelyard.tallies.compaction import compacted
from steelyard.tallies.sorted.external_sort import (
    TYPES,
    Chunk,
    Piece,
    Run,
    gathered,
    joined,
    regrouped,
    sorted_chunks,
    spilled,
)
from steelyard.tallies.sorted.spill import SpillFile

_SMALL = 1 << 16
_ALONE = Room(memory=0, threads=1)
BUFFER_SHARE = 0.3
"""Of the memory limit. The rest is for sorting the buffer."""


@dataclass(frozen=True)
class Pile:
    totals: Array
    """The weight of each (slice, block, stream, class)."""
    pieces: tuple[Piece, ...]
    runs: tuple[Run, ...] = ()
    approximate: bool = False
    """The keys are truncated, so pooling their ties keeps the pile small."""
    pairs: tuple[int, int] | None = None
    """How many are in the right order, and how many tied, if a `Ledger` has counted them."""

    @property
    def plain(self) -> bool:
        """Whether it is one curve of unweighted rows, in memory and in the order given."""
        bare = self.totals.size == 2 and not (self.runs or self.approximate)
        return bare and all(piece.weights is None for piece in self.pieces)

    @property
    def buffered(self) -> int:
        return 0 if self.approximate else sum(piece.bytes for piece in self.pieces)

    def chunks(self, room: Room) -> Iterator[Chunk]:
        return sorted_chunks(self.pieces, self.runs, room)

    def moved(self, move: Move) -> Pile:
        if move.slices is None:
            return self
        totals = zeros(move.slice_count, *self.totals.shape[1:])
        totals[move.slices] = self.totals
        streams = self.totals.shape[2]
        group_map = (move.slices[:, None] * streams + np.arange(streams)).ravel().astype(np.int32)
        pieces: Any = tuple(regrouped(piece, group_map) for piece in self.pieces)
        runs: Any = tuple(regrouped(run, group_map) for run in self.runs)
        return Pile(totals, pieces, runs, self.approximate)

    def merged(self, other: Pile) -> Pile:
        pieces = compacted(self.pieces + other.pieces, lambda piece: piece.size, joined, _SMALL)
        pile = Pile(self.totals + other.totals, pieces, self.runs + other.runs, self.approximate)
        later = sum(piece.size for piece in pieces[1:]) if self.approximate else 0
        return pile.pooled() if later and later >= max(pieces[0].size, _SMALL // 8) else pile

    def pooled(self) -> Pile:
        """The one form that any partitioning of the same rows comes to."""
        return replace(self, pieces=tuple(chunk.pooled() for chunk in self.chunks(_ALONE)))

    def spilled(self, room: Room) -> Pile:
        if not self.buffered:
            return self
        file = self.runs[-1].stored["keys"].file if self.runs else None
        runs = spilled(self.pieces, file if file and file.writable else SpillFile(), room)
        return replace(self, pieces=(), runs=(*self.runs, *runs))

    def _parts(self) -> Iterator[Piece]:
        yield from (self.pooled() if self.approximate else self).pieces
        yield from (gathered([(run, 0, run.size)]) for run in self.runs)

    def arrays(self) -> Iterator[tuple[str, Array]]:
        yield "totals", self.totals
        for index, piece in enumerate(self._parts()):
            yield from ((f"{index}.{name}", array) for name, array in piece.columns.items())

    @staticmethod
    def restored(arrays: Mapping[str, Array], room: Room, approximate: bool) -> Pile:
        pile = Pile(arrays["totals"], (), (), approximate)
        for index in range(sum(name.endswith(".keys") for name in arrays)):
            names = [name for name in TYPES if f"{index}.{name}" in arrays]
            piece = Piece(**{name: arrays[f"{index}.{name}"] for name in names}, span=None)
            pile._check(piece)
            pile = replace(pile, pieces=(*pile.pieces, piece))
            if pile.buffered > room.memory * BUFFER_SHARE:
                pile = pile.spilled(room)
        return pile

    def _check(self, piece: Piece) -> None:
        """The kernels check no bounds, so what a file holds must be shown to lie within them."""
        slices, blocks, streams, _ = self.totals.shape
        columns = piece.columns
        groups = columns.get("groups", np.zeros(1, int))
        if (
            any(a.dtype != TYPES[name] or a.shape != (piece.size,) for name, a in columns.items())
            or piece.tags.max() >= 2 * blocks
            or not 0 <= groups.min() <= groups.max() < slices * streams
            or (piece.weights is not None and not piece.weights.min() > 0)
        ):
            raise ValueError("its sorted rows do not fit their totals")

    def __reduce__(self) -> tuple[Any, ...]:
        """A temporary file cannot travel, so its rows do."""
        return Pile, (self.totals, tuple(self._parts()), (), self.approximate)
