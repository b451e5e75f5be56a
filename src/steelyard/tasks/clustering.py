"""Clustering: the truth and the prediction each group the rows, under ids that need not match."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from steelyard.errors import InputError, option
from steelyard.inputs.batch import Batch
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.labels import Label
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.clusters import ClusterRows
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tallies.base import AnySpec
from steelyard.tallies.rows import SampleSpec
from steelyard.tasks.base import Task, check_same_shape, require_output

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.plan import Plan
    from steelyard.plan.options import Options


class Clustering(Task):
    name = "clustering"
    loss = "adjusted_rand"
    titles: ClassVar = {"clustering": "clustering"}
    roles = frozenset({Role.TRUTH, Role.PREDICTION})
    cells: ClassVar = {Role.TRUTH: CellKind.KEY, Role.PREDICTION: CellKind.KEY}

    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        require_output(self, Role.PREDICTION, schema)
        check_same_shape(schema.truth, schema.predictions)
        return TaskConfig.of(self, options)

    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        return "adjusted_rand", "adjusted_mutual_info", "homogeneity", "completeness", "v_measure"

    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        if batch.weight is not None:
            raise InputError(
                f"Clustering scores count rows, so they take no {option('sample_weight')}."
            )
        batch.models = {model: ClusterRows(**batch.fields(model)) for model in batch.columns.models}

    def plot_tallies(self, plan: Plan, model: str) -> list[AnySpec]:
        return [SampleSpec(("y_true", "y_pred"))]

    def assumptions(self, reader: StateReader) -> Iterator[str]:
        yield "Every id is a cluster, including one such as -1 that stands for noise."
