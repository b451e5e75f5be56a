"""Columns to a batch: each model's rows, and their cells in each breakdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._lazy import lazy
from steelyard._typing import Array
from steelyard.inputs.column import Column
from steelyard.inputs.groups import (
    GroupIndex,
    blocks_of,
    encode_keys,
    encode_slices,
    hash_words,
    id_words,
)
from steelyard.inputs.label_encoder import LabelEncoder
from steelyard.inputs.labels import Label, places_by_name, sort_labels
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.rows.base import Rows
from steelyard.inputs.rows.classes import ClassRows, MultilabelRows, indicators
from steelyard.inputs.rows.queries import Queries, QueryRows
from steelyard.inputs.rows.ranked import TopRows, class_ids
from steelyard.inputs.rows.targets import TargetRows
from steelyard.inputs.task_config import TaskConfig

_HEAVIEST = 1e280


@dataclass
class _Positions:
    columns: RawBatch
    seed: int

    @lazy
    def hashes(self) -> Array:
        """Of each row's position, never of its content: equal rows would move together."""
        position = self.columns.position
        if isinstance(position, int):
            words = np.arange(position, position + len(self.columns), dtype=np.uint64)
        else:
            words = position.astype(np.uint64)
        return hash_words(words, self.seed, self.columns.salt)

    def __call__(self) -> tuple[Array, int | Array]:
        return self.hashes, self.columns.position


@dataclass
class Batch:
    config: TaskConfig
    columns: RawBatch
    facts: Counter[str]
    size: int = 0
    """Rows, or queries."""
    models: dict[str, Rows] = field(default_factory=dict)
    classes: tuple[Label, ...] = ()
    """What the tallies' class axis stands for."""
    labels: tuple[Label, ...] = ()
    """The labels met in the truth or the predictions."""
    queries: Queries | None = None

    @lazy
    def positions(self) -> _Positions:
        return _Positions(self.columns, self.config.seed)

    def breakdowns(self) -> list[GroupIndex]:
        """All rows first, then one for each entry of `by`."""
        block = self._blocks() if self.config.blocks else None
        groups = [GroupIndex(self.size, block=block)]
        for crossed in self.columns.by:
            coded = encode_slices(crossed)
            codes = self._each(crossed[0], coded.codes)
            groups.append(GroupIndex(self.size, tuple(coded.values), codes, block))
        return groups

    def _blocks(self) -> Array:
        unit, query = self.columns.unit, self.columns.query
        if unit is not None:
            return blocks_of(hash_words(self._each(unit, id_words(unit)), self.config.seed))
        if query is not None and self.queries is not None:
            ids = id_words(query.take(self.queries.first_rows))
            return blocks_of(hash_words(ids, self.config.seed))
        return blocks_of(self.positions.hashes)

    def _each(self, column: Column, values: Array) -> Array:
        return values if self.queries is None else self.queries.one_each(column, values)


def read_batch(columns: RawBatch, config: TaskConfig, known: tuple[Label, ...] = ()) -> Batch:
    """Check a batch. `known` are the labels of earlier ones. Its size may come to zero."""
    facts: Counter[str] = Counter()
    if config.family in ("classification", "topk") and config.columns:
        scores = {model: _by_class(column, config) for model, column in columns.scores.items()}
        columns = replace(columns, scores=scores)
    if config.drop_missing:
        absent = np.zeros(len(columns), bool)
        for column in columns.required():
            absent |= column.missing()
        columns = _without(columns, absent, facts, "dropped")
    if columns.judged and columns.query is not None:
        columns = _only_judged(columns, columns.query, facts)
    columns, weight = _weighed(columns, facts)
    batch = Batch(config, columns, facts, len(columns))
    if batch.size:
        build = _FAMILIES[config.family](batch, weight, known)
        batch.models = {
            model: build(
                model,
                config=config,
                size=batch.size,
                truth_column=columns.truth,
                prediction_column=columns.predictions.get(model),
                score_column=columns.scores.get(model),
                others=columns.others,
                positions=batch.positions,
            )
            for model in (*columns.predictions, *columns.scores)
        }
    return batch


def _by_class(score: Column, config: TaskConfig) -> Column:
    places = places_by_name(score.names or score.parts, config.columns)
    if places is None or places == sorted(places):
        return score
    parts = tuple(score.parts[at] for at in places)
    return replace(score, data=score.data.take(places, axis=1), parts=parts, names=())


def _without(columns: RawBatch, unwanted: Array, facts: Counter[str], fact: str) -> RawBatch:
    if not unwanted.any():
        return columns
    facts[fact] += int(unwanted.sum())
    return columns.take(np.flatnonzero(~unwanted))


def _only_judged(columns: RawBatch, query: Column, facts: Counter[str]) -> RawBatch:
    coded = encode_keys(query)
    judged = np.bincount(coded.codes, ~columns.truth.missing(), len(coded.values)) > 0
    facts["unjudged queries"] += int((~judged).sum())
    return _without(columns, ~judged[coded.codes], Counter(), "")


def _weighed(columns: RawBatch, facts: Counter[str]) -> tuple[RawBatch, Array | None]:
    """Rows of no weight are padding: they go, and their labels with them."""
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
        return _weighed(_without(columns, weight == 0, facts, "padding"), facts)
    if low == high == 1:
        return replace(columns, weight=None), None
    facts["weighted"] += int(np.count_nonzero(weight != 1)) if low <= 1 <= high else weight.size
    return columns, weight


Builder = Callable[..., Rows]


def _classification(batch: Batch, weight: Array | None, known: tuple[Label, ...]) -> Builder:
    config, columns = batch.config, batch.columns
    plain = weight is None and not (config.blocks or columns.scores or columns.by)
    coding = LabelEncoder(config, columns.truth, columns.predictions, count=plain)
    batch.labels, batch.classes = coding.labels, coding.classes
    met = sort_labels({*known, *batch.labels}) if config.one_score else batch.labels
    return lambda model, **shared: ClassRows(
        **shared,
        weight=weight,
        coded=coding.codes,
        counted=coding.counted(model),
        classes=coding.classes,
        labels=met,
    )


def _multilabel(batch: Batch, weight: Array | None, _: Any) -> Builder:
    batch.classes = batch.config.columns
    sides = (batch.columns.truth, *batch.columns.predictions.values())
    bits = {id(column): indicators(column) for column in sides}
    batch.facts["one label"] += int((np.count_nonzero(bits[id(sides[0])], axis=1) == 1).sum())
    return lambda _, **shared: MultilabelRows(
        **shared, weight=weight, coded=lambda column: bits[id(column)]
    )


def _regression(batch: Batch, weight: Array | None, _: Any) -> Builder:
    batch.classes = batch.config.columns
    return lambda _, **shared: TargetRows(**shared, weight=weight)


def _topk(batch: Batch, weight: Array | None, _: Any) -> Builder:
    score = next(iter(batch.columns.scores.values()))
    ids = class_ids(batch.columns.truth, batch.config, score.names or score.parts)
    return lambda _, **shared: TopRows(**shared, weight=weight, y_true=ids)


def _ranking(batch: Batch, weight: Array | None, _: Any) -> Builder:
    columns, least = batch.columns, batch.config.min_relevance
    assert columns.query is not None
    coded = encode_keys(columns.query)
    grade = columns.truth.floats().astype(np.float64, copy=False)
    if not columns.judged:
        columns.truth.extremes(grade, finite=True)
    relevant = grade > 0 if least is None else grade >= least
    code = coded.codes.astype(np.int32)
    queries = Queries(list(coded.values), code, grade, relevant, columns.item, columns.judged)
    queries.item_order  # noqa: B018
    batch.queries, batch.size = queries, len(queries.ids)
    if weight is not None and columns.weight is not None:
        weight = queries.one_each(columns.weight, weight)
    return lambda _, **shared: QueryRows(**shared, weight=weight, queries=queries)


_FAMILIES = {
    "classification": _classification,
    "multilabel": _multilabel,
    "regression": _regression,
    "topk": _topk,
    "ranking": _ranking,
}
