"""Scores with no truth: each row holds each model's own mark, as evaluation harnesses write."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steelyard.errors import InputError, option
from steelyard.inputs.batch import Batch
from steelyard.inputs.facts import Fact
from steelyard.inputs.labels import Label
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.values import ValueRows
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tallies.base import AnySpec
from steelyard.tallies.rows import SampleSpec
from steelyard.tasks.base import Task, require_output

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.plan import Plan
    from steelyard.plan.options import Options


class Values(Task):
    name = "values"
    loss = "mean"
    titles: ClassVar = {"values": "scores with no truth"}
    roles = frozenset({Role.VALUE})
    scores_are_values = True

    def is_declared(self, options: Options, roles: Collection[Role]) -> bool:
        return Role.VALUE in roles or super().is_declared(options, roles)

    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        require_output(self, Role.VALUE, schema)
        if any(column.width > 1 for _, column in schema.outputs[Role.VALUE]):
            raise InputError(
                f"{option('values')} is one number for each row. Give several samples of a "
                f"question a row each, and name the question with {option('unit')}."
            )
        return TaskConfig.of(self, options)

    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        return ("mean",)

    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        for model in batch.columns.models:
            batch.models[model] = rows = ValueRows(**batch.fields(model))
            rows.facts[Fact.NOT_ZERO_OR_ONE] += int(
                np.count_nonzero(rows.values != (rows.values == 1))
            )

    def plot_tallies(self, plan: Plan, model: str) -> list[AnySpec]:
        return [SampleSpec(("values",))]

    def assumptions(self, reader: StateReader) -> Iterator[str]:
        if reader.plan.options.lower_is_better:
            yield "Lower values are better."
        elif len(reader.plan.schema.models) > 1:
            yield f"Higher values are better. If not, pass {option('lower_is_better', True)}."
