"""Probabilistic forecasts: a numeric target, and a predicted column for each quantile."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steelyard._typing import Array
from steelyard.errors import InputError, counted, option, quoted
from steelyard.inputs.batch import Batch
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.facts import Fact
from steelyard.inputs.labels import Label
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.forecasts import QuantileRows
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tallies.base import AnySpec
from steelyard.tallies.sums import RowFunction, SumsSpec
from steelyard.tasks.base import Task, require_output

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.metrics.parse import MetricCall
    from steelyard.plan import Plan
    from steelyard.plan.options import Options


@dataclass(frozen=True)
class ForecastConfig(TaskConfig):
    levels: tuple[float, ...] = ()


def shares_below(count: int) -> SumsSpec:
    """How often the target is at or below each of so many quantiles."""
    return SumsSpec(RowFunction("below quantiles", _below, count))


def _below(rows: QuantileRows) -> tuple[Array, ...]:
    return tuple(rows.y_true <= rows.y_pred.T)


class Forecast(Task):
    name = "forecast"
    loss = "crps"
    titles: ClassVar = {"forecast": "a forecast of quantiles"}
    roles = frozenset({Role.TRUTH, Role.PREDICTION})
    cells: ClassVar = {Role.TRUTH: CellKind.NUMBER, Role.PREDICTION: CellKind.NUMBER}

    def is_declared(self, options: Options, roles: Collection[Role]) -> bool:
        return bool(options.quantiles) or super().is_declared(options, roles)

    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        require_output(self, Role.PREDICTION, schema)
        if schema.truth.width > 1:
            raise InputError(f"For a forecast, {option('y_true')} is one number for each row.")
        for _, column in schema.predictions:
            if column.width != len(options.quantiles):
                raise InputError(
                    f"{option('y_pred')} has {column}, so {option('quantiles')} must give the "
                    f"level of each, in that order. It gives {len(options.quantiles) or 'none'}."
                )
        return replace(ForecastConfig.of(self, options), levels=options.quantiles)

    def check_metric(self, call: MetricCall, plan: Plan) -> None:
        if call.metric.name in ("coverage", "interval_score") and len(plan.options.quantiles) < 2:
            raise InputError(f"{call.spelling} needs two quantiles or more.")
        if call.metric.built_in and "alpha" in call.spelling:
            raise InputError(f"{option('quantiles')} gives the levels, so pinball takes no alpha.")

    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        of_pairs = ("coverage", "interval_score") * (len(plan.options.quantiles) > 1)
        return "crps", "pinball", *of_pairs

    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        assert isinstance(batch.config, ForecastConfig)
        for model in batch.columns.models:
            rows = QuantileRows(**batch.fields(model), levels=batch.config.levels)
            rows.facts[Fact.CROSSED_QUANTILES] += int((np.diff(rows.y_pred) < 0).any(axis=1).sum())
            batch.models[model] = rows

    def plot_tallies(self, plan: Plan, model: str) -> list[AnySpec]:
        return [shares_below(len(plan.options.quantiles))]

    def assumptions(self, reader: StateReader) -> Iterator[str]:
        low, *_, high = sorted(reader.plan.options.quantiles * 2)
        if any(call.metric.name in ("coverage", "interval_score") for call in reader.calls):
            yield (
                f"The forecast interval runs from the {low:g} to the {high:g} quantile, so its "
                f"coverage should be {high - low:g}."
            )

    def warnings(self, reader: StateReader) -> Iterator[str]:
        for model in reader.plan.schema.models:
            if count := reader.state.facts[model, Fact.CROSSED_QUANTILES]:
                yield (
                    f"In {counted(count, 'row')}, the quantiles of {quoted(model)} cross: a higher "
                    "level has a lower value. They were scored as they are. Check that the columns "
                    f"are in the order of {option('quantiles')}."
                )
