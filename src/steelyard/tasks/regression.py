"""Regression: a numeric target, or several."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steelyard.errors import option
from steelyard.inputs.batch import Batch
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.column import Column
from steelyard.inputs.facts import ALL_MODELS, Fact
from steelyard.inputs.labels import Label
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.targets import TargetRows
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tallies.base import AnySpec
from steelyard.tallies.rows import SampleSpec
from steelyard.tasks.base import Task, check_same_shape, name_outputs, require_output

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.plan import Plan
    from steelyard.plan.options import Options


class Regression(Task):
    name = "regression"
    loss = "mae"
    titles: ClassVar = {"regression": "regression"}
    roles = frozenset({Role.TRUTH, Role.PREDICTION, Role.SCALE})
    has_outputs = True
    cells: ClassVar = {Role.TRUTH: CellKind.NUMBER, Role.PREDICTION: CellKind.NUMBER}

    def matches(self, options: Options, schema: Schema) -> bool:
        if "regression" not in options.possible_tasks:
            return False
        if Role.SCALE in schema.shared or not options.possible_tasks & {
            "binary",
            "multiclass",
            "multilabel",
        }:
            return True
        kinds = {schema.truth.kind, *(column.kind for _, column in schema.predictions)}
        if schema.scores or "text" in kinds or options.labels or options.pos_label is not None:
            return False
        return options.attempt == "regression" if options.attempt else "float" in kinds

    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        require_output(self, Role.PREDICTION, schema)
        check_same_shape(schema.truth, schema.predictions)
        columns = name_outputs(self, schema.truth, options.labels)
        return replace(TaskConfig.of(self, options), columns=columns)

    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        return "mae", "rmse", "mape", "r2", *("mase", "rmsse") * (Role.SCALE in plan.schema.shared)

    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        batch.classes = batch.config.columns
        batch.models = {model: TargetRows(**batch.fields(model)) for model in batch.columns.models}
        sides = [batch.columns.truth, *batch.columns.predictions.values()]
        if batch.config.any_scale and all(map(_small_whole_numbers, sides)):
            batch.facts[Fact.WHOLE_NUMBERS] += batch.size

    def reads_in_place(self, columns: RawBatch, plan: Plan) -> bool:
        arrays = [column.data for column in (columns.truth, *columns.predictions.values())]
        return plan.reads_in_place and all(
            type(each) is np.ndarray
            and each.ndim == 1
            and each.dtype.kind == "f"
            and each.dtype == arrays[0].dtype
            for each in arrays
        )

    def plot_tallies(self, plan: Plan, model: str) -> list[AnySpec]:
        return [SampleSpec(("y_true", "y_pred"), plan.options.order)]

    def inference_hint(self, reader: StateReader) -> str:
        return f"If the predictions are a classifier's scores, pass them as {option('y_score')}."

    def warnings(self, reader: StateReader) -> Iterator[str]:
        whole = reader.state.facts[ALL_MODELS, Fact.WHOLE_NUMBERS]
        if whole == reader.state.breakdowns[0].rows.sum() and not reader.plan.options.task:
            yield (
                "The truth and the predictions are all whole numbers, and were scored as amounts. "
                f"If they are class ids, pass {option('task', 'multiclass')}."
            )


def _small_whole_numbers(column: Column) -> bool:
    values = column.numbers()
    with np.errstate(invalid="ignore"):
        return all(((part % 1 == 0) & (abs(part) < 1e4)).all() for part in (values[:64], values))
