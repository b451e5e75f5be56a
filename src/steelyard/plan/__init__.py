"""The plan: which metrics to compute, and the tallies that they share. It never changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from steelyard._lazy import lazy
from steelyard.errors import InputError, listed, option
from steelyard.inputs.labels import Label
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.metrics.parse import MetricCall, parse
from steelyard.metrics.recipes import Setting
from steelyard.plan.options import Options
from steelyard.tallies.base import AnySpec, DenseSpec
from steelyard.tallies.counts import CountsSpec
from steelyard.tallies.moments import MomentsSpec
from steelyard.tallies.rows import RowsSpec
from steelyard.tallies.sorted.curves import Curve
from steelyard.tasks import infer_config
from steelyard.tasks.base import Task

PLOTTED_CUTS = (1, 2, 3, 5, 10, 20, 50, 100)
PLOTTED_METRICS = ("precision", "recall", "ndcg")
DELONG_ROWS = RowsSpec(("positive_score", "is_positive"))


class Key(NamedTuple):
    """What identifies a tally within a breakdown."""

    model: str
    spec: AnySpec
    joint: bool = False


@dataclass(frozen=True)
class PlannedTally:
    """One model's tally."""

    model: str
    spec: AnySpec
    joint: bool = False
    """Whether it is of this model and the baseline together."""
    sliced: bool = True
    """Whether it is kept for each breakdown, and not only for all rows."""
    optional: bool = False
    """Whether only plots read it. Such a tally has no blocks, and refuses no rows."""

    @property
    def key(self) -> Key:
        return Key(self.model, self.spec, self.joint)


@dataclass(frozen=True)
class Plan:
    options: Options
    schema: Schema
    config: TaskConfig = field(init=False, compare=False)
    calls: tuple[MetricCall, ...] = field(init=False, compare=False)
    """The metrics that were named, or the defaults of every task that this may turn out to be."""
    tallies: dict[Key, PlannedTally] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "config", infer_config(self.options, self.schema))
        object.__setattr__(self, "calls", self._checked_calls())
        self.check_labels(())
        tallies: dict[Key, PlannedTally] = {}
        for planned in (
            *self._needed(self.calls),
            *(self._for_plots() if self.options.plots else ()),
        ):
            tallies.setdefault(planned.key, planned)
        object.__setattr__(self, "tallies", tallies)

    def __reduce__(self) -> tuple[object, ...]:
        return Plan, (self.options, self.schema)

    @property
    def family(self) -> Task:
        return self.config.family

    def task(self, labels: tuple[Label, ...]) -> str:
        """The task's name, given the labels met so far."""
        return self.family.title_for(self, labels)

    def check_labels(self, labels: tuple[Label, ...]) -> None:
        self.family.check_labels(self, labels)

    def defaults(self, task: str) -> tuple[str, ...]:
        return self.family.default_metrics(self, task)

    def _checked_calls(self) -> tuple[MetricCall, ...]:
        tasks = () if self.options.calls else self.family.possible_titles(self)
        names = dict.fromkeys(name for task in tasks for name in self.defaults(task))
        calls = self.options.calls or tuple(parse(name, built_in=True) for name in names)
        unscored = [model for model in self.schema.models if model not in dict(self.schema.scores)]
        for call in calls if len(tasks) < 2 else ():
            if unscored and (call.metric.recipe.scores or call.threshold is not None):
                whose = f" for {listed(unscored)}" if len(self.schema.models) > 1 else ""
                raise InputError(
                    f"{call.spelling} needs scores, not predicted labels. Pass "
                    f"{option('y_score')}{whose}."
                )
            self.family.check_metric(call, self)
        return calls

    def specs(self, call: MetricCall, model: str) -> list[AnySpec]:
        """The tallies that a metric's formula reads."""
        known = self._specs.get((call.spelling, model))
        if known is None or known[0] is not call:
            specs = [recipe.spec(call, self._settings[model]) for recipe in call.metric.recipes]
            known = self._specs[call.spelling, model] = call, specs
        return known[1]

    @lazy
    def _specs(self) -> dict[tuple[str, str], tuple[MetricCall, list[AnySpec]]]:
        return {}

    @lazy
    def _settings(self) -> dict[str, Setting]:
        predicted, scored = dict(self.schema.predictions), dict(self.schema.scores)
        from_scores = not self.config.any_scale and self.family.has_predictions(self.config)
        return {
            model: Setting(self.config, model in predicted or from_scores, model in scored)
            for model in self.schema.models
        }

    @lazy
    def blocks(self) -> bool:
        """Whether the tallies are kept by block, for the jackknife."""
        return self.options.confidence is not None

    def uses_delong(self, call: MetricCall) -> bool:
        return (
            self.options.method == "delong"
            and call.identity[:2] == ("roc_auc", None)
            and self.blocks
            and not self.schema.unit
        )

    def counts_trials(self, call: MetricCall) -> bool:
        """Whether it is a share of independent rows, if those turn out to be unweighted."""
        plain = self.blocks and not self.schema.unit and self.options.method != "jackknife"
        return plain and call.metric.trials is not None and call.average in (None, "none")

    def uses_mcnemar(self, call: MetricCall) -> bool:
        return self.counts_trials(call) and call.metric.paired and call.average is None

    def required_tallies(self, calls: Sequence[MetricCall]) -> set[Key]:
        """The tallies that these metrics cannot do without. A state file may lack any other."""
        return {planned.key for planned in self._needed(calls)}

    def _needed(self, calls: Sequence[MetricCall]) -> Iterator[PlannedTally]:
        for index, model in enumerate(self.schema.models):
            for call in calls:
                yield from (PlannedTally(model, spec) for spec in self.specs(call, model))
            for call in calls:
                spec = self.specs(call, model)[0]
                if index and self.uses_mcnemar(call):
                    yield PlannedTally(model, spec, joint=True)
                if self.uses_delong(call):
                    yield PlannedTally(model, DELONG_ROWS)
                for detail in self.family.detail_tallies(spec):
                    yield PlannedTally(model, detail, sliced=False)

    def _for_plots(self) -> Iterator[PlannedTally]:
        for model in self.schema.models:
            specs = self.family.plot_tallies(self, model)
            for name in PLOTTED_METRICS if any(call.is_ranked for call in self.calls) else ():
                specs += [self.specs(parse(f"{name}@{k}"), model)[0] for k in PLOTTED_CUTS]
            yield from (PlannedTally(model, spec, sliced=False, optional=True) for spec in specs)

    @lazy
    def reads_in_place(self) -> bool:
        """Whether its tallies read the rows where they lie, with no scratch arrays."""
        specs = [planned.spec for planned in self.tallies.values()]
        simple = all(isinstance(spec, CountsSpec | MomentsSpec) for spec in specs)
        return simple and not (self.blocks or self.schema.by or self.schema.scores)

    @lazy
    def plain(self) -> bool:
        """Whether it is one model's built-in formulas on small tallies, with no intervals."""
        return (
            len(self.schema.models) == 1
            and not (self.options.confidence or self.schema.by)
            and all(isinstance(planned.spec, DenseSpec) for planned in self.tallies.values())
            and all(call.metric.built_in for call in self.calls)
        )

    @lazy
    def needs_only_auc(self) -> bool:
        """Whether all that is asked of the sorted scores is how many pairs are in order."""
        curves = {call.metric.name for call in self.calls if call.metric.tally is Curve}
        return bool(curves) and curves <= {"roc_auc", "gini"} and not self.options.confidence

    @lazy
    def lenient_config(self) -> TaskConfig:
        """For the plots' tallies, which must not refuse scores that the metrics accept."""
        return replace(self.config, any_scale=True)

    def difference(self, other: Plan) -> str | None:
        """Why another plan's tallies would not merge with this one's, in words."""
        if other is self:
            return None
        if found := self.options.difference(other.options):
            return found
        if self.family != other.family:
            return f"the task: {other.family.name} against {self.family.name}"
        if found := self.schema.difference(other.schema, ragged=self.family.ragged):
            return found
        return None if self.config == other.config else "the labels: strings against numbers"
