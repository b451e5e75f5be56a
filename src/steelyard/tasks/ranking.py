"""Ranking from a long table, which has a row for each query and item."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steelyard.errors import InputError, option, quoted
from steelyard.inputs.batch import Batch
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.facts import Fact
from steelyard.inputs.groups import encode_keys
from steelyard.inputs.labels import Label
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.queries import Queries, QueryRows, rank_items
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tallies.base import AnySpec
from steelyard.tallies.rows import PerQuerySpec
from steelyard.tallies.sums import SumsSpec
from steelyard.tasks.base import Task, check_same_shape, require_output

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.plan import Plan
    from steelyard.plan.options import Options


class Ranking(Task):
    name = "ranking"
    loss = "ndcg@10"
    titles: ClassVar = {"ranking": "ranking from a long table"}
    roles = frozenset({Role.TRUTH, Role.SCORE, Role.QUERY, Role.ITEM})
    cells: ClassVar = {Role.TRUTH: CellKind.NUMBER, Role.PREDICTION: CellKind.NUMBER}
    noun = ("query", "queries")

    def is_declared(self, options: Options, roles: Collection[Role]) -> bool:
        return Role.QUERY in roles or super().is_declared(options, roles)

    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        query = option("query")
        if Role.QUERY not in schema.shared:
            raise InputError(f"Ranking from a long table needs {query}.")
        for call in options.calls:
            if "ranking" not in call.tasks:
                raise InputError(
                    f"{call.purpose}, so it does not go with {query}. To break it down by query, "
                    f"use {option('by')}."
                )
        if "ranking" not in options.possible_tasks:
            raise InputError(f"{query} does not go with {option('task', options.task)}.")
        require_output(self, Role.SCORE, schema)
        if schema.truth.width > 1:
            raise InputError(f"With {query}, {option('y_true')} is one relevance for each row.")
        check_same_shape(schema.truth, schema.scores)
        return TaskConfig.of(self, options)

    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        return "ndcg@10", "map", "mrr", "precision@10", "recall@10"

    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        columns, least = batch.columns, batch.config.min_relevance
        coded, item = encode_keys(columns.shared[Role.QUERY]), columns.shared.get(Role.ITEM)
        grade = columns.truth.floats().astype(np.float64, copy=False)
        if not columns.judged:
            columns.truth.extremes(grade, finite=True)
        relevant = grade > 0 if least is None else grade >= least
        ids, code = list(coded.values), coded.codes.astype(np.int32)
        item_order = rank_items(item, code, ids) if item and not columns.judged else None
        queries = Queries(ids, code, grade, relevant, item, columns.judged, item_order)
        batch.queries, batch.size = queries, len(ids)
        if batch.weight is not None and columns.weight is not None:
            batch.weight = queries.one_each(columns.weight, batch.weight)
        for model in columns.models:
            batch.models[model] = QueryRows(**batch.fields(model), queries=queries)

    def piece_rows(self, columns: RawBatch, config: TaskConfig) -> None:
        """A query's rows must stay together."""

    def detail_tallies(self, spec: AnySpec) -> list[AnySpec]:
        return [PerQuerySpec(spec.terms)] if isinstance(spec, SumsSpec) else []

    def assumptions(self, reader: StateReader) -> Iterator[str]:
        schema, least = reader.plan.schema, reader.plan.config.min_relevance
        grade = "above 0" if least is None else f"{least:g} or more"
        yield f"An item is relevant when its grade is {grade}."
        if not schema.judged:
            yield (
                "With no separate judgements, relevant items that were never retrieved are "
                f"unknown, so recall, MAP and nDCG may be too high. Pass them as {option('qrels')}."
            )
        if any(reader.state.facts[model, Fact.TIED_QUERIES] for model in schema.models):
            by_id = Role.ITEM in schema.shared
            rule = "the greater item id comes first" if by_id else "relevant items come last"
            yield f"Among tied scores, {rule}."

    def warnings(self, reader: StateReader) -> Iterator[str]:
        schema, queries = reader.plan.schema, reader.state.breakdowns[0].rows.sum()
        for model, column in schema.scores:
            if reader.state.facts[model, Fact.LIKE_RANKS] == queries:
                yield (
                    f"In every query, the scores of {quoted(model)} count 1, 2, 3, as ranks do. "
                    f"The highest was put first. If they are ranks, pass them as {option('rank')}."
                )
            elif any("distance" in name.lower() for name in column.names):
                yield (
                    f"The highest {quoted(column.names[0])} was put first. If the lowest is best, "
                    f"pass it as {option('rank')}."
                )
        for model in schema.models if schema.judged else ():
            if not reader.state.facts[model, Fact.JUDGED_RESULTS]:
                yield (
                    f"No result of {quoted(model)} is in the judgements. Are the ids written alike?"
                )
