"""From raw columns to a checked batch: each model's rows, and their place in each breakdown."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from steelyard._lazy import lazy
from steelyard._typing import Array
from steelyard.inputs.axes import ignored_rows
from steelyard.inputs.column import Column
from steelyard.inputs.facts import Fact
from steelyard.inputs.groups import (
    GroupIndex,
    Slice,
    Units,
    block_words,
    blocks_of,
    encode_keys,
    encode_slices,
    hash_words,
    id_words,
    identities,
)
from steelyard.inputs.labels import Label
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.base import RowFields, Rows
from steelyard.inputs.rows.queries import Queries
from steelyard.inputs.task_config import TaskConfig

_HEAVIEST = 1e280

DroppedRows = Counter[tuple[int, Slice, Fact]]
"""How many rows were dropped, by breakdown (from 1), by slice, and by cause."""


@dataclass
class Batch:
    """The rows that count. `Task.read` fills in `models`, and whatever else its task has."""

    config: TaskConfig
    columns: RawBatch
    weight: Array | None
    facts: Counter[Fact]
    dropped: DroppedRows
    blocks: bool
    """Whether rows are hashed into blocks, for the jackknife."""
    size: int
    """How many rows there are or, for ranking, how many queries."""
    models: dict[str, Rows] = field(default_factory=dict)
    classes: tuple[Label, ...] = ()
    """What the tallies' class axis stands for."""
    labels: tuple[Label, ...] = ()
    """The labels met in the truth or the predictions."""
    queries: Queries | None = None

    def fields(self, model: str) -> RowFields:
        """The arguments that every kind of `Rows` takes."""
        own = self.columns.of_model(model)
        return {
            "config": self.config,
            "size": self.size,
            "truth_column": self.columns.truth,
            "prediction_column": own.get(Role.PREDICTION),
            "score_column": own.get(Role.SCORE),
            "weight": self.weight,
            "columns": own,
            "others": self.columns.others,
            "position": self.columns.position,
            "salt": self.columns.salt,
            "soft_truth": self.columns.soft_truth,
        }

    def breakdowns(self) -> list[GroupIndex]:
        """The index of all rows, and then one for each of the batch's `crossings`."""
        shared = self._block, lambda: self._units
        groups = [GroupIndex(self.size, ((),), None, *shared)]
        for crossed in self.columns.crossings:
            coded = encode_slices(crossed, self.columns.slicers)
            codes = self._each(crossed[0], coded.codes)
            groups.append(GroupIndex(self.size, tuple(coded.values), codes, *shared))
        return groups

    @lazy
    def _units(self) -> Units:
        unit = self.columns.shared[Role.UNIT]
        coded = encode_keys(unit)
        hashes = hash_words(block_words(coded.values), self.config.seed)
        return self._each(unit, coded.codes), identities(coded.values), hashes

    @lazy
    def _block(self) -> Array | None:
        """Hash each row's unit, query or position. Its content would move equal rows together."""
        if not self.blocks:
            return None
        columns, seed = self.columns, self.config.seed
        if unit := columns.shared.get(Role.UNIT):
            return blocks_of(hash_words(self._each(unit, id_words(unit)), seed))
        if self.queries:
            ids = id_words(columns.shared[Role.QUERY].take(self.queries.first_rows))
            return blocks_of(hash_words(ids, seed))
        if isinstance(columns.position, int):
            words = np.arange(columns.position, columns.position + self.size, dtype=np.uint64)
        else:
            words = columns.position.astype(np.uint64)
        return blocks_of(hash_words(words, seed, columns.salt))

    def _each(self, column: Column, values: Array) -> Array:
        return values if self.queries is None else self.queries.one_each(column, values)


def read_batch(
    columns: RawBatch, config: TaskConfig, known: tuple[Label, ...] = (), *, blocks: bool = False
) -> Batch:
    """Check a batch and leave out the rows that do not count, which may be all of them.

    `known` holds the labels of earlier batches.
    """
    facts: Counter[Fact] = Counter()
    dropped: DroppedRows = Counter()
    if columns.unmatched is not None:
        dropped += _count_by_slice(columns, columns.unmatched, Fact.UNMATCHED)
        columns = leave_out(columns, columns.unmatched, facts, Fact.UNMATCHED)
    if config.ignore is not None:
        columns = leave_out(
            columns, ignored_rows(columns.truth, config.ignore), facts, Fact.IGNORED
        )
    if columns.soft_truth:
        facts[Fact.SOFT_LABELS] += len(columns)
    columns = config.family.prepare(columns, config, facts)
    if config.drop_missing:
        absent = np.zeros(len(columns), bool)
        for column in columns.required():
            absent |= column.missing()
        dropped += _count_by_slice(columns, absent, Fact.DROPPED)
        columns = leave_out(columns, absent, facts, Fact.DROPPED)
    if columns.judged:
        columns = _only_judged(columns, facts)
    columns, weight = _read_weights(columns, facts)
    batch = Batch(config, columns, weight, facts, dropped, blocks, len(columns))
    if batch.size:
        config.family.read(batch, known)
    return batch


def leave_out(columns: RawBatch, unwanted: Array, facts: Counter[Fact], fact: Fact) -> RawBatch:
    """Drop the unwanted rows, and count them under `fact`."""
    if not unwanted.any():
        return columns
    facts[fact] += int(unwanted.sum())
    return columns.take(np.flatnonzero(~unwanted))


def _count_by_slice(columns: RawBatch, unwanted: Array, cause: Fact) -> DroppedRows:
    counts: DroppedRows = Counter()
    rows = np.flatnonzero(unwanted)
    for breakdown, crossed in enumerate(columns.by if rows.size else (), 1):
        coded = encode_slices(tuple(column.take(rows) for column in crossed), columns.slicers)
        for values, count in zip(coded.values, np.bincount(coded.codes).tolist(), strict=True):
            counts[breakdown, values, cause] = count
    return counts


def _only_judged(columns: RawBatch, facts: Counter[Fact]) -> RawBatch:
    coded = encode_keys(columns.shared[Role.QUERY])
    judged = np.bincount(coded.codes, ~columns.truth.missing(), len(coded.values)) > 0
    facts[Fact.UNJUDGED_QUERIES] += int((~judged).sum())
    return columns if judged.all() else columns.take(np.flatnonzero(judged[coded.codes]))


def _read_weights(columns: RawBatch, facts: Counter[Fact]) -> tuple[RawBatch, Array | None]:
    """Check the weights. Rows of zero weight are padding, so they and their labels are dropped."""
    column = columns.weight
    if column is None or not len(columns):
        return columns, None
    weight = column.numbers().astype(np.float64, copy=False)
    if weight.ndim != 1:
        column.refuse(np.ones(len(weight), bool), "but a row has a single weight.")
    low, high = column.extremes(weight, finite=True)
    if low < 0:
        column.refuse(weight < 0, "but a weight cannot be negative.")
    if high > _HEAVIEST:
        column.refuse(weight > _HEAVIEST, "but weights that large overflow. Rescale them.")
    if low == 0:
        for other in columns.required():
            if (absent := other.missing()).any():
                other.refuse_missing(absent)
        return _read_weights(leave_out(columns, weight == 0, facts, Fact.ZERO_WEIGHT), facts)
    if low == high == 1:
        shared = {role: each for role, each in columns.shared.items() if each is not column}
        return replace(columns, shared=shared), None
    facts[Fact.WEIGHTED] += int(np.count_nonzero(weight != 1)) if low <= 1 <= high else weight.size
    return columns, weight
