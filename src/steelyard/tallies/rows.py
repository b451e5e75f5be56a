"""Tallies that keep rows whole: all of them, each query's value, or a sample for plots."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._typing import Array
from steelyard.inputs.groups import GroupIndex
from steelyard.inputs.rows.base import Rows
from steelyard.inputs.rows.queries import QueryRows
from steelyard.inputs.rows.targets import TargetRows
from steelyard.tallies.base import Fields, Reindex, Resources, TallySpec
from steelyard.tallies.compaction import compact
from steelyard.tallies.scope import Scope
from steelyard.tallies.sums import RowFunction

Pieces = tuple[Fields, ...]
SAMPLE = 10_000


class RowStore(TallySpec):
    """Columns of equal length, in pieces. Its view is the columns, joined."""

    def reindexed(self, data: Pieces, reindex: Reindex) -> Pieces:
        if reindex.slices is None:
            return data
        places = reindex.slices.astype(np.int32)
        return tuple({**piece, "slice": places[piece["slice"]]} for piece in data)

    def merged(self, left: Pieces, right: Pieces) -> Pieces:
        return compact(left + right, _size, _joined)

    def view(self, data: Pieces, scope: Scope) -> Any:
        return _joined(data)

    def arrays(self, data: Pieces) -> Iterator[tuple[str, Array]]:
        for name, array in _joined(data).items():
            yield name, array.astype(object).astype(str) if array.dtype.hasobject else array

    def restored(self, arrays: Mapping[str, Array], resources: Resources) -> Pieces:
        columns = dict(arrays)
        if len({len(array) for array in columns.values()}) != 1:
            raise ValueError("its columns differ in length")
        return (columns,)


def _size(piece: Fields) -> int:
    return len(next(iter(piece.values())))


def _joined(pieces: Any) -> Fields:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _weights(rows: Rows) -> Array:
    return np.ones(rows.size) if rows.weight is None else rows.weight.copy()


@dataclass(frozen=True)
class JointRows:
    """The rows of every slice, and the replicates' weights for them."""

    columns: Fields
    scope: Scope

    @property
    def slices(self) -> int:
        return len(self.scope.rows)

    def replicates(self) -> Iterator[Array]:
        """Each replicate's weights, which are zero for the rows that it leaves out."""
        for held in self.scope.design.T:
            yield self.columns["weight"] * held[self.columns["block"]]


@dataclass(frozen=True)
class RowsSpec(RowStore):
    """The only tally whose memory has no limit."""

    reads: tuple[str, ...]
    """Attributes of the rows."""
    others: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"rows({', '.join(self.reads)}; {', '.join(self.others)})"

    @property
    def names(self) -> list[str]:
        """Of its columns, besides the slice, the block and the weight."""
        return [*self.reads, *(f"column.{name}" for name in self.others)]

    def tally(self, rows: Rows, groups: GroupIndex) -> Pieces:
        if isinstance(rows, TargetRows):
            rows.require_exact()
        none = np.zeros(rows.size, np.uint8)
        piece = {
            "slice": (none if groups.slice is None else groups.slice).astype(np.int32),
            "block": none if groups.block is None else groups.block,
            "weight": _weights(rows),
            **{name: np.array(getattr(rows, name)) for name in self.reads},
            **{f"column.{name}": rows[name] for name in self.others},
        }
        return (piece,)

    def view(self, data: Pieces, scope: Scope) -> JointRows:
        if id(data) not in scope.memo:
            scope.memo[id(data)] = _joined(data)
        return JointRows(scope.memo[id(data)], scope)


@dataclass(frozen=True)
class PerQuerySpec(RowStore):
    terms: RowFunction

    @property
    def key(self) -> str:
        return f"per query({self.terms.name})"

    def tally(self, rows: QueryRows, groups: GroupIndex) -> Pieces:
        value, *divisor = (term[:, 0] for term in self.terms(rows))
        with np.errstate(all="ignore"):
            value = value / divisor[0] if divisor else value.copy()
        return ({"query": np.array(rows.queries.ids), "value": value},)


@dataclass(frozen=True)
class SampleSpec(RowStore):
    """The rows whose positions hash lowest: the same ones, however they fall into batches."""

    reads: tuple[str, ...]
    order: str | None = None
    """The column to plot them along."""

    @property
    def key(self) -> str:
        return "sample"

    def tally(self, rows: Rows, groups: GroupIndex) -> Pieces:
        assert rows.positions
        hashes, position = rows.positions()
        likely = np.flatnonzero(hashes <= min(2**64 * 2 * SAMPLE // rows.size, 2**64 - 1))
        chosen = likely[np.argsort(hashes[likely])[:SAMPLE]]
        piece = {"hash": hashes[chosen]}
        piece["weight"] = np.ones(chosen.size) if rows.weight is None else rows.weight[chosen]
        piece["order"] = position + chosen if isinstance(position, int) else position[chosen]
        if self.order is not None:
            piece["order"] = rows[self.order][chosen]
        return ({**piece, **{name: getattr(rows, name)[chosen] for name in self.reads}},)

    def merged(self, left: Pieces, right: Pieces) -> Pieces:
        pieces = super().merged(left, right)
        return pieces if sum(map(_size, pieces)) <= 2 * SAMPLE else (_lowest(pieces),)

    def view(self, data: Pieces, scope: Scope) -> Fields:
        return _lowest(data)

    def arrays(self, data: Pieces) -> Iterator[tuple[str, Array]]:
        return super().arrays((_lowest(data),))


def _lowest(pieces: Pieces) -> Fields:
    columns = _joined(pieces)
    chosen = np.argsort(columns["hash"], kind="stable")[:SAMPLE]
    return {name: array[chosen] for name, array in columns.items()}
